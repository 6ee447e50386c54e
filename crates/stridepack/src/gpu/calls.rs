//! The calls that move data.

use super::checks::check;
use super::indexed::IndexList;
use super::launch::CheckedMove;
use super::memory::{Source, Target};
use super::ptx::{self, Body, Variant};
use super::stream::Stream;
use crate::committed::Committed;
use crate::element::{Op, Scaling};
use crate::error::Result;
use crate::ops::{Action, Move, Operand, Packed, Side};

/// One pack or unpack of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a>(Move<'a>);

/// For the language bindings.
#[doc(hidden)]
impl<'a> From<Move<'a>> for Region<'a> {
    fn from(job: Move<'a>) -> Self {
        Self(job)
    }
}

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

fn between<'a>(
    (from_type, from_count, from): (&'a Committed, usize, Source),
    action: Action,
    (to_type, to_count, to): (&'a Committed, usize, Target),
) -> Move<'a> {
    let (from, to) = (Operand::new(from_type, from_count, from.0), Operand::new(to_type, to_count, to.0));
    Move::new(Side::Items(from), action, Side::Items(to))
}

/// Each call moves its data in one launch, and returns once that is queued. After an error, nothing is.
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
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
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
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        unsafe { self.run(Region::unpack(datatype, count, packed, memory)) }
    }

    /// Moves one region, which may be a range or a sum.
    pub unsafe fn run(self, region: Region) -> Result<()> {
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        unsafe { self.run_move(region.0, None) }
    }

    /// Moves several regions at once, such as the 26 of a halo. No byte that one writes may be another's, which is not
    /// checked. Past about a hundred regions it takes more than one launch.
    pub unsafe fn run_batch(self, regions: &[Region]) -> Result<()> {
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        unsafe {
            self.launch(regions.iter().map(|region| check(&region.0, None)).collect::<Result<Vec<_>>>()?)
        }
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
        let job = between((from_type, from_count, from.into()), Action::COPY, (to_type, to_count, to.into()));
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        unsafe { self.run_move(job, None) }
    }

    /// As [`Committed::cast`], with the same bits.
    pub unsafe fn cast(
        self,
        from_type: &Committed,
        from_count: usize,
        from: impl Into<Source>,
        to_type: &Committed,
        to_count: usize,
        to: impl Into<Target>,
    ) -> Result<()> {
        let job = between((from_type, from_count, from.into()), Action::Cast, (to_type, to_count, to.into()));
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        unsafe { self.run_move(job, None) }
    }

    /// As [`Committed::scale`], for types that hold one kind of number. It gives the CPU's bits, but for a NaN's payload.
    #[allow(clippy::too_many_arguments, reason = "they are those of the CPU's call")]
    pub unsafe fn scale(
        self,
        scaling: Scaling,
        from_type: &Committed,
        from_count: usize,
        from: impl Into<Source>,
        to_type: &Committed,
        to_count: usize,
        to: impl Into<Target>,
    ) -> Result<()> {
        let job =
            between((from_type, from_count, from.into()), Action::Scale, (to_type, to_count, to.into()));
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        unsafe { self.run_move(job, Some(scaling)) }
    }

    /// As [`Committed::pack_at`]. [`IndexList`] says when it waits for the stream.
    pub unsafe fn pack_at<'a>(
        self,
        datatype: &Committed,
        count: usize,
        memory: impl Into<Source>,
        indices: impl Into<IndexList<'a>>,
        packed: impl Into<Target>,
    ) -> Result<()> {
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        unsafe { self.run_at(Region::pack(datatype, count, memory, packed).0, indices.into()) }
    }

    /// As [`Committed::unpack_at`].
    pub unsafe fn unpack_at<'a>(
        self,
        datatype: &Committed,
        count: usize,
        packed: impl Into<Source>,
        indices: impl Into<IndexList<'a>>,
        memory: impl Into<Target>,
    ) -> Result<()> {
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        unsafe { self.accumulate_at(datatype, Op::Replace, count, packed, indices, memory) }
    }

    /// As [`Committed::accumulate_at`], for the operations of [`Region::accumulate`].
    pub unsafe fn accumulate_at<'a>(
        self,
        datatype: &Committed,
        op: Op,
        count: usize,
        packed: impl Into<Source>,
        indices: impl Into<IndexList<'a>>,
        memory: impl Into<Target>,
    ) -> Result<()> {
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        unsafe { self.run_at(Region::accumulate(datatype, op, count, packed, memory).0, indices.into()) }
    }

    /// Queues a move that a language binding has described, with `scaling` in place of its action if one is given.
    #[doc(hidden)]
    pub unsafe fn run_move(self, job: Move, scaling: Option<Scaling>) -> Result<()> {
        let job = scaling.map_or(Ok(job), |scaling| job.scaled(scaling))?;
        // SAFETY: the caller keeps the bytes allocated, and free of other use, until the stream has finished the call.
        job.without_views(|job| unsafe { self.launch([check(&job, scaling)?]) })
    }
}

impl Committed {
    /// The PTX that packs `count` items, where the origin and the packed bytes are aligned to 16. It needs no GPU. The
    /// text is for people and tools, and may change between releases.
    pub fn ptx(&self, count: usize) -> Result<String> {
        let anywhere = std::ptr::null_mut();
        let CheckedMove { job, .. } = check(
            &Region::pack(self, count, Source::from_raw(anywhere), Target::from_raw(anywhere)).0,
            None,
        )?;
        let bodies = Vec::from_iter((job.bytes() > 0).then(|| Body::of(&job, Variant::of(&job))));
        Ok(ptx::module(&bodies))
    }
}
