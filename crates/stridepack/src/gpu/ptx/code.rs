//! Writes instructions, and the arithmetic on positions that every kernel shares.

use std::fmt::{self, Write};

use crate::plan::Table;

/// The threads in a block.
pub const THREADS: u32 = 256;
pub const WORD: u64 = 4;
/// The bytes that memory serves at once.
pub const SECTOR: u64 = 32;

/// The words that each move is launched with.
#[derive(Clone, Copy)]
pub(crate) enum Argument {
    /// The first block of the move's part of the grid.
    FirstBlock,
    /// The address on each side at which the stream, or for packed bytes the window, starts.
    From,
    To,
    /// The window, in units.
    Start,
    Len,
    /// A scaling's factors or a list of indices, if it has them, and then the addresses of its tables.
    Extras,
}

/// Stands for the move's name, in its arguments and labels, until its place in a kernel is known.
pub const OWN: &str = "OWN";

/// Positions below this are kept in 32 bits. Division needs the top bit clear.
pub const NARROW: u64 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bits {
    Predicate,
    B16,
    B32,
    B64,
}

#[derive(Clone, Copy)]
pub struct Register {
    pub bits: Bits,
    number: u32,
}

/// How many registers there are of each width.
#[derive(Clone, Copy)]
pub struct Registers([u32; 4]);

const PREFIXES: [&str; 4] = ["%p", "%h", "%r", "%d"];

#[derive(Default)]
pub struct Code {
    pub text: String,
    pub registers: Registers,
    pub tables: Vec<Table>,
    /// How many extra arguments come before the tables.
    pub extras: usize,
    labels: u32,
}

/// Writes one instruction.
macro_rules! emit {
    ($code:expr, $($text:tt)*) => { $code.line(format_args!($($text)*)) };
}

/// Writes `OPCODE new, OPERANDS`, and gives the new register.
macro_rules! value {
    ($code:expr, $bits:expr, $opcode:literal, $($operands:tt)*) => {
        $code.value($bits, format_args!($opcode), format_args!($($operands)*))
    };
}

pub(super) use {emit, value};

impl Code {
    pub fn with_extras(extras: usize) -> Self {
        Self { extras, ..Self::default() }
    }

    pub fn line(&mut self, text: fmt::Arguments) {
        writeln!(self.text, "\t{text};").expect("a string takes any text");
    }

    pub fn register(&mut self, bits: Bits) -> Register {
        let count = &mut self.registers.0[bits as usize];
        *count += 1;
        Register { bits, number: *count - 1 }
    }

    pub fn value(&mut self, bits: Bits, opcode: fmt::Arguments, operands: fmt::Arguments) -> Register {
        let result = self.register(bits);
        emit!(self, "{opcode} {result}, {operands}");
        result
    }

    /// An unsigned operation in the width of `left`.
    pub fn integer(&mut self, opcode: &str, left: Register, right: impl fmt::Display) -> Register {
        let ty = left.ty();
        value!(self, left.bits, "{opcode}.{ty}", "{left}, {right}")
    }

    pub fn bitwise(&mut self, opcode: &str, left: Register, right: impl fmt::Display) -> Register {
        let digits = left.bits.count();
        value!(self, left.bits, "{opcode}.b{digits}", "{left}, {right}")
    }

    pub fn constant(&mut self, bits: Bits, number: u64) -> Register {
        let digits = bits.count();
        value!(self, bits, "mov.u{digits}", "{number}")
    }

    pub fn select(&mut self, condition: Register, then: impl fmt::Display, otherwise: Register) -> Register {
        let ty = otherwise.ty();
        value!(self, otherwise.bits, "selp.{ty}", "{then}, {otherwise}, {condition}")
    }

    pub fn both(&mut self, left: Register, right: Register) -> Register {
        value!(self, Bits::Predicate, "and.pred", "{left}, {right}")
    }

    pub fn test(&mut self, comparison: &str, left: Register, right: impl fmt::Display) -> Register {
        let ty = left.ty();
        value!(self, Bits::Predicate, "setp.{comparison}.{ty}", "{left}, {right}")
    }

    pub fn label(&mut self) -> String {
        self.labels += 1;
        format!("${OWN}_{}", self.labels)
    }

    pub fn place(&mut self, label: &str) {
        writeln!(self.text, "{label}:").expect("a string takes any text");
    }

    /// A copy that may be assigned to.
    pub fn variable(&mut self, start: Register) -> Register {
        let ty = start.ty();
        value!(self, start.bits, "mov.{ty}", "{start}")
    }

    pub fn assign(&mut self, variable: Register, value: Register) {
        emit!(self, "mov.{} {variable}, {value}", variable.ty());
    }

    pub fn extra(&mut self, position: usize, bits: Bits) -> Register {
        let word = self.word(Argument::Extras as usize + position);
        self.resized(word, bits)
    }

    pub fn extra_address(&mut self, position: usize) -> Register {
        self.global(Argument::Extras as usize + position)
    }

    pub fn argument(&mut self, argument: Argument, bits: Bits) -> Register {
        let word = self.word(argument as usize);
        self.resized(word, bits)
    }

    pub fn address(&mut self, argument: Argument) -> Register {
        self.global(argument as usize)
    }

    fn word(&mut self, position: usize) -> Register {
        value!(self, Bits::B64, "ld.param.u64", "[{OWN}+{}]", 8 * position)
    }

    fn global(&mut self, position: usize) -> Register {
        let generic = self.word(position);
        value!(self, Bits::B64, "cvta.to.global.u64", "{generic}")
    }

    /// The block's number within this move, and the thread's within the block.
    pub fn block_and_thread(&mut self) -> [Register; 2] {
        let (block, first) =
            (value!(self, Bits::B32, "mov.u32", "%ctaid.x"), self.argument(Argument::FirstBlock, Bits::B32));
        [self.integer("sub", block, first), value!(self, Bits::B32, "mov.u32", "%tid.x")]
    }

    /// The same number, which is not negative and fits, in another width.
    pub fn resized(&mut self, number: Register, bits: Bits) -> Register {
        match (number.bits, bits) {
            (Bits::B32, Bits::B64) => value!(self, bits, "cvt.u64.u32", "{number}"),
            (Bits::B64, Bits::B32) => value!(self, bits, "cvt.u32.u64", "{number}"),
            _ => number,
        }
    }

    /// The quotient and the remainder, by a multiplication and a shift.
    pub fn divide(&mut self, number: Register, by: u64) -> (Register, Register) {
        let (digits, ty) = (number.bits.count(), number.ty());
        let (quotient, remainder) = if by.is_power_of_two() {
            (self.integer("shr", number, by.ilog2()), self.bitwise("and", number, by - 1))
        } else {
            let (factor, shift) = reciprocal(by, digits);
            let high = self.integer("mul.hi", number, format_args!("{factor:#x}"));
            let (quotient, less) =
                (self.integer("shr", high, shift - 1), by.wrapping_neg() << (64 - digits) >> (64 - digits));
            (quotient, value!(self, number.bits, "mad.lo.{ty}", "{quotient}, {less:#x}, {number}"))
        };
        (quotient, if by < NARROW { self.resized(remainder, Bits::B32) } else { remainder })
    }

    /// `address + index × stride`.
    pub fn advance(&mut self, address: Register, index: Register, stride: i64) -> Register {
        if index.bits == Bits::B32 && i32::try_from(stride).is_ok() {
            return value!(self, Bits::B64, "mad.wide.s32", "{index}, {stride}, {address}");
        }
        let index = self.resized(index, Bits::B64);
        value!(self, Bits::B64, "mad.lo.s64", "{index}, {stride}, {address}")
    }

    /// The address of an entry, where a row has `words` of them.
    pub fn row(&mut self, table: &Table, index: Register, words: usize) -> Register {
        let position = self.tables.iter().position(|known| known == table).unwrap_or(self.tables.len());
        self.tables.extend((position == self.tables.len()).then(|| table.clone()));
        let start = self.extra_address(self.extras + position);
        self.advance(start, index, (words * table.width()) as i64)
    }

    /// An entry, with its sign. In 32 bits, it must fit.
    pub fn entry(&mut self, table: &Table, index: Register, bits: Bits) -> Register {
        let (address, digits) = (self.row(table, index, 1), 8 * table.width());
        let loaded = value!(
            self,
            if digits == 64 { Bits::B64 } else { bits },
            "ld.global.nc.s{digits}",
            "[{address}]"
        );
        self.resized(loaded, bits)
    }

    /// Narrows `low..=high` to the last index whose key is at most `wanted`, and gives that.
    pub fn search(
        &mut self,
        [low, high]: [Register; 2],
        wanted: Register,
        key: impl FnOnce(&mut Self, Register) -> Register,
    ) -> Register {
        let (low, high, again, found) = (self.variable(low), self.variable(high), self.label(), self.label());
        self.place(&again);
        let is_found = self.test("ge", low, high);
        emit!(self, "@{is_found} bra {found}");
        let sum = self.integer("add", low, high);
        let below = self.integer("shr", sum, 1);
        let middle = self.integer("add", below, 1);
        let key = key(self, middle);
        let is_low = self.test("le", key, wanted);
        emit!(self, "@{is_low} mov.{} {low}, {middle}", low.ty());
        emit!(self, "@!{is_low} mov.{} {high}, {below}", low.ty());
        emit!(self, "bra {again}");
        self.place(&found);
        low
    }
}

/// A factor and a shift such that `n / by == (n × factor) >> (digits - 1 + shift)` for each `n` of `digits - 1` bits.
///
/// The factor is rounded up by less than 1, which adds less than `1 / by` to the quotient.
pub fn reciprocal(by: u64, digits: u32) -> (u64, u32) {
    let shift = by.next_power_of_two().ilog2();
    ((1_u128 << (digits - 1 + shift)).div_ceil(by.into()) as u64, shift)
}

impl Bits {
    pub fn count(self) -> u32 {
        [1, 16, 32, 64][self as usize]
    }
}

impl Register {
    pub fn ty(self) -> &'static str {
        ["pred", "u16", "u32", "u64"][self.bits as usize]
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", PREFIXES[self.bits as usize], self.number)
    }
}

impl Registers {
    pub fn max(self, other: Self) -> Self {
        Self(std::array::from_fn(|width| self.0[width].max(other.0[width])))
    }
}

impl Default for Registers {
    /// The registers with which a kernel picks its move.
    fn default() -> Self {
        Self([1, 0, 1, 2])
    }
}

impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut used =
            ["pred", "b16", "b32", "b64"].iter().zip(PREFIXES).zip(self.0).filter(|(_, count)| *count > 0);
        used.try_for_each(|((ty, prefix), count)| writeln!(f, "\t.reg .{ty} {prefix}<{count}>;"))
    }
}

#[test]
fn a_reciprocal_is_exact_at_the_edges_of_its_range() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (digits, _) in [32, 64].into_iter().cycle().zip(0..100_000) {
        let top = (1_u64 << (digits - 1)) - 1;
        let by = (rng.u64(..=top) >> rng.u32(..digits)).max(1);
        let (factor, shift) = reciprocal(by, digits);
        assert!(u128::from(factor) < 1 << digits);
        for number in [0, by - 1, by, top / by * by - 1, top / by * by, top] {
            assert_eq!(
                (u128::from(number) * u128::from(factor)) >> (digits - 1 + shift),
                u128::from(number / by)
            );
        }
    }
}
