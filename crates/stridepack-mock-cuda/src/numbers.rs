//! PTX's types of number, with its conversions and its floating-point arithmetic.

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Unsigned(u32),
    Signed(u32),
    Float(u32),
}

#[derive(Clone, Copy, Debug)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
}

pub fn low(value: u64, bits: u32) -> u64 {
    value << (64 - bits) >> (64 - bits)
}

pub fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// Evaluates `$body` with `$float` as the floating-point type of this width.
macro_rules! with_float {
    ($bits:expr, $float:ident => $body:expr) => {
        match $bits {
            16 => {
                type $float = Half;
                $body
            }
            32 => {
                type $float = Single;
                $body
            }
            _ => {
                type $float = Double;
                $body
            }
        }
    };
}

/// A GPU gives one NaN, whatever went in.
fn bits_of<F: Float>(result: F) -> u64 {
    if result.is_nan() { low(!0, F::BITS as u32 - 1) } else { result.to_bits() as u64 }
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = name.split_at_checked(1)?;
        let bits = bits.parse().ok()?;
        match kind {
            "u" => Some(Self::Unsigned(bits)),
            "s" => Some(Self::Signed(bits)),
            "f" => Some(Self::Float(bits)),
            _ => None,
        }
    }

    /// The rounding modifier that `cvt` must have, from this type to that.
    pub fn rounding_to(self, to: Self) -> &'static [&'static str] {
        match (self, to) {
            (Self::Float(from), Self::Float(to)) if from < to => &[],
            (_, Self::Float(_)) => &["rn"],
            (Self::Float(_), _) => &["rzi"],
            _ => &[],
        }
    }

    /// Binary128 holds every value of every type.
    pub fn exactly(self, value: u64) -> Quad {
        match self {
            Self::Unsigned(bits) => Quad::from_u128(low(value, bits).into()).value,
            Self::Signed(bits) => Quad::from_i128(signed(value, bits).into()).value,
            Self::Float(bits) => {
                with_float!(bits, F => F::from_bits(low(value, bits).into()).convert(&mut false).value)
            }
        }
    }

    pub fn convert(self, value: u64, to: Self) -> u64 {
        match (self, to) {
            (_, Self::Float(bits)) => {
                with_float!(bits, F => bits_of::<F>(self.exactly(value).convert(&mut false).value))
            }
            (Self::Unsigned(bits), _) => low(value, bits),
            (Self::Signed(bits), _) => signed(value, bits) as u64,
            (Self::Float(from), Self::Signed(bits) | Self::Unsigned(bits))
                if self.exactly(value).is_nan() =>
            {
                if from == 64 || bits == 64 {
                    1 << (bits - 1)
                } else {
                    0
                }
            }
            (_, Self::Signed(bits)) => {
                self.exactly(value).to_i128_r(bits as usize, Round::TowardZero, &mut true).value as u64
            }
            (_, Self::Unsigned(bits)) => {
                self.exactly(value).to_u128_r(bits as usize, Round::TowardZero, &mut true).value as u64
            }
        }
    }
}

impl Arithmetic {
    pub fn apply(self, bits: u32, left: u64, right: u64) -> u64 {
        with_float!(bits, F => {
            let (left, right) = (F::from_bits(left.into()), F::from_bits(right.into()));
            let result = match self {
                Self::Add => left + right,
                Self::Subtract => left - right,
                Self::Multiply => left * right,
            };
            bits_of(result.value)
        })
    }
}
