//! The ways in which machines differ over their predefined types.

use super::format::{Format, Kind};
use super::predefined::{Class, Predefined};

/// Which end of a number comes first.
// Packed descriptions store the numbers of these variants, and of `LongDouble`'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteOrder {
    /// The least significant byte.
    Little,
    /// The most significant byte.
    Big,
}

impl ByteOrder {
    /// The unsigned number in up to 16 bytes.
    #[inline]
    pub(crate) fn read(self, bytes: &[u8]) -> u128 {
        let push = |bits: u128, &byte: &u8| bits << 8 | u128::from(byte);
        if self == Self::Big { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) }
    }

    /// Fills `out` with the low bytes of `bits`.
    #[inline]
    pub(crate) fn write(self, bits: u128, out: &mut [u8]) {
        out.copy_from_slice(&bits.to_le_bytes()[..out.len()]);
        if self == Self::Big {
            out.reverse();
        }
    }
}

/// The format of C's `long double`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LongDouble {
    /// The same as `double`.
    Binary64,
    /// The x87's 80 bits in 12 bytes, as on i386.
    X87In12,
    /// The x87's 80 bits in 16 bytes, as on x86-64.
    X87In16,
    /// IEEE 754 binary128.
    Binary128,
}

impl LongDouble {
    pub(crate) const ALL: [Self; 4] = [Self::Binary64, Self::X87In12, Self::X87In16, Self::Binary128];

    pub(crate) const fn size(self) -> u8 {
        match self {
            Self::Binary64 => 8,
            Self::X87In12 => 12,
            Self::X87In16 | Self::Binary128 => 16,
        }
    }
}

/// How a machine represents the predefined types. Start from a constant and change the fields that differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Architecture {
    /// The byte order of every number.
    pub byte_order: ByteOrder,
    /// The bytes in `long` and `unsigned_long`: 4 or 8.
    pub long_size: u8,
    /// The bytes in `aint`: 4 or 8.
    pub address_size: u8,
    /// The bytes in `wchar`: 2 or 4.
    pub wchar_size: u8,
    /// The format of `long_double`.
    pub long_double: LongDouble,
}

impl Architecture {
    /// This machine.
    pub const NATIVE: Self = Self {
        byte_order: if cfg!(target_endian = "big") { ByteOrder::Big } else { ByteOrder::Little },
        long_size: size_of::<std::ffi::c_long>() as u8,
        address_size: size_of::<usize>() as u8,
        wchar_size: 4,
        long_double: if cfg!(target_arch = "x86_64") {
            LongDouble::X87In16
        } else if cfg!(target_vendor = "apple") {
            LongDouble::Binary64
        } else {
            LongDouble::Binary128
        },
    };

    /// MPI's portable representation.
    pub const EXTERNAL32: Self = Self {
        byte_order: ByteOrder::Big,
        long_size: 4,
        address_size: 8,
        wchar_size: 2,
        long_double: LongDouble::Binary128,
    };

    /// The format of each number in a type that is not a pair.
    pub(crate) fn format(&self, scalar: Predefined) -> Format {
        let size = scalar.size() as u8;
        let (kind, size) = match (scalar, scalar.class()) {
            (Predefined::Long, _) => (Kind::Signed, self.long_size),
            (Predefined::UnsignedLong, _) => (Kind::Unsigned, self.long_size),
            (Predefined::Aint, _) => (Kind::Signed, self.address_size),
            (Predefined::Wchar, _) => (Kind::Unsigned, self.wchar_size),
            (_, Class::LongDouble | Class::LongDoubleComplex) => {
                (Kind::Float(self.long_double), self.long_double.size())
            }
            (_, Class::Complex) => (Kind::Unsigned, size / 2),
            // The same everywhere but for byte order.
            _ => (Kind::Unsigned, size),
        };
        Format { kind, size, order: self.byte_order }
    }
}
