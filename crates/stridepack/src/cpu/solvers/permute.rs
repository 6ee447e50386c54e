//! Strided loops of any rank that change the order of their elements, a tile at a time.
//!
//! Past the caches, the cost is the order in which whole cache lines are read and written. So a tile a little way on is
//! prefetched while one is moved, and a result that no cache holds leaves a buffer as whole lines, by non-temporal stores.

use std::fmt;
use std::mem::MaybeUninit;

use crate::config::Isa;
use crate::cpu::executor::Executor;
use crate::cpu::kernel::{Explanation, Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{
    ByLength, Caster, Copier, Elementwise, Runs, Tile, TileFunction, Vector, prefetch, tile_function,
};
use crate::cpu::search::{SavedSearch, Search, Solver};
use crate::cpu::task::Task;
use crate::cpu::tile_streams::{Carry, Line, Turned, stream_columns, stream_runs, stream_whole_lines};
use crate::cpu::tiles::{Bands, MOST_CAST_TILE_BYTES, MOST_COLUMNS, MOST_TILE_BYTES, Place, Tiles, Walk};
use crate::element::Action;
use crate::machine::{Blocking, TileStore, WorkingSet};
use crate::nest::{Permutation, Pointers};
use crate::sys::hardware::CACHE_LINE;

pub(super) const SOLVER: Solver = Solver { name: "permute", solve };

const LINE: usize = CACHE_LINE as usize;

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let (permutation, machine) = (task.conditions.permutation(&task.nest)?, task.machine());
    if !task.nest.casts() && starts_with_loops(task, &permutation) {
        return Some(AsLoops::runnable(search.save(task), permutation));
    }
    if task.conditions.working_set == WorkingSet::Cached && task.nest.is_plain {
        return Some(Permute::new(search.save(task), permutation, machine.cached_blocking).runnable());
    }
    let pitch = permutation.column_pitch();
    let is_worth_streaming = pitch.unsigned_abs() > machine.widest_unstreamed_pitch
        && (permutation.are_columns_aligned_alike()
            || permutation.written >= machine.least_streamed_odd_element);
    let preferred = [
        (TileStore::Streamed, is_worth_streaming),
        (TileStore::Buffered, pitch % machine.few_sets_stride == 0),
        (TileStore::Direct, true),
        (TileStore::Buffered, true),
    ];
    let (store, _) =
        preferred.into_iter().find(|&(store, suits)| suits && can_store(store, task, &permutation))?;
    let mut suited = machine.blockings.iter().filter(|it| it.store == store);
    let reads_target = matches!(permutation.action, Action::Combine { .. } | Action::Scale { .. });
    let blocking =
        if reads_target { suited.next_back() } else { suited.next() }.expect("a table has each way to store");
    Some(Permute::new(search.save(task), permutation, *blocking).runnable())
}

/// Whether plain loops are likely to beat tiles. If so, tiles are used only as rivals in a trial.
fn starts_with_loops(task: &Task, permutation: &Permutation) -> bool {
    let (machine, element) = (task.machine(), permutation.element);
    let hits_few_sets = element < 16 && permutation.has_multiple_of(machine.few_sets_stride);
    let is_narrow_matrix =
        element < machine.least_tiled_matrix_element && task.nest.as_transposes().is_some();
    (task.nest.size < machine.least_tiled_by_estimate || is_narrow_matrix)
        && !hits_few_sets
        && !task.conditions.only_tiles_have_vectors(&task.nest, permutation)
}

fn can_store(store: TileStore, task: &Task, permutation: &Permutation) -> bool {
    let column = permutation.rows.len() * permutation.written;
    let only_stores = task.nest.is_plain || task.nest.casts();
    let adjoining = if permutation.do_columns_adjoin() { permutation.columns.len() } else { 1 };
    match store {
        TileStore::Direct => only_stores,
        TileStore::Buffered => !task.nest.is_plain || permutation.has_dense_columns(),
        // Do not use non-temporal stores for a result that would fit in the caches.
        TileStore::Streamed => {
            task.conditions.working_set == WorkingSet::Streamed
                && only_stores
                && permutation.has_dense_columns()
                && column >= CACHE_LINE
                && adjoining * column >= task.machine().least_streamed_run
        }
    }
}

/// A kernel for each blocking of the table that can store this result.
fn each_blocking(search: &SavedSearch, permutation: &Permutation) -> impl Iterator<Item = Permute> {
    let task = &search.task;
    let allowed = task.machine().blockings.iter().filter(|it| can_store(it.store, task, permutation));
    allowed.map(move |&blocking| Permute::new(search.clone(), permutation.clone(), blocking))
}

#[derive(Clone)]
struct Permute {
    tiles: Tiles,
    blocking: Blocking,
    /// Transposes a tile, into the buffer unless it is stored directly.
    turn: TileFunction,
    /// Takes each column from the buffer to the target, where elements are swapped or combined.
    finish: Option<Elementwise>,
    /// Casts each tile once it is turned.
    caster: Option<Caster>,
    /// Which share of the tiles it moves, and of how many.
    share: (usize, usize),
    search: SavedSearch,
}

impl Permute {
    /// [`can_store`] allows the blocking.
    fn new(search: SavedSearch, permutation: Permutation, blocking: Blocking) -> Self {
        let task = &search.task;
        let Permutation { element, action, steps: [across, down], .. } = permutation;
        let isa = task.conditions.settings.isa;
        let caster = action.cast().map(|cast| Caster::new(cast, isa, false));
        // A cast takes the shape of a tile that is stored directly, but needs the buffer.
        let blocking = match blocking.store {
            TileStore::Direct if caster.is_some() => Blocking { store: TileStore::Buffered, ..blocking },
            _ => blocking,
        };
        let is_direct = blocking.store == TileStore::Direct;
        Self {
            turn: tile_function(element, [across, if is_direct { down } else { element as i64 }], isa),
            finish: (!task.nest.is_plain && caster.is_none()).then(|| Elementwise::new(action, isa)),
            caster,
            tiles: Tiles::new(permutation, blocking),
            blocking,
            share: (0, 1),
            search,
        }
    }

    fn isa(&self) -> Isa {
        self.search.task.conditions.settings.isa
    }

    fn runnable(self) -> Runnable {
        let isa = self.isa();
        Runnable::new(self, isa)
    }

    fn element(&self) -> usize {
        self.tiles.permutation.element as usize
    }

    fn written(&self) -> usize {
        self.tiles.permutation.written as usize
    }

    /// Whether each tile is one run of the target, except where its columns pass the end of an axis.
    fn has_adjoining_columns(&self) -> bool {
        let Tiles { permutation, height, .. } = &self.tiles;
        *height == permutation.rows.len() && permutation.do_columns_adjoin()
    }

    /// Elements of a cache line or more need no transposing in registers, so they are streamed without a buffer.
    fn streams_runs(&self) -> bool {
        self.blocking.store == TileStore::Streamed && self.element() >= LINE && self.caster.is_none()
    }

    #[inline(always)]
    fn has_short_rows(&self) -> bool {
        let Tiles { permutation: Permutation { columns, steps, .. }, panel_columns, .. } = &self.tiles;
        columns.len() <= *panel_columns && columns.len() * steps[0] as u64 <= self.blocking.short_row_bytes
    }

    #[inline(always)]
    fn prefetch(&self, tile: &Place, bands: Bands) {
        let (element, [across, down]) = (self.element(), self.tiles.permutation.steps);
        let span = |count: usize, step: i64| (count - 1) * step as usize + element;
        let (Pointers { from, to }, column) =
            (tile.pointers, (tile.height - 1) * down as usize + self.written());
        if self.has_short_rows() {
            // Each tile of the band stands for its share of the rows.
            let (left, columns) = (tile.column_in_panel, self.tiles.permutation.columns.len() as usize);
            let [first, end] = [left, left + tile.width].map(|column| column * tile.height / columns);
            for row in tile.rows()[first..end].chunks(1) {
                prefetch_runs(from.wrapping_sub(left * across as usize), row, span(columns, across), true);
            }
        } else {
            prefetch_runs(from, tile.rows(), span(tile.width, across), tile.column_in_panel == 0);
        }
        if self.blocking.store != TileStore::Streamed {
            prefetch_runs(
                to,
                tile.columns(),
                column,
                !bands.has_whole_lines && (tile.is_top || bands.splits_lines),
            );
        } else if !bands.has_whole_lines && (self.streams_runs() || !self.has_adjoining_columns()) {
            // With non-temporal stores, only the target's partly written lines are fetched, so prefetch only those.
            if tile.is_top {
                prefetch_runs(to, tile.columns(), 1, false);
            }
            if tile.is_bottom {
                prefetch_runs(to.wrapping_add(column - 1), tile.columns(), 1, false);
            }
        }
    }

    /// Transposes a tile into `start`, and casts it into `result`. Where `gapped` is given, the columns are then spread
    /// out to that layout, which may overwrite the transposed tile.
    #[inline(always)]
    unsafe fn turn_and_cast<V: Vector>(
        &self,
        caster: &Caster,
        place: &Place,
        [start, result]: [*mut u8; 2],
        gapped: Option<Turned>,
    ) -> Turned {
        let (element, len) = (self.element(), place.height * self.written());
        let mut columns = [MaybeUninit::uninit(); MOST_COLUMNS];
        let columns = &mut columns[..place.width];
        for (index, column) in columns.iter_mut().enumerate() {
            column.write((index * place.height * element) as i64);
        }
        let steps = [self.tiles.permutation.steps[0], element as i64];
        // SAFETY: every column's offset was just written. The caller vouches for the tile, and for the buffers.
        unsafe {
            let tile = Tile { rows: place.rows(), columns: columns.assume_init_ref(), element, steps };
            (self.turn)(Pointers { to: start, ..place.pointers }, &tile);
            let numbers = (place.width * len) >> caster.sizes[1].trailing_zeros();
            caster.run(Pointers { from: start, to: result }, numbers);
            let Some(gapped) = gapped else { return Turned { start: result, pitch: len, len } };
            for index in 0..place.width {
                let column =
                    Pointers { from: result.add(index * len), to: gapped.start.add(index * gapped.pitch) };
                ByLength::SHORT.copy::<V>(column, len);
            }
            gapped
        }
    }

    /// Writes a transposed tile's columns with ordinary stores.
    #[inline(always)]
    unsafe fn write_columns<V: Vector>(&self, tile: &Place, turned: Turned) {
        let (element, step) = (self.written(), self.tiles.permutation.steps[1]);
        let (len, columns) = (turned.len, tile.columns());
        if let (Some(finish), [first, second, ..], true) = (&self.finish, columns, step == element as i64)
            && columns.windows(2).all(|pair| pair[1] - pair[0] == second - first)
        {
            let runs = Runs { len, count: tile.width, strides: [turned.pitch as i64, second - first] };
            // SAFETY: these are the columns of the caller's tile.
            return unsafe { finish.run_all(turned.column(tile, 0), &runs) };
        }
        let runs = match step == element as i64 {
            true => Runs { len, count: 1, strides: [0; 2] },
            false => Runs { len: element, count: tile.height, strides: [element as i64, step] },
        };
        for index in 0..tile.width {
            let column = turned.column(tile, index);
            // SAFETY: this is a column of the caller's tile.
            unsafe {
                match &self.finish {
                    Some(finish) => finish.run_all(column, &runs),
                    None => ByLength::SHORT.copy::<V>(column, len),
                }
            }
        }
    }
}

/// Prefetches runs of `len` bytes at some offsets. Unless `is_first`, each continues one that has been prefetched, so the
/// cache line that they share is left out.
#[inline(always)]
fn prefetch_runs(origin: *const u8, offsets: &[i64], len: usize, is_first: bool) {
    let lines = len.div_ceil(LINE);
    let first = len - 1 - (lines - 1) * LINE;
    let places = is_first.then_some(0).into_iter().chain((0..lines).map(|line| first + line * LINE));
    for at in places {
        for &offset in offsets {
            prefetch(origin.wrapping_add(at).wrapping_offset(offset as isize));
        }
    }
}

impl Precompiled for Permute {
    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, _: Trips) {
        let (tiles, element, store) = (&self.tiles, self.element(), self.blocking.store);
        let (bands, steps) = (tiles.bands(pointers), tiles.permutation.steps);
        let carries = store == TileStore::Streamed && bands.splits_lines && !self.streams_runs();
        let mut carry = Carry::new(if carries { tiles.panel_columns as usize } else { 0 });

        // Each column has a line before it for its carry.
        let mut buffer = [Line::UNINIT; MOST_TILE_BYTES / LINE + MOST_COLUMNS + 1];
        let start = buffer.as_mut_ptr().cast::<u8>().wrapping_add(LINE);
        let pitch = tiles.height as usize * self.written() + if carries { LINE } else { 0 };
        let room = size_of_val(&buffer) - LINE - if self.caster.is_some() { MOST_CAST_TILE_BYTES } else { 0 };
        assert!(store == TileStore::Direct || pitch * (tiles.width as usize * 3 / 2) <= room);
        let in_buffer: [i64; MOST_COLUMNS] = std::array::from_fn(|column| (column * pitch) as i64);

        let mut walk = tiles.walk(pointers, bands, self.share);
        let prefetches = self.search.task.conditions.working_set != WorkingSet::Cached;
        let mut ahead = prefetches.then(|| tiles.walk(pointers, bands, self.share));
        let tiles_ahead = match self.has_short_rows() {
            true => {
                tiles.permutation.columns.len().div_ceil(tiles.width) as usize * self.blocking.tiles_ahead
            }
            false => self.blocking.tiles_ahead,
        };
        for _ in 0..tiles_ahead {
            ahead.as_mut().and_then(Walk::next);
        }
        while let Some(place) = walk.next() {
            if let Some(later) = ahead.as_mut().and_then(Walk::next) {
                self.prefetch(later, bands);
            }
            let tile = Tile { rows: place.rows(), columns: place.columns(), element, steps };
            // SAFETY: the tile lies in the caller's nest, the buffer holds it, and `new` chose `turn` for these steps.
            unsafe {
                if store == TileStore::Direct {
                    (self.turn)(place.pointers, &tile);
                } else if self.streams_runs() {
                    stream_runs::<V>(place, element, steps[0]);
                } else {
                    let mut turned = Turned { start, pitch, len: place.height * self.written() };
                    if let Some(caster) = &self.caster {
                        let buffers = [start, start.add(room)];
                        turned = self.turn_and_cast::<V>(caster, place, buffers, carries.then_some(turned));
                        carry.restore(place, turned);
                    } else {
                        let (columns, steps) = (&in_buffer[..place.width], [steps[0], element as i64]);
                        carry.restore(place, turned);
                        (self.turn)(
                            Pointers { to: start, ..place.pointers },
                            &Tile { columns, steps, ..tile },
                        );
                    }
                    let starts_on_lines = match carry.is_used() {
                        true => !place.is_top && !place.is_bottom,
                        false => bands.has_whole_lines || (!bands.splits_lines && !place.is_top),
                    };
                    if store != TileStore::Streamed {
                        self.write_columns::<V>(place, turned);
                    } else if starts_on_lines && turned.len.is_multiple_of(LINE) {
                        stream_whole_lines::<V>(place, turned, &mut carry);
                    } else {
                        stream_columns::<V>(place, turned, self.has_adjoining_columns(), &mut carry);
                    }
                }
            }
        }
        // SAFETY: the caller has checked that the CPU has `V`.
        unsafe { V::fence() };
    }
}

impl Kernel for Permute {
    fn has_rivals(&self) -> bool {
        true
    }

    /// The table's other blockings, and the nest as the other solvers would run it.
    fn rivals(&self) -> Vec<Runnable> {
        let Self { search, tiles: Tiles { permutation, .. }, .. } = self;
        let others = each_blocking(search, permutation).filter(|it| it.blocking != self.blocking);
        // Loops would cast one element at a time.
        let loops = self.caster.is_none().then(|| search.loops_as_rivals());
        others.map(Self::runnable).chain(loops.into_iter().flatten()).collect()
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

/// The nest as the other solvers run it.
struct AsLoops {
    executor: Executor,
    search: SavedSearch,
    permutation: Permutation,
}

impl AsLoops {
    fn runnable(search: SavedSearch, permutation: Permutation) -> Runnable {
        let (executor, isa) = (search.loops_executor(), search.task.conditions.settings.isa);
        Runnable::new(Self { executor, search, permutation }, isa)
    }
}

impl Kernel for AsLoops {
    fn has_rivals(&self) -> bool {
        true
    }

    fn rivals(&self) -> Vec<Runnable> {
        each_blocking(&self.search, &self.permutation).map(Permute::runnable).collect()
    }

    fn explain_parts(&self, explanation: &mut Explanation) {
        self.executor.explain(explanation);
    }
}

impl Precompiled for AsLoops {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, _: Trips) {
        // SAFETY: the executor runs the caller's nest, which is always run whole.
        unsafe { self.executor.run(pointers) }
    }
}

impl fmt::Display for AsLoops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("left to the other solvers")
    }
}
