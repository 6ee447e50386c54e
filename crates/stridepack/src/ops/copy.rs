//! From one layout straight into another.

use super::moves::Move;
use super::sides::{Action, Operand, Side};
use crate::committed::Committed;
use crate::element::Op;
use crate::error::Result;
use crate::memory::{Source, Target};

impl Committed {
    /// Copies `count` items from `from` into the first of `to_count` items of another type, and returns the bytes
    /// copied.
    ///
    /// The signatures must [match](crate::Datatype::compare_signatures). The source may be the shorter, which
    /// leaves the rest of the target as it is; a longer one is [`Error::Truncated`](crate::Error::Truncated).
    pub fn copy<'a>(
        &self,
        count: usize,
        from: impl Into<Source<'a>>,
        to_type: &Self,
        to_count: usize,
        to: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.accumulate_copy(Op::Replace, count, from, to_type, to_count, to)
    }

    /// As [`copy`](Self::copy), between two places in the same memory, as for ghost cells. The origins count in
    /// bytes from the memory's own. The two may interleave, but share no byte.
    ///
    /// ```
    /// let column = stridepack::Datatype::parse("int32[2, 4][:, 0]")?.commit()?;
    /// let mut grid = [0, 1, 2, 0, 0, 3, 4, 0];
    /// column.copy_within(1, 8, &column, 1, 0, &mut grid)?;
    /// assert_eq!(grid, [2, 1, 2, 0, 4, 3, 4, 0]);
    /// # Ok::<(), stridepack::Error>(())
    /// ```
    pub fn copy_within<'a>(
        &self,
        count: usize,
        from_origin: i64,
        to_type: &Self,
        to_count: usize,
        to_origin: i64,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.accumulate_within(Op::Replace, count, from_origin, to_type, to_count, to_origin, memory)
    }

    /// As [`copy`](Self::copy), but [combines](Self::accumulate) each element with the one in the target.
    pub fn accumulate_copy<'a>(
        &self,
        op: Op,
        count: usize,
        from: impl Into<Source<'a>>,
        to_type: &Self,
        to_count: usize,
        to: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let from = Operand::new(self, count, from.into().buffer());
        combine(op, from, Operand::new(to_type, to_count, to.into().buffer()))
    }

    /// As [`copy_within`](Self::copy_within), but [combines](Self::accumulate) each element with the one in the target.
    #[allow(clippy::too_many_arguments, reason = "each side has a type, a count and a place")]
    pub fn accumulate_within<'a>(
        &self,
        op: Op,
        count: usize,
        from_origin: i64,
        to_type: &Self,
        to_count: usize,
        to_origin: i64,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let memory = memory.into().buffer();
        let from = Operand::new(self, count, memory.with_origin(from_origin));
        combine(op, from, Operand::new(to_type, to_count, memory.with_origin(to_origin)))
    }
}

#[inline]
fn combine(op: Op, from: Operand, to: Operand) -> Result<usize> {
    Move::new(Side::Items(from), Action::Combine(op), Side::Items(to)).run_borrowed()
}
