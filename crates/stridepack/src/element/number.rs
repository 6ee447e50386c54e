//! `Number`: a scalar type with its byte order. Every language binding describes its array elements with it.

use std::any::type_name;
use std::fmt;

use super::architecture::{Architecture, ByteOrder};
use super::predefined::{Class, Predefined};

/// A predefined type, in some byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    /// The scalar type, never a value-index pair.
    pub element: Predefined,
    /// Whether its byte order is the opposite of this machine's.
    pub is_swapped: bool,
}

impl Number {
    /// In this machine's byte order.
    #[inline]
    pub const fn native(element: Predefined) -> Self {
        Self { element, is_swapped: false }
    }

    /// A number in the given byte order. A one-byte number is never marked as swapped.
    #[inline]
    pub fn new(element: Predefined, order: ByteOrder) -> Self {
        Self { element, is_swapped: order != Architecture::NATIVE.byte_order && element.size() > 1 }
    }

    /// The number for a NumPy `kind` code and item size, in this machine's byte order. `E` is our code for `bfloat16`.
    #[inline(always)]
    pub fn of_kind(kind: u8, size: usize) -> Option<Self> {
        use Predefined::*;
        Some(Self::native(match (kind, size) {
            (b'b', 1) => Bool,
            (b'i', 1 | 2 | 4 | 8) => [Int8, Int16, Int32, Int64][size.ilog2() as usize],
            (b'u', 1 | 2 | 4 | 8) => [Uint8, Uint16, Uint32, Uint64][size.ilog2() as usize],
            (b'f', 2 | 4 | 8) => [Float16, Float32, Float64][size.ilog2() as usize - 1],
            (b'f', _) if size == LongDouble.size() => LongDouble,
            (b'c', 8) => Complex64,
            (b'c', 16) => Complex128,
            (b'c', _) if size == LongDoubleComplex.size() => LongDoubleComplex,
            (b'E', 2) => Bfloat16,
            _ => return None,
        }))
    }

    /// The number that a Rust type is, or is an array of. This compiles to a constant.
    ///
    /// It goes by the type's name, since a `TypeId` cannot tell what an array of unknown length holds.
    #[inline(always)]
    pub(crate) fn of_rust<T>() -> Option<Self> {
        let mut name = type_name::<T>().as_bytes();
        while let [b'[', inner @ ..] = name {
            name = inner;
        }
        macro_rules! find {
            ($($(#[$only:meta])? $number:ty => $element:ident),*) => {$(
                $(#[$only])?
                if let Some([] | [b';', ..]) = name.strip_prefix(type_name::<$number>().as_bytes()) {
                    return Some(Self::native(Predefined::$element));
                }
            )*};
        }
        find!(
            i16 => Int16, i32 => Int32, i64 => Int64, isize => Int64, i128 => Integer16, u16 => Uint16, u32 => Uint32,
            u64 => Uint64, usize => Uint64, f32 => Float32, f64 => Float64, half::f16 => Float16, half::bf16 => Bfloat16,
            #[cfg(feature = "num-complex")] num_complex::Complex32 => Complex64,
            #[cfg(feature = "num-complex")] num_complex::Complex64 => Complex128
        );
        None
    }

    /// Its byte order.
    #[inline]
    pub fn order(self) -> ByteOrder {
        if self.is_swapped == cfg!(target_endian = "little") { ByteOrder::Big } else { ByteOrder::Little }
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(self) -> usize {
        self.element.size()
    }

    /// Whether it is a complex number.
    #[inline]
    pub fn is_complex(self) -> bool {
        matches!(self.element.class(), Class::Complex | Class::LongDoubleComplex)
    }

    /// The number of real parts: 2 for a complex number, otherwise 1.
    #[inline]
    pub(crate) fn parts(self) -> usize {
        1 + usize::from(self.is_complex())
    }

    /// Whether a buffer of these counts as raw memory, usable with any type: true of one-byte numbers other than
    /// `bool`.
    #[inline]
    pub fn is_plain_bytes(self) -> bool {
        self.size() == 1 && self.element.class() != Class::Logical
    }

    /// The representative of all types with this class and size, so that `int` and `int32` compare equal.
    #[inline]
    pub fn canonical(self) -> Self {
        Self { element: self.element.canonical(), ..self }
    }

    /// The form in which a type's numbers are compared with a buffer's. A complex number counts as reals, a wide
    /// character as an unsigned integer, and types of one class and size as the same.
    pub(crate) fn stored(self) -> Self {
        let (class, size) = match (self.element.class(), self.size()) {
            (Class::Complex, size) => (Class::Float, size / 2),
            (Class::LongDoubleComplex, size) => (Class::LongDouble, size / 2),
            (Class::Character, 4) => (Class::Unsigned, 4),
            other => other,
        };
        Self { element: Predefined::matching(class, size).unwrap_or(self.element), ..self }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = match self.order() {
            _ if !self.is_swapped => "",
            ByteOrder::Big => "big-endian ",
            ByteOrder::Little => "little-endian ",
        };
        write!(f, "{order}{}", self.element.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rust_type_is_known_through_any_arrays() {
        #[allow(non_camel_case_types, dead_code, reason = "it only has a number's name")]
        struct f32(u8);
        let double = Some(Number::native(Predefined::Float64));
        assert_eq!([Number::of_rust::<f64>(), Number::of_rust::<[[f64; 3]; 70]>()], [double; 2]);
        assert_eq!(Number::of_rust::<[half::bf16; 2]>(), Some(Number::native(Predefined::Bfloat16)));
        assert_eq!([Number::of_rust::<[u8; 8]>(), Number::of_rust::<f32>()], [None; 2]);
    }
}
