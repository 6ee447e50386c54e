//! Pixels that are split into planes, or planes that are merged into pixels, by shuffles that need no generated code.

use std::fmt;

use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{Copier, Interleaver, Streamed, Vector};
use crate::cpu::search::{SavedSearch, Search, Solver};
use crate::cpu::task::{Conditions, Task};
use crate::cpu::tile_streams::Line;
use crate::machine::WorkingSet;
use crate::nest::{Interleaving, Pointers, SOURCE};
use crate::sys::hardware::CACHE_LINE;

pub(super) const SOLVER: Solver = Solver { name: "interleave", solve };

const LINE: usize = CACHE_LINE as usize;

/// The size of the buffer through which a result is streamed.
const BUFFER: usize = 12 << 10;
/// With more, a turn would not fit the buffer.
const MOST_STREAMED_PIXEL: usize = 64;

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let kernel = Interleave::new(task.conditions.interleaving(&task.nest)?, &task.conditions);
    Some(Runnable::new(
        Interleave { search: Some(search.save(task)), ..kernel },
        task.conditions.settings.isa,
    ))
}

/// Runs an interleaving that is no nest, since its planes are separate arrays. Returns false if there is no kernel for it.
///
/// # Safety
/// Its pixels and its planes are valid through `pointers`, and are apart.
pub(crate) unsafe fn run_interleaving(
    interleaving: Interleaving,
    conditions: &Conditions,
    pointers: Pointers,
) -> bool {
    let can = conditions.can_interleave(&interleaving);
    if can {
        let kernel = Runnable::new(Interleave::new(interleaving, conditions), conditions.settings.isa);
        // SAFETY: the kernel was made for exactly these bytes.
        unsafe { kernel.run(pointers, Trips::count(1)) };
    }
    can
}

struct Interleave {
    interleaving: Interleaving,
    interleaver: Interleaver,
    /// The pixels that are moved at a time, where they must stay in the first cache.
    turn: usize,
    streams: bool,
    /// `None` for an interleaving that is no nest, and so has no rivals.
    search: Option<SavedSearch>,
}

impl Interleave {
    fn new(interleaving: Interleaving, conditions: &Conditions) -> Self {
        let Interleaving { pixel_side, element, ref planes, pixels, .. } = interleaving;
        let (isa, machine, pixel) =
            (conditions.settings.isa, conditions.settings.machine, interleaving.pixel());
        let turn = (machine.interleaving_turn / pixel).max(1).next_multiple_of(LINE);
        Self {
            interleaver: Interleaver::new(pixel_side == SOURCE, element, planes.len(), isa),
            streams: conditions.working_set == WorkingSet::Streamed
                && pixel <= MOST_STREAMED_PIXEL
                && (pixels * element) as u64 >= machine.least_streamed_run,
            interleaving,
            turn,
            search: None,
        }
    }

    fn splits(&self) -> bool {
        self.interleaving.pixel_side == SOURCE
    }

    /// Advances the pointers: by `among_pixels` bytes on the interleaved side, and by `along_planes` in each plane.
    #[inline(always)]
    fn advance(&self, pointers: Pointers, among_pixels: usize, along_planes: usize) -> Pointers {
        let (pixels, planes) = (among_pixels as i64, along_planes as i64);
        if self.splits() { pointers.offset(pixels, planes) } else { pointers.offset(planes, pixels) }
    }

    /// Moves every plane of some pixels, one lane of planes at a time. The last group overlaps the one before, to fit.
    #[inline(always)]
    unsafe fn move_pixels(&self, pointers: Pointers, planes: &[i64], count: usize) {
        let at_once = self.interleaver.planes;
        for first in (0..planes.len()).step_by(at_once).map(|first| first.min(planes.len() - at_once)) {
            let pointers = self.advance(pointers, first * self.interleaving.element, 0);
            // SAFETY: these are some of the caller's planes.
            unsafe { self.interleaver.run(pointers, &planes[first..][..at_once], count) };
        }
    }

    /// The first pixel of each turn, and how many it has. The last takes in what is left over.
    #[inline(always)]
    fn turns(&self, turn: usize) -> impl Iterator<Item = (usize, usize)> {
        let pixels = self.interleaving.pixels;
        let last = (pixels.saturating_sub(LINE) / turn) * turn;
        (0..=last).step_by(turn).map(move |first| (first, if first == last { pixels - first } else { turn }))
    }

    /// Moves a row into the buffer a turn at a time, and streams whole cache lines from there. Each run of the target
    /// leaves the start of its last line in the buffer for the next turn.
    #[inline(always)]
    unsafe fn stream_row<V: Vector>(&self, row: Pointers) {
        let Interleaving { element, ref planes, pixels, .. } = self.interleaving;
        let pixel = self.interleaving.pixel();
        let (targets, unit) = if self.splits() { (&planes[..], element) } else { (&[0][..], pixel) };
        let read = if self.splits() { pixel } else { element };
        let mut buffer = [Line::UNINIT; BUFFER / LINE + MOST_STREAMED_PIXEL];
        let (start, pitch) =
            (buffer.as_mut_ptr().cast::<u8>().wrapping_add(LINE), (self.turn + LINE) * unit + LINE);
        assert!(pitch * targets.len() <= size_of_val(&buffer));
        let in_buffer: [i64; MOST_STREAMED_PIXEL] = std::array::from_fn(|plane| (plane * pitch) as i64);
        let turned = if self.splits() { &in_buffer[..planes.len()] } else { planes };
        for (first, count) in self.turns(self.turn) {
            // SAFETY: the turn is some of the caller's pixels, and fits the buffer. The line before each run there holds
            // the end of the last turn.
            unsafe {
                self.move_pixels(
                    Pointers { from: row.from.wrapping_add(first * read), to: start },
                    turned,
                    count,
                );
                for (index, &target) in targets.iter().enumerate() {
                    let (run, len) = (start.add(index * pitch), count * unit);
                    let to = row.offset(0, target + (first * unit) as i64).to;
                    let taken = if first == 0 { 0 } else { to.addr() % LINE };
                    let left = if first + count == pixels { 0 } else { (to.addr() + len) % LINE };
                    Streamed
                        .copy::<V>(Pointers { from: run.sub(taken), to: to.sub(taken) }, taken + len - left);
                    if left > 0 {
                        run.sub(LINE)
                            .cast::<Line>()
                            .write_unaligned(run.add(len - LINE).cast::<Line>().read_unaligned());
                    }
                }
            }
        }
    }
}

impl Precompiled for Interleave {
    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, _: Trips) {
        let Interleaving { element, ref planes, pixels, rows: [ref sources, ref targets], .. } =
            self.interleaving;
        // SAFETY: the rows, and their turns, divide the caller's nest.
        unsafe {
            for row in (0..sources.len()).map(|row| pointers.offset(sources.get(row), targets.get(row))) {
                if self.streams {
                    self.stream_row::<V>(row);
                } else if planes.len() == self.interleaver.planes {
                    self.interleaver.run(row, planes, pixels);
                } else {
                    for (first, count) in self.turns(4 * self.turn) {
                        let turn = self.advance(row, first * self.interleaving.pixel(), first * element);
                        self.move_pixels(turn, planes, count);
                    }
                }
            }
            if self.streams {
                V::fence();
            }
        }
    }
}

impl Kernel for Interleave {
    fn has_rivals(&self) -> bool {
        self.search.is_some()
    }

    /// The nest as the other solvers would run it.
    fn rivals(&self) -> Vec<Runnable> {
        self.search.iter().flat_map(SavedSearch::loops_as_rivals).collect()
    }
}

impl fmt::Display for Interleave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Interleaving { element, planes, .. } = &self.interleaving;
        let how = if self.splits() { "split from pixels" } else { "merged into pixels" };
        let store = if self.streams { ", with non-temporal stores" } else { "" };
        write!(f, "{} planes of {element}-byte elements; {how} by shuffles{store}", planes.len())
    }
}
