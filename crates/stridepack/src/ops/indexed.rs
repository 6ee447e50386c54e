//! Gathering and scattering by indices that are given with the call.

use super::moves::Move;
use super::sides::{Operand, Packed};
use crate::committed::Committed;
use crate::element::Op;
use crate::error::Result;
use crate::memory::{Indices, Source, Target};

impl Committed {
    /// Packs the items that `indices` names, among the `count` in `memory`, and returns the bytes written.
    ///
    /// Nothing is built for the indices, so they may be new at each call. For a list that is used many times, an
    /// [`indexed_block`](crate::Datatype::indexed_block) type needs no check of their range. An index outside the items
    /// is [`Error::IndexOutOfRange`](crate::Error::IndexOutOfRange).
    ///
    /// ```
    /// use stridepack::{Datatype, Op};
    ///
    /// let vector = Datatype::parse("float64[2]")?.commit()?;
    /// let (mut forces, mut picked) = ([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], [[0.0; 2]; 2]);
    /// vector.pack_at(3, &forces, &[2, 0], &mut picked)?;
    /// assert_eq!(picked, [[5.0, 6.0], [1.0, 2.0]]);
    /// vector.accumulate_at(Op::Sum, 3, &picked, &[1, 1], &mut forces)?;
    /// assert_eq!(forces[1], [9.0, 12.0]);
    /// # Ok::<(), stridepack::Error>(())
    /// ```
    pub fn pack_at<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        indices: impl Into<Indices<'a>>,
        packed: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let items =
            Operand { indices: Some(indices.into()), ..Operand::new(self, count, memory.into().buffer()) };
        Move::pack(items, Packed::whole(packed.into().buffer())).run_borrowed()
    }

    /// The reverse of [`pack_at`](Self::pack_at). Where an index comes more than once, its last item stays.
    pub fn unpack_at<'a>(
        &self,
        count: usize,
        packed: impl Into<Source<'a>>,
        indices: impl Into<Indices<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.accumulate_at(Op::Replace, count, packed, indices, memory)
    }

    /// As [`unpack_at`](Self::unpack_at), but [combines](Self::accumulate) each element with the one in `memory`. The
    /// items of an index that comes more than once are combined in the order of the list.
    pub fn accumulate_at<'a>(
        &self,
        op: Op,
        count: usize,
        packed: impl Into<Source<'a>>,
        indices: impl Into<Indices<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let items =
            Operand { indices: Some(indices.into()), ..Operand::new(self, count, memory.into().buffer()) };
        Move::unpack(Packed::whole(packed.into().buffer()), op, items).run_borrowed()
    }
}
