//! The instructions that take a position to an address.

use super::{COLUMNS, Column, Locator};
use crate::gpu::ptx::code::{Bits, Code, Register, emit, value};
use crate::plan::Table;

pub struct Found {
    pub address: Register,
    /// After a walk: the complement of the addend's number, and the position within its run.
    pub addend: Option<[Register; 2]>,
}

impl Locator {
    /// `origin` is the address of the node's first byte.
    pub fn write(&self, code: &mut Code, unit: u64, origin: Register, position: Register) -> Found {
        let plain = |address| Found { address, addend: None };
        match self {
            Self::Run => plain(code.advance(origin, position, unit as i64)),
            Self::Loop { size, stride, body } => {
                let (trip, within) = code.divide(position, *size);
                let origin = code.advance(origin, trip, *stride);
                body.write_sized(code, unit, origin, within, *size)
            }
            Self::Table { size, offsets, body } => {
                let (trip, within) = code.divide(position, *size);
                let origin = offset_by(code, origin, offsets, trip);
                body.write_sized(code, unit, origin, within, *size)
            }
            Self::Listed { size, stride, kind, body } => {
                let (trip, within) = code.divide(position, *size);
                let item = code.listed_item(*kind, trip);
                let origin = code.advance(origin, item, *stride);
                body.write_sized(code, unit, origin, within, *size)
            }
            Self::Ragged { size, stride, offsets, before, guide, body } => {
                let (trip, within) = code.divide(position, *size);
                let step = code.integer("shr", trip, guide.shift);
                let bounds = [step, code.integer("add", step, 1)]
                    .map(|step| code.entry(&guide.loops, step, Bits::B32));
                let found = code.search(bounds, trip, |code, index| code.entry(before, index, trip.bits));
                let (origin, earlier) =
                    (offset_by(code, origin, offsets, found), code.entry(before, found, trip.bits));
                let trip = code.integer("sub", trip, earlier);
                let origin = code.advance(origin, trip, *stride);
                body.write_sized(code, unit, origin, within, *size)
            }
            Self::Runs(runs) => {
                let mut gap = value!(code, Bits::B32, "mov.s32", "{}", runs[0].1);
                for (start, own) in &runs[1..] {
                    let is_reached = code.test("ge", position, start);
                    gap = value!(code, Bits::B32, "selp.s32", "{own}, {gap}, {is_reached}");
                }
                let origin = code.advance(origin, gap, 1);
                Self::Run.write(code, unit, origin, position)
            }
            Self::Units(offsets) => plain(offset_by(code, origin, offsets, position)),
            Self::Parts(parts) => {
                let (address, done) = (code.register(Bits::B64), code.label());
                for (start, offset, part) in parts.iter().rev() {
                    let (earlier, is_earlier) = (code.label(), code.test("lt", position, start));
                    emit!(code, "@{is_earlier} bra {earlier}");
                    let within = code.integer("sub", position, start);
                    let origin = value!(code, Bits::B64, "add.s64", "{origin}, {offset}");
                    let found = part.write(code, unit, origin, within).address;
                    code.assign(address, found);
                    emit!(code, "bra {done}");
                    code.place(&earlier);
                }
                code.place(&done);
                plain(address)
            }
            Self::Walk { rows, first } => walk(code, rows, *first, unit, [origin, position]),
        }
    }

    fn write_sized(
        &self,
        code: &mut Code,
        unit: u64,
        origin: Register,
        position: Register,
        size: u64,
    ) -> Found {
        match self {
            Self::Run if size == 1 => Found { address: origin, addend: None },
            _ => self.write(code, unit, origin, position),
        }
    }
}

fn offset_by(code: &mut Code, origin: Register, offsets: &Table, index: Register) -> Register {
    let offset = code.entry(offsets, index, Bits::B64);
    code.integer("add", origin, offset)
}

fn walk(
    code: &mut Code,
    rows: &Table,
    first: [i64; 2],
    unit: u64,
    [origin, position]: [Register; 2],
) -> Found {
    let position = code.resized(position, Bits::B64);
    let (address, position) = (code.variable(origin), code.variable(position));
    let span @ [low, high] = first.map(|row| value!(code, Bits::B64, "mov.s64", "{row}"));
    let (again, done) = (code.label(), code.label());
    let cell = |code: &mut Code, row: Register, column: Column| {
        value!(code, Bits::B64, "ld.global.nc.s64", "[{row}+{}]", 8 * column as usize)
    };
    code.place(&again);
    let is_run = value!(code, Bits::Predicate, "setp.lt.s64", "{low}, 0");
    emit!(code, "@{is_run} bra {done}");
    let found = code.search(span, position, |code, index| {
        let row = code.row(rows, index, COLUMNS);
        cell(code, row, Column::Start)
    });
    let row = code.row(rows, found, COLUMNS);
    let columns =
        [Column::Start, Column::Offset, Column::Stride, Column::Size, Column::Factor, Column::Shift];
    let [start, offset, stride, size, factor, shift] = columns.map(|column| cell(code, row, column));
    let within = code.integer("sub", position, start);
    let (doubled, shift) = (code.integer("add", within, within), code.resized(shift, Bits::B32));
    let product = code.integer("mul.hi", doubled, factor);
    let trip = code.integer("shr", product, shift);
    let passed = code.integer("mul.lo", trip, size);
    emit!(code, "sub.u64 {position}, {within}, {passed}");
    emit!(code, "add.u64 {address}, {address}, {offset}");
    emit!(code, "mad.lo.s64 {address}, {trip}, {stride}, {address}");
    for (bound, column) in [(low, Column::First), (high, Column::Last)] {
        let next = cell(code, row, column);
        code.assign(bound, next);
    }
    emit!(code, "bra {again}");
    code.place(&done);
    Found { address: code.advance(address, position, unit as i64), addend: Some([low, position]) }
}
