//! Converts one number between formats. external32, peer converters and the layout library all use this.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFormat {
    /// bfloat16.
    Bfloat,
    /// IEEE 754 binary16.
    Half,
    /// IEEE 754 binary32.
    Single,
    /// IEEE 754 binary64.
    Double,
    /// The x87's 80 bits. Any bits above them are padding.
    X87,
    /// IEEE 754 binary128.
    Quad,
}

impl FloatFormat {
    /// Whether `to` represents every value of this format exactly.
    pub fn fits_in(self, to: Self) -> bool {
        // The variants are in order of width, but neither 16-bit format contains the other.
        self == to || ((self as u8) < to as u8 && to != Self::Half)
    }

    /// Converts the bits of a number in this format to the bits of the nearest number in `to`.
    pub fn convert(self, bits: u128, to: Self) -> u128 {
        // Binary128 represents every other format exactly, so going through it rounds only once.
        let value = match self {
            Self::Bfloat => widen::<BFloat>(bits),
            Self::Half => widen::<Half>(bits),
            Self::Single => widen::<Single>(bits),
            Self::Double => widen::<Double>(bits),
            Self::X87 => widen::<X87DoubleExtended>(bits % (1 << 80)),
            Self::Quad => Quad::from_bits(bits),
        };
        to.rounded(value)
    }

    /// The bits of the number nearest to an integer of up to 64 bits.
    pub(crate) fn nearest_to(self, integer: i128) -> u128 {
        self.rounded(Quad::from_i128(integer).value)
    }

    fn rounded(self, value: Quad) -> u128 {
        match self {
            Self::Bfloat => round::<BFloat>(value),
            Self::Half => round::<Half>(value),
            Self::Single => round::<Single>(value),
            Self::Double => round::<Double>(value),
            Self::X87 => round::<X87DoubleExtended>(value),
            Self::Quad => value.to_bits(),
        }
    }
}

fn widen<T: FloatConvert<Quad>>(bits: u128) -> Quad {
    T::from_bits(bits).convert(&mut false).value
}

fn round<T: Float>(value: Quad) -> u128
where
    Quad: FloatConvert<T>,
{
    value.convert(&mut false).value.to_bits()
}

/// Extends the two's complement integer in the low `width` bits, from 1 to 128, to all 128.
#[inline]
pub fn sign_extend(bits: u128, width: u32) -> u128 {
    let unused = u128::BITS - width;
    ((bits << unused) as i128 >> unused) as u128
}
