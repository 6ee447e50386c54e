//! Hands out buffers in this rank's segment, and takes them back once their readers have released them.
//!
//! It never waits: where there is no room, the call goes the usual way. The lowest free address is used first, which
//! keeps the buffers in cache, and leaves the rest of the segment without pages.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::node::Node;
use super::segment::{HEADER_BYTES, SLOTS, Segment, SlotIndex};
use crate::arguments::Address;
use crate::serial::CallLock;

/// Two cache lines, since CPUs fetch lines in pairs.
const ALIGNMENT: usize = 128;
/// The segment gets pages in steps of this many bytes. Its capacity is a multiple of it.
const GROWTH: usize = 64 << 10;

/// What a probe can see of a notice, and the length that the probe must report.
#[derive(Clone, Copy)]
pub(super) struct NoticeLengths {
    pub recipient: usize,
    pub tag: c_int,
    pub notice: usize,
    pub payload: usize,
}

struct LiveBuffer {
    bytes: Range<usize>,
    slot: SlotIndex,
    notice: Option<NoticeLengths>,
}

pub(super) struct Allocator {
    /// In the order of their addresses.
    live: Vec<LiveBuffer>,
    free_slots: Vec<SlotIndex>,
    /// The bytes that have pages.
    populated: usize,
    times_full: u64,
}

pub(super) static ALLOCATOR: CallLock<Allocator> =
    CallLock::new(Allocator { live: Vec::new(), free_slots: Vec::new(), populated: 0, times_full: 0 });

/// A buffer in this rank's segment. Dropping it gives it back, unless it was [handed over](Self::hand_over).
pub struct Lease {
    segment: &'static Segment,
    pub slot: SlotIndex,
    pub address: Address,
}

impl Lease {
    /// A buffer of `len` bytes that will be read, and released, `readers` times. There must be a reader.
    pub fn new(node: &'static Node, len: usize, readers: u32) -> Option<Self> {
        let (segment, mut allocator) = (node.segment(node.index()), ALLOCATOR.lock());
        allocator.reclaim(segment);
        allocator.lease(segment, len, readers, None)
    }

    /// Leaves the buffer for its readers to release.
    pub fn hand_over(self) {
        std::mem::forget(self);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.segment.slot(self.slot).readers.store(0, Release);
    }
}

impl Allocator {
    pub fn reclaim(&mut self, segment: &Segment) {
        let released =
            self.live.extract_if(.., |buffer| segment.slot(buffer.slot).readers.load(Acquire) == 0);
        self.free_slots.extend(released.map(|buffer| buffer.slot));
    }

    pub fn notices(&self) -> impl Iterator<Item = NoticeLengths> + Clone {
        self.live.iter().filter_map(|buffer| buffer.notice)
    }

    pub fn lease(
        &mut self,
        segment: &'static Segment,
        len: usize,
        readers: u32,
        notice: Option<NoticeLengths>,
    ) -> Option<Lease> {
        let Some((position, bytes)) = self.find_room(segment, len) else {
            self.times_full += 1;
            return None;
        };
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            segment.header.slots_used.store(self.live.len() + 1, Release);
            self.live.len() as SlotIndex
        });
        segment.slot(slot).offset.store(bytes.start, Relaxed);
        segment.slot(slot).readers.store(readers, Relaxed);
        self.live.insert(position, LiveBuffer { bytes, slot, notice });
        Some(Lease { segment, slot, address: segment.buffer(slot) })
    }

    /// The first gap that is large enough: its position among the live buffers, and the bytes to use.
    fn find_room(&mut self, segment: &Segment, len: usize) -> Option<(usize, Range<usize>)> {
        let len = len.checked_next_multiple_of(ALIGNMENT).filter(|_| self.live.len() < SLOTS)?;
        let starts = std::iter::once(0).chain(self.live.iter().map(|buffer| buffer.bytes.end));
        let ends = self.live.iter().map(|buffer| buffer.bytes.start).chain([segment.capacity]);
        let (position, (start, _)) =
            starts.zip(ends).enumerate().find(|(_, (start, end))| end - start >= len)?;
        let needed = (start + len).next_multiple_of(GROWTH);
        if needed > self.populated {
            segment.populate(HEADER_BYTES + self.populated..HEADER_BYTES + needed).then_some(())?;
            self.populated = needed;
        }
        Some((position, start..start + len))
    }
}

/// How much of the segment was used, for the report.
pub fn summary() -> String {
    let Allocator { populated, times_full, .. } = *ALLOCATOR.lock();
    let used = format!("this one used {} KiB", populated >> 10);
    match times_full {
        0 => used,
        _ => format!("{used}, and had no room for {times_full} calls (see STRIDEPACK_SHARED_MIB)"),
    }
}

#[cfg(test)]
mod tests {
    use memmap2::MmapMut;

    use super::*;

    fn fresh(capacity: usize) -> (Allocator, &'static Segment) {
        let pages = Box::leak(Box::new(MmapMut::map_anon(HEADER_BYTES + capacity).unwrap()));
        // SAFETY: the pages are never unmapped.
        let segment = Box::leak(Box::new(unsafe { Segment::at(Address(pages.as_mut_ptr()), capacity) }));
        (Allocator { live: Vec::new(), free_slots: Vec::new(), populated: 0, times_full: 0 }, segment)
    }

    #[test]
    fn a_buffer_is_reused_only_after_its_last_reader() {
        let (mut allocator, segment) = fresh(GROWTH);
        let mut lease = |len, readers| {
            allocator.reclaim(segment);
            allocator.lease(segment, len, readers, None)
        };
        let (first, second) = (lease(GROWTH / 2, 2).unwrap(), lease(GROWTH / 2 - 1, 1).unwrap());
        let (slot, address) = (segment.slot(first.slot), first.address);
        assert_eq!(second.address, address.offset(GROWTH as i64 / 2));
        first.hand_over();
        slot.release();
        assert!(lease(1, 1).is_none());
        slot.release();
        assert!(lease(GROWTH / 2 + 1, 1).is_none());
        drop(second);
        assert_eq!(lease(GROWTH, 1).unwrap().address, address);
    }

    #[test]
    fn live_buffers_have_different_slots_up_to_the_limit() {
        let (mut allocator, segment) = fresh(4 * GROWTH);
        let mut leases: Vec<_> = (0..SLOTS).map(|_| allocator.lease(segment, 1, 1, None).unwrap()).collect();
        assert!(allocator.lease(segment, 1, 1, None).is_none());
        leases.retain(|lease| lease.slot % 3 == 0);
        allocator.reclaim(segment);
        leases.extend(std::iter::from_fn(|| allocator.lease(segment, 200, 1, None)));
        leases.sort_by_key(|lease| lease.slot);
        assert!(leases.iter().map(|lease| usize::from(lease.slot)).eq(0..SLOTS));
    }
}
