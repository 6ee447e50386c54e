//! The bytes of a buffer as the engine takes them, with no tie to Python.

use std::ops::Range;

use stridepack::{Source, Target, gpu};

/// Memory that a `Memory` keeps alive for as long as this is used.
#[derive(Clone, Copy)]
pub struct Region {
    start: *mut u8,
    len: Option<usize>,
    origin: i64,
}

// SAFETY: it only lets the engine run while the same thread is detached from Python.
unsafe impl Send for Region {}

impl Region {
    #[inline]
    pub fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len: Some(len), origin: 0 }
    }

    /// For a type that names only the buffer's own elements.
    #[inline]
    pub fn unbounded(start: *mut u8) -> Self {
        Self { start, len: None, origin: 0 }
    }

    #[inline]
    pub fn with_origin(self, origin: i64) -> Self {
        Self { origin, ..self }
    }

    pub fn len(self) -> usize {
        self.len.unwrap_or(0)
    }

    /// Whether these displacements and the first `len` bytes of `packed` share an address.
    #[inline]
    pub fn meets(self, reach: Range<i64>, packed: Self, len: usize) -> bool {
        let distance = (packed.start.addr().wrapping_sub(self.start.addr()) as i64).wrapping_sub(self.origin);
        !reach.is_empty()
            && len > 0
            && distance < reach.end
            && reach.start < distance.saturating_add(len as i64)
    }

    pub fn gpu_source(self) -> gpu::Source {
        let whole = |len| gpu::Source::from_raw_parts(self.start, len);
        self.len.map_or(gpu::Source::from_raw(self.start), whole).with_origin(self.origin)
    }

    pub fn gpu_target(self) -> gpu::Target {
        let whole = |len| gpu::Target::from_raw_parts(self.start, len);
        self.len.map_or(gpu::Target::from_raw(self.start), whole).with_origin(self.origin)
    }

    #[inline]
    pub fn source(self) -> Source<'static> {
        // SAFETY: the memory is alive, and an unbounded region is used only with a type of its own elements. Like
        // NumPy's own functions, we leave it to the program not to change it from another thread meanwhile.
        unsafe {
            self.len
                .map_or_else(|| Source::from_raw(self.start), |len| Source::from_raw_parts(self.start, len))
        }
        .with_origin(self.origin)
    }

    #[inline]
    pub fn target(self) -> Target<'static> {
        // SAFETY: as in `source`. It is writable, holds no objects, and was checked to be apart from the source.
        unsafe {
            self.len
                .map_or_else(|| Target::from_raw(self.start), |len| Target::from_raw_parts(self.start, len))
        }
        .with_origin(self.origin)
    }
}
