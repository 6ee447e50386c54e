//! The kernel for a permutation: a block reads a tile along the source's rows into shared memory, and writes it along
//! the target's.

use super::code::{Argument, Bits, Code, Register, THREADS, WORD, emit, value};
use super::operation::Operation;
use super::tiling::{Tiling, merged, stride};
use super::values::{Access, Space};
use super::variant::Variant;

/// Where a thread's access lies in the tile.
#[derive(Clone, Copy)]
struct Place {
    /// Along each edge.
    trips: [Register; 2],
    /// Its unit, in an element of several.
    within: Option<Register>,
}

struct Writer<'a> {
    code: &'a mut Code,
    tiling: &'a Tiling,
    /// The unit of each side. Shared memory holds the source's units.
    units: [u64; 2],
    widths: [u64; 2],
    thread: Register,
    /// On each side, the address of the matrix that holds the tile.
    matrices: [Register; 2],
    /// The tile's first trip along each edge.
    corner: [Register; 2],
    /// In shared memory: the bytes of a row, and those from one band of rows to the next. A band is what one store takes.
    row_bytes: u64,
    band_pitch: u64,
}

/// Returns the bytes of shared memory.
pub fn write(code: &mut Code, tiling: &Tiling, operation: Operation, variant: Variant) -> u64 {
    let [mut block, thread] = code.block_and_thread();
    let mut next_digit = |code: &mut Code, count: u64| {
        let digit;
        (block, digit) = code.divide(block, count);
        digit
    };
    let corner = tiling.edges.each_ref().map(|edge| {
        let number = next_digit(code, edge.tiles());
        code.integer("mul.lo", number, edge.tile)
    });
    let mut matrices = [Argument::From, Argument::To].map(|it| code.address(it));
    for axis in &tiling.outer {
        let trip = next_digit(code, axis.count);
        matrices = [0, 1].map(|side| code.advance(matrices[side], trip, stride(axis, side)));
    }
    let ([units, widths], [across, down]) =
        ([variant.units, variant.widths].map(|it| it.map(u64::from)), &tiling.edges);
    let (bank, band) = (units[0].max(WORD), down.group);
    let row_bytes = (across.tile * tiling.elements[0]).next_multiple_of(bank);
    // An odd number of accesses from band to band spreads a column over the banks.
    let band_pitch = ((band * row_bytes / bank) | 1) * bank;
    let mut writer = Writer { code, tiling, units, widths, thread, matrices, corner, row_bytes, band_pitch };

    let accesses = writer.accesses(0).into_iter();
    let read = accesses.map(|[global, shared]| (shared, writer.code.load(global))).collect();
    writer.code.put(read, Operation::Replace);
    emit!(writer.code, "bar.sync 0");
    let accesses = writer.accesses(1).into_iter();
    let written = accesses.map(|[global, shared]| (global, writer.load_column(shared, operation))).collect();
    writer.code.put(written, operation);
    band_pitch * down.tile.div_ceil(band)
}

impl Writer<'_> {
    /// A thread's accesses to one side, each with its place in shared memory.
    fn accesses(&mut self, side: usize) -> Vec<[Access; 2]> {
        let (edges, tile) = (&self.tiling.edges, value!(self.code, Bits::B32, "mov.u32", "tile"));
        let space = [Space::Source, Space::Target][side];
        let places = places(self.code, self.tiling, side, self.thread, self.units[0]);
        let access = |Place { trips, within }| {
            let (code, group) = (&mut *self.code, edges[side].group);
            let (mut address, mut guards) = (self.matrices[side], Vec::new());
            // The edge along which threads lie comes first, so that the assembler can share that part between accesses.
            for edge in [side, 1 - side] {
                let trip = code.integer("add", self.corner[edge], trips[edge]);
                guards.extend([
                    code.test("lt", trip, edges[edge].count()),
                    code.test("lt", trips[edge], edges[edge].tile),
                ]);
                address = advance_through(code, address, trip, &merged(&edges[edge].axes, side));
            }
            let mut steps = vec![(trips[0], self.tiling.elements[0]), (trips[1], self.band_pitch)];
            if edges[1].group > 1 {
                let (band, row) = code.divide(trips[1], edges[1].group);
                steps.splice(1.., [(band, self.band_pitch), (row, self.row_bytes)]);
            }
            let mut shared = tile;
            for (index, step) in steps.into_iter().chain(within.map(|within| (within, self.units[0]))) {
                shared = value!(code, Bits::B32, "mad.lo.u32", "{index}, {step}, {shared}");
            }
            if let Some(within) = within {
                address = code.advance(address, within, self.units[side] as i64);
            }
            let guard =
                guards.into_iter().reduce(|all, next| code.both(all, next)).expect("a tile has two edges");
            let (len, width) = (group * self.units[side], group * self.widths[side]);
            let global = Access { guard, space, address, len, width };
            [global, Access { space: Space::Shared, address: shared, width: global.len, ..global }]
        };
        places.into_iter().map(access).collect()
    }

    /// Loads the elements that one store takes, from consecutive rows.
    fn load_column(&mut self, first: Access, operation: Operation) -> Vec<Register> {
        let ([unit, written], code) = (self.units, &mut *self.code);
        let load = |row: u64| {
            let address = code.integer("add", first.address, row * self.row_bytes);
            let value = code.load(Access { address, len: unit, width: unit, ..first });
            code.converted(operation, value, unit)
        };
        let pieces = (0..self.tiling.edges[1].group).map(load).collect();
        code.join(pieces, written)
    }
}

/// Neighbouring threads run along the edge on which `side` is dense.
fn places(code: &mut Code, tiling: &Tiling, side: usize, thread: Register, unit: u64) -> Vec<Place> {
    let (threads, parts, group) = (u64::from(THREADS), tiling.elements[0] / unit, tiling.edges[side].group);
    let (row, rows) = (tiling.edges[side].tile * parts / group, tiling.edges[1 - side].tile);
    let split = |code: &mut Code, position: Register| {
        let (slow, along) = code.divide(position, row);
        let (fast, within) = code.divide(along, parts);
        (slow, code.integer("mul.lo", fast, group), (parts > 1).then_some(within))
    };
    let first = split(code, thread);
    let turn = |turn: u64| {
        let (slow, fast, within) = if threads.is_multiple_of(row) {
            (code.integer("add", first.0, turn * threads / row), first.1, first.2)
        } else {
            let position = code.integer("add", thread, turn * threads);
            split(code, position)
        };
        Place { trips: if side == 0 { [fast, slow] } else { [slow, fast] }, within }
    };
    (0..(row * rows).div_ceil(threads)).map(turn).collect()
}

/// Advances an address by one trip of some nested loops, of which the fastest comes first.
fn advance_through(
    code: &mut Code,
    mut address: Register,
    mut trip: Register,
    loops: &[(u64, i64)],
) -> Register {
    let (&(_, slowest), faster) = loops.split_last().expect("an edge has an axis");
    for &(count, step) in faster {
        let digit;
        (trip, digit) = code.divide(trip, count);
        address = code.advance(address, digit, step);
    }
    code.advance(address, trip, slowest)
}
