//! I/O vectors: the contiguous segments of some items, in packed order.

use std::io::IoSlice;
use std::ops::ControlFlow::{Break, Continue};

use super::agreement::{SOURCE, check_items};
use super::sides::Operand;
use crate::committed::Committed;
use crate::error::{Error, Result};
use crate::memory::Source;
use crate::plan::Strides;
use crate::planner::Items;

/// How many segments are found for each seek.
const BATCH: usize = 64;

/// Bytes that are contiguous both in memory and in the packed stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Segment {
    /// Where they start, from the origin.
    pub displacement: i64,
    /// How many there are.
    pub len: usize,
}

/// The iterator of [`Committed::segments`]. It allocates nothing.
#[derive(Clone, Debug)]
pub struct Segments<'a> {
    committed: &'a Committed,
    count: usize,
    /// The stream's size, and how much of it has been put into batches.
    size: usize,
    offset: usize,
    batch: [Segment; BATCH],
    ready: std::ops::Range<usize>,
}

impl Committed {
    /// The number of segments in `count` items. The cost follows the description, not the data.
    pub fn segment_count(&self, count: usize) -> Result<u64> {
        self.packed_size(count).and(self.reach(count))?;
        Ok(self.0.bytes.plan.segment_count(count as u64, self.0.bytes.extent))
    }

    /// The segments of `count` items from byte `offset` of their stream on, each as long as it can be.
    pub fn segments(&self, count: usize, offset: usize) -> Result<Segments<'_>> {
        let size = self.reach(count).and(self.packed_size(count))?;
        if offset > size {
            return Err(Error::RangeOutsideStream { offset, len: 0, size });
        }
        Ok(Segments { committed: self, count, size, offset, batch: [Segment::default(); BATCH], ready: 0..0 })
    }

    /// As [`segments`](Self::segments), as slices of `memory` that are ready for `write_vectored`.
    pub fn io_slices<'a>(
        &'a self,
        count: usize,
        memory: impl Into<Source<'a>>,
        offset: usize,
    ) -> Result<impl Iterator<Item = IoSlice<'a>>> {
        let buffer = memory.into().buffer();
        let memory = buffer.region;
        check_items(Operand::new(self, count, buffer), SOURCE)?;
        self.check_items(count, &memory, false)?;
        Ok(self.segments(count, offset)?.map(move |segment| {
            // SAFETY: the items were checked against the memory, whose bytes can be read for `'a`.
            IoSlice::new(unsafe {
                std::slice::from_raw_parts(
                    memory.origin.wrapping_offset(segment.displacement as isize),
                    segment.len,
                )
            })
        }))
    }
}

impl Segments<'_> {
    fn refill(&mut self) {
        let program = &self.committed.0.bytes;
        let items = Items { program, count: self.count };
        let Some(copies) = items.copies().filter(|_| self.offset < self.size) else { return };
        let (skip, mut filled) = (self.offset as u64, 0);
        let _ = program.plan.each_run(copies, program.start, skip, &mut |displacement, len, _| {
            match self.batch[..filled].last_mut() {
                Some(last) if last.displacement + last.len as i64 == displacement => last.len += len as usize,
                _ if filled == BATCH => return Break(()),
                _ => {
                    self.batch[filled] = Segment { displacement, len: len as usize };
                    filled += 1;
                }
            }
            self.offset += len as usize;
            Continue(())
        });
        self.ready = 0..filled;
    }
}

impl Iterator for Segments<'_> {
    type Item = Segment;

    #[inline]
    fn next(&mut self) -> Option<Segment> {
        if self.ready.is_empty() {
            self.refill();
        }
        self.ready.next().map(|at| self.batch[at])
    }
}

impl std::iter::FusedIterator for Segments<'_> {}

/// The displacement of the first byte that some items pack and the loops from there, if they are only strided loops.
pub fn strides_of(committed: &Committed, count: usize) -> Option<(i64, Strides)> {
    let program = &committed.0.bytes;
    Some((program.start, program.plan.strides(Items { program, count }.copies()?)?))
}
