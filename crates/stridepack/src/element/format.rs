//! The format of a number in memory or in a packed stream, and conversion between two such formats.

use super::architecture::{ByteOrder, LongDouble};
use crate::element::float::{FloatFormat, sign_extend};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Signed,
    Unsigned,
    Float(LongDouble),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Format {
    pub kind: Kind,
    pub size: u8,
    pub order: ByteOrder,
}

impl Format {
    /// Whether converting to `to` can overflow. Only integers can: floating-point values are rounded instead.
    pub fn narrows_to(self, to: Self) -> bool {
        !matches!(self.kind, Kind::Float(_)) && to.size < self.size
    }

    /// Whether the integer in `bytes` is within the range of `to`.
    pub fn fits(self, bytes: &[u8], to: Self) -> bool {
        let value = self.read(bytes);
        to.extended(value) == value
    }

    /// Converts the number in `bytes` into `out`. Both formats must be signed, unsigned or floating-point alike.
    #[inline]
    pub fn convert(self, bytes: &[u8], to: Self, out: &mut [u8]) {
        let bits = match (self.kind, to.kind) {
            (Kind::Float(from), Kind::Float(to)) => {
                float_format(from).convert(self.read(bytes), float_format(to))
            }
            _ => self.read(bytes),
        };
        to.order.write(bits, out);
    }

    #[inline]
    fn read(self, bytes: &[u8]) -> u128 {
        self.extended(self.order.read(bytes))
    }

    /// Truncates `bits` to this format's size, and extends the result to 128 bits by its signedness.
    fn extended(self, bits: u128) -> u128 {
        let width = 8 * u32::from(self.size);
        if self.kind == Kind::Signed {
            sign_extend(bits, width)
        } else {
            bits & (u128::MAX >> (u128::BITS - width))
        }
    }
}

fn float_format(long_double: LongDouble) -> FloatFormat {
    match long_double {
        LongDouble::Binary64 => FloatFormat::Double,
        LongDouble::X87In12 | LongDouble::X87In16 => FloatFormat::X87,
        LongDouble::Binary128 => FloatFormat::Quad,
    }
}
