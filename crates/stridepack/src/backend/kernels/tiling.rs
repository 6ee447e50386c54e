//! Cuts a large transpose into tiles, whose cache lines are used whole on both sides.
//!
//! The best tile depends on the pitches, the caches and the prefetchers, so a very hot kernel tries several.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::arch::compiled;
use super::run::{Any, Copier, Streamed};
use super::transpose::{Batch, Compiled, Operation, turner};
use super::vector::Vector;
use super::{Body, Call};
use crate::backend::context::Ends;
use crate::backend::nest::Transpose;
use crate::backend::trial::Trial;
use crate::backend::tuning::{CACHE_LINE, FEW_SETS_STRIDE, Scale, TRIAL_NANOSECONDS};
use crate::config::Isa;

/// A matrix of up to this many bytes stays in the first cache, and is one tile.
const ONE_TILE: u64 = 12 << 10;

const BYTES_A_NANOSECOND: u64 = 16;

/// A stage holds this much of a tile, and a spare line after each column, which spreads them over the cache's sets.
const STAGED_BYTES: u64 = 16 << 10;
const MOST_STAGED_COLUMNS: u64 = 64;

/// The cache lines that a tile writes in each column and reads in each row, and how it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tiling {
    written: u32,
    read: u32,
    way: Way,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    Direct,
    /// Through a buffer, so that only one side's lines crowd a set of the cache at a time.
    Staged,
    /// Through a buffer, and then round the caches.
    Streamed,
}

const WHOLE: u32 = u32::MAX;

/// Each was the best for some of the `transposes` sweep. Only the last leaves its result out of the caches.
pub(super) const TILINGS: [Tiling; 8] = [
    Tiling { written: 4, read: 4, way: Way::Direct },
    Tiling { written: 4, read: 1, way: Way::Direct },
    Tiling { written: 8, read: 2, way: Way::Staged },
    Tiling { written: 1, read: WHOLE, way: Way::Direct },
    Tiling { written: WHOLE, read: 2, way: Way::Direct },
    Tiling { written: 4, read: 2, way: Way::Direct },
    Tiling { written: 8, read: 8, way: Way::Direct },
    Tiling { written: 2, read: 2, way: Way::Streamed },
];

/// What a transposing kernel runs, and its way to the best tiling.
pub(super) struct Tiles {
    turn: Compiled,
    copy: Compiled,
    stream: Compiled,
    /// In [`TILINGS`].
    chosen: AtomicUsize,
    /// How many of them it may try.
    allowed: usize,
    /// About the nanoseconds left until the trial; [`SETTLED`] after it.
    wait: AtomicU64,
    trial: Mutex<Option<Trial<usize>>>,
}

const SETTLED: u64 = u64::MAX;

impl Tiles {
    pub fn new(matrix: &Transpose, isa: Isa, scale: Scale) -> Self {
        let is_crowded = matrix.to_pitch % FEW_SETS_STRIDE == 0;
        let way = match scale {
            Scale::Streamed if matrix.to_pitch % CACHE_LINE as i64 == 0 => Way::Streamed,
            Scale::Spilled | Scale::Streamed if is_crowded && matrix.element < 16 => Way::Staged,
            _ => Way::Direct,
        };
        let usual = TILINGS.iter().position(|each| each.way == way && (!is_crowded || each.read < 4));
        Self {
            turn: turner(matrix, isa),
            copy: compiled::<Columns<Any>>(isa),
            stream: compiled::<Columns<Streamed>>(isa),
            chosen: AtomicUsize::new(usual.expect("each way has a narrow tiling")),
            allowed: TILINGS.len() - usize::from(scale != Scale::Streamed),
            wait: AtomicU64::new(TRIAL_NANOSECONDS),
            trial: Mutex::new(None),
        }
    }

    /// # Safety
    /// As for an [`Operation`].
    unsafe fn run_large(&self, ends: Ends, batch: &Batch) {
        // SAFETY: every tiling moves the caller's matrices.
        let run = |&tiling: &usize| unsafe { self.run_as(TILINGS[tiling], ends, batch) };
        let (usual, wait) = (self.chosen.load(Relaxed), self.wait.load(Relaxed));
        if wait == 0
            && let Ok(mut trial) = self.trial.try_lock()
        {
            let others = (0..self.allowed).filter(|&other| other != usual);
            let trial = trial.get_or_insert_with(|| Trial::new([usual].into_iter().chain(others)));
            if let Some(&winner) = trial.run(batch.count, run) {
                self.chosen.store(winner, Relaxed);
                self.wait.store(SETTLED, Relaxed);
            }
            return;
        }
        if wait != SETTLED {
            let spent = batch.count as u64 * batch.matrix.size() / BYTES_A_NANOSECOND;
            // It fails only where another thread has just counted, or settled.
            let _ = self.wait.compare_exchange(wait, wait.saturating_sub(spent), Relaxed, Relaxed);
        }
        run(&usual);
    }

    /// # Safety
    /// As for an [`Operation`].
    pub unsafe fn run_as(&self, tiling: Tiling, mut ends: Ends, batch: &Batch) {
        let (matrix, [from, to]) = (&batch.matrix, batch.strides);
        let [mut height, mut width] =
            [tiling.written, tiling.read].map(|lines| matrix.in_lines(lines.into()));
        if tiling.way != Way::Direct {
            width = width.min(MOST_STAGED_COLUMNS);
            height = height.min(STAGED_BYTES / width / matrix.element);
        }
        for _ in 0..batch.count {
            let lead = matrix.before_a_line(ends.to.addr(), matrix.to_pitch);
            for rows in cuts(matrix.rows, lead, height, matrix.least_side()) {
                let band = Transpose { rows: rows.end - rows.start, ..*matrix };
                let ends = matrix.at(ends, rows.start, 0);
                // SAFETY: the band is some rows of one of the caller's matrices.
                unsafe {
                    match tiling.way {
                        Way::Direct => self.direct(ends, &band, width),
                        Way::Staged => self.staged(ends, &band, width, self.copy),
                        Way::Streamed => self.staged(ends, &band, width, self.stream),
                    }
                }
            }
            ends = ends.offset(from, to);
        }
    }

    unsafe fn direct(&self, ends: Ends, band: &Transpose, width: u64) {
        // The last tile takes in what is left over, so that none is too narrow.
        let before_last = (band.columns / width).saturating_sub(1);
        let strides = [(width * band.element) as i64, (width as i64).wrapping_mul(band.to_pitch)];
        let last = Transpose { columns: band.columns - before_last * width, ..*band };
        // SAFETY: the tiles divide the caller's band.
        unsafe {
            if before_last > 0 {
                let matrix = Transpose { columns: width, ..*band };
                (self.turn)(ends, &Batch { matrix, count: before_last as usize, strides });
            }
            (self.turn)(band.at(ends, 0, before_last * width), &Batch::one(last));
        }
    }

    /// Out of line, so that only these calls pay for the stack.
    #[inline(never)]
    unsafe fn staged(&self, ends: Ends, band: &Transpose, width: u64, write: Compiled) {
        const ROOM: u64 = STAGED_BYTES + MOST_STAGED_COLUMNS * CACHE_LINE;
        #[repr(align(64))]
        struct Stage(MaybeUninit<[u8; ROOM as usize]>);
        let mut stage = Stage(MaybeUninit::uninit());
        let pitch = (band.rows * band.element).next_multiple_of(CACHE_LINE) | CACHE_LINE;
        assert!(width * pitch <= ROOM);
        let (stage, pitch) = (stage.0.as_mut_ptr().cast::<u8>(), pitch as i64);
        for columns in cuts(band.columns, 0, width, band.least_side()) {
            let tile = Transpose { columns: columns.end - columns.start, ..*band };
            let Ends { from, to } = band.at(ends, 0, columns.start);
            // SAFETY: the tile lies in the caller's band, and the stage holds it.
            unsafe {
                (self.turn)(Ends { from, to: stage }, &Batch::one(Transpose { to_pitch: pitch, ..tile }));
                write(Ends { from: stage, to }, &Batch::one(Transpose { from_pitch: pitch, ..tile }));
            }
        }
    }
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

impl Transpose {
    fn in_lines(&self, lines: u64) -> u64 {
        (lines * CACHE_LINE) >> self.element.trailing_zeros()
    }

    /// The elements from an address to the next cache line, if every row or column at this pitch has as many.
    fn before_a_line(&self, address: usize, pitch: i64) -> u64 {
        let bytes =
            if pitch % CACHE_LINE as i64 == 0 { address.wrapping_neg() as u64 % CACHE_LINE } else { 0 };
        bytes >> self.element.trailing_zeros()
    }
}

/// Writes out a tile that is already turned: its columns lie `from_pitch` apart.
struct Columns<C>(std::marker::PhantomData<C>);

impl<C: Copier> Operation for Columns<C> {
    #[inline(always)]
    unsafe fn run<V: Vector>(ends: Ends, &Batch { matrix, .. }: &Batch) {
        for column in 0..matrix.columns as i64 {
            let ends = ends.offset(column * matrix.from_pitch, column * matrix.to_pitch);
            // SAFETY: the copier takes any length, and the caller vouches for the column.
            unsafe { C::copy::<V>(ends, (matrix.rows * matrix.element) as usize) };
        }
    }
}

/// The nest is a transpose, or a strided loop over one.
pub(super) struct Tiled;

impl Body for Tiled {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        let (matrix, strides) = call.kernel.nest.as_transposes().expect("chosen for transposes");
        let tiles = call.kernel.tiles.as_deref().expect("made for every transpose");
        let batch = Batch { matrix, count: call.trips, strides };
        // SAFETY: the tiles were made for this matrix, and the caller vouches for the trips.
        unsafe {
            if matrix.size() <= ONE_TILE {
                return (tiles.turn)(call.ends, &batch);
            }
            tiles.run_large(call.ends, &batch);
            if tiles.allowed == TILINGS.len() {
                V::fence();
            }
        }
    }
}
