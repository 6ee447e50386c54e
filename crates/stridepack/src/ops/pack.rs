//! Pack and unpack, of whole items or of a range of their stream.

use super::moves::Move;
use super::sides::{Operand, Packed};
use crate::committed::Committed;
use crate::element::Op;
use crate::error::Result;
use crate::memory::{Source, Target};
use crate::planner::Hints;
use crate::sys::pages::reserve_to_fill;

impl Committed {
    /// Gathers `count` items from `memory` into the start of `packed`, and returns the bytes written.
    #[inline(always)]
    pub fn pack<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        packed: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let (memory, packed) = (memory.into(), packed.into());
        let (prefetch, streaming) = (memory.prefetched, packed.streaming);
        // Alignment matters only to streaming stores, and any hint disables the fast path for one item.
        let is_large =
            || self.0.bytes.size.saturating_mul(count) as u64 >= self.0.bytes.settings.machine.streamed_from;
        let hints = Hints {
            prefetch,
            streaming,
            is_line_aligned: packed.is_line_aligned && (streaming || is_large()),
        };
        Move {
            hints,
            ..Move::pack(Operand::new(self, count, memory.buffer()), Packed::whole(packed.buffer()))
        }
        .run_borrowed()
    }

    /// Scatters `count` items from the start of `packed` into `memory`, and returns the bytes read.
    ///
    /// No byte outside the type map is written. Items that overlap are refused.
    #[inline(always)]
    pub fn unpack<'a>(
        &self,
        count: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let (memory, packed) = (memory.into(), packed.into());
        let hints =
            Hints { prefetch: packed.prefetched, streaming: memory.streaming, is_line_aligned: false };
        let items = Operand::new(self, count, memory.buffer());
        Move { hints, ..Move::unpack(Packed::whole(packed.buffer()), Op::Replace, items) }.run_borrowed()
    }

    /// As [`pack`](Self::pack), into a new vector.
    pub fn pack_to_vec<'a>(&self, count: usize, memory: impl Into<Source<'a>>) -> Result<Vec<u8>> {
        let memory = memory.into();
        let bytes = self.check_items(count, &memory.region, false)?;
        let mut packed = reserve_to_fill(bytes, "hold the packed items")?;
        // SAFETY: the vector has room for `bytes`, and a pack that succeeds writes them all.
        unsafe {
            self.pack(count, memory, Target::from_raw_parts(packed.as_mut_ptr(), bytes))?;
            packed.set_len(bytes);
        }
        Ok(packed)
    }

    /// Fills `packed` with the stream of `count` items from byte `offset` on. Either end may fall inside an element.
    #[inline]
    pub fn pack_range<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        offset: usize,
        packed: impl Into<Target<'a>>,
    ) -> Result<()> {
        let items = Operand::new(self, count, memory.into().buffer());
        Move::pack(items, Packed::range(packed.into().buffer(), offset)).run_borrowed().map(drop)
    }

    /// Scatters all of `packed`, which is the stream of `count` items from byte `offset` on.
    #[inline]
    pub fn unpack_range<'a>(
        &self,
        count: usize,
        offset: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<()> {
        self.accumulate_range(Op::Replace, count, offset, packed, memory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Options;
    use crate::datatype::Datatype;
    use crate::nest::Direction;
    use crate::planner::{Items, explain};

    #[test]
    fn short_runs_are_streamed_only_where_they_are_known_to_be_whole_lines() {
        let streams = |notation: &str, streaming, is_line_aligned| {
            let committed = Datatype::parse(notation).unwrap().commit_with(Options::default());
            let (item, hints) = (
                Items { program: &committed.0.bytes, count: 1 },
                Hints { prefetch: false, streaming, is_line_aligned },
            );
            explain(Direction::Pack, item, hints).contains("non-temporal")
        };
        assert!(streams("vector(9, 600, 700, byte)", true, false));
        assert!(!streams("vector(9, 600, 700, byte)", false, true));
        assert!(streams("vector(9, 128, 700, byte)", true, true));
        assert!(!streams("vector(9, 128, 700, byte)", true, false));
        assert!(!streams("vector(9, 130, 700, byte)", true, true));
        assert!(streams("vector(100000000, 128, 700, byte)", false, true));
    }
}
