//! The tests that let a call with nothing to gain go by in a few instructions.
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

/// For some derived types, a mix of the handle and a count at which sends, and receives, are known to be the host's.
static SETTLED: [[AtomicUsize; 2]; 512] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; 512];

#[inline(always)]
fn settled(datatype: Handle, count: i64) -> (&'static [AtomicUsize; 2], usize) {
    let hash = hash(datatype.0 & MASK.load(Relaxed));
    (&SETTLED[hash >> (usize::BITS - SETTLED.len().ilog2())], hash.wrapping_add(count as usize))
}

/// Spreads a handle into the high bits.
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
fn passes_message(datatype: Handle, count: i64, receives: bool) -> bool {
    passes(datatype) || {
        let (entries, value) = settled(datatype, count);
        entries[usize::from(receives)].load(Relaxed) == value
    }
}

pub fn settle(datatype: Handle, count: i64, receives: bool) {
    let (entries, value) = settled(datatype, count);
    entries[usize::from(receives)].store(value, Relaxed);
}

pub fn unsettle(datatype: Handle) {
    settled(datatype, 0).0.iter().for_each(|entry| entry.store(0, Relaxed));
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
