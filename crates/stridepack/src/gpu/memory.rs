//! Memory that a kernel reads and writes.

use bytemuck::{NoUninit, Pod};

use crate::aligned::{AnnotatedSlice, AnnotatedSliceMut, DeviceAccessible};
use crate::element::Number;
use crate::memory::{Buffer, Element};

macro_rules! memory {
    ($(#[$doc:meta])* $name:ident, $pointer:ty, $slice:ident, $data:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name(pub(super) Buffer<'static>);

        impl $name {
            /// `len` bytes from `start`, against which each call is checked.
            pub fn from_raw_parts(start: $pointer, len: usize) -> Self {
                Self(Buffer::bytes(start as *mut u8, len))
            }

            /// An origin with no bounds. It is null where the displacements are absolute addresses.
            pub fn from_raw(origin: $pointer) -> Self {
                Self(Buffer::unbounded(origin as *mut u8))
            }

            /// Moves the origin by `bytes`. It may leave the memory.
            #[must_use]
            pub fn with_origin(self, bytes: i64) -> Self {
                Self(self.0.with_origin(bytes))
            }
        }

        impl<T: $data, const ALIGN: usize, S: DeviceAccessible> From<$slice<'_, T, ALIGN, S>> for $name {
            fn from(slice: $slice<'_, T, ALIGN, S>) -> Self {
                let Self(raw) = Self::from_raw_parts(slice.start().get_unannotated().cast(), slice.len() * size_of::<T>());
                Self(Buffer { element: Number::of_rust::<T>().map_or(Element::BYTE, Element::Number), ..raw })
            }
        }
    };
}

memory! {
    /// Device, managed or pinned memory to read: a [`Buffer`](super::Buffer) or an [`AnnotatedSlice`], by [`Into`].
    Source, *const u8, AnnotatedSlice, NoUninit
}

memory! {
    /// As [`Source`], to write.
    Target, *mut u8, AnnotatedSliceMut, Pod
}
