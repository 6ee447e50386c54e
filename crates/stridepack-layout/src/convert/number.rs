//! Reads and writes the numbers that the engine cannot simply move: bit-fields, and numbers that are widened.

use stridepack::ByteOrder;
use stridepack::internal::{self, FloatFormat, sign_extend};

use crate::model::{Class, Float};

#[derive(Clone, Copy)]
pub struct Number {
    pub kind: NumberKind,
    /// The number's offset in bits within its first byte.
    pub shift: u32,
    pub bits: u32,
    pub big_endian: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum NumberKind {
    Integer {
        is_signed: bool,
    },
    /// An enum, character or boolean. Its signedness varies between targets without changing its meaning.
    Code {
        is_signed: Option<bool>,
    },
    Real(FloatFormat),
    /// A pair of doubles, which can only be copied.
    DoubleDouble,
}

impl NumberKind {
    pub fn of(class: Class, bits: u64) -> Option<Self> {
        Some(match class {
            _ if !(1..=128).contains(&bits) => return None,
            Class::Signed | Class::Unsigned => Self::Integer { is_signed: class == Class::Signed },
            Class::SignedEnum | Class::UnsignedEnum | Class::Bool => {
                Self::Code { is_signed: Some(class == Class::SignedEnum) }
            }
            Class::Char => Self::Code { is_signed: None },
            Class::Float(format) | Class::Complex(format) => match (format, bits) {
                (Float::Bfloat, 16) => Self::Real(FloatFormat::Bfloat),
                (Float::Ieee, 16) => Self::Real(FloatFormat::Half),
                (Float::Ieee, 32) => Self::Real(FloatFormat::Single),
                (Float::Ieee, 64) => Self::Real(FloatFormat::Double),
                (Float::Ieee, 128) => Self::Real(FloatFormat::Quad),
                (Float::X87, 80..) => Self::Real(FloatFormat::X87),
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
    /// Why `to` cannot represent every value of this number, or `None` if it can.
    pub fn loss_in(&self, to: &Self) -> Option<&'static str> {
        use NumberKind::{Code, DoubleDouble, Integer, Real as Floating};
        let holds = match (self.kind, to.kind) {
            (Floating(from), Floating(to)) => from.fits_in(to),
            (DoubleDouble, DoubleDouble) if self.big_endian == to.big_endian => true,
            (Floating(_) | DoubleDouble, _) | (_, Floating(_) | DoubleDouble) => {
                return Some("differs in kind");
            }
            (Code { .. }, _) | (_, Code { .. }) if self.bits == to.bits => true,
            (Integer { .. } | Code { .. }, _) => match (self.kind.is_signed(), to.kind.is_signed()) {
                (Some(from), Some(is_signed)) if from == is_signed => to.bits >= self.bits,
                (Some(false), _) => to.bits > self.bits,
                _ if to.bits < self.bits => false,
                _ => return Some("may lose its sign"),
            },
        };
        (!holds).then_some("is narrowed")
    }

    /// Whether a lossless conversion to `to` is a plain copy, apart from byte order.
    pub fn is_copied_to(&self, to: &Self) -> bool {
        let is_same_format = self.kind == to.kind || !matches!(self.kind, NumberKind::Real(_));
        self.bits == to.bits && self.bits.is_power_of_two() && is_same_format
    }

    /// This number and `to` as the engine's types, if the engine's cast gives the same result as
    /// [`converted`](Self::converted).
    pub fn as_cast_to(&self, to: &Self) -> Option<[internal::Number; 2]> {
        let kind = match (self.kind, to.kind) {
            (NumberKind::Real(FloatFormat::Single), NumberKind::Real(FloatFormat::Double)) => b'f',
            (NumberKind::Real(_) | NumberKind::DoubleDouble, _) => return None,
            (from, _) if from.is_signed() == Some(true) => b'i',
            _ => b'u',
        };
        let number = |it: &Self| {
            if it.shift != 0 || !it.bits.is_multiple_of(8) {
                return None;
            }
            let order = if it.big_endian { ByteOrder::Big } else { ByteOrder::Little };
            Some(internal::Number::new(internal::Number::of_kind(kind, it.bits as usize / 8)?.element, order))
        };
        Some([number(self)?, number(to)?])
    }

    /// Calls `visit` for each byte that the number touches. The arguments are the byte's index, the shift of the
    /// number's bits within that byte, their shift within the value, and a mask of their width.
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

    /// Stores a value. The number's bits in `bytes` must be zero beforehand.
    pub fn write(&self, value: u128, bytes: &mut [u8]) {
        self.each_byte(|byte, in_byte, in_value, mask| {
            bytes[byte] |= ((value >> in_value) as u8 & mask) << in_byte
        });
    }

    pub fn converted(&self, value: u128, to: &Self) -> u128 {
        match (self.kind, to.kind) {
            (NumberKind::Real(FloatFormat::X87), NumberKind::Real(FloatFormat::X87)) => value % (1 << 80),
            (NumberKind::Real(from), NumberKind::Real(to)) => from.convert(value, to),
            (from, _) if from.is_signed() == Some(true) => sign_extend(value, self.bits),
            _ => value,
        }
    }
}
