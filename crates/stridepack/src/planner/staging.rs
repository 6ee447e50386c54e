//! A buffer for whole columns of a transposing type.
//!
//! Each thread keeps its last one, since an allocator may hand such a size back to the system, and faulting it in
//! again costs more than the move.

use std::cell::Cell;
use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

use crate::sys::hardware::CACHE_LINE;

/// A large allocation starts 16 bytes into a page, and on Zen 3 `memcpy` from the start of a page to there is several
/// times slower. So the buffer starts on a cache line.
const ALIGN: usize = CACHE_LINE as usize;

thread_local! {
    static SPARE: Cell<Vec<MaybeUninit<u8>>> = const { Cell::new(Vec::new()) };
}

#[derive(Default)]
pub(crate) struct StagingBuffer {
    bytes: Vec<MaybeUninit<u8>>,
    start: usize,
}

impl StagingBuffer {
    /// A buffer of `len` bytes, or an empty one if allocation fails. Callers then take a slower path without it.
    #[inline(always)]
    pub fn new(len: usize) -> Self {
        if len == 0 { Self::default() } else { Self::allocate(len) }
    }

    fn allocate(len: usize) -> Self {
        let mut bytes = SPARE.try_with(Cell::take).unwrap_or_default();
        bytes.clear();
        let mut start = 0;
        if bytes.try_reserve_exact(len.saturating_add(ALIGN)).is_ok() {
            start = bytes.as_ptr().addr().wrapping_neg() % ALIGN;
            bytes.resize_with(start + len, MaybeUninit::uninit);
        }
        Self { bytes, start }
    }
}

impl Drop for StagingBuffer {
    #[inline]
    fn drop(&mut self) {
        if self.bytes.capacity() > 0 {
            // A thread that is exiting has no use for a spare.
            let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.bytes)));
        }
    }
}

impl fmt::Debug for StagingBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

impl Deref for StagingBuffer {
    type Target = [MaybeUninit<u8>];

    fn deref(&self) -> &Self::Target {
        &self.bytes[self.start..]
    }
}

impl DerefMut for StagingBuffer {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.bytes[self.start..]
    }
}
