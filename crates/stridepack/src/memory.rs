//! The memory that a call reads and writes, with the bounds that it is checked against.

use std::any::TypeId;
use std::marker::PhantomData;

use bytemuck::{NoUninit, Pod};

use crate::element::Predefined;
use crate::hardware::CACHE_LINE;

/// A type's origin, and the displacements from it that may be touched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub origin: *mut u8,
    start: i64,
    end: i64,
}

impl Region {
    #[inline]
    pub fn new(start: *mut u8, len: usize) -> Self {
        Self { origin: start, start: 0, end: len.min(isize::MAX as usize) as i64 }
    }

    #[inline]
    pub fn unbounded(origin: *mut u8) -> Self {
        // A null origin is only a base for absolute addresses, which need the provenance of their own objects.
        Self {
            origin: std::ptr::with_exposed_provenance_mut(origin.expose_provenance()),
            start: i64::MIN,
            end: i64::MAX,
        }
    }

    /// The same memory with its origin `by` bytes further on.
    #[inline]
    pub fn moved(self, by: i64) -> Self {
        match (self.start.checked_sub(by), self.end.checked_sub(by)) {
            (Some(start), Some(end)) => Self { origin: self.origin.wrapping_offset(by as isize), start, end },
            // Bounded memory can be moved until one end is at its limit, but never both.
            _ if self.bounds() == (i64::MIN, i64::MAX) => {
                Self { origin: self.origin.wrapping_offset(by as isize), ..self }
            }
            _ => Self { start: 0, end: 0, ..self },
        }
    }

    #[inline(always)]
    pub fn covers(&self, low: i64, high: i64) -> bool {
        self.start <= low && high <= self.end
    }

    #[inline(always)]
    pub fn bounds(&self) -> (i64, i64) {
        (self.start, self.end)
    }

    /// The bytes from the origin on.
    #[inline(always)]
    pub fn room(&self) -> usize {
        if self.start <= 0 { self.end.max(0) as usize } else { 0 }
    }
}

/// Memory to read: a slice, vector or array of plain data, by [`Into`].
///
/// A type's displacements count from the origin, which is the start of the memory unless
/// [`with_origin`](Self::with_origin) moves it. A packed stream begins at the origin.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub(crate) region: Region,
    pub(crate) prefetched: bool,
    /// What the slice that it came from holds, if that is numbers of more than a byte.
    pub(crate) number: Option<Predefined>,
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
    pub(crate) number: Option<Predefined>,
    borrow: PhantomData<&'a mut [u8]>,
}

/// It compiles to a constant.
#[inline(always)]
fn number_of<T: 'static>() -> Option<Predefined> {
    macro_rules! find {
        ($($number:ty => $element:ident),*) => {
            $(if TypeId::of::<T>() == TypeId::of::<$number>() { Some(Predefined::$element) } else)* { None }
        };
    }
    find!(
        i16 => Int16, i32 => Int32, i64 => Int64, isize => Int64, u16 => Uint16, u32 => Uint32, u64 => Uint64,
        usize => Uint64, f32 => Float32, f64 => Float64, half::f16 => Float16, half::bf16 => Bfloat16
    )
}

impl<'a> Source<'a> {
    #[inline]
    fn of(region: Region) -> Self {
        Self { region, prefetched: false, number: None, borrow: PhantomData }
    }

    /// Has one pack or unpack prefetch as it would for data that is not in the caches. Other calls ignore this.
    #[inline]
    #[must_use]
    pub fn prefetched(self) -> Self {
        Self { prefetched: true, ..self }
    }

    /// The whole of a slice.
    #[inline]
    pub fn new<T: NoUninit>(data: &'a [T]) -> Self {
        Self {
            number: number_of::<T>(),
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

    /// Moves the origin by `bytes`, as a type with negative displacements needs. It may leave the memory.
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

    /// Has one pack or unpack use non-temporal stores, which bypass the caches, for data that will not be read soon.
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
            number: number_of::<T>(),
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

    /// Moves the origin by `bytes`, as a type with negative displacements needs. It may leave the memory.
    #[inline]
    #[must_use]
    pub fn with_origin(self, bytes: i64) -> Self {
        Self { region: self.region.moved(bytes), is_line_aligned: false, ..self }
    }
}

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
