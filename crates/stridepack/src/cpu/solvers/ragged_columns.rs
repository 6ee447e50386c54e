//! A list of columns that differ in length, such as a triangle's. Neighbouring columns are transposed together, over the
//! rows that they all have.

use std::fmt;

use crate::cpu::executor::Executor;
use crate::cpu::kernel::{Explanation, Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{Tile, TileFunction, Vector, each_block, tile_function};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::element::Action;
use crate::nest::{NestKind, Pointers, Ragged, SOURCE, TARGET};
use crate::sys::hardware::CACHE_LINE;

pub(super) const SOLVER: Solver = Solver { name: "ragged columns", solve };

/// The columns that are transposed together, and the most rows of one tile.
const COLUMNS: usize = 16;
const ROWS: usize = 64;

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let NestKind::Ragged(list) = &task.nest.shape else { return None };
    let (element, strides) = (list.body.size as i64, [list.from.stride, list.to.stride]);
    let matrix_side = [SOURCE, TARGET].into_iter().find(|side| strides[1 - side] == element)?;
    let pitch = strides[matrix_side];
    let are_neighbours = |[first, second]: [(i64, i64, i64); 2]| {
        ([second.0 - first.0, second.1 - first.1][matrix_side] - element) % pitch == 0
    };
    let is_suited = list.body.run_action()? == Action::Copy
        && matches!(element, 1 | 2 | 4 | 8)
        && pitch.unsigned_abs() >= CACHE_LINE
        && list.blocks() >= COLUMNS as u64
        // Tiles gain less on wider elements, so those need longer columns to repay moving the ragged ends separately.
        && task.nest.runs / list.blocks() >= COLUMNS as u64 * element as u64
        && list.each_block().zip(list.each_block().skip(1)).take(COLUMNS).map(Into::into).any(are_neighbours);
    let isa = task.conditions.settings.isa;
    let kernel = is_suited.then(|| RaggedColumns {
        column: search.executor(task.ragged_block(list)),
        turn: tile_function(element as u64, [element; 2], isa),
        rows: std::array::from_fn(|row| pitch.wrapping_mul(row as i64)),
        list: list.clone(),
        matrix_side,
    });
    kernel.map(|kernel| Runnable::new(kernel, isa))
}

struct RaggedColumns {
    list: Ragged,
    /// The side on which the blocks are columns. On the other, each is one run.
    matrix_side: usize,
    /// Moves any trips of one column.
    column: Executor,
    turn: TileFunction,
    /// Where each row of a tile starts in the matrix.
    rows: [i64; ROWS],
}

impl RaggedColumns {
    /// Moves some trips of a column, which may be none.
    #[inline(always)]
    unsafe fn move_trips(&self, column: Pointers, first: i64, end: i64) {
        if first < end {
            let start = column.offset(first * self.list.from.stride, first * self.list.to.stride);
            // SAFETY: the caller vouches for those trips.
            unsafe { self.column.run_trips(start, Trips::count((end - first) as usize)) };
        }
    }

    /// Moves some columns, each given by its place and its length. Returns false, having moved nothing, unless they are
    /// neighbours and have enough rows in common.
    unsafe fn move_together(&self, columns: &[(Pointers, i64); COLUMNS]) -> bool {
        let (element, pitch) = (self.list.body.size as i64, self.rows[1]);
        let distance = |column: Pointers, side: usize| {
            let [ours, firsts] = [column, columns[0].0].map(|it| [it.from.addr(), it.to.addr()][side]);
            ours.wrapping_sub(firsts) as i64
        };
        // The row at which each starts, counted from the first one's.
        let mut tops = [0; COLUMNS];
        for (index, top) in tops.iter_mut().enumerate() {
            let down = distance(columns[index].0, self.matrix_side) - index as i64 * element;
            if down % pitch != 0 {
                return false;
            }
            *top = down / pitch;
        }
        let top = tops.into_iter().fold(0, i64::max);
        let bottom = tops.iter().zip(columns).fold(i64::MAX, |bottom, (top, (_, len))| bottom.min(top + len));
        if bottom - top < COLUMNS as i64 {
            return false;
        }
        let runs: [_; COLUMNS] =
            std::array::from_fn(|it| distance(columns[it].0, 1 - self.matrix_side) - tops[it] * element);
        // SAFETY: the tiles, and the trips above and below them, divide the caller's columns.
        unsafe {
            for first in (top..bottom).step_by(ROWS) {
                // Shift the last tile up if it would have too few rows to fill a vector.
                let first = first.min(bottom - COLUMNS as i64);
                let in_matrix = &self.rows[..ROWS.min((bottom - first) as usize)];
                let (rows, others) =
                    if self.matrix_side == SOURCE { (in_matrix, &runs[..]) } else { (&runs[..], in_matrix) };
                let corner = columns[0].0.offset(first * self.list.from.stride, first * self.list.to.stride);
                (self.turn)(
                    corner,
                    &Tile { rows, columns: others, element: element as usize, steps: [element; 2] },
                );
            }
            for (&(column, len), own_top) in columns.iter().zip(tops) {
                self.move_trips(column, 0, top - own_top);
                self.move_trips(column, bottom - own_top, len);
            }
        }
        true
    }
}

impl Precompiled for RaggedColumns {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        let (mut waiting, mut count) = ([(pointers, 0); COLUMNS], 0);
        // SAFETY: the caller vouches for the blocks, and each is moved once.
        unsafe {
            let one_by_one = |columns: &[(Pointers, i64)]| {
                columns.iter().for_each(|&(at, len)| self.move_trips(at, 0, len))
            };
            each_block(&self.list, pointers, trips.first, trips.count, |column, len| {
                (waiting[count], count) = ((column, len as i64), (count + 1) % COLUMNS);
                if count == 0 && !self.move_together(&waiting) {
                    one_by_one(&waiting);
                }
            });
            one_by_one(&waiting[..count]);
        }
    }
}

impl Kernel for RaggedColumns {
    fn explain_parts(&self, explanation: &mut Explanation) {
        self.column.explain(explanation);
    }
}

impl fmt::Display for RaggedColumns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the columns differ in length; {COLUMNS} at a time are turned in registers, and their ends are loops"
        )
    }
}
