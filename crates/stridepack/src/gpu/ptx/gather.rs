//! The kernel for any move: each thread finds a few units on both sides, loads them all, and then stores them.

use super::code::{Argument, Bits, Code, Register, THREADS, value};
use super::locator::{Found, Locator};
use super::moves::{KernelMove, Variant};
use super::values::{Access, Combine, Scalars, Space, Value};

/// Narrower units are joined, so that a warp's access to packed bytes fills a 128-byte line.
pub const LEAST_PACKED_ACCESS: u64 = 4;
/// Independent loads for each thread. With a full multiprocessor, that covers the latency of memory.
const GROUPS_PER_THREAD: u64 = 4;
/// A move with fewer blocks than this gives each thread one group, so that it still reaches every multiprocessor. An
/// H100 has 132 of those.
const LEAST_BLOCKS: u64 = 2 * 132;
pub const MOST_UNITS_PER_BLOCK: u64 = THREADS as u64 * GROUPS_PER_THREAD * LEAST_PACKED_ACCESS;

/// The source or the target. Packed bytes need no locator.
struct Operand {
    locator: Option<Locator>,
    origin: Register,
    space: Space,
}

/// The units that a thread moves together.
#[derive(Clone, Copy)]
struct Group {
    guard: Register,
    /// Its first unit, within the window.
    first: Register,
}

struct Writer<'a> {
    code: &'a mut Code,
    start: Register,
    unit: u64,
    width: u64,
    group: u64,
}

/// How many groups each thread takes, of a move that has this many.
pub fn depth(groups: u64) -> u64 {
    if groups < LEAST_BLOCKS * GROUPS_PER_THREAD * u64::from(THREADS) { 1 } else { GROUPS_PER_THREAD }
}

/// Gives the bytes that a block moves.
pub fn write(code: &mut Code, job: &KernelMove, variant: Variant) -> u64 {
    let (bits, combine) = (if variant.is_wide { Bits::B64 } else { Bits::B32 }, job.combine());
    let [unit, width, group] = [variant.unit, variant.width, variant.group].map(u64::from);
    let [from, to] = [(0, Argument::From, Space::Source), (1, Argument::To, Space::Target)].map(
        |(side, argument, space)| {
            let locator = job.sides()[side].map(|items| {
                let extent = variant.is_repeated[side].then_some(items.program.extent);
                Locator::of(&items.program.plan, extent, unit, combine.is_mixed())
            });
            Operand { locator, origin: code.address(argument), space }
        },
    );
    let [start, len] = [Argument::Start, Argument::Len].map(|argument| code.argument(argument, bits));
    let (count, step) =
        (if combine.is_mixed() { 1 } else { variant.depth.into() }, u64::from(THREADS) * group);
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
    let mut writer = Writer { code, start, unit, width, group };
    match combine {
        Combine::Sum(scalars) if combine.is_mixed() => writer.add_mixed([&from, &to], groups[0], scalars),
        _ => {
            let values: Vec<_> = groups.iter().map(|&group| writer.load(&from, group)).collect();
            let parts = groups
                .iter()
                .zip(&values)
                .flat_map(|(&group, value)| writer.parts(&to, group, value))
                .collect();
            code.put(parts, combine.scalar());
        }
    }
    count * step * unit
}

impl Writer<'_> {
    fn find(&mut self, side: &Operand, group: Group, number: u64) -> Found {
        let Some(locator) = &side.locator else {
            return Locator::Run.write(self.code, self.unit, side.origin, group.first);
        };
        let mut position = self.code.integer("add", self.start, group.first);
        if number > 0 {
            position = self.code.integer("add", position, number);
        }
        locator.write(self.code, self.unit, side.origin, position)
    }

    /// One for packed bytes; otherwise one for each unit.
    fn accesses(&mut self, side: &Operand, group: Group) -> Vec<Access> {
        let (count, joined) = if side.locator.is_some() { (self.group, 1) } else { (1, self.group) };
        let (guard, space, len, width) = (group.guard, side.space, joined * self.unit, joined * self.width);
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
        self.code.join(pieces, self.unit)
    }

    fn parts(&mut self, side: &Operand, group: Group, value: &Value) -> Vec<(Access, Value)> {
        let accesses = self.accesses(side, group).into_iter().zip(0..);
        accesses
            .map(|(access, number)| (access, self.code.part(value, number * access.len, access.len)))
            .collect()
    }

    fn add_mixed(&mut self, sides: [&Operand; 2], group: Group, scalars: Scalars) {
        let [from, to] = sides.map(|side| self.find(side, group, 0));
        let ([kind, position], code) = (to.scalar.expect("a walk tells it"), &mut *self.code);
        for scalar in scalars.iter() {
            let (len, width) = (scalar.size(), self.width);
            let depth = value!(code, Bits::B64, "and.b64", "{position}, {}", len / self.unit - 1);
            let is_kind = value!(code, Bits::Predicate, "setp.eq.s64", "{kind}, {}", !(scalar as i64));
            let guard = [is_kind, code.test("eq", depth, 0)]
                .into_iter()
                .fold(group.guard, |all, next| value!(code, Bits::Predicate, "and.pred", "{all}, {next}"));
            let value = code.load(Access { guard, space: Space::Source, address: from.address, len, width });
            code.put(
                vec![(Access { guard, space: Space::Target, address: to.address, len, width }, value)],
                Some(scalar),
            );
        }
    }
}
