//! What the kernels need of a vector register.

use std::mem::MaybeUninit;

/// A vector is made of lanes of this many bytes, and most shuffles stay inside a lane.
pub(in crate::cpu) const LANE: usize = 16;
pub(super) const MOST_LANES: usize = 4;

/// Every method requires the CPU to have the vector's instruction set, and the bytes it names to be valid.
pub(in crate::cpu) trait Vector: Copy {
    const BYTES: usize;
    const LANES: usize = Self::BYTES / LANE;

    /// The next narrower vector, or this one if it has a single lane.
    type Half: Vector;

    unsafe fn load(from: *const u8) -> Self;

    /// Loads each lane `pitch` bytes after the last.
    unsafe fn load_lanes(from: *const u8, pitch: isize) -> Self;

    unsafe fn store(self, to: *mut u8);

    /// A non-temporal store, which bypasses the caches. `to` is aligned to the vector, and [`fence`](Self::fence) follows.
    unsafe fn stream(self, to: *mut u8);

    /// Orders streamed stores before any later store.
    unsafe fn fence();

    /// Reverses each `unit` bytes, a power of two up to a lane.
    unsafe fn swap(self, unit: u8) -> Self;

    /// Each byte of `control` names the byte of the same lane that takes its place, or makes a zero if its top bit is set.
    /// Unless the instruction set [has shuffles](super::arch::has_shuffles), this and [`or`](Self::or) are slow.
    #[inline(always)]
    unsafe fn shuffle(self, control: Self) -> Self {
        // SAFETY: each place is kept within its lane.
        unsafe {
            Self::from_bytes(|at| match control.byte(at).assume_init() {
                0x80.. => MaybeUninit::new(0),
                place => self.byte(at / LANE * LANE + usize::from(place) % LANE),
            })
        }
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: `at` is within both vectors, whose bytes are initialised.
        unsafe {
            Self::from_bytes(|at| {
                MaybeUninit::new(self.byte(at).assume_init() | other.byte(at).assume_init())
            })
        }
    }

    #[inline(always)]
    unsafe fn byte(self, at: usize) -> MaybeUninit<u8> {
        // SAFETY: a vector is only its bytes.
        unsafe { (&raw const self).cast::<MaybeUninit<u8>>().add(at).read() }
    }

    #[inline(always)]
    unsafe fn from_bytes(byte: impl Fn(usize) -> MaybeUninit<u8>) -> Self {
        let bytes: [_; MOST_LANES * LANE] = std::array::from_fn(|at| byte(at % Self::BYTES));
        // SAFETY: those are enough bytes for any vector.
        unsafe { Self::load(bytes.as_ptr().cast()) }
    }

    /// A bit for each byte that is not zero, the first lowest. The bytes are initialised.
    #[inline(always)]
    unsafe fn nonzero_bytes(self) -> u64 {
        // SAFETY: `at` is within the vector, whose bytes are initialised.
        (0..Self::BYTES)
            .rfold(0, |bits, at| bits << 1 | u64::from(unsafe { self.byte(at).assume_init() } != 0))
    }

    /// Stores the first `len` bytes of one lane.
    #[inline(always)]
    unsafe fn store_lane(self, lane: usize, to: *mut u8, len: usize) {
        // SAFETY: a vector is only its bytes, and the caller vouches for the target.
        unsafe { std::ptr::copy_nonoverlapping((&raw const self).cast::<u8>().add(lane * LANE), to, len) }
    }

    /// Stores the elements of `E` bytes whose bits are set, and returns true, if there is an instruction for that.
    #[inline(always)]
    unsafe fn store_chosen<const E: usize>(self, _to: *mut u8, _bits: u64) -> bool {
        false
    }

    /// Interleaves elements of `E` bytes: from the low halves of each lane, and from the high halves.
    unsafe fn zip<const E: usize>(self, other: Self) -> (Self, Self);

    /// The even lanes of both vectors, and their odd lanes. A vector of several lanes has its own method.
    #[inline(always)]
    unsafe fn unzip_lanes(self, other: Self) -> (Self, Self) {
        (self, other)
    }

    /// The bits of halves as those of `f32`s. `None` without an instruction for that, or if one is a NaN, which the
    /// instruction might change.
    #[inline(always)]
    unsafe fn widen_halves(_: &[u16; 16]) -> Option<[u32; 16]> {
        None
    }

    /// The reverse, rounding to the nearest. `None` also if one is too large for a half.
    #[inline(always)]
    unsafe fn narrow_to_halves(_: &[u32; 16]) -> Option<[u16; 16]> {
        None
    }
}

/// Transposes each square that one lane of `N` vectors makes, with `N` elements of `E` bytes to a lane. Zipping row `i`
/// with row `i + N / 2`, log₂ `N` times, does that.
///
/// # Safety
/// The CPU has `V`.
#[inline(always)]
pub(super) unsafe fn transpose_lanes<V: Vector, const E: usize, const N: usize>(mut rows: [V; N]) -> [V; N] {
    for _ in 0..N.ilog2() {
        let before = rows;
        for i in 0..N / 2 {
            // SAFETY: the caller has checked that the CPU has `V`.
            (rows[2 * i], rows[2 * i + 1]) = unsafe { before[i].zip::<E>(before[i + N / 2]) };
        }
    }
    rows
}

/// Transposes the square whose elements are the lanes of the first [`Vector::LANES`] vectors.
///
/// # Safety
/// The CPU has `V`.
#[inline(always)]
pub(super) unsafe fn transpose_across_lanes<V: Vector>(mut rows: [V; MOST_LANES]) -> [V; MOST_LANES] {
    for _ in 0..V::LANES.ilog2() {
        let before = rows;
        for i in 0..V::LANES / 2 {
            // SAFETY: the caller has checked that the CPU has `V`.
            (rows[i], rows[i + V::LANES / 2]) = unsafe { before[2 * i].unzip_lanes(before[2 * i + 1]) };
        }
    }
    rows
}
