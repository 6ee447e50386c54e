//! The kernel for a transpose: a block reads a tile along the source's rows into shared memory, and writes it along
//! the target's.

use super::code::{Bits, Code, NARROW, Register, emit, value};
use super::values::{Access, Combine, Space};
use super::{Argument, Move, Side, THREADS, Variant};
use crate::plan::Shape;

/// The bytes that memory serves at once. Elements further apart than this, and no longer, waste some of it.
const SECTOR: u64 = 32;
/// A smaller matrix stays in the first cache while the other kernel reads it.
const LEAST_ELEMENTS: u64 = 1024;
/// A tile has at most 16 units and 64 bytes for each thread.
const TILE_UNITS: u64 = 16 * THREADS as u64;
const TILE_BYTES: u64 = 64 * THREADS as u64;
/// Deeper nests take the other kernel.
const MOST_AXES: usize = 12;

#[derive(Clone, Copy, Default)]
struct Axis {
    count: u64,
    /// In the source, and in the target.
    strides: [i64; 2],
    /// How many of its trips a block takes.
    tile: u64,
}

/// A list that needs no allocation, since every call asks whether it transposes.
#[derive(Clone, Copy, Default)]
struct Axes {
    list: [Axis; MOST_AXES],
    len: usize,
}

pub struct Tiles {
    element: u64,
    /// First the one along which the source is dense, then that along which the target is, then any others.
    axes: Axes,
}

impl Axes {
    fn push(&mut self, count: u64, strides: [i64; 2]) -> Option<()> {
        *self.list.get_mut(self.len)? = Axis { count, strides, tile: 1 };
        self.len += 1;
        Some(())
    }

    fn all(&self) -> &[Axis] {
        &self.list[..self.len]
    }

    /// A side that is only loops over a run, outermost first. The last is over bytes.
    fn of(side: Side, len: u64) -> Option<Self> {
        let mut axes = Self::default();
        let Some(items) = side else { return axes.push(len, [1; 2]).map(|()| axes) };
        let (plan, extent) = (&items.program.plan, items.program.extent);
        let (mut node, mut copies) = (plan.root?.node, items.count as u64);
        if copies > 1 && !plan.is_dense(extent, node) {
            axes.push(std::mem::replace(&mut copies, 1), [extent; 2])?;
        }
        loop {
            node = match plan[node].shape {
                Shape::Run { len, .. } => return axes.push(copies * len, [1; 2]).map(|()| axes),
                Shape::Loop { count, stride, body } => axes.push(count, [stride; 2]).map(|()| body)?,
                _ => return None,
            };
        }
    }

    /// Splits loops until both sides have the same ones, innermost first.
    fn shared(mut sides: [Self; 2]) -> Option<Self> {
        let mut axes = Self::default();
        while sides.iter().all(|side| side.len > 0) {
            let inner = sides.each_ref().map(|side| side.list[side.len - 1]);
            let count = inner[0].count.min(inner[1].count);
            axes.push(count, inner.map(|axis| axis.strides[0]))?;
            for (side, axis) in sides.iter_mut().zip(inner) {
                let (rest, strides) = (axis.count / count, [axis.strides[0].wrapping_mul(count as i64); 2]);
                side.list[side.len - 1] = Axis { count: rest, strides, ..axis };
                side.len -= usize::from(rest == 1);
                axis.count.is_multiple_of(count).then_some(())?;
            }
        }
        (sides[0].len == 0).then_some(axes)
    }
}

impl Tiles {
    pub fn of(job: &Move, unit: u64) -> Option<Self> {
        let (len, items) = (job.window.end, job.sides.iter().flatten().next()?);
        let is_whole = job.window.start == 0 && len == (items.program.size * items.count) as u64;
        if !is_whole || len < LEAST_ELEMENTS || job.combine().is_mixed() {
            return None;
        }
        let mut axes = Axes::shared([Axes::of(job.sides[0], len)?, Axes::of(job.sides[1], len)?])?;
        let element = axes.list[0].count;
        axes.list.rotate_left(1);
        axes.len -= 1;
        let densest =
            |side: usize| (0..axes.len).min_by_key(|&at| axes.list[at].strides[side].unsigned_abs());
        let (across, down) = (densest(0)?, densest(1)?);
        let [a, b] = [axes.list[across], axes.list[down]];
        let is_dense = element <= SECTOR
            && a.strides[0].unsigned_abs() <= SECTOR
            && b.strides[1].unsigned_abs() <= SECTOR;
        if across == down || !is_dense || a.count * b.count < LEAST_ELEMENTS {
            return None;
        }
        axes.list.swap(0, across);
        axes.list.swap(1, if down == 0 { across } else { down });
        // As square as the matrix allows.
        let floor = |number: u64| 1 << number.ilog2();
        let room: u64 = floor((TILE_UNITS * unit).min(TILE_BYTES) / element);
        axes.list[1].tile = b.count.min(floor(room / a.count.min(1 << room.ilog2().div_ceil(2))));
        axes.list[0].tile = a.count.min(floor(room / axes.list[1].tile));
        Some(Self { element, axes }).filter(|tiles| tiles.blocks() < NARROW)
    }

    pub fn blocks(&self) -> u64 {
        self.axes.all().iter().map(|axis| axis.count.div_ceil(axis.tile)).product()
    }

    /// Gives the bytes of shared memory.
    pub fn write(&self, code: &mut Code, combine: Combine, variant: Variant) -> u64 {
        let ([mut block, thread], mut corners) =
            (code.block_and_thread(), [Argument::From, Argument::To].map(|it| code.address(it)));
        let mut extents = Vec::new();
        for axis in self.axes.all() {
            let number;
            (block, number) = code.divide(block, axis.count.div_ceil(axis.tile));
            corners = [0, 1].map(|side| {
                code.advance(corners[side], number, axis.strides[side].wrapping_mul(axis.tile as i64))
            });
            if extents.len() < 2 {
                let (last, is_last) =
                    ((axis.count - 1) % axis.tile + 1, code.test("eq", number, (axis.count - 1) / axis.tile));
                extents.push(value!(code, Bits::B32, "selp.u32", "{last}, {}, {is_last}", axis.tile));
            }
        }
        // An odd number of accesses from row to row spreads a column over the banks.
        let [unit, width] = [variant.unit, variant.width].map(u64::from);
        let pitch = ((self.axes.list[0].tile * self.element).div_ceil(unit.max(4)) | 1) * unit.max(4);
        let tile = value!(code, Bits::B32, "mov.u32", "tile");
        let accesses = |code: &mut Code, side: usize, space: Space| {
            let turns = self.turns(code, side, thread, unit).into_iter().map(|(trips, within)| {
                let [a, b] = [0, 1].map(|axis| code.test("lt", trips[axis], extents[axis]));
                let guard = value!(code, Bits::Predicate, "and.pred", "{a}, {b}");
                let (mut address, mut shared) = (corners[side], tile);
                let steps = [0, 1].map(|axis| {
                    (trips[axis], self.axes.list[axis].strides[side], [self.element, pitch][axis])
                });
                for (index, stride, step) in
                    steps.into_iter().chain(within.map(|within| (within, unit as i64, unit)))
                {
                    address = code.advance(address, index, stride);
                    shared = value!(code, Bits::B32, "mad.lo.u32", "{index}, {step}, {shared}");
                }
                let global = Access { guard, space, address, len: unit, width };
                [global, Access { space: Space::Shared, address: shared, width: unit, ..global }]
            });
            turns.collect::<Vec<_>>()
        };
        let read = accesses(code, 0, Space::Source)
            .into_iter()
            .map(|[global, shared]| (shared, code.load(global)))
            .collect();
        code.put(read, None);
        emit!(code, "bar.sync 0");
        let written = accesses(code, 1, Space::Target)
            .into_iter()
            .map(|[global, shared]| (global, code.load(shared)))
            .collect();
        code.put(written, combine.scalar());
        pitch * self.axes.list[1].tile
    }

    /// A thread's units: for each, its trips along both axes, and its place in an element of several. Neighbouring
    /// threads run along the axis on which `side` is dense.
    fn turns(
        &self,
        code: &mut Code,
        side: usize,
        thread: Register,
        unit: u64,
    ) -> Vec<([Register; 2], Option<Register>)> {
        let (threads, parts) = (u64::from(THREADS), self.element / unit);
        let (row, rows) = (self.axes.list[side].tile * parts, self.axes.list[1 - side].tile);
        let split = |code: &mut Code, position: Register| {
            let (slow, along) = code.divide(position, row);
            let (fast, within) = code.divide(along, parts);
            (slow, fast, (parts > 1).then_some(within))
        };
        let first = split(code, thread);
        let turn = |turn: u64| {
            let (slow, fast, within) = if threads.is_multiple_of(row) {
                (code.integer("add", first.0, turn * threads / row), first.1, first.2)
            } else {
                let position = code.integer("add", thread, turn * threads);
                split(code, position)
            };
            (if side == 0 { [fast, slow] } else { [slow, fast] }, within)
        };
        (0..(row * rows).div_ceil(threads)).map(turn).collect()
    }
}
