//! Rust's own slices, as the memory that a call reads or writes.

use std::marker::PhantomData;

use bytemuck::{NoUninit, Pod};

use super::buffer::Buffer;
use super::element::Element;
use super::region::Region;
use crate::element::Number;
use crate::sys::hardware::CACHE_LINE;

/// Memory to read: a slice, vector or array of plain data, by [`Into`].
///
/// A type's displacements count from the origin, which is the start of the memory unless
/// [`with_origin`](Self::with_origin) moves it. A packed stream begins at the origin.
///
/// A slice of numbers, or of arrays of them, must hold the numbers that the type has. A slice of `u8`, of `i8` or of
/// structs is raw memory, and goes with any type.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub(crate) region: Region,
    pub(crate) prefetched: bool,
    /// The slice's element type, if it holds numbers wider than a byte. Calls check their datatype against it.
    number: Option<Number>,
    borrow: PhantomData<&'a [u8]>,
}

/// Memory to write: as [`Source`], for data in which every bit pattern is valid.
#[derive(Debug)]
pub struct Target<'a> {
    pub(crate) region: Region,
    pub(crate) streaming: bool,
    /// The origin is known to start a cache line.
    pub(crate) is_line_aligned: bool,
    /// As in a [`Source`].
    number: Option<Number>,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Source<'a> {
    #[inline]
    fn of(region: Region) -> Self {
        Self { region, prefetched: false, number: None, borrow: PhantomData }
    }

    /// Hints that the data is not in cache, so that a pack or unpack prefetches it. Other calls ignore this.
    #[inline]
    #[must_use]
    pub fn prefetched(self) -> Self {
        Self { prefetched: true, ..self }
    }

    /// The whole of a slice.
    #[inline]
    pub fn new<T: NoUninit>(data: &'a [T]) -> Self {
        Self {
            number: Number::of_rust::<T>(),
            ..Self::of(Region::new(data.as_ptr().cast_mut().cast(), size_of_val(data)))
        }
    }

    /// `len` bytes from `start`, against which each call is checked.
    ///
    /// # Safety
    /// For `'a`, every byte that a call's type names can be read, and nothing writes it.
    #[inline]
    pub unsafe fn from_raw_parts(start: *const u8, len: usize) -> Self {
        Self::of(Region::new(start.cast_mut(), len))
    }

    /// An origin with no bounds. It is null where the displacements are absolute addresses.
    ///
    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts).
    #[inline]
    pub unsafe fn from_raw(origin: *const u8) -> Self {
        Self::of(Region::unbounded(origin.cast_mut()))
    }

    /// Moves the origin by `bytes`, as a type with negative displacements needs. It may end up outside the memory.
    #[inline]
    #[must_use]
    pub fn with_origin(self, bytes: i64) -> Self {
        Self { region: self.region.moved(bytes), ..self }
    }
}

impl<'a> Target<'a> {
    #[inline]
    fn of(region: Region) -> Self {
        Self { region, streaming: false, is_line_aligned: false, number: None, borrow: PhantomData }
    }

    #[inline]
    pub(crate) fn aligned_to(self, bytes: usize) -> Self {
        Self { is_line_aligned: bytes as u64 >= CACHE_LINE, ..self }
    }

    /// Makes a pack or unpack use non-temporal stores, which bypass the caches, for data that will not be read soon.
    /// Other calls ignore this.
    ///
    /// It applies to runs of 512 bytes or more, to large transposes, to long gathers of short runs that lie close
    /// together, and to runs of whole cache lines that are packed into an
    /// [`AnnotatedSliceMut`](crate::AnnotatedSliceMut) aligned to one.
    #[inline]
    #[must_use]
    pub fn streaming(self) -> Self {
        Self { streaming: true, ..self }
    }

    /// The whole of a slice.
    #[inline]
    pub fn new<T: Pod>(data: &'a mut [T]) -> Self {
        Self {
            number: Number::of_rust::<T>(),
            ..Self::of(Region::new(data.as_mut_ptr().cast(), size_of_val(data)))
        }
    }

    /// `len` bytes from `start`, against which each call is checked.
    ///
    /// # Safety
    /// For `'a`, every byte that a call's type names can be written with any value, and nothing else reads or
    /// writes it. That includes the call's source, except in a copy, which checks for itself.
    #[inline]
    pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Self {
        Self::of(Region::new(start, len))
    }

    /// An origin with no bounds. It is null where the displacements are absolute addresses.
    ///
    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts).
    #[inline]
    pub unsafe fn from_raw(origin: *mut u8) -> Self {
        Self::of(Region::unbounded(origin))
    }

    /// Moves the origin by `bytes`, as a type with negative displacements needs. It may end up outside the memory.
    #[inline]
    #[must_use]
    pub fn with_origin(self, bytes: i64) -> Self {
        Self { region: self.region.moved(bytes), is_line_aligned: false, ..self }
    }
}

macro_rules! buffers {
    ($($memory:ident),*) => {$(
        impl<'a> $memory<'a> {
            #[inline(always)]
            pub(crate) fn buffer(&self) -> Buffer<'a> {
                Buffer::flat(self.region, self.number.map_or(Element::BYTE, Element::Number))
            }
        }
    )*};
}

buffers!(Source, Target);

// SAFETY: a source is a shared borrow of plain bytes.
unsafe impl Send for Source<'_> {}
// SAFETY: as above.
unsafe impl Sync for Source<'_> {}
// SAFETY: a target is an exclusive borrow of plain bytes.
unsafe impl Send for Target<'_> {}
// SAFETY: a shared reference to a target gives no access at all.
unsafe impl Sync for Target<'_> {}

macro_rules! conversions {
    ($([$($length:ident)?] $container:ty),*) => {$(
        impl<'a, T: NoUninit $(, const $length: usize)?> From<&'a $container> for Source<'a> {
            #[inline]
            fn from(data: &'a $container) -> Self {
                Self::new(&data[..])
            }
        }

        impl<'a, T: Pod $(, const $length: usize)?> From<&'a mut $container> for Target<'a> {
            #[inline]
            fn from(data: &'a mut $container) -> Self {
                Self::new(&mut data[..])
            }
        }
    )*};
}

conversions!([] [T], [] Vec<T>, [] Box<[T]>, [N] [T; N]);
