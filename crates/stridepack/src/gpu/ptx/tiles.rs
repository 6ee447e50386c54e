//! The kernel for a transpose: a block reads a tile along the source's rows into shared memory, and writes it along
//! the target's.

use stridepack_stack::with_room_for;

use super::code::{Argument, Bits, Code, NARROW, Register, THREADS, emit, value};
use super::moves::{KernelMove, Variant};
use super::values::{Access, Combine, Space};
use crate::nest::{NestKind, Reordering, Transpose};
use crate::plan;
use crate::planner::Items;

/// The bytes that memory serves at once. Elements further apart than this, and no longer, waste some of it.
const SECTOR: u64 = 32;
/// A smaller matrix stays in the first cache while the other kernel reads it.
const LEAST_ELEMENTS: u64 = 1024;
/// A tile has at most 16 units and 64 bytes for each thread.
const TILE_UNITS: u64 = 16 * THREADS as u64;
const TILE_BYTES: u64 = 64 * THREADS as u64;

/// The order in which this kernel wants a nest's loops.
const REORDERING: Reordering = Reordering { can_transpose, cpu: None };

fn can_transpose(matrix: &Transpose) -> bool {
    let is_dense = matrix.element <= SECTOR && matrix.steps.iter().all(|step| step.unsigned_abs() <= SECTOR);
    is_dense && matrix.rows * matrix.columns >= LEAST_ELEMENTS
}

#[derive(Clone, Copy)]
struct TileAxis {
    count: u64,
    /// In the source, and in the target.
    strides: [i64; 2],
    /// How many of its trips a block takes.
    tile: u64,
}

pub struct Tiles {
    element: u64,
    /// First the one along which the source is dense, then that along which the target is, then any others.
    axes: Vec<TileAxis>,
}

/// How many loops some items have, if they are nothing but strided loops over one run.
fn strided_loops(items: Items) -> Option<usize> {
    let (plan, mut loops) = (&items.program.plan, usize::from(items.count > 1));
    let mut node = plan.root?.node;
    while let plan::NodeKind::Loop { body, .. } = plan[node].shape {
        (node, loops) = (body, loops + 1);
    }
    matches!(plan[node].shape, plan::NodeKind::Run { .. }).then_some(loops)
}

impl Tiles {
    /// `None` unless the move's nest is a transpose, perhaps inside strided loops.
    pub fn of(job: &KernelMove, unit: u64) -> Option<Self> {
        // Every launch asks, so no nest is built where it could not be one.
        let loops = job
            .sides()
            .into_iter()
            .flatten()
            .try_fold(0, |most, items| Some(strided_loops(items)?.max(most)))?;
        if loops < 2 || job.bytes() < LEAST_ELEMENTS || job.combine().is_mixed() {
            return None;
        }
        let (matrix, outer) = with_room_for(2 * loops, || {
            let (nest, mut outer) = (job.problem.nest(REORDERING)?, Vec::new());
            let mut level = &nest;
            while let NestKind::Loop(each) = &level.shape {
                outer.push(TileAxis {
                    count: each.count,
                    strides: [each.from.stride()?, each.to.stride()?],
                    tile: 1,
                });
                level = &each.body;
            }
            if let NestKind::Transpose(matrix) = level.shape { Some((matrix, outer)) } else { None }
        })?;
        // A tile is as square as the matrix allows.
        let floor = |number: u64| 1 << number.ilog2();
        let room: u64 = floor((TILE_UNITS * unit).min(TILE_BYTES) / matrix.element);
        let height = matrix.rows.min(floor(room / matrix.columns.min(1 << room.ilog2().div_ceil(2))));
        let width = matrix.columns.min(floor(room / height));
        let across =
            TileAxis { count: matrix.columns, strides: [matrix.steps[0], matrix.to_pitch], tile: width };
        let down =
            TileAxis { count: matrix.rows, strides: [matrix.from_pitch, matrix.steps[1]], tile: height };
        let axes = [across, down].into_iter().chain(outer.into_iter().rev()).collect();
        Some(Self { element: matrix.element, axes }).filter(|tiles| tiles.blocks() < NARROW)
    }

    pub fn blocks(&self) -> u64 {
        self.axes.iter().map(|axis| axis.count.div_ceil(axis.tile)).product()
    }

    /// Gives the bytes of shared memory.
    pub fn write(&self, code: &mut Code, combine: Combine, variant: Variant) -> u64 {
        let ([mut block, thread], mut corners) =
            (code.block_and_thread(), [Argument::From, Argument::To].map(|it| code.address(it)));
        let mut extents = Vec::new();
        for axis in &self.axes {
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
        let pitch = ((self.axes[0].tile * self.element).div_ceil(unit.max(4)) | 1) * unit.max(4);
        let tile = value!(code, Bits::B32, "mov.u32", "tile");
        let accesses = |code: &mut Code, side: usize, space: Space| {
            let turns = self.turns(code, side, thread, unit).into_iter().map(|(trips, within)| {
                let [a, b] = [0, 1].map(|axis| code.test("lt", trips[axis], extents[axis]));
                let guard = value!(code, Bits::Predicate, "and.pred", "{a}, {b}");
                let (mut address, mut shared) = (corners[side], tile);
                let steps = [0, 1]
                    .map(|axis| (trips[axis], self.axes[axis].strides[side], [self.element, pitch][axis]));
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
        pitch * self.axes[1].tile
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
        let (row, rows) = (self.axes[side].tile * parts, self.axes[1 - side].tile);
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
