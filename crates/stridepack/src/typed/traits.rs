//! What a Rust type must promise to be packed, and to be unpacked into.

use std::num::{NonZero, Saturating, Wrapping};

use crate::datatype::Datatype;
use crate::element::Predefined;
use crate::error::Result;

/// A type whose data a datatype describes, so that it can be packed. Implement it with `#[derive(Pack)]`.
///
/// `T` is the type described. It is `Self`, except where `Self` is a stand-in for another crate's type.
///
/// # Safety
/// The datatype's extent is the size of `T`. Each byte that it names lies in a `T`, is initialised in every `T`, is
/// no part of a pointer, and cannot change behind a shared reference.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be packed as `{T}`",
    label = "no datatype describes this",
    note = "a pointer, a reference or what owns one (`Vec`, `String`, `Box`) means nothing in another process",
    note = "derive `Pack` for it, describe it by `#[stridepack(with = StandIn)]`, or leave it out by `#[stridepack(skip)]`"
)]
pub unsafe trait Pack<T = Self> {
    /// The datatype of one `T`. It fails only past one of the [`limits`](crate::limits).
    fn datatype() -> Result<Datatype>;
}

/// A type for which every bit pattern is valid, so that it can be unpacked into. Implement it with `#[derive(Unpack)]`.
///
/// # Safety
/// Whatever is written to the bytes that its [`Pack`] names, the value stays valid and safe to use.
#[diagnostic::on_unimplemented(
    message = "cannot unpack into `{Self}`: not every bit pattern is known to be a valid one",
    label = "a message could make this invalid",
    note = "`bool`, `char`, `NonZero`, enums and pointers have invalid bit patterns: use an integer, or `#[stridepack(skip)]`",
    note = "for a struct of your own, derive `Unpack`"
)]
pub unsafe trait Unpack {}

/// The datatype of a `T` from its members, each with its offset, in their packed order.
pub fn record<T>(members: Vec<(usize, Datatype)>) -> Result<Datatype> {
    let (offsets, types): (Vec<_>, Vec<_>) =
        members.into_iter().map(|(offset, member)| (offset as i64, member)).unzip();
    Datatype::resized(0, size_of::<T>() as i64, Datatype::structure(vec![1; types.len()], offsets, types)?)
}

macro_rules! elements {
    (unpack: $($type:ty => $element:expr),* $(,)?) => {
        elements!(pack: $($type => $element),*);
        $(
            // SAFETY: every bit pattern is a number.
            unsafe impl Unpack for $type {}
        )*
    };
    (pack: $($type:ty => $element:expr),* $(,)?) => {$(
        // SAFETY: the element is as large as the type, which has no padding.
        unsafe impl Pack for $type {
            fn datatype() -> Result<Datatype> {
                const { assert!($element.size() == size_of::<$type>()) };
                Ok($element.into())
            }
        }
    )*};
}

elements! { unpack:
    i8 => Predefined::Int8, i16 => Predefined::Int16, i32 => Predefined::Int32, i64 => Predefined::Int64,
    u8 => Predefined::Uint8, u16 => Predefined::Uint16, u32 => Predefined::Uint32, u64 => Predefined::Uint64,
    isize => Predefined::Int64, usize => Predefined::Uint64, i128 => Predefined::Integer16,
    f32 => Predefined::Float32, f64 => Predefined::Float64,
}

elements! { pack: bool => Predefined::Bool, char => Predefined::Uint32 }

#[cfg(feature = "half")]
elements! { unpack: half::f16 => Predefined::Float16, half::bf16 => Predefined::Bfloat16 }

#[cfg(feature = "num-complex")]
elements! { unpack: num_complex::Complex32 => Predefined::Complex64, num_complex::Complex64 => Predefined::Complex128 }

// SAFETY: it is 16 bytes with no padding.
unsafe impl Pack for u128 {
    /// Described as 16 plain bytes, since MPI has no unsigned 128-bit integer.
    fn datatype() -> Result<Datatype> {
        Datatype::contiguous(16, Predefined::Byte)
    }
}

// SAFETY: every bit pattern is a number.
unsafe impl Unpack for u128 {}

macro_rules! transparent {
    ($($wrapper:ty => $inner:ty $([$parameter:ident])?),*) => {$(
        // SAFETY: each wrapper is `repr(transparent)` over its inner type, which is `Pack`.
        unsafe impl $(<$parameter: Pack>)? Pack for $wrapper {
            fn datatype() -> Result<Datatype> {
                <$inner as Pack>::datatype()
            }
        }
    )*};
}

transparent!(Wrapping<T> => T [T], Saturating<T> => T [T]);
transparent!(NonZero<u8> => u8, NonZero<u16> => u16, NonZero<u32> => u32, NonZero<u64> => u64, NonZero<usize> => usize);
transparent!(NonZero<i8> => i8, NonZero<i16> => i16, NonZero<i32> => i32, NonZero<i64> => i64, NonZero<isize> => isize);
transparent!(NonZero<u128> => u128, NonZero<i128> => i128);

// SAFETY: the wrapper accepts every value of `T`.
unsafe impl<T: Unpack> Unpack for Wrapping<T> {}
// SAFETY: as above.
unsafe impl<T: Unpack> Unpack for Saturating<T> {}

// SAFETY: it has no bytes.
unsafe impl<T: ?Sized> Pack for std::marker::PhantomData<T> {
    fn datatype() -> Result<Datatype> {
        <() as Pack>::datatype()
    }
}

// SAFETY: as above.
unsafe impl<T: ?Sized> Unpack for std::marker::PhantomData<T> {}

// SAFETY: an array's elements are one size apart, which is their extent.
unsafe impl<T, D: Pack<T>, const N: usize> Pack<[T; N]> for [D; N] {
    fn datatype() -> Result<Datatype> {
        Datatype::contiguous(if size_of::<T>() == 0 { 0 } else { N as i64 }, D::datatype()?)
    }
}

// SAFETY: an array is valid where its elements are.
unsafe impl<D: Unpack, const N: usize> Unpack for [D; N] {}

macro_rules! tuples {
    ([$($index:tt $member:ident)*] $($next_index:tt $next:ident $($rest:tt)*)?) => {
        // SAFETY: the offsets come from `offset_of!`, and each member is itself `Pack`.
        unsafe impl<$($member: Pack),*> Pack for ($($member,)*) {
            fn datatype() -> Result<Datatype> {
                record::<Self>(vec![$((std::mem::offset_of!(Self, $index), $member::datatype()?)),*])
            }
        }

        // SAFETY: a tuple is valid where its members are.
        unsafe impl<$($member: Unpack),*> Unpack for ($($member,)*) {}

        tuples!(@more [$($index $member)*] $($next_index $next $($rest)*)?);
    };
    (@more [$($done:tt)*]) => {};
    (@more [$($done:tt)*] $index:tt $member:ident $($rest:tt)*) => { tuples!([$($done)* $index $member] $($rest)*); };
}

tuples!([] 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);
