//! Gathering and scattering by indices that are given with the call.

use crate::committed::Committed;
use crate::cpu::first_out_of_range;
use crate::element::Op;
use crate::error::{Error, Result};
use crate::indices::Indices;
use crate::memory::{Region, Source, Target};
use crate::nest::Direction;
use crate::planner::{Items, run_indexed};

impl Committed {
    /// Packs the items that `indices` names, among the `count` in `memory`, and returns the bytes written.
    ///
    /// Nothing is built for the indices, so they may be new at each call. For a list that is used many times, an
    /// [`indexed_block`](crate::Datatype::indexed_block) type needs no check of their range. An index outside the items
    /// is [`Error::IndexOutOfRange`].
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
        self.move_at(
            Direction::Pack,
            Op::Replace,
            count,
            memory.into().region,
            indices.into(),
            packed.into().region,
        )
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
        self.move_at(Direction::Unpack, op, count, memory.into().region, indices.into(), packed.into().region)
    }

    fn move_at(
        &self,
        direction: Direction,
        op: Op,
        count: usize,
        memory: Region,
        indices: Indices,
        packed: Region,
    ) -> Result<usize> {
        let (program, unpacks) = (self.combining(op)?, direction == Direction::Unpack);
        let packed_items =
            if unpacks && indices.shares_one_item { indices.len().min(1) } else { indices.len() };
        let size = self.packed_size(packed_items)?;
        if size > packed.room() {
            return Err(Error::BufferTooSmall {
                count: packed_items,
                needed: size,
                available: packed.room(),
            });
        }
        self.check_items(count, &memory, unpacks)?;
        // Only items without data can be more than this.
        let named = count.min(isize::MAX as usize) as u64;
        if let Some(position) = first_out_of_range(indices, named, program.settings.isa) {
            return Err(Error::IndexOutOfRange { position, index: indices.get(position), count });
        }
        if op != Op::NoOp {
            let origins = direction.pointers(memory.origin, packed.origin);
            // SAFETY: the items, the indices and the packed bytes were all checked. One side is borrowed exclusively,
            // so the two are apart.
            unsafe { run_indexed(direction, Items { program, count }, indices, origins) };
        }
        Ok(size)
    }
}
