//! A buffer's address and bounds, in a form that can be used without the GIL.

use std::ops::Range;

use stridepack::{Source, Target, gpu};

/// A region of a buffer. It is valid only while the `Memory` that it came from lives.
#[derive(Clone, Copy)]
pub struct Region {
    start: *mut u8,
    len: Option<usize>,
    origin: i64,
}

// SAFETY: a region never leaves its thread. `Send` is needed only to pass it to `Python::detach`.
unsafe impl Send for Region {}

impl Region {
    #[inline]
    pub fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len: Some(len), origin: 0 }
    }

    /// A region with no bounds, for a type that was built from the buffer's own shape and strides.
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

    /// Whether the displacements `reach` in this region overlap the first `len` bytes of `packed`.
    #[inline]
    pub fn overlaps(self, reach: Range<i64>, packed: Self, len: usize) -> bool {
        let distance = (packed.start.addr().wrapping_sub(self.start.addr()) as i64).wrapping_sub(self.origin);
        !reach.is_empty()
            && len > 0
            && distance < reach.end
            && reach.start < distance.saturating_add(len as i64)
    }

    /// Fills `bytes` from `offset` bytes past the start of a bounded region.
    #[inline]
    pub fn read(self, offset: usize, bytes: &mut [u8]) {
        assert!(offset <= self.len() && bytes.len() <= self.len() - offset);
        // SAFETY: the range was just checked, and the rest is as in `source`.
        unsafe { std::ptr::copy_nonoverlapping(self.start.add(offset), bytes.as_mut_ptr(), bytes.len()) }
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
