//! The calls that move data. Their arguments get the same checks as on the CPU.

use std::ops::Range;

use super::launch::CheckedMove;
use super::memory::{Source, Target};
use super::ptx::{self, Body, KernelMove, Scalar, Variant};
use super::stream::Stream;
use crate::committed::Committed;
use crate::element::Op;
use crate::error::{Error, Result};
use crate::nest::Direction;
use crate::ops::{Action, Move, Operand, Overlap, Packed, Request, Side, check_copy};

/// One pack or unpack of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a>(Move<'a>);

impl<'a> Region<'a> {
    /// As [`Committed::pack`].
    pub fn pack(
        datatype: &'a Committed,
        count: usize,
        memory: impl Into<Source>,
        packed: impl Into<Target>,
    ) -> Self {
        Self(Move::pack(Operand::new(datatype, count, memory.into().0), Packed::whole(packed.into().0)))
    }

    /// As [`Committed::unpack`].
    pub fn unpack(
        datatype: &'a Committed,
        count: usize,
        packed: impl Into<Source>,
        memory: impl Into<Target>,
    ) -> Self {
        Self::accumulate(datatype, Op::Replace, count, packed, memory)
    }

    /// As [`Committed::accumulate`], for `Sum`, `Replace` and `NoOp`. A sum takes any number but a `long_double`
    /// and those of 16 bytes. It gives the CPU's bits, but for a NaN's payload.
    pub fn accumulate(
        datatype: &'a Committed,
        op: Op,
        count: usize,
        packed: impl Into<Source>,
        memory: impl Into<Target>,
    ) -> Self {
        Self(Move::unpack(Packed::whole(packed.into().0), op, Operand::new(datatype, count, memory.into().0)))
    }

    /// Makes all of the packed memory the range of the stream that starts at `offset`.
    #[must_use]
    pub fn range_from(mut self, offset: usize) -> Self {
        if let (Side::Packed(packed), _) | (_, Side::Packed(packed)) = (&mut self.0.from, &mut self.0.to) {
            packed.offset = Some(offset);
        }
        self
    }
}

fn check<'a>(job: &Move<'a>) -> Result<CheckedMove<'a>> {
    let unsupported = |what: &str| Err(Error::NotOnGpu { what: what.into() });
    let (direction, items, packed, op) = match (job.from, job.action, job.to) {
        (_, Action::Cast, _) => return unsupported("a cast"),
        (Side::Items(items), _, Side::Packed(packed)) => (Direction::Pack, items, packed, Op::Replace),
        (Side::Packed(packed), Action::Combine(op), Side::Items(items)) => {
            (Direction::Unpack, items, packed, op)
        }
        (Side::Items(from), Action::COPY, Side::Items(to)) => {
            let job = KernelMove { problem: check_copy(&from, &to)? };
            return Ok(CheckedMove { job, reaches: [addresses(&from)?, addresses(&to)?] });
        }
        _ => return unsupported("a copy that does not only replace"),
    };
    let Operand { committed, count, .. } = items;
    let program = match op {
        _ if items.indices.is_some() => return unsupported("a call with indices"),
        _ if packed.converter.is_some() => return unsupported("external32"),
        Op::Replace | Op::NoOp | Op::Sum => committed.combining(op)?,
        _ => return unsupported(&format!("the operation {op}")),
    };
    if op == Op::Sum
        && let Some(element) = program.datatype.uses().iter().find(|&used| Scalar::of(used).is_none())
    {
        return unsupported(&format!("a sum of {}", element.canonical().name()));
    }
    // A kernel cannot read its source first.
    let overlap = if job.overlap == Overlap::ReadFirst { Overlap::Refused } else { job.overlap };
    // SAFETY: there is no converter, so no memory is read.
    unsafe { Move { overlap, ..*job }.check() }?;
    let plain = Request::new(committed, direction, count, items.buffer.region, packed.buffer.region);
    let mut problem = Request { program, offset: packed.offset, ..plain }.check()?;
    if op == Op::NoOp {
        problem.window = 0..0;
    }
    let start = packed.buffer.region.origin.addr() as u64;
    let stream = start..start.wrapping_add(problem.window.len() as u64);
    Ok(CheckedMove {
        job: KernelMove { problem },
        reaches: direction.sides(addresses(&items)?, stream).into(),
    })
}

/// Queues moves that a language binding has described.
///
/// # Safety
/// As for [`Stream::run_batch`].
#[doc(hidden)]
pub unsafe fn launch_moves(stream: Stream, moves: &[Move]) -> Result<()> {
    // SAFETY: the caller keeps the moves' memory for the GPU.
    unsafe { stream.launch(moves.iter().map(check).collect::<Result<Vec<_>>>()?) }
}

/// From the address of some items' lowest byte to just past their highest.
fn addresses(items: &Operand) -> Result<Range<u64>> {
    let at = |offset| (items.buffer.region.origin.addr() as u64).wrapping_add_signed(offset);
    items.committed.reach(items.count).map(|reach| at(reach.start)..at(reach.end))
}

/// Each call is one launch. It returns once that is queued; after an error, nothing is.
///
/// # Safety
/// For each: until the stream has finished the call, every byte that it names stays allocated, nothing else writes
/// one, and nothing else reads one that it writes. Those that it writes may hold any value.
#[allow(clippy::missing_safety_doc, reason = "the duty is the same for all, and stands above")]
impl Stream {
    /// As [`Committed::pack`].
    pub unsafe fn pack(
        self,
        datatype: &Committed,
        count: usize,
        memory: impl Into<Source>,
        packed: impl Into<Target>,
    ) -> Result<()> {
        // SAFETY: the caller's duty.
        unsafe { self.run(Region::pack(datatype, count, memory, packed)) }
    }

    /// As [`Committed::unpack`].
    pub unsafe fn unpack(
        self,
        datatype: &Committed,
        count: usize,
        packed: impl Into<Source>,
        memory: impl Into<Target>,
    ) -> Result<()> {
        // SAFETY: the caller's duty.
        unsafe { self.run(Region::unpack(datatype, count, packed, memory)) }
    }

    /// Moves one region, which may be a range or a sum.
    pub unsafe fn run(self, region: Region) -> Result<()> {
        // SAFETY: the caller's duty.
        unsafe { self.launch([check(&region.0)?]) }
    }

    /// Moves several regions at once, such as the 26 of a halo. No byte that one writes may be another's, which is not
    /// checked. Past about a hundred regions it takes more than one launch.
    pub unsafe fn run_batch(self, regions: &[Region]) -> Result<()> {
        // SAFETY: the caller's duty.
        unsafe { self.launch(regions.iter().map(|region| check(&region.0)).collect::<Result<Vec<_>>>()?) }
    }

    /// As [`Committed::copy`]. The two may interleave in the same memory, but share no byte.
    pub unsafe fn copy(
        self,
        from_type: &Committed,
        from_count: usize,
        from: impl Into<Source>,
        to_type: &Committed,
        to_count: usize,
        to: impl Into<Target>,
    ) -> Result<()> {
        let from = Side::Items(Operand::new(from_type, from_count, from.into().0));
        let to = Side::Items(Operand::new(to_type, to_count, to.into().0));
        // SAFETY: the caller's duty.
        unsafe { self.launch([check(&Move::new(from, Action::COPY, to))?]) }
    }
}

impl Committed {
    /// The PTX that packs `count` items, where the origin and the packed bytes are aligned to 16. It needs no GPU. The
    /// text is for people and tools, and may change between releases.
    pub fn ptx(&self, count: usize) -> Result<String> {
        let anywhere = std::ptr::null_mut();
        let CheckedMove { job, .. } =
            check(&Region::pack(self, count, Source::from_raw(anywhere), Target::from_raw(anywhere)).0)?;
        let bodies = Vec::from_iter((job.bytes() > 0).then(|| Body::of(&job, Variant::of(&job))));
        Ok(ptx::module(&bodies))
    }
}
