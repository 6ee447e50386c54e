//! The fast path: tests of a few instructions that pass a call through when it has nothing to gain.
//!
//! Predefined datatypes are recognised by two ranges of handles. They are small numbers, or for Open MPI addresses in
//! the static data of its library or of the program, which may hold copies. A wrong answer costs only speed, so the
//! ranges are updated without a lock.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::arguments::Handle;

static MASK: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The ranges of handles that are passed through, each as a start and a length.
static RANGES: [[AtomicUsize; 2]; 2] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; 2];

/// Whether a call on this type has nothing to gain.
#[inline(always)]
pub fn passes(datatype: Handle) -> bool {
    let handle = datatype.0 & MASK.load(Relaxed);
    RANGES.iter().any(|[start, len]| handle.wrapping_sub(start.load(Relaxed)) < len.load(Relaxed))
}

/// A direct-mapped cache of the derived types and counts that are always passed through. Each slot has a hash of the
/// handle and count for sends, and one for receives.
static ALWAYS_PASSED: [[AtomicUsize; 2]; 512] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; 512];

/// The cache slot of a datatype, and the value that stands for `count` in it.
#[inline(always)]
fn cache_slot(datatype: Handle, count: i64) -> (&'static [AtomicUsize; 2], usize) {
    let hash = hash(datatype.0 & MASK.load(Relaxed));
    (&ALWAYS_PASSED[hash >> (usize::BITS - ALWAYS_PASSED.len().ilog2())], hash.wrapping_add(count as usize))
}

/// A multiplicative hash. Use its high bits.
#[inline(always)]
pub fn hash(key: usize) -> usize {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Whether a send of these items has nothing to gain.
#[inline(always)]
pub fn passes_send(datatype: Handle, count: impl Into<i64>) -> bool {
    passes_message(datatype, count.into(), false)
}

#[inline(always)]
pub fn passes_receive(datatype: Handle, count: impl Into<i64>) -> bool {
    passes_message(datatype, count.into(), true)
}

#[inline(always)]
pub fn passes_message(datatype: Handle, count: i64, receives: bool) -> bool {
    passes(datatype) || {
        let (entries, value) = cache_slot(datatype, count);
        entries[usize::from(receives)].load(Relaxed) == value
    }
}

/// Records that sends, or receives, of this type and count are always passed through.
pub fn remember_pass(datatype: Handle, count: i64, receives: bool) {
    let (entries, value) = cache_slot(datatype, count);
    entries[usize::from(receives)].store(value, Relaxed);
}

/// Forgets what was recorded for a datatype that has been freed.
pub fn forget_passes(datatype: Handle) {
    cache_slot(datatype, 0).0.iter().for_each(|entry| entry.store(0, Relaxed));
}

/// A direct-mapped cache of the sizes of predefined types. Each slot has a handle above a byte for its size.
static SIZES: [AtomicUsize; 64] = [const { AtomicUsize::new(usize::MAX) }; 64];

/// The cache slot of a datatype, and its handle as a number.
#[inline(always)]
fn size_slot(datatype: Handle) -> (&'static AtomicUsize, usize) {
    let key = datatype.0 & MASK.load(Relaxed);
    (&SIZES[hash(key) >> (usize::BITS - SIZES.len().ilog2())], key)
}

#[inline(always)]
pub fn known_size(datatype: Handle) -> Option<usize> {
    let (slot, key) = size_slot(datatype);
    Some(slot.load(Relaxed)).filter(|entry| entry >> u8::BITS == key).map(|entry| usize::from(entry as u8))
}

/// Records the size of a type if it is predefined. The handle of any other type may be reused.
pub fn remember_size(datatype: Handle, size: usize) {
    if passes(datatype) && !passes_everything() && size <= u8::MAX.into() {
        let (slot, key) = size_slot(datatype);
        slot.store(key << u8::BITS | size, Relaxed);
    }
}

pub fn set(mask: usize, ranges: impl IntoIterator<Item = Range<usize>>) {
    MASK.store(mask, Relaxed);
    for ([start, len], range) in RANGES.iter().zip(ranges) {
        start.store(range.start, Relaxed);
        len.store(range.len(), Relaxed);
    }
}

/// Makes every later call pass through.
pub fn pass_everything() {
    set(usize::MAX, std::iter::once(0..usize::MAX));
}

#[inline(always)]
pub fn passes_everything() -> bool {
    RANGES[0][1].load(Relaxed) == usize::MAX
}
