//! A raw pointer with its alignment and memory space in its type.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::space::{Host, HostAccessible, Space};
use crate::error::{Error, Result};

/// A pointer to `T` in the space `S` that is a multiple of `ALIGN`, a power of two, and of `T`'s own alignment.
///
/// It is the size of a raw pointer and, like one, owns nothing. Only [`new`](Self::new) checks the alignment.
///
/// ```
/// use stridepack::{AlignedBuffer, AnnotatedPtr};
///
/// let mut buffer = AlignedBuffer::<f32, 64>::zeroed(100)?;
/// let start = AnnotatedPtr::<f32, 64>::new(buffer.as_mut_ptr())?;
/// let eighth: AnnotatedPtr<f32, 32> = start.offset_by::<8, 32>();
/// assert_eq!(eighth.get(), start.offset(8).get());
/// assert!(AnnotatedPtr::<f32, 64>::new(eighth.get()).is_err());
/// # Ok::<(), stridepack::Error>(())
/// ```
#[repr(transparent)]
pub struct AnnotatedPtr<T, const ALIGN: usize, S: Space = Host> {
    raw: *mut T,
    space: PhantomData<S>,
}

impl<T, const ALIGN: usize, S: Space> AnnotatedPtr<T, ALIGN, S> {
    const BYTES: usize = {
        assert!(ALIGN.is_power_of_two(), "an alignment is a power of two");
        if ALIGN > align_of::<T>() { ALIGN } else { align_of::<T>() }
    };

    /// Returns an error if the address is not aligned. The memory space is not checked: safe code cannot dereference
    /// the pointer, so a wrong one does no harm there.
    #[inline]
    pub fn new(pointer: *mut T) -> Result<Self> {
        if !pointer.addr().is_multiple_of(Self::BYTES) {
            return Err(Error::Misaligned { address: pointer.addr(), alignment: Self::BYTES });
        }
        Ok(Self { raw: pointer, space: PhantomData })
    }

    /// An aligned, non-null pointer for an empty slice.
    pub(super) fn dangling() -> Self {
        Self { raw: std::ptr::without_provenance_mut(Self::BYTES), space: PhantomData }
    }

    /// The plain pointer, which the optimiser still knows to be aligned.
    #[inline(always)]
    pub fn get(self) -> *mut T {
        // SAFETY: `new` checked the alignment, and every method that moves the pointer preserves the one it claims.
        unsafe { std::hint::assert_unchecked(self.raw.addr() & (Self::BYTES - 1) == 0) };
        self.raw
    }

    /// The plain pointer, with no alignment hint for the optimiser.
    #[inline(always)]
    pub fn get_unannotated(self) -> *mut T {
        self.raw
    }

    /// Moves by `count` elements, after which only `T`'s own alignment is known.
    #[inline]
    #[must_use]
    pub fn offset(self, count: isize) -> AnnotatedPtr<T, 1, S> {
        AnnotatedPtr { raw: self.raw.wrapping_offset(count), space: PhantomData }
    }

    /// Moves by `COUNT` elements. It does not compile unless an alignment of `KEPT` still holds.
    #[inline]
    #[must_use]
    pub fn offset_by<const COUNT: usize, const KEPT: usize>(self) -> AnnotatedPtr<T, KEPT, S> {
        self.steps::<COUNT, KEPT>(1)
    }

    /// Moves by `steps` times `COUNT` elements.
    #[inline(always)]
    pub(super) fn steps<const COUNT: usize, const KEPT: usize>(
        self,
        steps: usize,
    ) -> AnnotatedPtr<T, KEPT, S> {
        const {
            let kept = AnnotatedPtr::<T, KEPT, S>::BYTES;
            assert!(
                kept <= Self::BYTES && (COUNT * size_of::<T>()).is_multiple_of(kept),
                "that alignment does not hold there"
            );
        }
        AnnotatedPtr { raw: self.raw.wrapping_add(COUNT.wrapping_mul(steps)), space: PhantomData }
    }

    /// The same pointer, with the smaller alignment `KEPT` in its type.
    #[inline]
    #[must_use]
    pub fn weaken<const KEPT: usize>(self) -> AnnotatedPtr<T, KEPT, S> {
        self.offset_by::<0, KEPT>()
    }

    pub(super) fn or_dangling(self) -> Self {
        NonNull::new(self.raw).map_or(Self::dangling(), |_| self)
    }
}

impl<T, const ALIGN: usize, S: HostAccessible> AnnotatedPtr<T, ALIGN, S> {
    /// Reads an element.
    ///
    /// # Safety
    /// As for `self.get().add(index).read()`.
    #[inline(always)]
    pub unsafe fn read(self, index: usize) -> T {
        // SAFETY: the caller guarantees that element `index` is in bounds and initialised.
        unsafe { self.get().add(index).read() }
    }

    /// Writes an element, without dropping the old one.
    ///
    /// # Safety
    /// As for `self.get().add(index).write(value)`.
    #[inline(always)]
    pub unsafe fn write(self, index: usize, value: T) {
        // SAFETY: the caller guarantees that element `index` is in bounds and writable.
        unsafe { self.get().add(index).write(value) }
    }

    /// Asks the CPU to start fetching an element. Any index is harmless.
    #[inline(always)]
    pub fn prefetch(self, index: usize) {
        let _address = self.raw.wrapping_add(index);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and every x86-64 CPU has it.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
        }
    }
}

impl<T, const ALIGN: usize, S: Space> Clone for AnnotatedPtr<T, ALIGN, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const ALIGN: usize, S: Space> Copy for AnnotatedPtr<T, ALIGN, S> {}

impl<T, const ALIGN: usize, S: Space> fmt::Debug for AnnotatedPtr<T, ALIGN, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:p} aligned to {}", self.raw, Self::BYTES)
    }
}
