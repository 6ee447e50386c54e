//! Ways to copy one run, by its length.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::vector::Vector;
use super::{Body, Call};
use crate::backend::context::Ends;
use crate::backend::tuning::CACHE_LINE;

const LINE: usize = CACHE_LINE as usize;

pub(super) trait Copier {
    /// Whether it moves more than 16 bytes at a time.
    const USES_VECTORS: bool = true;
    /// Whether it is so short that a loop over it should be unrolled.
    const SHORT: bool = false;

    /// # Safety
    /// The CPU has `V`, `len` is one that this copier is for, and both ends are valid and apart for that long.
    unsafe fn copy<V: Vector>(ends: Ends, len: usize);

    /// # Safety
    /// The CPU has `V`. Must follow the last `copy`.
    unsafe fn finish<V: Vector>() {}
}

/// Exactly `N` bytes.
pub(super) struct Exact<const N: usize>;

impl<const N: usize> Copier for Exact<N> {
    const USES_VECTORS: bool = N > 16;
    const SHORT: bool = N <= 32;

    #[inline(always)]
    unsafe fn copy<V: Vector>(ends: Ends, _: usize) {
        // SAFETY: the caller vouches for `N` bytes.
        unsafe {
            ends.to.cast::<[MaybeUninit<u8>; N]>().write(ends.from.cast::<[MaybeUninit<u8>; N]>().read())
        }
    }
}

/// From `N` to `2 × N` bytes, as two moves that may overlap.
pub(super) struct Pair<const N: usize>;

impl<const N: usize> Copier for Pair<N> {
    const USES_VECTORS: bool = N > 16;
    const SHORT: bool = N <= 16;

    #[inline(always)]
    unsafe fn copy<V: Vector>(ends: Ends, len: usize) {
        // SAFETY: the run has at least `N` bytes, so its first and last `N` lie inside it.
        unsafe {
            Exact::<N>::copy::<V>(ends, N);
            Exact::<N>::copy::<V>(skip(ends, len - N), N);
        }
    }
}

/// More than 128 bytes, with the stores aligned.
pub(super) struct Long;

impl Copier for Long {
    #[inline(always)]
    unsafe fn copy<V: Vector>(ends: Ends, len: usize) {
        let mut at = V::BYTES - ends.to.addr() % V::BYTES;
        // SAFETY: the run is longer than two of any vector, and each move is checked to end inside it.
        unsafe {
            let one = |at: usize| V::load(ends.from.add(at)).store(ends.to.add(at));
            one(0);
            while at + 4 * V::BYTES <= len {
                // Written out: as a loop, the compiler would turn it back into a call to `memcpy`.
                let from = ends.from.add(at);
                let vectors = [
                    V::load(from),
                    V::load(from.add(V::BYTES)),
                    V::load(from.add(2 * V::BYTES)),
                    V::load(from.add(3 * V::BYTES)),
                ];
                for (i, vector) in vectors.into_iter().enumerate() {
                    vector.store(ends.to.add(at + i * V::BYTES));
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
pub(super) struct Memcpy;

impl Copier for Memcpy {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn copy<V: Vector>(ends: Ends, len: usize) {
        // SAFETY: the caller vouches for both ends.
        unsafe { std::ptr::copy_nonoverlapping(ends.from, ends.to, len) }
    }
}

/// Any length, by a test of it.
pub(super) struct Any<const MEMCPY_FROM: usize = 4096>;

impl<const MEMCPY_FROM: usize> Copier for Any<MEMCPY_FROM> {
    #[inline(always)]
    unsafe fn copy<V: Vector>(ends: Ends, len: usize) {
        // SAFETY: each copier gets a length that it is for.
        unsafe {
            match len {
                _ if len >= MEMCPY_FROM => Memcpy::copy::<V>(ends, len),
                129.. => Long::copy::<V>(ends, len),
                _ => up_to_two_lines::<V>(ends, len),
            }
        }
    }
}

#[inline(always)]
unsafe fn up_to_two_lines<V: Vector>(ends: Ends, len: usize) {
    // SAFETY: each copier gets a length that it is for.
    unsafe {
        if len > 32 {
            if len > 64 { Pair::<64>::copy::<V>(ends, len) } else { Pair::<32>::copy::<V>(ends, len) }
        } else if len >= 8 {
            if len > 16 { Pair::<16>::copy::<V>(ends, len) } else { Pair::<8>::copy::<V>(ends, len) }
        } else if len >= 4 {
            Pair::<4>::copy::<V>(ends, len);
        } else if len >= 2 {
            Pair::<2>::copy::<V>(ends, len);
        } else if len == 1 {
            Exact::<1>::copy::<V>(ends, len);
        }
    }
}

/// Any length, with the whole cache lines stored around the caches.
pub(super) struct Streamed;

impl Streamed {
    /// # Safety
    /// As for [`copy`](Copier::copy), and the side written starts on a cache line.
    #[inline(always)]
    pub unsafe fn lines<V: Vector>(ends: Ends, lines: usize) {
        for line in 0..lines {
            for vector in 0..LINE / V::BYTES {
                let at = line * LINE + vector * V::BYTES;
                // SAFETY: the caller vouches for the lines.
                unsafe { V::load(ends.from.add(at)).stream(ends.to.add(at)) };
            }
        }
    }
}

impl Copier for Streamed {
    #[inline(always)]
    unsafe fn copy<V: Vector>(ends: Ends, len: usize) {
        let head = (ends.to.addr().wrapping_neg() % LINE).min(len);
        let (lines, tail) = ((len - head) / LINE, (len - head) % LINE);
        // SAFETY: the head, the lines and the tail divide the run, and each line starts on a boundary.
        unsafe {
            up_to_two_lines::<V>(ends, head);
            Self::lines::<V>(skip(ends, head), lines);
            up_to_two_lines::<V>(skip(ends, len - tail), tail);
        }
    }

    #[inline(always)]
    unsafe fn finish<V: Vector>() {
        // SAFETY: the caller vouches for the CPU.
        unsafe { V::fence() }
    }
}

#[inline(always)]
fn skip(ends: Ends, bytes: usize) -> Ends {
    ends.offset(bytes as i64, bytes as i64)
}

/// The kernel of a run. Its trips are consecutive runs.
pub(super) struct Whole<C>(PhantomData<C>);

impl<C: Copier> Body for Whole<C> {
    const USES_VECTORS: bool = C::USES_VECTORS;

    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        // SAFETY: `choose` picks a copier for every length that the trips can make.
        unsafe {
            C::copy::<V>(call.ends, call.trips * call.kernel.nest.size as usize);
            C::finish::<V>();
        }
    }
}
