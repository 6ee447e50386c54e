//! The numbers that can be cast to one another, and the rule for one element.
//!
//! The rule is written for clarity. The reference back end uses it, and the kernels are tested against it.

use super::float::{FloatFormat, sign_extend};
use super::number::Number;
use super::predefined::Class;

/// A real number, or one part of a complex number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Bf16,
    F16,
    F32,
    F64,
}

impl Scalar {
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::Bf16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Its format and the bits in its fraction, if it is a floating-point number.
    fn float(self) -> Option<(FloatFormat, u32)> {
        match self {
            Self::Bf16 => Some((FloatFormat::Bfloat, 7)),
            Self::F16 => Some((FloatFormat::Half, 10)),
            Self::F32 => Some((FloatFormat::Single, 23)),
            Self::F64 => Some((FloatFormat::Double, 52)),
            _ => None,
        }
    }

    pub fn fraction_bits(self) -> Option<u32> {
        self.float().map(|(_, bits)| bits)
    }

    /// Whether a cast to `to` leaves a NaN's quiet bit as it is.
    pub fn keeps_signalling_nan(self, to: Self) -> bool {
        matches!((self, to), (Self::F16, _) | (_, Self::F16) | (Self::Bf16, Self::F32))
    }

    pub fn bits(self) -> u32 {
        8 * self.size() as u32
    }

    /// The value of an integer or a `bool`.
    fn integer(self, bits: u128) -> i128 {
        match self {
            Self::Bool => (bits != 0).into(),
            _ if self.is_signed_integer() => sign_extend(bits, self.bits()) as i128,
            _ => bits as i128,
        }
    }

    /// The value: exact for a floating-point number, and the nearest for an integer.
    fn to_f64(self, bits: u128) -> f64 {
        match self.float() {
            Some((format, _)) => f64::from_bits(format.convert(bits, FloatFormat::Double) as u64),
            None => self.integer(bits) as f64,
        }
    }

    /// The bits of the nearest number of type `to`, and whether the value was outside that type's range.
    fn cast(self, bits: u128, to: Self) -> (u128, bool) {
        let value = self.to_f64(bits);
        match (self.float(), to.float()) {
            _ if self == to => (bits, false),
            _ if to == Self::Bool => ((value != 0.0).into(), false),
            (None, None) => (self.integer(bits) as u128, false),
            (Some(_), None) => {
                let least = if to.is_signed_integer() { -1 << (to.bits() - 1) } else { 0 };
                let saturated = (value as i128).clamp(least, least + (1 << to.bits()) - 1);
                (saturated as u128, value.is_nan() || saturated != value as i128)
            }
            (Some(from), Some((_, fraction))) if value.is_nan() => {
                (self.nan(bits, from.1, to, fraction), false)
            }
            // `ml_dtypes` and PyTorch both round to `bfloat16` by way of `float32`.
            _ if to == Self::Bf16 && self != Self::F32 => {
                let (single, is_out_of_range) = self.cast(bits, Self::F32);
                let (rounded, overflows) = Self::F32.cast(single, to);
                (rounded, is_out_of_range || overflows)
            }
            (from, Some((format, _))) => {
                let rounded = match from {
                    Some((from, _)) => from.convert(bits, format),
                    None => format.nearest_to(self.integer(bits)),
                };
                (rounded, value.is_finite() && to.to_f64(rounded).is_infinite())
            }
        }
    }

    /// A NaN keeps its sign and the top of its payload, as NumPy does on x86-64.
    fn nan(self, bits: u128, fraction: u32, to: Self, to_fraction: u32) -> u128 {
        let (sign, quiet) = (bits >> (self.bits() - 1) << (to.bits() - 1), 1 << (to_fraction - 1));
        let exponent = (1 << (to.bits() - 1)) - (1 << to_fraction);
        let payload = (bits % (1 << fraction)) << to_fraction >> fraction;
        let payload = match (self, to) {
            (_, Self::Bf16) => quiet,
            _ if self.keeps_signalling_nan(to) => payload.max(1),
            _ => payload | quiet,
        };
        sign | exponent | payload
    }
}

impl Number {
    /// Whether it is an integer of up to 64 bits, a one-byte `bool`, or a real or complex number of up to double precision.
    #[inline]
    pub fn is_castable(self) -> bool {
        self.try_scalar().is_some()
    }

    /// The type of each real part. Panics unless the number [`is_castable`](Self::is_castable).
    #[inline]
    pub(crate) fn scalar(self) -> Scalar {
        self.try_scalar().expect("a cast checks its numbers first")
    }

    #[inline]
    fn try_scalar(self) -> Option<Scalar> {
        Some(match (self.element.class(), self.size()) {
            (Class::Logical, 1) => Scalar::Bool,
            (Class::Signed, 1) => Scalar::I8,
            (Class::Signed, 2) => Scalar::I16,
            (Class::Signed, 4) => Scalar::I32,
            (Class::Signed, 8) => Scalar::I64,
            (Class::Unsigned, 1) => Scalar::U8,
            (Class::Unsigned, 2) => Scalar::U16,
            (Class::Unsigned, 4) => Scalar::U32,
            (Class::Unsigned, 8) => Scalar::U64,
            (Class::BFloat, _) => Scalar::Bf16,
            (Class::Float, 2) | (Class::Complex, 4) => Scalar::F16,
            (Class::Float, 4) | (Class::Complex, 8) => Scalar::F32,
            (Class::Float, 8) | (Class::Complex, 16) => Scalar::F64,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cast {
    pub from: Number,
    pub to: Number,
}

impl Cast {
    /// Casts one element, and says whether it was outside the range of its new type.
    pub fn one(self, bytes: &[u8], out: &mut [u8]) -> bool {
        let Self { from, to } = self;
        let mut parts = bytes
            .chunks(from.scalar().size())
            .map(|part| from.scalar().cast(from.order().read(part), to.scalar()));
        if from.is_complex() && to.scalar() == Scalar::Bool {
            to.order().write(parts.any(|(truth, _)| truth != 0).into(), out);
            return false;
        }
        // Real to complex sets the imaginary part to 0, and complex to real drops it.
        out.chunks_mut(to.scalar().size()).fold(false, |is_out_of_range, part| {
            let (bits, overflows) = parts.next().unwrap_or((0, false));
            to.order().write(bits, part);
            is_out_of_range || overflows
        })
    }
}
