//! What the kernels need of a vector register.

/// A vector is made of lanes of this many bytes, and shuffles stay inside a lane.
pub(super) const LANE: usize = 16;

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

    /// Stores each lane at the place for its number.
    #[inline(always)]
    unsafe fn store_lanes(self, place: impl Fn(usize) -> *mut u8) {
        // SAFETY: the caller's duty. A vector of several lanes has its own method.
        unsafe { self.store(place(0)) }
    }

    /// A non-temporal store, which bypasses the caches. `to` is aligned to the vector, and [`fence`](Self::fence) follows.
    unsafe fn stream(self, to: *mut u8);

    /// Orders streamed stores before any later store.
    unsafe fn fence();

    /// Reverses each `unit` bytes, a power of two up to a lane.
    unsafe fn swap(self, unit: u8) -> Self;

    /// Interleaves elements of `E` bytes: from the low halves of each lane, and from the high halves.
    unsafe fn zip<const E: usize>(self, other: Self) -> (Self, Self);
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
            // SAFETY: the caller's duty.
            (rows[2 * i], rows[2 * i + 1]) = unsafe { before[i].zip::<E>(before[i + N / 2]) };
        }
    }
    rows
}
