//! The fast path: tests of a few instructions that pass a call through when it has nothing to gain. A wrong answer costs
//! only speed, so nothing here takes a lock.
//!
//! Predefined datatypes are recognised by two ranges of handles. They are small numbers, or for Open MPI addresses in
//! the static data of its library or of the program, which may hold copies.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use stridepack_host::Handle;

static MASK: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The ranges of handles that are passed through, each as a start and a length.
static RANGES: [[AtomicUsize; 2]; 2] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; 2];

/// A direct-mapped cache of the derived types and counts that are always passed through. Each slot has a hash of the
/// handle and count for sends, and one for receives.
static PASSED_MESSAGES: [[AtomicUsize; 2]; 512] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; 512];

/// Likewise for collectives: the hash of a call's arguments, and the round of voting until which it is passed through.
static PASSED_COLLECTIVES: [(AtomicUsize, AtomicU64); 256] =
    [const { (AtomicUsize::new(0), AtomicU64::new(0)) }; 256];
/// It is part of each collective's hash, so changing it empties that cache.
static EPOCH: AtomicUsize = AtomicUsize::new(1);

/// A multiplicative hash. Use its high bits.
#[inline(always)]
pub fn hash(key: usize) -> usize {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The slot of a direct-mapped cache for a [`hash`].
#[inline(always)]
pub fn slot<T, const N: usize>(cache: &[T; N], hash: usize) -> &T {
    &cache[hash >> (usize::BITS - N.ilog2())]
}

/// As `Host::key`.
#[inline(always)]
pub fn key(handle: Handle) -> usize {
    handle.0 & MASK.load(Relaxed)
}

/// Whether a call on this type goes straight to the host, because converting cannot help.
#[inline(always)]
pub fn passes(datatype: Handle) -> bool {
    RANGES.iter().any(|[start, len]| key(datatype).wrapping_sub(start.load(Relaxed)) < len.load(Relaxed))
}

/// The cache entry for a message, and the value that stands for `count` in it.
#[inline(always)]
fn message_entry(datatype: Handle, count: i64, receives: bool) -> (&'static AtomicUsize, usize) {
    let hash = hash(key(datatype));
    (&slot(&PASSED_MESSAGES, hash)[usize::from(receives)], hash.wrapping_add(count as usize))
}

#[inline(always)]
pub fn passes_message(datatype: Handle, count: i64, receives: bool) -> bool {
    passes(datatype) || {
        let (entry, value) = message_entry(datatype, count, receives);
        entry.load(Relaxed) == value
    }
}

/// Records that sends, or receives, of this type and count are always passed through.
pub fn remember_message(datatype: Handle, count: i64, receives: bool) {
    let (entry, value) = message_entry(datatype, count, receives);
    entry.store(value, Relaxed);
}

/// A hash of the arguments that decide whether a collective gains.
#[derive(Clone, Copy)]
pub struct Fingerprint(usize);

impl Fingerprint {
    #[inline(always)]
    pub fn new() -> Self {
        Self(EPOCH.load(Relaxed))
    }

    #[inline(always)]
    pub fn with(self, first: usize, second: usize) -> Self {
        Self(hash(self.0.rotate_left(29) ^ hash(first).wrapping_add(second)))
    }

    /// The round of voting until which such a call is passed through, if it is known to be.
    #[inline(always)]
    pub fn passed_until(self) -> Option<u64> {
        let (known, until) = slot(&PASSED_COLLECTIVES, self.0);
        (known.load(Relaxed) == self.0).then(|| until.load(Relaxed))
    }

    pub fn pass_until(self, round: u64) {
        let (known, until) = slot(&PASSED_COLLECTIVES, self.0);
        until.store(round, Relaxed);
        known.store(self.0, Relaxed);
    }
}

/// Forgets what was recorded for a datatype that has been freed.
pub fn forget_type(datatype: Handle) {
    slot(&PASSED_MESSAGES, hash(key(datatype))).iter().for_each(|entry| entry.store(0, Relaxed));
    forget_collectives();
}

pub fn forget_collectives() {
    EPOCH.fetch_add(1, Relaxed);
}

pub(super) fn forget_everything() {
    PASSED_MESSAGES.iter().flatten().for_each(|entry| entry.store(0, Relaxed));
    forget_collectives();
}

pub(super) fn set(mask: usize, ranges: impl IntoIterator<Item = Range<usize>>) {
    MASK.store(mask, Relaxed);
    for ([start, len], range) in RANGES.iter().zip(ranges) {
        start.store(range.start, Relaxed);
        len.store(range.len(), Relaxed);
    }
}

/// Makes every later call pass through.
pub(super) fn pass_everything() {
    RANGES[0][0].store(0, Relaxed);
    RANGES[0][1].store(usize::MAX, Relaxed);
}

#[inline(always)]
pub fn passes_everything() -> bool {
    RANGES[0][1].load(Relaxed) == usize::MAX
}
