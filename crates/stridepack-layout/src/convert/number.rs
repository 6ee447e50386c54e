//! One number that the engine cannot simply move: a bit-field, or one that is widened.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float as _, FloatConvert};

use crate::model::{Class, Float};

#[derive(Clone, Copy)]
pub struct Number {
    pub meaning: Meaning,
    /// The bits before it in its first byte.
    pub shift: u32,
    pub bits: u32,
    pub big_endian: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Integer {
        is_signed: bool,
    },
    /// An enum, character or truth value, whose sign a target chooses without changing what it means.
    Code {
        is_signed: Option<bool>,
    },
    Real(Real),
    /// A pair of doubles, which can only be copied.
    DoubleDouble,
}

/// Each holds every value of those before it, but for the first two.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Real {
    Bfloat,
    Half,
    Single,
    Double,
    X87,
    Quad,
}

impl Meaning {
    pub fn of(class: Class, bits: u64) -> Option<Self> {
        Some(match class {
            _ if !(1..=128).contains(&bits) => return None,
            Class::Signed | Class::Unsigned => Self::Integer { is_signed: class == Class::Signed },
            Class::SignedEnum | Class::UnsignedEnum | Class::Bool => {
                Self::Code { is_signed: Some(class == Class::SignedEnum) }
            }
            Class::Char => Self::Code { is_signed: None },
            Class::Float(format) | Class::Complex(format) => match (format, bits) {
                (Float::Bfloat, 16) => Self::Real(Real::Bfloat),
                (Float::Ieee, 16) => Self::Real(Real::Half),
                (Float::Ieee, 32) => Self::Real(Real::Single),
                (Float::Ieee, 64) => Self::Real(Real::Double),
                (Float::Ieee, 128) => Self::Real(Real::Quad),
                (Float::X87, 80..) => Self::Real(Real::X87),
                (Float::DoubleDouble, 128) => Self::DoubleDouble,
                _ => return None,
            },
            Class::Other => return None,
        })
    }

    fn is_signed(self) -> Option<bool> {
        match self {
            Self::Integer { is_signed } => Some(is_signed),
            Self::Code { is_signed } => is_signed,
            _ => None,
        }
    }
}

impl Number {
    /// Why `to` cannot hold each of its values, if it cannot.
    pub fn loss_in(&self, to: &Self) -> Option<&'static str> {
        use Meaning::{Code, DoubleDouble, Integer, Real as Floating};
        let holds = match (self.meaning, to.meaning) {
            (Floating(from), Floating(to)) => from == to || from < to && to != Real::Half,
            (DoubleDouble, DoubleDouble) if self.big_endian == to.big_endian => true,
            (Floating(_) | DoubleDouble, _) | (_, Floating(_) | DoubleDouble) => {
                return Some("differs in kind");
            }
            (Code { .. }, _) | (_, Code { .. }) if self.bits == to.bits => true,
            (Integer { .. } | Code { .. }, _) => match (self.meaning.is_signed(), to.meaning.is_signed()) {
                (Some(from), Some(is_signed)) if from == is_signed => to.bits >= self.bits,
                (Some(false), _) => to.bits > self.bits,
                _ if to.bits < self.bits => false,
                _ => return Some("may lose its sign"),
            },
        };
        (!holds).then_some("is narrowed")
    }

    /// Whether, having no loss, it keeps its bytes.
    pub fn is_copied_to(&self, to: &Self) -> bool {
        let is_same_format = self.meaning == to.meaning || !matches!(self.meaning, Meaning::Real(_));
        self.bits == to.bits && self.bits.is_power_of_two() && is_same_format
    }

    /// Calls `visit` for each byte that it touches, with its bits' place in the byte and in the value, and their mask.
    #[inline]
    fn each_byte(&self, mut visit: impl FnMut(usize, u32, u32, u8)) {
        let end = self.shift + self.bits;
        for byte in 0..end.div_ceil(8) {
            let (first, last) = ((8 * byte).max(self.shift), (8 * byte + 8).min(end));
            let (in_byte, in_value) = if self.big_endian {
                (8 * byte + 8 - last, end - last)
            } else {
                (first - 8 * byte, first - self.shift)
            };
            visit(byte as usize, in_byte, in_value, 0xff >> (8 - (last - first)));
        }
    }

    pub fn read(&self, bytes: &[u8]) -> u128 {
        let mut value = 0;
        self.each_byte(|byte, in_byte, in_value, mask| {
            value |= u128::from(bytes[byte] >> in_byte & mask) << in_value
        });
        value
    }

    /// Its bits are zero beforehand.
    pub fn write(&self, value: u128, bytes: &mut [u8]) {
        self.each_byte(|byte, in_byte, in_value, mask| {
            bytes[byte] |= ((value >> in_value) as u8 & mask) << in_byte
        });
    }

    pub fn converted(&self, value: u128, to: &Self) -> u128 {
        let spare = u128::BITS - self.bits;
        match (self.meaning, to.meaning) {
            (Meaning::Real(Real::X87), Meaning::Real(Real::X87)) => value % (1 << 80),
            (Meaning::Real(from), Meaning::Real(to)) => to.bits_of(from.widest(value)),
            (from, _) if from.is_signed() == Some(true) => ((value << spare) as i128 >> spare) as u128,
            _ => value,
        }
    }
}

impl Real {
    fn widest(self, bits: u128) -> Quad {
        let inexact = &mut false;
        match self {
            Self::Bfloat => BFloat::from_bits(bits).convert(inexact).value,
            Self::Half => Half::from_bits(bits).convert(inexact).value,
            Self::Single => Single::from_bits(bits).convert(inexact).value,
            Self::Double => Double::from_bits(bits).convert(inexact).value,
            Self::X87 => X87DoubleExtended::from_bits(bits % (1 << 80)).convert(inexact).value,
            Self::Quad => Quad::from_bits(bits),
        }
    }

    fn bits_of(self, value: Quad) -> u128 {
        fn narrowed<T: rustc_apfloat::Float>(value: Quad) -> u128
        where
            Quad: FloatConvert<T>,
        {
            value.convert(&mut false).value.to_bits()
        }
        match self {
            Self::Bfloat => narrowed::<BFloat>(value),
            Self::Half => narrowed::<Half>(value),
            Self::Single => narrowed::<Single>(value),
            Self::Double => narrowed::<Double>(value),
            Self::X87 => narrowed::<X87DoubleExtended>(value),
            Self::Quad => value.to_bits(),
        }
    }
}
