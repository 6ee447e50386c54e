//! The test that lets a call on a predefined type go by in a few instructions.
//!
//! Predefined handles lie in two ranges: small numbers, or for Open MPI the static data of its library and of the
//! program, which may hold copies. Either answer is safe for any handle, so the ranges change without a lock.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::arguments::Handle;

static MASK: AtomicUsize = AtomicUsize::new(usize::MAX);
/// Each a start and a length.
static RANGES: [[AtomicUsize; 2]; 2] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; 2];

/// Whether a call on this type has nothing to gain.
#[inline(always)]
pub fn passes(datatype: Handle) -> bool {
    let handle = datatype.0 & MASK.load(Relaxed);
    RANGES.iter().any(|[start, len]| handle.wrapping_sub(start.load(Relaxed)) < len.load(Relaxed))
}

pub fn set(mask: usize, ranges: impl IntoIterator<Item = Range<usize>>) {
    MASK.store(mask, Relaxed);
    for ([start, len], range) in RANGES.iter().zip(ranges) {
        start.store(range.start, Relaxed);
        len.store(range.len(), Relaxed);
    }
}

/// From now on every call passes.
pub fn open() {
    set(usize::MAX, std::iter::once(0..usize::MAX));
}

#[inline(always)]
pub fn is_open() -> bool {
    RANGES[0][1].load(Relaxed) == usize::MAX
}
