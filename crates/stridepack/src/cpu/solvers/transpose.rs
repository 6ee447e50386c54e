//! A transpose, or a strided loop over one, turned in registers.
//!
//! A large matrix is cut into tiles whose cache lines are used whole on both sides. The best tile depends on the
//! pitches, the caches and the prefetchers, so the other tilings of the machine's table are its rivals.
//!
//! `permute` could move any such matrix, but lists the places of each tile's rows and columns. Within the core's own caches
//! this solver's plain pitches are 1.3 to 1.6 times as fast.

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::Range;

use crate::config::Isa;
use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{Batch, BatchFunction, Vector, column_writer, least_side, turner};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::machine::{Machine, TileStore, Tiling, WorkingSet};
use crate::nest::{Pointers, Transpose};
use crate::sys::hardware::CACHE_LINE;

pub(super) const SOLVER: Solver = Solver { name: "transpose", solve };

/// The tile buffer, which is on the stack, holds this much data. It also has a spare line after each column, which
/// spreads the columns over the cache's sets.
const BUFFERED_BYTES: u64 = 16 << 10;
const MOST_BUFFERED_COLUMNS: u64 = 64;

fn solve(task: &Task, _: &mut Search) -> Option<Runnable> {
    let (matrix, strides) = task.nest.as_transposes()?;
    let (machine, isa, working_set) =
        (task.machine(), task.conditions.settings.isa, task.conditions.working_set);
    let whole = Untiled { matrix, strides, turn: turner(&matrix, isa) };
    if matrix.size() <= machine.largest_single_tile {
        return Some(Runnable::new(whole, isa));
    }
    let hits_few_sets = matrix.to_pitch % machine.few_sets_stride == 0;
    // With sides of 2ⁿ + 1, a load often has the same page offset as a recent store, and stalls on it (4K aliasing).
    let aliases = matrix.to_pitch % machine.few_sets_stride.saturating_mul(2) == matrix.element as i64;
    let store = match working_set {
        WorkingSet::Streamed if matrix.to_pitch % CACHE_LINE as i64 == 0 => TileStore::Streamed,
        WorkingSet::Spilled | WorkingSet::Streamed if (hits_few_sets || aliases) && matrix.element < 16 => {
            TileStore::Buffered
        }
        _ => TileStore::Direct,
    };
    // Where the columns fall in a few cache sets, a tile must be narrow, so as to write only a few of them at once.
    let suits = |tiling: &&Tiling| tiling.store == store && (!hits_few_sets || tiling.lines_read < 4);
    let tiling =
        *machine.tilings.iter().find(suits).expect("a table has a narrow tiling for each way to store");
    Some(Runnable::new(Tiled::new(whole, tiling, working_set, machine, isa), isa))
}

/// Matrices that each stay in the first cache.
#[derive(Clone, Copy)]
struct Untiled {
    matrix: Transpose,
    /// From one matrix to the next.
    strides: [i64; 2],
    turn: BatchFunction,
}

impl Kernel for Untiled {}

impl Precompiled for Untiled {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        // SAFETY: the function was made for this matrix, and the caller vouches for the trips.
        unsafe {
            (self.turn)(pointers, &Batch { matrix: self.matrix, count: trips.count, strides: self.strides })
        }
    }
}

struct Tiled {
    whole: Untiled,
    tiling: Tiling,
    /// A tile's rows and columns.
    height: u64,
    width: u64,
    /// Copies a transposed tile out of the buffer. `None` if tiles go straight to the target.
    write: Option<BatchFunction>,
    // What its rivals are made from.
    working_set: WorkingSet,
    machine: &'static Machine,
    isa: Isa,
}

impl Tiled {
    fn new(
        whole: Untiled,
        tiling: Tiling,
        working_set: WorkingSet,
        machine: &'static Machine,
        isa: Isa,
    ) -> Self {
        let element = whole.matrix.element;
        let [mut height, mut width] =
            [tiling.lines_written, tiling.lines_read].map(|lines| u64::from(lines) * CACHE_LINE / element);
        width = width.max(least_side(element));
        let write = (tiling.store != TileStore::Direct)
            .then(|| column_writer(tiling.store == TileStore::Streamed, isa));
        if write.is_some() {
            width = width.min(MOST_BUFFERED_COLUMNS);
            height = height.min(BUFFERED_BYTES / width / element);
        }
        Self { whole, tiling, height, width, write, working_set, machine, isa }
    }

    /// Turns some rows of a matrix, tile by tile.
    unsafe fn direct(&self, pointers: Pointers, band: &Transpose) {
        let (turn, width) = (self.whole.turn, self.width);
        // The last tile takes in what is left over, so that none is too narrow.
        let before_last = (band.columns / width).saturating_sub(1);
        let strides = [(width * band.element) as i64, (width as i64).wrapping_mul(band.to_pitch)];
        let last = Transpose { columns: band.columns - before_last * width, ..*band };
        // SAFETY: the tiles divide the caller's band.
        unsafe {
            if before_last > 0 {
                let matrix = Transpose { columns: width, ..*band };
                turn(pointers, &Batch { matrix, count: before_last as usize, strides });
            }
            turn(band.at(pointers, 0, before_last * width), &Batch::one(last));
        }
    }

    /// As [`direct`](Self::direct), through the buffer. It is out of line so that only these calls pay for the stack.
    #[inline(never)]
    unsafe fn buffered(&self, pointers: Pointers, band: &Transpose, write: BatchFunction) {
        const ROOM: u64 = BUFFERED_BYTES + MOST_BUFFERED_COLUMNS * CACHE_LINE;
        #[repr(align(64))]
        struct TileBuffer(MaybeUninit<[u8; ROOM as usize]>);
        let mut buffer = TileBuffer(MaybeUninit::uninit());
        let pitch = (band.rows * band.element).next_multiple_of(CACHE_LINE) | CACHE_LINE;
        assert!(self.width * pitch <= ROOM);
        let (buffer, pitch) = (buffer.0.as_mut_ptr().cast::<u8>(), pitch as i64);
        for columns in cuts(band.columns, 0, self.width, least_side(band.element)) {
            let tile = Transpose { columns: columns.end - columns.start, ..*band };
            let Pointers { from, to } = band.at(pointers, 0, columns.start);
            // SAFETY: the tile lies in the caller's band, and the buffer holds it.
            unsafe {
                (self.whole.turn)(
                    Pointers { from, to: buffer },
                    &Batch::one(Transpose { to_pitch: pitch, ..tile }),
                );
                write(Pointers { from: buffer, to }, &Batch::one(Transpose { from_pitch: pitch, ..tile }));
            }
        }
    }
}

impl Kernel for Tiled {
    fn has_rivals(&self) -> bool {
        true
    }

    fn rivals(&self) -> Vec<Runnable> {
        // Non-temporal stores may be quick, but a result that would fit in the caches should be left there.
        let is_allowed = |store| store != TileStore::Streamed || self.working_set == WorkingSet::Streamed;
        let others =
            self.machine.tilings.iter().filter(|other| **other != self.tiling && is_allowed(other.store));
        let rival = |&tiling| Self::new(self.whole, tiling, self.working_set, self.machine, self.isa);
        others.map(|tiling| Runnable::new(rival(tiling), self.isa)).collect()
    }
}

impl Precompiled for Tiled {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, mut pointers: Pointers, trips: Trips) {
        let Untiled { matrix, strides: [from, to], .. } = self.whole;
        // SAFETY: each band is some rows of one of the caller's matrices.
        unsafe {
            for _ in 0..trips.count {
                let lead = rows_before_a_line(&matrix, pointers.to.addr());
                for rows in cuts(matrix.rows, lead, self.height, least_side(matrix.element)) {
                    let band = Transpose { rows: rows.end - rows.start, ..matrix };
                    match self.write {
                        None => self.direct(matrix.at(pointers, rows.start, 0), &band),
                        Some(write) => self.buffered(matrix.at(pointers, rows.start, 0), &band, write),
                    }
                }
                pointers = pointers.offset(from, to);
            }
            if self.tiling.store == TileStore::Streamed {
                V::fence();
            }
        }
    }
}

/// The elements from the target's address to the next cache line, if every column has as many, and otherwise 0.
fn rows_before_a_line(matrix: &Transpose, address: usize) -> u64 {
    let is_regular = matrix.to_pitch % CACHE_LINE as i64 == 0;
    let bytes = if is_regular { address.wrapping_neg() as u64 % CACHE_LINE } else { 0 };
    bytes >> matrix.element.trailing_zeros()
}

/// Covers `0..len` with ranges of at most `step`, of which the first ends at `lead` if that is not zero. One that
/// would be shorter than `least` overlaps its neighbour.
fn cuts(len: u64, lead: u64, step: u64, least: u64) -> impl Iterator<Item = Range<u64>> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let start = Some(done).filter(|&done| done < len)?;
        done = len.min(if start < lead && len > step { lead } else { start + step });
        let end = done.max(least);
        Some(start.min(end - least)..end)
    })
}

impl fmt::Display for Untiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Transpose { rows, columns, element, .. } = self.matrix;
        write!(f, "{rows} x {columns} elements of {element} bytes; turned in registers")
    }
}

impl fmt::Display for Tiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Transpose { rows, columns, .. } = self.whole.matrix;
        let store = match self.tiling.store {
            TileStore::Direct => "",
            TileStore::Buffered => ", through a buffer",
            TileStore::Streamed => ", through a buffer and non-temporal stores",
        };
        write!(
            f,
            "{}, in tiles of {} x {}{store}",
            self.whole,
            self.height.min(rows),
            self.width.min(columns)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Options;
    use crate::element::Action;
    use crate::machine::Settings;

    #[test]
    fn every_tiling_turns_a_matrix_and_leaves_its_gaps() {
        let mut rng = fastrand::Rng::with_seed(1);
        let machine = Settings::new(Options::default()).machine;
        for (case, &tiling) in
            (0..60).flat_map(|case| machine.tilings.iter().map(move |tiling| (case, tiling)))
        {
            let element = 1 << (case % 5);
            let least = least_side(element);
            let mut side =
                || rng.choice([least, least + 1, 2 * least + 3, 700 / element]).unwrap() + rng.u64(..2) * 64;
            let (rows, columns) = (side(), side());
            let mut pitch =
                |side: u64| (side * element + rng.u64(..3)).next_multiple_of(1 << (6 * rng.u8(..2))) as i64;
            let (from_pitch, to_pitch, steps) = (pitch(columns), pitch(rows), [element as i64; 2]);
            let matrix =
                Transpose { rows, columns, element, from_pitch, to_pitch, steps, action: Action::Copy };
            let (strides, start) = ([from_pitch * rows as i64, to_pitch * columns as i64], rng.usize(..64));
            let (mut from, mut to) =
                (vec![0; 2 * strides[0] as usize], vec![0; 2 * strides[1] as usize + 64]);
            rng.fill(&mut from);
            rng.fill(&mut to);
            let mut expected = to.clone();
            for (copy, run) in (0..2).flat_map(|copy| matrix.segments().map(move |run| (copy, run))) {
                let source = &from[(copy * strides[0] + run.from) as usize..][..element as usize];
                expected[start + (copy * strides[1] + run.to) as usize..][..source.len()]
                    .copy_from_slice(source);
            }
            let isa = rng.choice([Isa::Baseline, Isa::Avx2, Isa::Avx512]).unwrap();
            let isa = Settings::new(Options { isa, ..Options::default() }).isa;
            let whole = Untiled { matrix, strides, turn: turner(&matrix, isa) };
            let kernel = Runnable::new(Tiled::new(whole, tiling, WorkingSet::Cached, machine, isa), isa);
            let pointers = Pointers { from: from.as_ptr(), to: to[start..].as_mut_ptr() };
            // SAFETY: both buffers hold two matrices.
            unsafe { kernel.run(pointers, Trips::count(2)) };
            assert!(to == expected, "{matrix:?} by {tiling:?} from {start}");
        }
    }
}
