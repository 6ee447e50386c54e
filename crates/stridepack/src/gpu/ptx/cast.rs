//! Casts, by the rule of `element::cast`.

use super::code::{Bits, Code, Register, emit, value};
use super::operation::Operation;
use super::values::Value;
use crate::element::{Cast, Number, Scalar};

impl Code {
    /// `len` bytes of the source, as the target's numbers.
    pub fn converted(&mut self, operation: Operation, source: Value, len: u64) -> Value {
        let Operation::Cast(Cast { from, to }) = operation else { return source };
        let (read, written, mut results) = (from.scalar(), to.scalar(), Vec::new());
        for start in (0..len).step_by(from.size()) {
            let cast_part = |code: &mut Self, part: usize| {
                let words = code.part(&source, start + (part * read.size()) as u64, read.size() as u64);
                let words = code.in_order_of(from, words);
                let bits = code.joined_words(&words);
                code.cast(read, bits, written)
            };
            for part in 0..to.parts() {
                let result = match part < from.parts() {
                    true if from.is_complex() && written == Scalar::Bool => {
                        let [real, imaginary] = [0, 1].map(|part| cast_part(self, part));
                        self.bitwise("or", real, imaginary)
                    }
                    true => cast_part(self, part),
                    false => self.constant(holder(written), 0),
                };
                let words = self.words_of(result);
                results.push(self.in_order_of(to, words));
            }
        }
        self.join(results, written.size() as u64)
    }

    /// Turns one part of a number from its byte order to this machine's, or back.
    fn in_order_of(&mut self, number: Number, words: Value) -> Value {
        if !number.is_swapped {
            return words;
        }
        let selector = if number.scalar().size() == 2 { "0x4401" } else { "0x0123" };
        words.iter().rev().map(|word| value!(self, Bits::B32, "prmt.b32", "{word}, 0, {selector}")).collect()
    }

    /// For a number narrower than its register, the upper bits of both `bits` and the result are unspecified.
    fn cast(&mut self, from: Scalar, bits: Register, to: Scalar) -> Register {
        match (from.fraction_bits(), to.fraction_bits()) {
            _ if from == to => bits,
            (fraction, _) if from == Scalar::Bool || to == Scalar::Bool => {
                let magnitude = self.low_bits(bits, from.bits() - u32::from(fraction.is_some()));
                let truth = self.integer("min", magnitude, 1);
                let truth = self.resized(truth, Bits::B32);
                self.cast(Scalar::U32, truth, if to == Scalar::Bool { Scalar::U32 } else { to })
            }
            (None, None) if to.size() <= from.size() => self.resized(bits, holder(to)),
            (None, None) => {
                let (source, digits) = (name(from), holder(to).count());
                let sign = if from.is_signed_integer() { 's' } else { 'u' };
                value!(self, holder(to), "cvt.{sign}{digits}.{source}", "{bits}")
            }
            (None, Some(_)) => self.nearest(from, bits, to),
            (Some(_), None) => self.truncated(from, bits, to),
            (Some(read), Some(written)) => {
                let (wide, exact) = self.widened(from, bits);
                let result = self.nearest(wide, exact, to);
                let (result, is_nan, done) = (self.variable(result), self.is_nan(exact), self.label());
                emit!(self, "@!{is_nan} bra {done}");
                let nan = self.nan([from, to], [read, written], bits);
                self.assign(result, nan);
                self.place(&done);
                result
            }
        }
    }

    fn low_bits(&mut self, bits: Register, count: u32) -> Register {
        self.bitwise("and", bits, u64::MAX >> (64 - count))
    }

    fn is_nan(&mut self, float: Register) -> Register {
        let digits = float.bits.count();
        value!(self, Bits::Predicate, "setp.nan.f{digits}", "{float}, {float}")
    }

    /// A floating-point number, exactly, in at least single precision.
    fn widened(&mut self, from: Scalar, bits: Register) -> (Scalar, Register) {
        match from {
            Scalar::Bf16 => (Scalar::F32, self.bitwise("shl", bits, 16)),
            Scalar::F16 => {
                let half = value!(self, Bits::B16, "cvt.u16.u32", "{bits}");
                (Scalar::F32, value!(self, Bits::B32, "cvt.f32.f16", "{half}"))
            }
            _ => (from, bits),
        }
    }

    /// The floating-point number nearest to an integer, or to one of single or double precision.
    fn nearest(&mut self, from: Scalar, bits: Register, to: Scalar) -> Register {
        let (source, target) = (name(from), name(to));
        match (from, to) {
            _ if from == to => bits,
            (Scalar::F32, Scalar::F64) => value!(self, Bits::B64, "cvt.f64.f32", "{bits}"),
            (_, Scalar::Bf16) => {
                let single = self.nearest(from, bits, Scalar::F32);
                self.nearest_bfloat(single)
            }
            (_, Scalar::F16) => {
                let half = value!(self, Bits::B16, "cvt.rn.f16.{source}", "{bits}");
                value!(self, Bits::B32, "cvt.u32.u16", "{half}")
            }
            _ => value!(self, holder(to), "cvt.rn.{target}.{source}", "{bits}"),
        }
    }

    /// The instruction saturates at 32 or 64 bits, and gives 0 for only some kinds of NaN.
    fn truncated(&mut self, from: Scalar, bits: Register, to: Scalar) -> Register {
        let (wide, exact) = self.widened(from, bits);
        let (source, digits) = (name(wide), holder(to).count());
        let sign = if to.is_signed_integer() { 's' } else { 'u' };
        let mut result = value!(self, holder(to), "cvt.rzi.{sign}{digits}.{source}", "{exact}");
        if to.size() < 4 {
            let least = if to.is_signed_integer() { -1 << (to.bits() - 1) } else { 0 };
            for (opcode, bound) in [("max", least), ("min", least + (1 << to.bits()) - 1)] {
                result = value!(self, Bits::B32, "{opcode}.{sign}32", "{result}, {bound}");
            }
        }
        let is_nan = self.is_nan(exact);
        self.select(is_nan, 0, result)
    }

    /// A GPU's own conversions drop a NaN's sign and payload.
    fn nan(&mut self, [from, to]: [Scalar; 2], [read, written]: [u32; 2], bits: Register) -> Register {
        let bits = self.resized(bits, Bits::B64);
        let (quiet, exponent) = (1_u64 << (written - 1), (1_u64 << (to.bits() - 1)) - (1 << written));
        let fraction = self.bitwise("shl", bits, 64 - read);
        let payload = self.integer("shr", fraction, 64 - written);
        let payload = match (from, to) {
            (_, Scalar::Bf16) => self.constant(Bits::B64, quiet),
            _ if from.keeps_signalling_nan(to) => self.integer("max", payload, 1),
            _ => self.bitwise("or", payload, quiet),
        };
        let sign = self.integer("shr", bits, from.bits() - 1);
        let sign = self.bitwise("shl", sign, to.bits() - 1);
        let magnitude = self.bitwise("or", payload, exponent);
        let nan = self.bitwise("or", sign, magnitude);
        self.resized(nan, holder(to))
    }
}

fn holder(scalar: Scalar) -> Bits {
    if scalar.size() == 8 { Bits::B64 } else { Bits::B32 }
}

/// Its type in PTX.
fn name(scalar: Scalar) -> String {
    let kind = match scalar.fraction_bits() {
        Some(_) => 'f',
        None if scalar.is_signed_integer() => 's',
        None => 'u',
    };
    format!("{kind}{}", scalar.bits())
}
