//! Packing into, and unpacking from, another machine's representation.

use super::converter::Converter;
use super::moves::Move;
use super::sides::{Operand, Packed};
use crate::element::Op;
use crate::error::Result;
use crate::memory::{Buffer, Source, Target};

impl Converter {
    /// As [`Committed::pack`](crate::Committed::pack).
    pub fn pack<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        packed: impl Into<Target<'a>>,
    ) -> Result<usize> {
        Move::pack(self.items(count, memory.into().buffer()), self.stream(None, packed.into().buffer()))
            .run_borrowed()
    }

    /// As [`Committed::unpack`](crate::Committed::unpack).
    pub fn unpack<'a>(
        &self,
        count: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let packed = self.stream(None, packed.into().buffer());
        Move::unpack(packed, Op::Replace, self.items(count, memory.into().buffer())).run_borrowed()
    }

    /// As [`Committed::pack_range`](crate::Committed::pack_range), for a range that starts and ends between numbers.
    pub fn pack_range<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        offset: usize,
        packed: impl Into<Target<'a>>,
    ) -> Result<()> {
        Move::pack(
            self.items(count, memory.into().buffer()),
            self.stream(Some(offset), packed.into().buffer()),
        )
        .run_borrowed()
        .map(drop)
    }

    /// As [`Committed::unpack_range`](crate::Committed::unpack_range), for a range that starts and ends between numbers.
    pub fn unpack_range<'a>(
        &self,
        count: usize,
        offset: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<()> {
        let packed = self.stream(Some(offset), packed.into().buffer());
        Move::unpack(packed, Op::Replace, self.items(count, memory.into().buffer())).run_borrowed().map(drop)
    }

    #[inline(always)]
    fn items<'a>(&'a self, count: usize, buffer: Buffer<'a>) -> Operand<'a> {
        Operand::new(&self.committed, count, buffer)
    }

    #[inline(always)]
    fn stream<'a>(&'a self, offset: Option<usize>, buffer: Buffer<'a>) -> Packed<'a> {
        Packed { buffer, offset, converter: Some(self) }
    }
}
