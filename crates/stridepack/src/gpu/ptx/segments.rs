//! The kernel for a scatter in which indices repeat. A thread owns one unit of one item, and takes that item's packed
//! items in the list's order. So it needs no atomics, and a sum is rounded as on the CPU.

use super::code::{Argument, Bits, Code, THREADS, emit, value};
use super::gather::pieces;
use super::indices::{IndexKind, ListArgument};
use super::moves::KernelMove;
use super::values::{Access, Space};
use super::variant::Variant;

/// Returns the bytes that a block writes.
pub fn write(code: &mut Code, job: &KernelMove, variant: Variant) -> u64 {
    let (unit, size) = (u64::from(variant.units[1]), job.problem.subject().1.program.size as u64);
    let [block, thread] = code.block_and_thread().map(|number| code.resized(number, Bits::B64));
    let position = value!(code, Bits::B64, "mad.lo.u64", "{block}, {THREADS}, {thread}");
    let len = code.argument(Argument::Len, Bits::B64);
    let guard = code.test("lt", position, len);
    emit!(code, "@!{guard} ret");

    let [packed, items] = [Argument::From, Argument::To].map(|it| code.address(it));
    let found = job.locator(variant, 1).expect("a scatter writes items").write(code, unit, items, position);
    let (segment, within) = code.divide(position, size / unit);
    let packed = code.advance(packed, within, unit as i64);
    let [first, end] = [segment, code.integer("add", segment, 1)]
        .map(|it| code.listed(ListArgument::Starts, IndexKind::I64, it));

    for (operation, guard, len) in pieces(code, job.operation, &found, guard, unit) {
        let access = |space, address, side: usize| Access {
            guard,
            space,
            address,
            len,
            width: variant.widths[side].into(),
        };
        let (target, next, again) =
            (access(Space::Target, found.address, 1), code.variable(first), code.label());
        let result = match operation.reads_target() {
            true => code.load(target),
            false => (0..len.div_ceil(4)).map(|_| code.constant(Bits::B32, 0)).collect(),
        };
        code.place(&again);
        let item = code.listed(ListArgument::Positions, IndexKind::I64, next);
        let address = code.advance(packed, item, size as i64);
        let new = code.load(access(Space::Source, address, 0));
        for (&word, new) in result.iter().zip(code.combined(operation, &result, new)) {
            code.assign(word, new);
        }
        emit!(code, "add.u64 {next}, {next}, 1");
        let has_more = code.test("lt", next, end);
        emit!(code, "@{has_more} bra {again}");
        code.store(target, &result);
    }
    u64::from(THREADS) * unit
}
