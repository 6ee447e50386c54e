//! Unpacking that combines each value with the one in memory.

use super::moves::Move;
use super::sides::{Operand, Packed};
use crate::committed::Committed;
use crate::element::Op;
use crate::error::Result;
use crate::memory::{Source, Target};

impl Committed {
    /// As [`unpack`](Self::unpack), but combines each element with the one in `memory`.
    ///
    /// The operation must be defined for every predefined type in the items, which need not all be the same.
    pub fn accumulate<'a>(
        &self,
        op: Op,
        count: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let items = Operand::new(self, count, memory.into().buffer());
        Move::unpack(Packed::whole(packed.into().buffer()), op, items).run_borrowed()
    }

    /// As [`unpack_range`](Self::unpack_range), but combines. Unless it replaces, the range must start and end
    /// between elements.
    #[inline]
    pub fn accumulate_range<'a>(
        &self,
        op: Op,
        count: usize,
        offset: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<()> {
        let items = Operand::new(self, count, memory.into().buffer());
        Move::unpack(Packed::range(packed.into().buffer(), offset), op, items).run_borrowed().map(drop)
    }
}
