//! Ways to copy one run, by its length.

use std::mem::MaybeUninit;

use super::vector::Vector;
use crate::nest::Pointers;
use crate::sys::hardware::CACHE_LINE;

const LINE: usize = CACHE_LINE as usize;

/// The longest run that [`Exact`] or [`Pair`] is for. [`VectorLoop`] takes any longer one.
pub(in crate::cpu) const LONGEST_FIXED: u64 = 128;

const FIXED: &str = "moves of a fixed width, with no test of length";

pub(in crate::cpu) trait Copier: Copy + Send + Sync + 'static {
    /// How it works, in words.
    const METHOD: &str;
    /// Whether it moves more than 16 bytes at a time.
    const USES_VECTORS: bool = true;
    /// Whether it is so short that a loop over it should be unrolled.
    const IS_SHORT: bool = false;

    /// # Safety
    /// The CPU has `V`, `len` is one that this copier is for, and both ends are valid and apart for that long.
    unsafe fn copy<V: Vector>(self, pointers: Pointers, len: usize);

    /// # Safety
    /// The CPU has `V`. Must follow the last `copy`.
    unsafe fn finish<V: Vector>() {}
}

/// Exactly `N` bytes.
#[derive(Clone, Copy, Default)]
pub(in crate::cpu) struct Exact<const N: usize>;

impl<const N: usize> Copier for Exact<N> {
    const METHOD: &str = FIXED;
    const USES_VECTORS: bool = N > 16;
    const IS_SHORT: bool = N <= 32;

    #[inline(always)]
    unsafe fn copy<V: Vector>(self, pointers: Pointers, _: usize) {
        // SAFETY: the caller vouches for `N` bytes.
        unsafe {
            pointers
                .to
                .cast::<[MaybeUninit<u8>; N]>()
                .write(pointers.from.cast::<[MaybeUninit<u8>; N]>().read())
        }
    }
}

/// From `N` to `2 × N` bytes, as two moves that may overlap.
#[derive(Clone, Copy, Default)]
pub(in crate::cpu) struct Pair<const N: usize>;

impl<const N: usize> Copier for Pair<N> {
    const METHOD: &str = FIXED;
    const USES_VECTORS: bool = N > 16;
    const IS_SHORT: bool = N <= 16;

    #[inline(always)]
    unsafe fn copy<V: Vector>(self, pointers: Pointers, len: usize) {
        // SAFETY: the run has at least `N` bytes, so its first and last `N` lie inside it.
        unsafe {
            Exact::<N>.copy::<V>(pointers, N);
            Exact::<N>.copy::<V>(skip(pointers, len - N), N);
        }
    }
}

/// More than [`LONGEST_FIXED`] bytes, with the stores aligned.
#[derive(Clone, Copy, Default)]
pub(in crate::cpu) struct VectorLoop;

impl Copier for VectorLoop {
    const METHOD: &str = "a vector loop with aligned stores";

    #[inline(always)]
    unsafe fn copy<V: Vector>(self, pointers: Pointers, len: usize) {
        let mut at = V::BYTES - pointers.to.addr() % V::BYTES;
        // SAFETY: the run is longer than two of any vector, and each move is checked to end inside it.
        unsafe {
            let one = |at: usize| V::load(pointers.from.add(at)).store(pointers.to.add(at));
            one(0);
            while at + 4 * V::BYTES <= len {
                // Written out: as a loop, the compiler would turn it back into a call to `memcpy`.
                let from = pointers.from.add(at);
                let vectors = [
                    V::load(from),
                    V::load(from.add(V::BYTES)),
                    V::load(from.add(2 * V::BYTES)),
                    V::load(from.add(3 * V::BYTES)),
                ];
                for (i, vector) in vectors.into_iter().enumerate() {
                    vector.store(pointers.to.add(at + i * V::BYTES));
                }
                at += 4 * V::BYTES;
            }
            if at + 2 * V::BYTES < len {
                one(at);
                one(at + V::BYTES);
            }
            one(len - 2 * V::BYTES);
            one(len - V::BYTES);
        }
    }
}

/// Any length, by the C library.
#[derive(Clone, Copy, Default)]
pub(in crate::cpu) struct Memcpy;

impl Copier for Memcpy {
    const METHOD: &str = "long enough for memcpy";
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn copy<V: Vector>(self, pointers: Pointers, len: usize) {
        // SAFETY: the caller vouches for both ends.
        unsafe { std::ptr::copy_nonoverlapping(pointers.from, pointers.to, len) }
    }
}

/// Any length, by a test of it.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct ByLength {
    pub memcpy_from: u64,
}

impl ByLength {
    /// For runs that are too short for `memcpy` to pay, such as a tile's columns.
    pub const SHORT: Self = Self { memcpy_from: u64::MAX };
}

impl Copier for ByLength {
    const METHOD: &str = "vector moves or memcpy, by length";

    #[inline(always)]
    unsafe fn copy<V: Vector>(self, pointers: Pointers, len: usize) {
        // SAFETY: each copier gets a length that it is for.
        unsafe {
            match len {
                _ if len as u64 >= self.memcpy_from => Memcpy.copy::<V>(pointers, len),
                _ if len as u64 > LONGEST_FIXED => VectorLoop.copy::<V>(pointers, len),
                _ => up_to_two_lines::<V>(pointers, len),
            }
        }
    }
}

#[inline(always)]
unsafe fn up_to_two_lines<V: Vector>(pointers: Pointers, len: usize) {
    // SAFETY: each copier gets a length that it is for.
    unsafe {
        if len > 32 {
            if len > 64 { Pair::<64>.copy::<V>(pointers, len) } else { Pair::<32>.copy::<V>(pointers, len) }
        } else if len >= 8 {
            if len > 16 { Pair::<16>.copy::<V>(pointers, len) } else { Pair::<8>.copy::<V>(pointers, len) }
        } else if len >= 4 {
            Pair::<4>.copy::<V>(pointers, len);
        } else if len >= 2 {
            Pair::<2>.copy::<V>(pointers, len);
        } else if len == 1 {
            Exact::<1>.copy::<V>(pointers, len);
        }
    }
}

/// Any length, with the whole cache lines written by non-temporal stores.
#[derive(Clone, Copy, Default)]
pub(in crate::cpu) struct Streamed;

impl Streamed {
    /// # Safety
    /// As for [`copy`](Copier::copy), and the side written starts on a cache line.
    #[inline(always)]
    pub unsafe fn lines<V: Vector>(pointers: Pointers, lines: usize) {
        for line in 0..lines {
            for vector in 0..LINE / V::BYTES {
                let at = line * LINE + vector * V::BYTES;
                // SAFETY: the caller vouches for the lines.
                unsafe { V::load(pointers.from.add(at)).stream(pointers.to.add(at)) };
            }
        }
    }
}

impl Copier for Streamed {
    const METHOD: &str = "non-temporal stores, which bypass the caches";

    #[inline(always)]
    unsafe fn copy<V: Vector>(self, pointers: Pointers, len: usize) {
        let head = (pointers.to.addr().wrapping_neg() % LINE).min(len);
        let (lines, tail) = ((len - head) / LINE, (len - head) % LINE);
        // SAFETY: the head, the lines and the tail divide the run, and each line starts on a boundary.
        unsafe {
            up_to_two_lines::<V>(pointers, head);
            Self::lines::<V>(skip(pointers, head), lines);
            up_to_two_lines::<V>(skip(pointers, len - tail), tail);
        }
    }

    #[inline(always)]
    unsafe fn finish<V: Vector>() {
        // SAFETY: the caller has checked that the CPU has `V`.
        unsafe { V::fence() }
    }
}

#[inline(always)]
fn skip(pointers: Pointers, bytes: usize) -> Pointers {
    pointers.offset(bytes as i64, bytes as i64)
}
