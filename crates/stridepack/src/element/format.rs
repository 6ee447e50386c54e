//! One number, rewritten from one machine's format to another's.

use rustc_apfloat::ieee::{Double, Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use super::architecture::{ByteOrder, LongDouble};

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
    /// Whether some values have no form in `to`. Floating-point values always do, rounded to the nearest.
    pub fn narrows_to(self, to: Self) -> bool {
        !matches!(self.kind, Kind::Float(_)) && to.size < self.size
    }

    pub fn fits(self, bytes: &[u8], to: Self) -> bool {
        let value = self.read(bytes);
        to.extended(value) == value
    }

    /// `to` is of the same family: signed, unsigned or floating-point.
    #[inline]
    pub fn convert(self, bytes: &[u8], to: Self, out: &mut [u8]) {
        let bits = match (self.kind, to.kind) {
            (Kind::Float(from), Kind::Float(to)) => narrowed(widened(self.read(bytes), from), to),
            _ => self.read(bytes),
        };
        out.copy_from_slice(&bits.to_le_bytes()[..out.len()]);
        if to.order == ByteOrder::Big {
            out.reverse();
        }
    }

    #[inline]
    fn read(self, bytes: &[u8]) -> u128 {
        let push = |bits: u128, &byte: &u8| bits << 8 | u128::from(byte);
        self.extended(if self.order == ByteOrder::Big {
            bytes.iter().fold(0, push)
        } else {
            bytes.iter().rfold(0, push)
        })
    }

    /// The low bytes of `bits`, with their sign if they have one.
    fn extended(self, bits: u128) -> u128 {
        let spare = u128::BITS - 8 * u32::from(self.size);
        if self.kind == Kind::Signed {
            ((bits << spare) as i128 >> spare) as u128
        } else {
            bits << spare >> spare
        }
    }
}

/// Binary128 holds every value of the other formats exactly.
fn widened(bits: u128, format: LongDouble) -> Quad {
    match format {
        LongDouble::Binary64 => Double::from_bits(bits).convert(&mut false).value,
        LongDouble::X87In12 | LongDouble::X87In16 => {
            X87DoubleExtended::from_bits(bits % (1 << 80)).convert(&mut false).value
        }
        LongDouble::Binary128 => Quad::from_bits(bits),
    }
}

fn narrowed(value: Quad, format: LongDouble) -> u128 {
    match format {
        LongDouble::Binary64 => FloatConvert::<Double>::convert(value, &mut false).value.to_bits(),
        LongDouble::X87In12 | LongDouble::X87In16 => {
            FloatConvert::<X87DoubleExtended>::convert(value, &mut false).value.to_bits()
        }
        LongDouble::Binary128 => value.to_bits(),
    }
}
