//! The calls that move data. Their arguments get the same checks as on the CPU.

use super::launch::Admitted;
use super::memory::{Source, Target};
use super::stream::Stream;
use crate::backend::ptx::{self, Move};
use crate::backend::{Program, Route};
use crate::committed::Committed;
use crate::element::Op;
use crate::error::{Error, Result};
use crate::memory;
use crate::ops::{Items, admit_copy};

/// One pack or unpack of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    datatype: &'a Committed,
    count: usize,
    route: Route,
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
        Self { datatype, count, route: Route::Pack, memory, packed, op: Op::Replace, offset: None }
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
        Self { datatype, count, route: Route::Unpack, memory, packed, op, offset: None }
    }

    /// Makes all of the packed memory the range of the stream that starts at `offset`.
    #[must_use]
    pub fn range_from(self, offset: usize) -> Self {
        Self { offset: Some(offset), ..self }
    }

    fn admit(&self) -> Result<Admitted<'a>> {
        let Self { datatype: committed, count, route, memory, packed, op, offset } = *self;
        let unsupported = |what: String| Err(Error::NotOnGpu { what });
        let program = match op {
            Op::Replace | Op::NoOp | Op::Sum => committed.combining(op)?,
            _ => return unsupported(format!("the operation {op}")),
        };
        if let Some(element) = program.gpu_traits().unsupported {
            return unsupported(format!("a sum of {}", element.name()));
        }
        let items = Items { committed, program, count, memory };
        let window = offset
            .map_or_else(|| items.whole(route, packed), |offset| items.range(route, offset, packed))?
            .job
            .window;
        let window = if op == Op::NoOp { 0..0 } else { window.start as u64..window.end as u64 };
        let ((side, start, reach), stream) =
            (side(committed, program, count, memory)?, packed.origin.addr() as u64);
        let pair = |a, b| <[_; 2]>::from(route.sides(a, b));
        let reaches = route.sides(reach, stream..stream.wrapping_add(window.end - window.start)).into();
        let job = Move {
            sides: route.sides(side, None).into(),
            addresses: pair(start, stream),
            window,
            sums: op == Op::Sum,
        };
        Ok(Admitted { job, reaches })
    }
}

/// With the address of the first byte packed, and those from the lowest to past the highest.
fn side<'a>(
    committed: &Committed,
    program: &'a Program,
    count: usize,
    memory: memory::Region,
) -> Result<(ptx::Side<'a>, u64, std::ops::Range<u64>)> {
    let (reach, at) =
        (committed.reach(count)?, |offset| (memory.origin.addr() as u64).wrapping_add_signed(offset));
    Ok((Some(ptx::Items { program, count }), at(program.start), at(reach.start)..at(reach.end)))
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
        unsafe { self.launch([region.admit()?]) }
    }

    /// Moves several regions at once, such as the 26 of a halo. No byte that one writes may be another's, which is not
    /// checked. Past about a hundred regions it takes more than one launch.
    pub unsafe fn run_batch(self, regions: &[Region]) -> Result<()> {
        // SAFETY: the caller's duty.
        unsafe { self.launch(regions.iter().map(Region::admit).collect::<Result<Vec<_>>>()?) }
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
        let (source, target) = (from.into().0, to.into().0);
        let size = admit_copy((from_type, from_count), source, (to_type, to_count), target)?;
        let from = side(from_type, &from_type.0.bytes, from_count, source)?;
        let to = side(to_type, &to_type.0.bytes, to_count, target)?;
        let job =
            Move { sides: [from.0, to.0], addresses: [from.1, to.1], window: 0..size as u64, sums: false };
        // SAFETY: the caller's duty.
        unsafe { self.launch([Admitted { job, reaches: [from.2, to.2] }]) }
    }
}

impl Committed {
    /// The PTX that packs `count` items, where the origin and the packed bytes are aligned to 16. It needs no GPU. The
    /// text is for people and tools, and may change between releases.
    pub fn ptx(&self, count: usize) -> Result<String> {
        let anywhere = std::ptr::null_mut();
        let Admitted { job, .. } =
            Region::pack(self, count, Source::from_raw(anywhere), Target::from_raw(anywhere)).admit()?;
        let bodies = Vec::from_iter((!job.window.is_empty()).then(|| job.body(job.variant())));
        Ok(ptx::module(&bodies))
    }
}
