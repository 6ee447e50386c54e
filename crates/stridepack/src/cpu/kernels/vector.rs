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

    /// A non-temporal store, which bypasses the caches. `to` is aligned to the vector, and [`fence`](Self::fence) follows.
    unsafe fn stream(self, to: *mut u8);

    /// Orders streamed stores before any later store.
    unsafe fn fence();

    /// Reverses each `unit` bytes, a power of two up to a lane.
    unsafe fn swap(self, unit: u8) -> Self;

    /// Interleaves elements of `E` bytes: from the low halves of each lane, and from the high halves.
    unsafe fn zip<const E: usize>(self, other: Self) -> (Self, Self);
}
