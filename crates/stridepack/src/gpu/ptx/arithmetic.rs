//! Sums and scalings. Each product and sum is rounded by itself, as on the CPU.

use super::code::{Bits, Code, Register, value};
use super::operation::{Addend, Factor, Operation, Scaler};
use super::values::Value;

impl Code {
    /// What the target holds after the operation. `old` is empty unless the operation reads it.
    pub fn combined(&mut self, operation: Operation, old: &[Register], new: Value) -> Value {
        match operation {
            Operation::Replace | Operation::Cast(_) => new,
            Operation::Sum(addends) => {
                let addend = addends.iter().next().expect("a move has data");
                let words = addend.size().div_ceil(4) as usize;
                old.chunks(words).zip(new.chunks(words)).flat_map(|(a, b)| self.sum(addend, a, b)).collect()
            }
            Operation::Scale(scaler) => {
                let words = scaler.number.size() / 4;
                let mut olds = old.chunks(words);
                new.chunks(words)
                    .flat_map(|new| self.scaled(scaler, new, olds.next().unwrap_or(&[])))
                    .collect()
            }
        }
    }

    fn sum(&mut self, addend: Addend, left: &[Register], right: &[Register]) -> Value {
        let [left, right] = [left, right].map(|words| self.joined_words(words));
        let sum = match addend {
            Addend::Int8 | Addend::Int16 | Addend::Int32 | Addend::Int64 => self.integer("add", left, right),
            Addend::Single | Addend::Double => self.float("add", left, right),
            Addend::Half => {
                let [left, right] = [left, right].map(|it| value!(self, Bits::B16, "cvt.u16.u32", "{it}"));
                let sum = self.float("add", left, right);
                value!(self, Bits::B32, "cvt.u32.u16", "{sum}")
            }
            // Older GPUs have no instruction for it.
            Addend::Bfloat => {
                let [left, right] = [left, right].map(|it| self.bitwise("shl", it, 16));
                let sum = self.float("add", left, right);
                let rounded = self.nearest_bfloat(sum);
                let is_nan = value!(self, Bits::Predicate, "setp.nan.f32", "{sum}, {sum}");
                self.select(is_nan, 0x7fff, rounded)
            }
        };
        self.words_of(sum)
    }

    /// The `bfloat16` nearest to a `float32` that is not a NaN, with ties to even.
    pub fn nearest_bfloat(&mut self, single: Register) -> Register {
        let upper = self.integer("shr", single, 16);
        let is_odd = self.bitwise("and", upper, 1);
        let bias = self.integer("add", is_odd, 0x7fff);
        let biased = self.integer("add", single, bias);
        self.integer("shr", biased, 16)
    }

    /// `alpha · new + beta · old`, for one number.
    fn scaled(&mut self, scaler: Scaler, new: &[Register], old: &[Register]) -> Value {
        let words = scaler.number.scalar().size() / 4;
        let [mut new, old] = [new, old]
            .map(|number| number.chunks(words).map(|part| self.joined_words(part)).collect::<Vec<_>>());
        let (bits, parts) = (new[0].bits, new.len());
        if scaler.conjugates {
            new[1] = self.bitwise("xor", new[1], 1_u64 << (bits.count() - 1));
        }
        let terms =
            [new, old].into_iter().enumerate().filter_map(|(side, number)| match scaler.factors[side] {
                Factor::Zero => None,
                Factor::One => Some(number),
                Factor::Other => {
                    let factor: Vec<_> = (0..parts).map(|part| self.extra(2 * side + part, bits)).collect();
                    Some(self.product(&factor, &number))
                }
            });
        let result = match &terms.collect::<Vec<_>>()[..] {
            [left, right] => left.iter().zip(right).map(|(&a, &b)| self.float("add", a, b)).collect(),
            [only] => only.clone(),
            _ => vec![self.constant(bits, 0); parts],
        };
        result.into_iter().flat_map(|part| self.words_of(part)).collect()
    }

    fn product(&mut self, left: &[Register], right: &[Register]) -> Vec<Register> {
        let (&[a, b], &[c, d]) = (left, right) else { return vec![self.float("mul", left[0], right[0])] };
        let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| self.float("mul", x, y));
        vec![self.float("sub", ac, bd), self.float("add", ad, bc)]
    }

    /// An explicit rounding mode stops the assembler from fusing a product into a sum.
    fn float(&mut self, opcode: &str, left: Register, right: Register) -> Register {
        let digits = left.bits.count();
        value!(self, left.bits, "{opcode}.rn.f{digits}", "{left}, {right}")
    }
}
