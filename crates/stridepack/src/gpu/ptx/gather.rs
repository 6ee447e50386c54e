//! The kernel for any move: each thread finds a few units on both sides, loads them all, and then stores them.

use super::code::{Argument, Bits, Code, Register, THREADS, WORD, value};
use super::locator::{Found, Locator};
use super::moves::KernelMove;
use super::operation::{Addend, Addends, Operation};
use super::tuning::Tuning;
use super::values::{Access, Space, Value};
use super::variant::Variant;

/// A move with fewer blocks than this gives each thread one group, so that it still reaches every multiprocessor. An
/// H100 has 132 of those.
const LEAST_BLOCKS: u64 = 2 * 132;
pub const MOST_UNITS_PER_BLOCK: u64 = THREADS as u64 * Tuning::MOST_DEPTH as u64 * WORD;

/// The source or the target. Packed bytes need no locator.
struct Operand {
    locator: Option<Locator>,
    origin: Register,
    space: Space,
    unit: u64,
    width: u64,
}

/// The units that a thread moves together. Narrow ones are joined, so that a warp's access to packed bytes fills a line.
#[derive(Clone, Copy)]
struct Group {
    guard: Register,
    /// Its first unit, within the window.
    first: Register,
}

struct Writer<'a> {
    code: &'a mut Code,
    start: Register,
    group: u64,
}

/// How many groups each thread takes, of a move that has this many.
pub fn depth(groups: u64, Tuning { depth, .. }: Tuning) -> u8 {
    if groups < LEAST_BLOCKS * u64::from(depth) * u64::from(THREADS) { 1 } else { depth }
}

/// Returns the bytes of the source that a block moves.
pub fn write(code: &mut Code, job: &KernelMove, variant: Variant) -> u64 {
    let (bits, operation) = (if variant.is_wide { Bits::B64 } else { Bits::B32 }, job.operation);
    let [from, to] = [(0, Argument::From, Space::Source), (1, Argument::To, Space::Target)].map(
        |(side, argument, space)| Operand {
            locator: job.locator(variant, side),
            origin: code.address(argument),
            space,
            unit: variant.units[side].into(),
            width: variant.widths[side].into(),
        },
    );
    let [start, len] = [Argument::Start, Argument::Len].map(|argument| code.argument(argument, bits));
    let group = u64::from(variant.group);
    let (count, step) =
        (if operation.is_mixed() { 1 } else { variant.depth.into() }, u64::from(THREADS) * group);
    let [block, thread] = code.block_and_thread().map(|number| code.resized(number, bits));
    let [before, own] =
        [(block, count * step), (thread, group)].map(|(number, units)| code.integer("mul.lo", number, units));
    let (first, last) = (code.integer("add", before, own), code.integer("sub", len, group));
    let groups: Vec<_> = (0..count)
        .map(|turn| {
            let first = code.integer("add", first, turn * step);
            // A thread past the end finds the last group's addresses, and so stays inside the tables.
            Group { guard: code.test("lt", first, len), first: code.integer("min", first, last) }
        })
        .collect();
    let mut writer = Writer { code, start, group };
    if operation.is_mixed() {
        writer.add_mixed([&from, &to], groups[0], operation);
    } else {
        let values: Vec<_> = groups.iter().map(|&group| writer.load(&from, group)).collect();
        let parts = groups.iter().zip(values).flat_map(|(&each, value)| {
            let value = writer.code.converted(operation, value, group * from.unit);
            writer.parts(&to, each, &value)
        });
        let parts = parts.collect();
        code.put(parts, operation);
    }
    count * step * from.unit
}

/// What a thread may have to do where it `found` its unit of the target: an operation, its guard, and its bytes. There is
/// one for each number of a mixed sum.
pub fn pieces(
    code: &mut Code,
    operation: Operation,
    found: &Found,
    guard: Register,
    unit: u64,
) -> Vec<(Operation, Register, u64)> {
    let (Operation::Sum(addends), Some([kind, position])) =
        (operation, found.addend.filter(|_| operation.is_mixed()))
    else {
        return vec![(operation, guard, unit)];
    };
    let piece = |addend: Addend| {
        let depth = code.bitwise("and", position, addend.size() / unit - 1);
        let is_kind = value!(code, Bits::Predicate, "setp.eq.s64", "{kind}, {}", !(addend as i64));
        let guard =
            [is_kind, code.test("eq", depth, 0)].into_iter().fold(guard, |all, next| code.both(all, next));
        (Operation::Sum(Addends::default().with(addend)), guard, addend.size())
    };
    addends.iter().map(piece).collect()
}

impl Writer<'_> {
    fn find(&mut self, side: &Operand, group: Group, number: u64) -> Found {
        let Some(locator) = &side.locator else {
            return Locator::Run.write(self.code, side.unit, side.origin, group.first);
        };
        let mut position = self.code.integer("add", self.start, group.first);
        if number > 0 {
            position = self.code.integer("add", position, number);
        }
        locator.write(self.code, side.unit, side.origin, position)
    }

    /// One for packed bytes; otherwise one for each unit.
    fn accesses(&mut self, side: &Operand, group: Group) -> Vec<Access> {
        let (count, joined) = if side.locator.is_some() { (self.group, 1) } else { (1, self.group) };
        let (guard, space, len, width) = (group.guard, side.space, joined * side.unit, joined * side.width);
        (0..count)
            .map(|number| Access {
                guard,
                space,
                address: self.find(side, group, number).address,
                len,
                width,
            })
            .collect()
    }

    fn load(&mut self, side: &Operand, group: Group) -> Value {
        let pieces = self.accesses(side, group).into_iter().map(|access| self.code.load(access)).collect();
        self.code.join(pieces, side.unit)
    }

    fn parts(&mut self, side: &Operand, group: Group, value: &Value) -> Vec<(Access, Value)> {
        let accesses = self.accesses(side, group).into_iter().zip(0..);
        accesses
            .map(|(access, number)| (access, self.code.part(value, number * access.len, access.len)))
            .collect()
    }

    fn add_mixed(&mut self, sides: [&Operand; 2], group: Group, operation: Operation) {
        let found = sides.map(|side| self.find(side, group, 0));
        for (operation, guard, len) in pieces(self.code, operation, &found[1], group.guard, sides[1].unit) {
            let [from, to] = [0, 1].map(|side| {
                let Operand { space, width, .. } = *sides[side];
                Access { guard, space, address: found[side].address, len, width }
            });
            let value = self.code.load(from);
            self.code.put(vec![(to, value)], operation);
        }
    }
}
