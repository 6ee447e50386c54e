//! An owned, aligned array.

use std::alloc::{self, Layout};
use std::fmt;
use std::ops::{Deref, DerefMut};

use bytemuck::{NoUninit, Pod, Zeroable};

use super::{AnnotatedPtr, AnnotatedSlice, AnnotatedSliceMut};
use crate::error::{Error, Result};
use crate::memory::{Source, Target};
use crate::sys::pages::prefer_huge_pages;

/// A fixed number of plain values that start on a multiple of `ALIGN`, a power of two. It dereferences to a slice.
pub struct AlignedBuffer<T: Copy, const ALIGN: usize> {
    start: AnnotatedPtr<T, ALIGN>,
    len: usize,
    layout: Layout,
}

impl<T: Copy, const ALIGN: usize> AlignedBuffer<T, ALIGN> {
    /// Allocates `len` zeros.
    pub fn zeroed(len: usize) -> Result<Self>
    where
        T: Zeroable,
    {
        Self::filled(T::zeroed(), len)
    }

    /// Allocates `len` copies of a value.
    pub fn filled(value: T, len: usize) -> Result<Self> {
        Self::from_fn(len, |_| value)
    }

    /// A copy of a slice.
    pub fn from_slice(values: &[T]) -> Result<Self> {
        Self::from_fn(values.len(), |i| values[i])
    }

    fn from_fn(len: usize, value: impl Fn(usize) -> T) -> Result<Self> {
        let no_memory = || Error::OutOfMemory {
            bytes: len.saturating_mul(size_of::<T>()),
            purpose: "make an aligned buffer",
        };
        let layout =
            Layout::array::<T>(len).and_then(|layout| layout.align_to(ALIGN)).map_err(|_| no_memory())?;
        let mut start = AnnotatedPtr::dangling();
        if layout.size() > 0 {
            // SAFETY: the layout is not empty.
            let memory = Some(unsafe { alloc::alloc(layout) })
                .filter(|memory| !memory.is_null())
                .ok_or_else(no_memory)?;
            prefer_huge_pages(memory, layout.size());
            start = AnnotatedPtr::new(memory.cast())?;
        }
        // SAFETY: there is room for `len` values.
        (0..len).for_each(|i| unsafe { start.write(i, value(i)) });
        Ok(Self { start, len, layout })
    }

    /// Borrows the values as a slice whose type states their alignment.
    #[inline]
    pub fn annotated(&self) -> AnnotatedSlice<'_, T, ALIGN> {
        // SAFETY: the buffer owns its values, and is borrowed.
        unsafe { AnnotatedSlice::from_raw_parts(self.start, self.len) }
    }

    /// As [`annotated`](Self::annotated), mutably.
    #[inline]
    pub fn annotated_mut(&mut self) -> AnnotatedSliceMut<'_, T, ALIGN> {
        // SAFETY: the buffer owns its values, and is borrowed exclusively.
        unsafe { AnnotatedSliceMut::from_raw_parts(self.start, self.len) }
    }
}

impl<T: Copy, const ALIGN: usize> Deref for AlignedBuffer<T, ALIGN> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.annotated().into_iter().as_slice()
    }
}

impl<T: Copy, const ALIGN: usize> DerefMut for AlignedBuffer<T, ALIGN> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.annotated_mut().into_iter().into_slice()
    }
}

impl<T: Copy, const ALIGN: usize> Drop for AlignedBuffer<T, ALIGN> {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(self.start.get_unannotated().cast(), self.layout) };
        }
    }
}

impl<T: Copy + fmt::Debug, const ALIGN: usize> fmt::Debug for AlignedBuffer<T, ALIGN> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

// SAFETY: it owns its values, as a `Box` does.
unsafe impl<T: Copy + Send, const ALIGN: usize> Send for AlignedBuffer<T, ALIGN> {}
// SAFETY: as above.
unsafe impl<T: Copy + Sync, const ALIGN: usize> Sync for AlignedBuffer<T, ALIGN> {}

impl<'a, T: NoUninit, const ALIGN: usize> From<&'a AlignedBuffer<T, ALIGN>> for Source<'a> {
    #[inline]
    fn from(buffer: &'a AlignedBuffer<T, ALIGN>) -> Self {
        buffer.annotated().into()
    }
}

impl<'a, T: Pod, const ALIGN: usize> From<&'a mut AlignedBuffer<T, ALIGN>> for Target<'a> {
    #[inline]
    fn from(buffer: &'a mut AlignedBuffer<T, ALIGN>) -> Self {
        buffer.annotated_mut().into()
    }
}
