//! Borrowed slices with their alignment and memory space in their types.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{NoUninit, Pod};

use super::pointer::AnnotatedPtr;
use super::space::{Host, HostAccessible, Space};
use crate::error::Result;
use crate::memory::{Source, Target};

macro_rules! annotated_slice {
    ($(#[$doc:meta])* $name:ident, $borrow:ty, $sendable:ident) => {
        $(#[$doc])*
        pub struct $name<'a, T, const ALIGN: usize, S: Space = Host> {
            start: AnnotatedPtr<T, ALIGN, S>,
            len: usize,
            borrow: PhantomData<$borrow>,
        }

        impl<'a, T, const ALIGN: usize> $name<'a, T, ALIGN> {
            /// Returns an error if the slice is not empty and does not start on a multiple of `ALIGN`.
            #[inline]
            pub fn new(slice: $borrow) -> Result<Self> {
                let len = slice.len();
                let start = if len == 0 { AnnotatedPtr::dangling() } else { AnnotatedPtr::new(std::ptr::NonNull::from(slice).as_ptr().cast())? };
                Ok(Self { start, len, borrow: PhantomData })
            }
        }

        impl<'a, T, const ALIGN: usize, S: Space> $name<'a, T, ALIGN, S> {
            /// `len` elements from `start`, in any space.
            ///
            /// # Safety
            /// The elements must lie in one allocation in `S` and be valid values of `T`. For `'a`, they must obey the
            /// aliasing rules of the corresponding `&[T]` or `&mut [T]`.
            #[inline]
            pub unsafe fn from_raw_parts(start: AnnotatedPtr<T, ALIGN, S>, len: usize) -> Self {
                Self { start: start.or_dangling(), len, borrow: PhantomData }
            }

            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether the slice has no elements.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }

            /// A pointer to the first element, with the slice's alignment and memory space.
            #[inline]
            pub fn start(&self) -> AnnotatedPtr<T, ALIGN, S> {
                self.start
            }

            /// Skips `count` elements, after which only `T`'s own alignment is known. Panics if there are fewer.
            #[inline]
            pub fn offset(self, count: usize) -> $name<'a, T, 1, S> {
                let len = self.len.checked_sub(count).expect("the offset is past the end of the slice");
                $name { start: self.start.offset(count as isize), len, borrow: PhantomData }
            }

            /// The elements from `COUNT` on. It does not compile unless an alignment of `KEPT` still holds, and
            /// panics if there are fewer.
            #[inline]
            pub fn offset_by<const COUNT: usize, const KEPT: usize>(self) -> $name<'a, T, KEPT, S> {
                let len = self.len.checked_sub(COUNT).expect("the offset is past the end of the slice");
                $name { start: self.start.offset_by::<COUNT, KEPT>(), len, borrow: PhantomData }
            }

            /// Pieces of `COUNT` elements, the last perhaps shorter. It does not compile unless each has an
            /// alignment of `KEPT`.
            #[inline]
            pub fn pieces<const COUNT: usize, const KEPT: usize>(self) -> impl ExactSizeIterator<Item = $name<'a, T, KEPT, S>> {
                const { assert!(COUNT > 0, "a piece has at least one element") };
                (0..self.len.div_ceil(COUNT)).map(move |i| $name {
                    start: self.start.steps::<COUNT, KEPT>(i),
                    len: COUNT.min(self.len - i * COUNT),
                    borrow: PhantomData,
                })
            }
        }

        impl<T, const ALIGN: usize, S: HostAccessible> Deref for $name<'_, T, ALIGN, S> {
            type Target = [T];

            #[inline(always)]
            fn deref(&self) -> &[T] {
                // SAFETY: the elements are borrowed, and the CPU can reach them.
                unsafe { std::slice::from_raw_parts(self.start.get(), self.len) }
            }
        }

        impl<T, const ALIGN: usize, S: Space> fmt::Debug for $name<'_, T, ALIGN, S> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{} elements at {:?}", self.len, self.start)
            }
        }

        // SAFETY: it acts as a `&[T]` or `&mut [T]`, and these are the bounds under which that is `Send` or `Sync`.
        unsafe impl<T: $sendable, const ALIGN: usize, S: Space> Send for $name<'_, T, ALIGN, S> {}
        // SAFETY: as above.
        unsafe impl<T: Sync, const ALIGN: usize, S: Space> Sync for $name<'_, T, ALIGN, S> {}
    };
}

annotated_slice! {
    /// A `&[T]` in the space `S` that starts on a multiple of `ALIGN`. Where the CPU can reach it, it dereferences to
    /// a plain slice that the optimiser still knows to be aligned.
    AnnotatedSlice, &'a [T], Sync
}

annotated_slice! {
    /// As [`AnnotatedSlice`], for a `&mut [T]`.
    ///
    /// ```
    /// use stridepack::{AlignedBuffer, Datatype};
    ///
    /// let rows = Datatype::parse("float64[100, 40][:, :32]")?.commit()?;
    /// let (grid, mut packed) = (vec![1.0; 4000], AlignedBuffer::<f64, 64>::zeroed(3200)?);
    /// rows.pack(1, &grid, packed.annotated_mut().streaming())?;
    /// assert_eq!(packed.annotated().iter().sum::<f64>(), 3200.0);
    /// # Ok::<(), stridepack::Error>(())
    /// ```
    AnnotatedSliceMut, &'a mut [T], Send
}

impl<T, const ALIGN: usize, S: Space> Clone for AnnotatedSlice<'_, T, ALIGN, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const ALIGN: usize, S: Space> Copy for AnnotatedSlice<'_, T, ALIGN, S> {}

impl<T, const ALIGN: usize, S: Space> AnnotatedSliceMut<'_, T, ALIGN, S> {
    /// Reborrows the slice, so that it can be passed by value and used again afterwards.
    #[inline]
    pub fn reborrow(&mut self) -> AnnotatedSliceMut<'_, T, ALIGN, S> {
        AnnotatedSliceMut { ..*self }
    }

    /// Borrows the elements immutably.
    #[inline]
    pub fn shared(&self) -> AnnotatedSlice<'_, T, ALIGN, S> {
        AnnotatedSlice { start: self.start, len: self.len, borrow: PhantomData }
    }
}

impl<T, const ALIGN: usize, S: HostAccessible> DerefMut for AnnotatedSliceMut<'_, T, ALIGN, S> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the elements are borrowed exclusively, and the CPU can reach them.
        unsafe { std::slice::from_raw_parts_mut(self.start.get(), self.len) }
    }
}

impl<'a, T, const ALIGN: usize, S: HostAccessible> IntoIterator for AnnotatedSlice<'a, T, ALIGN, S> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        // SAFETY: as in `deref`, for the whole of the borrow.
        unsafe { std::slice::from_raw_parts(self.start.get(), self.len) }.iter()
    }
}

impl<'a, T, const ALIGN: usize, S: HostAccessible> IntoIterator for AnnotatedSliceMut<'a, T, ALIGN, S> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        // SAFETY: as in `deref_mut`, for the whole of the borrow.
        unsafe { std::slice::from_raw_parts_mut(self.start.get(), self.len) }.iter_mut()
    }
}

impl<'a, T: NoUninit, const ALIGN: usize, S: HostAccessible> AnnotatedSlice<'a, T, ALIGN, S> {
    /// See [`Source::prefetched`].
    #[inline]
    pub fn prefetched(self) -> Source<'a> {
        Source::from(self).prefetched()
    }
}

impl<'a, T: Pod, const ALIGN: usize, S: HostAccessible> AnnotatedSliceMut<'a, T, ALIGN, S> {
    /// See [`Target::streaming`].
    #[inline]
    pub fn streaming(self) -> Target<'a> {
        Target::from(self).streaming()
    }
}

impl<'a, T: NoUninit, const ALIGN: usize, S: HostAccessible> From<AnnotatedSlice<'a, T, ALIGN, S>>
    for Source<'a>
{
    #[inline]
    fn from(slice: AnnotatedSlice<'a, T, ALIGN, S>) -> Self {
        Self::new(slice.into_iter().as_slice())
    }
}

impl<'a, T: Pod, const ALIGN: usize, S: HostAccessible> From<AnnotatedSliceMut<'a, T, ALIGN, S>>
    for Target<'a>
{
    #[inline]
    fn from(slice: AnnotatedSliceMut<'a, T, ALIGN, S>) -> Self {
        Self::new(slice.into_iter().into_slice()).aligned_to(ALIGN)
    }
}
