//! A type whose packed stream is in another machine's representation.

use std::mem::MaybeUninit;
use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;
use std::sync::Arc;

use super::request::Request;
use crate::committed::Committed;
use crate::config::Backend;
use crate::cpu::take_out_of_range;
use crate::element::{Action, Architecture, Rule};
use crate::error::{Error, Result, check_architecture};
use crate::nest::{Direction, Pointers};
use crate::planner::{self, Hints, Problem, Program};

/// For a shorter stream, checking each integer is as fast as the trial pack in `all_fit`.
const LEAST_TRIAL_PACK: usize = 32;

/// A committed type whose packed stream is in another [`Architecture`]'s representation.
///
/// Bytes are swapped as they move. An integer that does not fit its narrower form is an error, with nothing
/// written; a `long_double` is rounded to the nearest.
///
/// ```
/// let long = stridepack::Datatype::parse("long")?.commit()?.external32()?;
/// let mut packed = [0_u8; 4];
/// long.pack(1, &[-2_i64], &mut packed)?;
/// assert_eq!(packed, [0xff, 0xff, 0xff, 0xfe]);
/// assert!(long.pack(1, &[1_i64 << 40], &mut packed).is_err());
/// # Ok::<(), stridepack::Error>(())
/// ```
#[derive(Clone)]
pub struct Converter {
    pub(super) committed: Committed,
    pub(super) program: Arc<Program>,
}

impl Committed {
    /// The converter for MPI's portable representation. It is made once.
    pub fn external32(&self) -> Result<Converter> {
        let make = || self.converter(Architecture::EXTERNAL32).map(|converter| Box::new(converter.program));
        Ok(Converter {
            committed: self.clone(),
            program: self.lazy().external32.get_or_try_init(make)?.clone(),
        })
    }

    /// A converter for the streams that a peer packs and unpacks natively. Reuse it: its compiled code is
    /// cached in it.
    pub fn converter(&self, peer: Architecture) -> Result<Converter> {
        check_architecture(&peer)?;
        if peer.long_double.size() > Architecture::NATIVE.long_double.size() {
            // The stream can be up to twice as long.
            self.packed_size(2)?;
        }
        Ok(Converter { committed: self.clone(), program: Arc::new(self.program(Rule::Convert(peer))) })
    }
}

impl Converter {
    /// The bytes that `count` items pack to.
    pub fn packed_size(&self, count: usize) -> Result<usize> {
        self.program.packed_size(count)
    }

    /// The last place, at or before `offset`, at which a range of the stream may start or end.
    pub fn boundary_before(&self, offset: usize) -> usize {
        self.program.element_start(offset)
    }

    /// Refuses a request with an integer that does not fit its new form.
    #[inline(always)]
    pub(super) fn check_values(&self, request: Request) -> Result<()> {
        if self.program.conversions.is_empty() { Ok(()) } else { check_values(&request.check()?) }
    }
}

/// Reads every integer that is about to be narrowed, so that one that does not fit stops the call before it has
/// written anything.
fn check_values(problem: &Problem) -> Result<()> {
    let ((direction, items), window) = (problem.subject(), &problem.window);
    let narrowing = |action: Action| match direction.action(action) {
        Action::Convert { from, to } if from.narrows_to(to) => Some((from, to)),
        _ => None,
    };
    let may_narrow = items.program.conversions.iter().any(|&action| narrowing(action).is_some());
    let Some(copies) = items.copies().filter(|_| may_narrow && !window.is_empty()) else { return Ok(()) };
    if direction == Direction::Pack && window.len() >= LEAST_TRIAL_PACK && all_fit(problem) {
        return Ok(());
    }
    let mut done = 0;
    let mut check_run = |displacement, len, action| {
        if let Some((from, to)) = narrowing(action) {
            let number = direction.advance(problem.pointers, displacement, done).from;
            // SAFETY: the run is one number of a checked problem, on the side that it reads.
            if !from.fits(unsafe { std::slice::from_raw_parts(number, from.size.into()) }, to) {
                return Break(Err(Error::DoesNotFit { displacement, size: to.size.into() }));
            }
        }
        done += len;
        if done >= window.len() as u64 { Break(Ok(())) } else { Continue(()) }
    };
    let outcome =
        items.program.plan.each_run(copies, items.program.start, window.start as u64, &mut check_run);
    outcome.break_value().unwrap_or(Ok(()))
}

/// Does a trial pack into a scratch buffer, since the kernels detect an integer that does not fit much faster than a
/// walk does. The reference back end detects none, so with it this returns false.
#[inline(never)]
fn all_fit(problem: &Problem) -> bool {
    let (program, Range { mut start, end }) = (problem.subject().1.program, problem.window.clone());
    if program.settings.backend == Backend::Reference {
        return false;
    }
    let mut buffer = [MaybeUninit::<u8>::uninit(); 16 << 10];
    let pointers = Pointers { to: buffer.as_mut_ptr().cast(), ..problem.pointers };
    while start < end {
        let window = start..program.element_start(end.min(start + buffer.len()));
        start = window.end;
        // SAFETY: the window is whole numbers of a checked problem, and fits the buffer.
        unsafe { planner::run(&Problem { pointers, window, hints: Hints::default(), ..*problem }) };
    }
    !take_out_of_range()
}

impl std::fmt::Debug for Converter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Converter").field(self.committed.datatype()).finish()
    }
}
