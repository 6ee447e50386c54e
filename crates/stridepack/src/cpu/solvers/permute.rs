//! Strided loops of any rank that change the order of their elements, a tile at a time.
//!
//! Past the caches, the cost is the order in which whole cache lines are read and written. So the next tile is
//! prefetched while one is moved, and a result that no cache holds leaves a buffer as whole lines, by non-temporal stores.

use std::fmt;
use std::mem::MaybeUninit;

use crate::config::Isa;
use crate::cpu::executor::Executor;
use crate::cpu::kernel::{Explanation, Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{
    ByLength, Copier, Elementwise, ListedRuns, Prefetcher, Runs, Streamed, Tile, TileFunction, Vector,
    tile_function,
};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::cpu::tiles::{BUFFER_BYTES, Bands, MOST_COLUMNS, Place, Tiles};
use crate::hardware::CACHE_LINE;
use crate::machine::{Blocking, TileStore, WorkingSet};
use crate::nest::{Permutation, Pointers};

pub(super) const SOLVER: Solver = Solver { name: "permute", solve };

const LINE: usize = CACHE_LINE as usize;

/// A tile's column is too short for `memcpy` to pay.
const SHORT_RUN: ByLength = ByLength { memcpy_from: u64::MAX };

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let (permutation, machine) = (task.conditions.permutation(&task.nest)?, task.machine());
    let pitch = permutation.column_pitch();
    let is_worth_streaming = pitch.unsigned_abs() > machine.widest_unstreamed_pitch
        && (permutation.are_columns_aligned_alike()
            || permutation.element >= machine.least_streamed_odd_element);
    let preferred = [
        (TileStore::Streamed, is_worth_streaming),
        (TileStore::Buffered, pitch % machine.few_sets_stride == 0),
        (TileStore::Direct, true),
        (TileStore::Buffered, true),
    ];
    let (store, _) =
        preferred.into_iter().find(|&(store, suits)| suits && can_store(store, task, &permutation))?;
    let blocking =
        machine.blockings.iter().find(|it| it.store == store).expect("a table has each way to store");
    Some(Permute::new(task, search.solvers(), permutation, *blocking).runnable())
}

fn can_store(store: TileStore, task: &Task, permutation: &Permutation) -> bool {
    let column = permutation.rows.len() * permutation.element;
    let adjoining = if permutation.column_pitch() == column as i64 { permutation.columns.len() } else { 1 };
    match store {
        TileStore::Direct => task.nest.is_plain,
        TileStore::Buffered => !task.nest.is_plain || permutation.has_dense_columns(),
        // A result that would fit in the caches should be left there.
        TileStore::Streamed => {
            task.conditions.working_set == WorkingSet::Streamed
                && task.nest.is_plain
                && permutation.has_dense_columns()
                && adjoining * column >= task.machine().least_streamed_run
        }
    }
}

#[derive(Clone)]
struct Permute {
    tiles: Tiles,
    blocking: Blocking,
    /// Transposes a tile, into the buffer unless it is stored directly.
    turn: TileFunction,
    /// Takes each column from the buffer to the target, where elements are swapped or combined.
    finish: Option<Elementwise>,
    /// Which share of the tiles it moves, and of how many.
    share: (usize, usize),
    // What its rivals are made from.
    task: Task,
    solvers: &'static [Solver],
}

impl Permute {
    /// [`can_store`] allows the blocking.
    fn new(task: &Task, solvers: &'static [Solver], permutation: Permutation, blocking: Blocking) -> Self {
        let Permutation { element, action, steps: [across, down], .. } = permutation;
        let isa = task.conditions.settings.isa;
        let is_direct = blocking.store == TileStore::Direct;
        Self {
            turn: tile_function(element, [across, if is_direct { down } else { element as i64 }], isa),
            finish: (!task.nest.is_plain).then(|| Elementwise::new(action, isa)),
            tiles: Tiles::new(permutation, blocking),
            blocking,
            share: (0, 1),
            task: task.clone(),
            solvers,
        }
    }

    fn isa(&self) -> Isa {
        self.task.conditions.settings.isa
    }

    fn runnable(self) -> Runnable {
        let isa = self.isa();
        Runnable::new(self, isa)
    }

    fn element(&self) -> usize {
        self.tiles.permutation.element as usize
    }

    /// Whether each tile is one run of the target, except where its columns pass the end of an axis.
    fn has_adjoining_columns(&self) -> bool {
        let Tiles { permutation, height, .. } = &self.tiles;
        *height == permutation.rows.len()
            && permutation.column_pitch() == (height * permutation.element) as i64
    }

    /// Elements of a cache line or more need no turning, so they are streamed without a buffer.
    fn streams_runs(&self) -> bool {
        self.blocking.store == TileStore::Streamed && self.element() >= LINE
    }

    #[inline(always)]
    fn prefetcher<'a>(&self, next: &'a Place, bands: Bands) -> Prefetcher<'a> {
        let [source, target] = next.runs(&self.tiles.permutation);
        // Of a streamed target, only the lines that are written in part are ever fetched.
        let target = match self.blocking.store {
            TileStore::Direct | TileStore::Buffered => target,
            _ if bands.has_whole_lines || (self.has_adjoining_columns() && !self.streams_runs()) => {
                ListedRuns::NONE
            }
            _ if next.is_top => ListedRuns { len: 1, ..target },
            _ if next.is_bottom => {
                ListedRuns { origin: target.origin.wrapping_add(target.len - 1), len: 1, ..target }
            }
            _ => ListedRuns::NONE,
        };
        let is_buffered = self.blocking.store != TileStore::Direct && !self.streams_runs();
        Prefetcher::new([source, target], if is_buffered { 2 } else { 1 })
    }

    /// Writes a turned tile's columns, which lie `pitch` apart from `turned` on, with ordinary stores.
    #[inline(always)]
    unsafe fn write_columns<V: Vector>(
        &self,
        tile: &Place,
        turned: *const u8,
        pitch: usize,
        next: &Prefetcher,
    ) {
        let (element, step) = (self.element(), self.tiles.permutation.steps[1]);
        let (len, mut ahead) = (tile.height * element, next.for_phase(tile.width));
        let runs = match step == element as i64 {
            true => Runs { len, count: 1, strides: [0; 2] },
            false => Runs { len: element, count: tile.height, strides: [element as i64, step] },
        };
        for (index, &offset) in tile.columns().iter().enumerate() {
            ahead.step();
            let column = Pointers { from: turned, ..tile.pointers }.offset((index * pitch) as i64, offset);
            // SAFETY: this is a column of the caller's tile.
            unsafe {
                match &self.finish {
                    Some(finish) => finish.run_all(column, &runs),
                    None => SHORT_RUN.copy::<V>(column, len),
                }
            }
        }
    }

    /// As [`write_columns`](Self::write_columns), with non-temporal stores. A column leaves the start of a cache line
    /// to whichever comes next in the target: the next band, which has it in its lead, or an adjoining column.
    #[inline(always)]
    unsafe fn stream_columns<V: Vector>(
        &self,
        tile: &Place,
        turned: *const u8,
        pitch: usize,
        next: &Prefetcher,
    ) {
        let (len, mut ahead) = (tile.height * self.element(), next.for_phase(tile.width));
        let (may_adjoin, mut left_by_neighbour) = (self.has_adjoining_columns(), 0);
        for (index, &offset) in tile.columns().iter().enumerate() {
            ahead.step();
            let column = Pointers { from: turned, ..tile.pointers }.offset((index * pitch) as i64, offset);
            let adjoins = may_adjoin && tile.columns().get(index + 1) == Some(&(offset + len as i64));
            let taken_over = if tile.is_top { left_by_neighbour } else { column.to.addr() % LINE };
            let left = if adjoins || !tile.is_bottom { (column.to.addr() + len) % LINE } else { 0 };
            left_by_neighbour = if adjoins { left } else { 0 };
            let (run, len) =
                (column.offset(-(taken_over as i64), -(taken_over as i64)), taken_over + len - left);
            // SAFETY: the run is a column of the caller's tile, with its start moved back into bytes that come just
            // before it both in the buffer and in the target.
            unsafe {
                match (run.to.addr() | len) % LINE {
                    0 => Streamed::lines::<V>(run, len / LINE),
                    _ => Streamed.copy::<V>(run, len),
                }
            }
        }
    }

    /// Streams elements of at least a cache line from where they lie. A line that two share is joined on the stack.
    #[inline(always)]
    unsafe fn stream_runs<V: Vector>(&self, tile: &Place, next: &Prefetcher) {
        let (len, rows, mut ahead) = (self.element(), tile.rows(), next.for_phase(tile.width * tile.height));
        let mut joint = [MaybeUninit::<[u8; LINE]>::uninit(); 2];
        for (index, &offset) in (0..).zip(tile.columns()) {
            let mut place = tile.pointers.offset(index * self.tiles.permutation.steps[0], offset);
            for row in tile.lead..rows.len() {
                ahead.step();
                let (run, head) = (place.offset(rows[row], 0), place.to.addr().wrapping_neg() % LINE);
                let (lines, tail) = ((len - head) / LINE, (len - head) % LINE);
                // SAFETY: these are elements of the caller's tile and its lead, and each is at least a line long. Only a
                // column's first element starts inside a line and has none before it.
                unsafe {
                    if head > 0 && row == 0 {
                        SHORT_RUN.copy::<V>(run, head);
                    } else if head > 0 {
                        joint[0] = place
                            .offset(rows[row - 1], 0)
                            .from
                            .add(len - LINE)
                            .cast::<MaybeUninit<_>>()
                            .read();
                        joint[1] = run.from.cast::<MaybeUninit<_>>().read();
                        let from = joint.as_ptr().cast::<u8>().add(head);
                        Streamed::lines::<V>(Pointers { from, to: run.to.add(head).sub(LINE) }, 1);
                    }
                    Streamed::lines::<V>(run.offset(head as i64, head as i64), lines);
                    if tile.is_bottom && row + 1 == rows.len() {
                        SHORT_RUN.copy::<V>(run.offset((len - tail) as i64, (len - tail) as i64), tail);
                    }
                }
                place = place.offset(0, len as i64);
            }
        }
    }
}

impl Precompiled for Permute {
    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, _: Trips) {
        #[repr(align(64))]
        struct TileBuffer(MaybeUninit<[u8; BUFFER_BYTES]>);
        let mut buffer = TileBuffer(MaybeUninit::uninit());
        let (buffer, element, steps) =
            (buffer.0.as_mut_ptr().cast::<u8>(), self.element(), self.tiles.permutation.steps);
        let bands = self.tiles.bands(pointers);
        let pitch = (bands.lead + self.tiles.height as usize) * element;
        assert!(pitch * self.tiles.width as usize <= BUFFER_BYTES);
        let in_buffer: [i64; MOST_COLUMNS] = std::array::from_fn(|column| (column * pitch) as i64);

        let mut rectangles = self.tiles.rectangles(pointers, bands, self.share);
        let mut places = [Place::NONE; 2];
        let [mut now, mut next] = places.each_mut();
        self.tiles.locate(rectangles.next(), bands, now);
        while now.height > 0 {
            self.tiles.locate(rectangles.next(), bands, next);
            let (ahead, store) = (&mut self.prefetcher(next, bands), self.blocking.store);
            let tile = Tile { rows: now.rows(), columns: now.columns(), element, steps };
            // SAFETY: the tile lies in the caller's nest, the buffer holds it, and `new` chose `turn` for these steps.
            unsafe {
                if store == TileStore::Direct {
                    (self.turn)(now.pointers, &tile, ahead);
                } else if self.streams_runs() {
                    self.stream_runs::<V>(now, ahead);
                } else {
                    let tile =
                        Tile { columns: &in_buffer[..now.width], steps: [steps[0], element as i64], ..tile };
                    (self.turn)(Pointers { to: buffer, ..now.pointers }, &tile, ahead);
                    let turned = buffer.add(now.lead * element);
                    match store {
                        TileStore::Streamed => self.stream_columns::<V>(now, turned, pitch, ahead),
                        _ => self.write_columns::<V>(now, turned, pitch, ahead),
                    }
                }
            }
            std::mem::swap(&mut now, &mut next);
        }
        // SAFETY: the caller vouches for the CPU.
        unsafe { V::fence() };
    }
}

impl Kernel for Permute {
    fn has_rivals(&self) -> bool {
        true
    }

    /// The table's other blockings, and the nest as the other solvers would run it.
    fn rivals(&self) -> Vec<Runnable> {
        let Self { task, solvers, tiles: Tiles { permutation, .. }, .. } = self;
        let is_allowed = |it: &&Blocking| **it != self.blocking && can_store(it.store, task, permutation);
        let blockings = task.machine().blockings.iter().filter(is_allowed);
        let mut as_loops = Task::new(task.nest.clone(), task.conditions);
        as_loops.conditions.may_permute = false;
        let as_loops = Runnable::new(AsLoops(Search::new(solvers).executor(as_loops)), self.isa());
        blockings
            .map(|&it| Self::new(task, solvers, permutation.clone(), it).runnable())
            .chain([as_loops])
            .collect()
    }

    fn shares(&self, count: usize) -> Vec<Runnable> {
        (0..count).map(|index| Self { share: (index, count), ..self.clone() }.runnable()).collect()
    }
}

impl fmt::Display for Permute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tiles {
            permutation: Permutation { rows, columns, matrices, element, .. }, height, width, ..
        } = &self.tiles;
        let store = match self.blocking.store {
            TileStore::Direct => "stored directly",
            TileStore::Buffered => "through a buffer",
            TileStore::Streamed => "by non-temporal stores",
        };
        let sides = format_args!("{} x {} x {}", matrices[0].len(), rows.len(), columns.len());
        write!(f, "{sides} elements of {element} bytes; in prefetched tiles of {height} x {width}, {store}")
    }
}

struct AsLoops(Executor);

impl Kernel for AsLoops {
    fn explain_parts(&self, explanation: &mut Explanation) {
        self.0.explain(explanation);
    }
}

impl Precompiled for AsLoops {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, _: Trips) {
        // SAFETY: the executor runs the caller's nest, which is always run whole.
        unsafe { self.0.run(pointers) }
    }
}

impl fmt::Display for AsLoops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("left to the other solvers")
    }
}
