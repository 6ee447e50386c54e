//! Chooses the moves for a straight-line block of runs.
//!
//! Each stretch of the side written is covered either run by run or by vectors that `assemble` shuffles
//! together, whichever costs less. Stores touch only the runs' own bytes. Loads may span a gap, but only one
//! between two runs of the block and shorter than a page, so that every page read holds some of the map.

mod assemble;

use std::ops::Range;

pub(super) use self::assemble::{Recipe, VECTOR};
use crate::arithmetic::gcd;
use crate::backend::nest::Segment;
use crate::backend::tuning::{Tuning, knob};
use crate::config::Isa;

const SMALLEST_PAGE: i64 = 4096;

/// Costs are in about a quarter of a cycle. Stores dominate: they are the scarcest port on every CPU.
const LOAD: u32 = 1;
const STORE: u32 = 4;
const MASKED_STORE: u32 = 6;
/// A loop's own instructions, for each pass through it.
const LOOP: u32 = 4;

#[derive(Clone, Debug)]
pub(super) enum Move {
    /// A load and a store of 1, 2, 4, 8, 16 or 32 bytes.
    Copy { from: i64, to: i64, width: i64 },
    /// Stores 16 or 32 bytes; with a mask, only those whose bits are set.
    Vector { recipe: Recipe, to: i64, width: i64, mask: Option<u32> },
}

/// Moves that must run in this order, as a later one may correct what an earlier one wrote.
#[derive(Clone, Debug, Default)]
pub(super) struct Schedule {
    pub moves: Vec<Move>,
    cost: u32,
}

impl Schedule {
    pub fn of(runs: &[Segment], tuning: &Tuning) -> Self {
        let mut runs = runs.to_vec();
        let scheduler = Scheduler { readable: Readable::new(&mut runs), tuning };
        runs.sort_unstable_by_key(|run| run.to);
        runs.dedup_by(|run, kept| {
            let touching = (kept.from + kept.len, kept.to + kept.len) == (run.from, run.to);
            kept.len += if touching { run.len } else { 0 };
            touching
        });
        let mut schedule = Self::default();
        for cluster in runs.chunk_by(|a, b| b.to - (a.to + a.len) < VECTOR as i64) {
            let mut by_stretch = Self::default();
            cluster
                .chunk_by(|a, b| a.to + a.len == b.to)
                .for_each(|stretch| by_stretch.extend(scheduler.stretch(stretch)));
            let masked = tuning.mask_unit.and_then(|_| scheduler.vectors(cluster, by_stretch.cost));
            schedule.extend(masked.unwrap_or(by_stretch));
        }
        schedule
    }

    /// `trips` consecutive trips of a loop over `runs`.
    pub fn of_trips(runs: &[Segment], trips: u64, [from, to]: [i64; 2], tuning: &Tuning) -> Self {
        let trip = |i: i64| {
            runs.iter().map(move |run| Segment { from: run.from + i * from, to: run.to + i * to, ..*run })
        };
        Self::of(&(0..trips as i64).flat_map(trip).collect::<Vec<_>>(), tuning)
    }

    /// The number of trips, up to `most`, that is cheapest to schedule together, and their schedule.
    pub fn unrolled(runs: &[Segment], strides: [i64; 2], most: u64, tuning: &Tuning) -> (u64, Self) {
        let moves: u64 = runs.iter().map(|run| (run.len as u64).div_ceil(VECTOR as u64)).sum();
        let plain = (knob("K_UNROLL", 8) as u64 / moves).clamp(1, most);
        // This many trips write whole vectors, and shuffles want a few of those to draw on.
        let whole = VECTOR as u64 / gcd(strides[1].unsigned_abs(), VECTOR as u64);
        let whole = whole * (2 * VECTOR as u64).div_ceil(whole * strides[1].unsigned_abs().max(1));
        let candidates = [plain, whole.max(plain / whole * whole), 3 * plain + 1];
        let affordable = |trips: &u64| {
            *trips == plain || (*trips <= most && trips * moves <= 2 * super::routine::BLOCK_MOVES)
        };
        let mut best: Option<(u64, Self)> = None;
        for trips in candidates.into_iter().filter(affordable) {
            if best.as_ref().is_some_and(|(known, schedule)| {
                trips == *known || (trips == candidates[2] && schedule.has_vectors())
            }) {
                continue;
            }
            let schedule = Self::of_trips(runs, trips, strides, tuning);
            // A longer loop has to save an eighth to be worth its code and its longer remainder.
            let cost = |schedule: &Self| u64::from(schedule.cost + LOOP);
            if best.as_ref().is_none_or(|(known, old)| 8 * cost(&schedule) * known < 7 * cost(old) * trips) {
                best = Some((trips, schedule));
            }
        }
        best.expect("the plain candidate is always tried")
    }

    fn has_vectors(&self) -> bool {
        self.moves.iter().any(|each| matches!(each, Move::Vector { .. }))
    }

    fn copy(&mut self, from: i64, to: i64, width: i64) {
        self.moves.push(Move::Copy { from, to, width });
        self.cost += LOAD + STORE;
    }

    fn extend(&mut self, more: Self) {
        self.moves.extend(more.moves);
        self.cost += more.cost;
    }
}

/// The ranges of the side read within which any load is allowed, in order.
struct Readable(Vec<Range<i64>>);

impl Readable {
    fn new(runs: &mut [Segment]) -> Self {
        runs.sort_unstable_by_key(|run| run.from);
        let mut ranges: Vec<Range<i64>> = Vec::new();
        for run in runs {
            match ranges.last_mut() {
                Some(last) if run.from - last.end < SMALLEST_PAGE => {
                    last.end = last.end.max(run.from + run.len)
                }
                _ => ranges.push(run.from..run.from + run.len),
            }
        }
        Self(ranges)
    }

    /// The range that holds a byte of some run.
    fn around(&self, byte: i64) -> &Range<i64> {
        &self.0[self.0.partition_point(|range| range.end <= byte)]
    }
}

struct Scheduler<'a> {
    readable: Readable,
    tuning: &'a Tuning,
}

impl Scheduler<'_> {
    /// Runs that touch on the side written.
    fn stretch(&self, runs: &[Segment]) -> Schedule {
        let plain = self.run_by_run(runs);
        self.vectors(runs, plain.cost).unwrap_or(plain)
    }

    fn run_by_run(&self, runs: &[Segment]) -> Schedule {
        let widest = if self.tuning.isa == Isa::Baseline { 16 } else { VECTOR as i64 };
        let rounded_up = |len: i64| (len as u64).next_power_of_two() as i64;
        let (end, mut schedule) = (end_of(runs), Schedule::default());
        for &Segment { from, to, len } in runs {
            // One wide move serves where the runs that follow will overwrite its excess.
            let wide = rounded_up(len);
            if wide <= widest
                && to + wide <= end
                && from + wide <= self.readable.around(from).end
                && knob("K_SLOPPY", 1) == 1
            {
                schedule.copy(from, to, wide);
                continue;
            }
            let width = widest.min(1 << len.ilog2());
            (0..len / width).for_each(|i| schedule.copy(from + i * width, to + i * width, width));
            if len % width > 0 {
                let last = rounded_up(len % width);
                schedule.copy(from + len - last, to + len - last, last);
            }
        }
        schedule
    }

    /// Covers the runs with vectors, masked where there are gaps, if that can be done for less than `limit`.
    fn vectors(&self, runs: &[Segment], limit: u32) -> Option<Schedule> {
        let (start, end) = (runs[0].to, end_of(runs));
        let width = if end - start >= VECTOR as i64 { VECTOR as i64 } else { 16 };
        if self.tuning.isa == Isa::Baseline || runs.len() < 2 || end - start < width || knob("K_VEC", 1) == 0
        {
            return None;
        }
        let (mut schedule, mut done, mut rest) = (Schedule::default(), start, runs);
        while let Some(next) = rest.first() {
            let to = next.to.max(done).min(end - width);
            let sources = sources_of(runs, to..to + width);
            let mask = sources.iter().rev().fold(0, |mask, source| mask << 1 | u32::from(source.is_some()));
            let mask = (i64::from(mask.count_ones()) < width).then_some(mask);
            match sources[0] {
                Some(from)
                    if sources[..width as usize]
                        .iter()
                        .zip(from..)
                        .all(|(source, at)| *source == Some(at)) =>
                {
                    schedule.copy(from, to, width);
                }
                _ if mask.is_some_and(|mask| !self.can_mask(mask)) => return None,
                _ => {
                    let recipe = Recipe::cheapest(&sources, width, &self.readable)?;
                    schedule.cost += recipe.cost() + if mask.is_some() { MASKED_STORE } else { STORE };
                    schedule.moves.push(Move::Vector { recipe, to, width, mask });
                }
            }
            done = to + width;
            // Giving up as soon as the rate is clearly too high keeps code generation quick.
            if schedule.cost >= limit
                || i64::from(schedule.cost) * (end - start) > 2 * i64::from(limit) * (done - start)
            {
                return None;
            }
            rest = &rest[rest.partition_point(|run| run.to + run.len <= done)..];
        }
        Some(schedule)
    }

    fn can_mask(&self, mask: u32) -> bool {
        self.tuning.mask_unit.is_some_and(|unit| {
            let full = (1 << unit) - 1;
            (0..u32::BITS).step_by(unit.into()).all(|at| [0, full].contains(&(mask >> at & full)))
        })
    }
}

fn end_of(runs: &[Segment]) -> i64 {
    runs.last().map_or(0, |run| run.to + run.len)
}

/// For each byte written in `window`, the byte that it comes from.
fn sources_of(runs: &[Segment], window: Range<i64>) -> [Option<i64>; VECTOR] {
    let mut sources = [None; VECTOR];
    let first = runs.partition_point(|run| run.to + run.len <= window.start);
    for run in runs[first..].iter().take_while(|run| run.to < window.end) {
        for at in run.to.max(window.start)..window.end.min(run.to + run.len) {
            sources[(at - window.start) as usize] = Some(run.from + at - run.to);
        }
    }
    sources
}
