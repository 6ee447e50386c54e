//! A type with its plan, and the checks that come before any data moves.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;

use crate::config::{Backend, Isa, Options};
use crate::datatype::Datatype;
use crate::dump::print_error;
use crate::element::{Op, Rule, Scaling};
use crate::error::{Error, Result};
use crate::machine::Settings;
use crate::memory::Region;
use crate::nest::Direction;
use crate::plan::Effort;
use crate::planner::{self, Hints, Items, Pairings, Program};

/// A [`Datatype`] that is ready to move data. Clones share their plan and their generated code.
///
/// Each call checks its buffers once, before it writes anything. Once warm, a pack or an unpack allocates nothing
/// and takes no lock, except that a permutation too large for the caches may allocate a small buffer.
#[derive(Clone)]
pub struct Committed(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    /// One item's data lies in `low..high`.
    pub low: i64,
    pub high: i64,
    /// The program that copies plain bytes.
    pub bytes: Program,
    /// Up to this many items are known not to overlap.
    apart_up_to: AtomicUsize,
    /// This many items or more are known to overlap.
    overlap_from: AtomicUsize,
    /// Caches the last buffer element type that passed the check in `ops/agreement.rs`: one entry for the items'
    /// buffer, and one for the packed buffer.
    pub agreed: [AtomicU64; 2],
    pub checked: bool,
    lazy: OnceBox<LazyPrograms>,
}

/// Programs and caches that most types never need, so they are allocated at first use.
#[derive(Default)]
pub(crate) struct LazyPrograms {
    combining: [OnceBox<Program>; Op::ALL.len()],
    scaling: OnceBox<Program>,
    pub external32: OnceBox<Arc<Program>>,
    pub pairings: Pairings,
}

impl Datatype {
    /// Optimises the type for moving data, with the options that the environment gives.
    ///
    /// It fails only where a `STRIDEPACK_` variable has a bad value.
    pub fn commit(&self) -> Result<Committed> {
        commit_piece(self, 0)
    }

    /// As [`commit`](Self::commit), ignoring the environment.
    pub fn commit_with(&self, options: Options) -> Committed {
        Committed::new(self, Settings::new(options), options.checked)
    }
}

/// Commits a type that is one piece of a larger job, which reads and writes `whole_bytes`. Prefetching and non-temporal
/// stores are then chosen for the size of the whole job.
pub fn commit_piece(piece: &Datatype, whole_bytes: u64) -> Result<Committed> {
    Ok(Committed::new(piece, Settings { whole_bytes, ..Settings::from_env()? }, Options::from_env()?.checked))
}

impl Committed {
    pub(crate) fn new(datatype: &Datatype, settings: Settings, checked: bool) -> Self {
        Self(Arc::new(Inner {
            low: datatype.true_lb(),
            high: datatype.true_ub(),
            bytes: Program::new(datatype, Rule::Bytes, settings),
            apart_up_to: AtomicUsize::new(0),
            overlap_from: AtomicUsize::new(usize::MAX),
            agreed: Default::default(),
            checked,
            lazy: OnceBox::new(),
        }))
    }

    /// The type that was committed.
    pub fn datatype(&self) -> &Datatype {
        &self.0.bytes.datatype
    }

    /// The back end in use.
    pub fn backend(&self) -> Backend {
        self.0.bytes.settings.backend
    }

    /// The instruction set in use: the best that both the options and the CPU allow.
    pub fn isa(&self) -> Isa {
        self.0.bytes.settings.isa
    }

    /// The bytes that `count` items pack to.
    #[inline]
    pub fn packed_size(&self, count: usize) -> Result<usize> {
        self.0.bytes.packed_size(count)
    }

    /// The displacements from the lowest byte of `count` items to just past the highest; empty if they hold none.
    #[inline(always)]
    pub fn reach(&self, count: usize) -> Result<std::ops::Range<i64>> {
        let Inner { low, high, bytes: Program { size, extent, .. }, .. } = *self.0;
        if count == 0 || size == 0 {
            return Ok(0..0);
        }
        let reach = || {
            let last = extent.checked_mul(i64::try_from(count - 1).ok()?)?;
            let (low, high) = (low.checked_add(last.min(0))?, high.checked_add(last.max(0))?);
            high.checked_sub(low).map(|_| low..high)
        };
        reach().ok_or_else(|| Error::overflow("extent of the items"))
    }

    /// Whether `count` items cover some byte twice. `None` if that is too costly to decide for a huge irregular type,
    /// or if their size or span overflows. Unpacking always decides it exactly.
    pub fn overlaps(&self, count: usize) -> Option<bool> {
        if self.reach(count).and(self.packed_size(count)).ok()? == 0 {
            return Some(false);
        }
        self.0.settle_overlap(count, Effort::Bounded).ok()?
    }

    /// The optimised plan: loops over runs of bytes. The text is for people, and may change between releases.
    pub fn plan(&self) -> impl fmt::Display {
        &self.0.bytes.plan
    }

    /// Which kernels pack `count` items, and why. Once such calls have been made, these are the kernels now in use,
    /// with the winner of any trial. The text is for people, and may change between releases.
    pub fn explain(&self, count: usize) -> Result<String> {
        self.explain_in(Direction::Pack, count)
    }

    /// As [`explain`](Self::explain), for unpacking.
    pub fn explain_unpack(&self, count: usize) -> Result<String> {
        self.explain_in(Direction::Unpack, count)
    }

    fn explain_in(&self, direction: Direction, count: usize) -> Result<String> {
        self.packed_size(count).and(self.reach(count))?;
        Ok(planner::explain(direction, Items { program: &self.0.bytes, count }, Hints::default()))
    }

    /// Checks that `count` items lie in `memory` and, if they are to be `written`, do not overlap. Gives their
    /// packed size.
    #[inline(always)]
    pub(crate) fn check_items(&self, count: usize, memory: &Region, written: bool) -> Result<usize> {
        let (size, reach) = (self.packed_size(count)?, self.reach(count)?);
        if size > 0 && !memory.covers(reach.start, reach.end) {
            return Err(self.out_of_bounds(count, reach, memory.bounds()));
        }
        if size > 0 && written && count > self.0.apart_up_to.load(Relaxed) {
            self.0.refuse_overlap(count)?;
        }
        Ok(size)
    }

    #[cold]
    fn out_of_bounds(&self, count: usize, reach: std::ops::Range<i64>, (start, end): (i64, i64)) -> Error {
        let error = Error::OutOfBounds { count, low: reach.start, high: reach.end, start, end };
        if self.0.checked {
            print_error(&format!("stridepack: {error}\n{}\n", self.datatype().dump()));
        }
        error
    }

    pub(crate) fn lazy(&self) -> &LazyPrograms {
        self.0.lazy.get_or_init(Box::default)
    }

    /// The program that combines each element with the one in the target.
    #[inline]
    pub(crate) fn combining(&self, op: Op) -> Result<&Program> {
        if matches!(op, Op::Replace | Op::NoOp) {
            return Ok(&self.0.bytes);
        }
        self.lazy().combining[op as usize].get_or_try_init(|| {
            match self.datatype().uses().iter().find(|&used| !op.is_defined_for(used)) {
                Some(element) => Err(Error::UndefinedOp { op, element }),
                None => Ok(Box::new(self.program(Rule::Combine(op)))),
            }
        })
    }

    /// The program that scales each element. Fails unless all are real or complex, in single or double precision.
    pub(crate) fn scaling(&self) -> Result<&Program> {
        self.lazy().scaling.get_or_try_init(|| {
            match self.datatype().uses().iter().all(|used| Scaling::COPY.is_defined_for(used)) {
                true => Ok(Box::new(self.program(Rule::Scale))),
                false => Err(Error::argument("to", None, "holds elements that cannot be scaled".into())),
            }
        })
    }

    /// A new program for this type, under another rule.
    pub(crate) fn program(&self, rule: Rule) -> Program {
        Program::new(self.datatype(), rule, self.0.bytes.settings)
    }
}

impl Inner {
    #[cold]
    fn refuse_overlap(&self, count: usize) -> Result<()> {
        match self.settle_overlap(count, Effort::Exact)? {
            Some(false) => Ok(()),
            _ => Err(Error::Overlap { count }),
        }
    }

    pub fn settle_overlap(&self, count: usize, effort: Effort) -> Result<Option<bool>> {
        if count <= self.apart_up_to.load(Relaxed) {
            return Ok(Some(false));
        }
        if count >= self.overlap_from.load(Relaxed) {
            return Ok(Some(true));
        }
        let extent = self.bytes.extent;
        let found = self.bytes.plan.overlaps(count as u64, extent, effort)?;
        // Two items cannot overlap if their distance exceeds the true extent. So once `count` items span that much, the
        // answer holds for any larger count.
        let settles_all = extent.unsigned_abs().saturating_mul(count as u64) >= self.high.abs_diff(self.low);
        match found {
            Some(true) => self.overlap_from.fetch_min(count, Relaxed),
            Some(false) => self.apart_up_to.fetch_max(if settles_all { usize::MAX } else { count }, Relaxed),
            None => 0,
        };
        Ok(found)
    }
}

impl fmt::Debug for Committed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Committed").field(self.datatype()).finish()
    }
}
