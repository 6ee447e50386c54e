//! Hands out buffers in this rank's shared memory, and takes them back once their readers have released them.
//!
//! It never waits: where there is no room, the call goes the usual way. The lowest free address is used first, which
//! keeps the buffers in cache, and leaves the rest of the memory without pages.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::node::{Node, PAGE};
use crate::sync::lock;

/// Two cache lines, since CPUs fetch lines in pairs. A buffer's *number* is its offset in these units, and its first unit
/// holds its [`Prefix`].
pub const UNIT: usize = 128;

#[repr(C)]
struct Prefix {
    /// The number of reads that are still to come. At zero, the owner may reuse the buffer.
    readers: AtomicUsize,
    len: AtomicUsize,
}

struct Allocator {
    /// The buffers in use, in the order of their addresses.
    live: Vec<Range<usize>>,
    /// The bytes that have pages.
    populated: usize,
    times_full: u64,
}

static ALLOCATOR: Mutex<Allocator> = Mutex::new(Allocator { live: Vec::new(), populated: 0, times_full: 0 });

fn prefix(node: &Node, owner: c_int, number: u32) -> &Prefix {
    assert!((number as usize) < node.capacity / UNIT);
    // SAFETY: the unit lies in the owner's room, and a buffer's first unit is used only through these atomics.
    unsafe { &*node.buffers(owner).0.add(number as usize * UNIT).cast() }
}

fn contents(node: &Node, owner: c_int, number: u32) -> *mut [u8] {
    let start = node.buffers(owner).0.wrapping_add((number as usize + 1) * UNIT);
    std::ptr::slice_from_raw_parts_mut(start, prefix(node, owner, number).len.load(Relaxed))
}

/// A buffer of this rank's. Dropping it gives it back, unless it was [handed over](Self::hand_over).
pub struct Lease {
    node: &'static Node,
    pub number: u32,
}

impl Lease {
    /// A buffer of `len` bytes that will be read `readers` times. There must be a reader.
    pub fn new(node: &'static Node, len: usize, readers: usize) -> Option<Self> {
        let (own, mut allocator) = (node.ranks.rank, lock(&ALLOCATOR));
        allocator
            .live
            .retain(|bytes| prefix(node, own, (bytes.start / UNIT) as u32).readers.load(Acquire) > 0);
        let Some(start) = allocator.allocate(len, node.capacity, |bytes| node.populate(bytes)) else {
            allocator.times_full += 1;
            return None;
        };
        let number = (start / UNIT) as u32;
        prefix(node, own, number).readers.store(readers, Relaxed);
        prefix(node, own, number).len.store(len, Relaxed);
        Some(Self { node, number })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the allocator gave these bytes to this lease, and no other rank reads them before a vote has passed.
        unsafe { &mut *contents(self.node, self.node.ranks.rank, self.number) }
    }

    /// Leaves the buffer for its readers to release.
    pub fn hand_over(self) {
        std::mem::forget(self);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        prefix(self.node, self.node.ranks.rank, self.number).readers.store(0, Release);
    }
}

/// Reads another rank's buffer, and then releases it.
///
/// # Safety
/// The owner has handed the buffer over, and counts this read among those to come.
pub unsafe fn read_and_release(node: &Node, owner: c_int, number: u32, read: impl FnOnce(&[u8])) {
    // SAFETY: the owner leaves the buffer alone until its last read has ended.
    read(unsafe { &*contents(node, owner, number) });
    prefix(node, owner, number).readers.fetch_sub(1, Release);
}

impl Allocator {
    /// Takes the first gap that has room for a prefix and `len` bytes, and returns its start.
    fn allocate(
        &mut self,
        len: usize,
        capacity: usize,
        populate: impl Fn(Range<usize>) -> bool,
    ) -> Option<usize> {
        let len = len.checked_next_multiple_of(UNIT)?.checked_add(UNIT)?;
        let starts = std::iter::once(0).chain(self.live.iter().map(|bytes| bytes.end));
        let ends = self.live.iter().map(|bytes| bytes.start).chain([capacity]);
        let (position, (start, _)) =
            starts.zip(ends).enumerate().find(|(_, (start, end))| end - start >= len)?;
        let needed = (start + len).next_multiple_of(PAGE);
        if needed > self.populated && !populate(self.populated..needed) {
            return None;
        }
        self.populated = self.populated.max(needed);
        self.live.insert(position, start..start + len);
        Some(start)
    }
}

/// How much of the memory was used, for the report.
pub fn summary() -> String {
    let Allocator { populated, times_full, .. } = *lock(&ALLOCATOR);
    let used = format!("this one used {} KiB", populated >> 10);
    match times_full {
        0 => used,
        _ => format!("{used}, and had no room for {times_full} calls (see STRIDEPACK_SHARED_MIB)"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_gap_that_fits_is_taken_and_only_if_it_can_have_pages() {
        let mut allocator = Allocator { live: Vec::new(), populated: 0, times_full: 0 };
        let mut allocate = |len, has_memory| allocator.allocate(len, 2 * PAGE, |_| has_memory);
        assert_eq!([allocate(1, true), allocate(UNIT + 1, false)], [Some(0), Some(2 * UNIT)]);
        assert_eq!([allocate(PAGE, false), allocate(PAGE, true)], [None, Some(5 * UNIT)]);
        assert_eq!([allocate(PAGE, true), allocate(usize::MAX, true)], [None, None]);
        allocator.live.remove(1);
        assert_eq!(allocator.allocate(2 * UNIT, 2 * PAGE, |_| true), Some(2 * UNIT));
    }
}
