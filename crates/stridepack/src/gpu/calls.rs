//! The calls that move data. Their arguments get the same checks as on the CPU.

use std::ops::Range;

use super::launch::CheckedMove;
use super::memory::{Source, Target};
use super::ptx::{self, Body, Move, Scalar, Variant};
use super::stream::Stream;
use crate::committed::Committed;
use crate::element::Op;
use crate::error::{Error, Result};
use crate::memory;
use crate::nest::Direction;
use crate::ops::{Operand, Request, check_copy};

/// One pack or unpack of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    datatype: &'a Committed,
    count: usize,
    direction: Direction,
    memory: memory::Region,
    packed: memory::Region,
    op: Op,
    offset: Option<usize>,
}

// SAFETY: its memory is only addresses, as in a `Source` or a `Target`.
unsafe impl Send for Region<'_> {}
// SAFETY: as above.
unsafe impl Sync for Region<'_> {}

impl<'a> Region<'a> {
    /// As [`Committed::pack`].
    pub fn pack(
        datatype: &'a Committed,
        count: usize,
        memory: impl Into<Source>,
        packed: impl Into<Target>,
    ) -> Self {
        let (memory, packed) = (memory.into().0, packed.into().0);
        Self { datatype, count, direction: Direction::Pack, memory, packed, op: Op::Replace, offset: None }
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
        let (memory, packed) = (memory.into().0, packed.into().0);
        Self { datatype, count, direction: Direction::Unpack, memory, packed, op, offset: None }
    }

    /// Makes all of the packed memory the range of the stream that starts at `offset`.
    #[must_use]
    pub fn range_from(self, offset: usize) -> Self {
        Self { offset: Some(offset), ..self }
    }

    fn check(&self) -> Result<CheckedMove<'a>> {
        let Self { datatype: committed, count, direction, memory, packed, op, offset } = *self;
        let unsupported = |what: String| Err(Error::NotOnGpu { what });
        let program = match op {
            Op::Replace | Op::NoOp | Op::Sum => committed.combining(op)?,
            _ => return unsupported(format!("the operation {op}")),
        };
        if op == Op::Sum
            && let Some(element) = program.datatype.uses().iter().find(|&used| Scalar::of(used).is_none())
        {
            return unsupported(format!("a sum of {}", element.canonical().name()));
        }
        let request =
            Request { program, offset, ..Request::new(committed, direction, count, memory, packed) };
        let mut problem = request.check()?;
        if op == Op::NoOp {
            problem.window = 0..0;
        }
        let (items, stream) =
            (addresses(&Operand { committed, count, memory })?, packed.origin.addr() as u64);
        let reaches = direction.sides(items, stream..stream.wrapping_add(problem.window.len() as u64)).into();
        Ok(CheckedMove { job: Move { problem }, reaches })
    }
}

/// From the address of some items' lowest byte to just past their highest.
fn addresses(items: &Operand) -> Result<Range<u64>> {
    let at = |offset| (items.memory.origin.addr() as u64).wrapping_add_signed(offset);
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
        unsafe { self.launch([region.check()?]) }
    }

    /// Moves several regions at once, such as the 26 of a halo. No byte that one writes may be another's, which is not
    /// checked. Past about a hundred regions it takes more than one launch.
    pub unsafe fn run_batch(self, regions: &[Region]) -> Result<()> {
        // SAFETY: the caller's duty.
        unsafe { self.launch(regions.iter().map(Region::check).collect::<Result<Vec<_>>>()?) }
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
        let from = Operand { committed: from_type, count: from_count, memory: from.into().0 };
        let to = Operand { committed: to_type, count: to_count, memory: to.into().0 };
        let job = Move { problem: check_copy(&from, &to)? };
        // SAFETY: the caller's duty.
        unsafe { self.launch([CheckedMove { job, reaches: [addresses(&from)?, addresses(&to)?] }]) }
    }
}

impl Committed {
    /// The PTX that packs `count` items, where the origin and the packed bytes are aligned to 16. It needs no GPU. The
    /// text is for people and tools, and may change between releases.
    pub fn ptx(&self, count: usize) -> Result<String> {
        let anywhere = std::ptr::null_mut();
        let CheckedMove { job, .. } =
            Region::pack(self, count, Source::from_raw(anywhere), Target::from_raw(anywhere)).check()?;
        let bodies = Vec::from_iter((job.bytes() > 0).then(|| Body::of(&job, Variant::of(&job))));
        Ok(ptx::module(&bodies))
    }
}
