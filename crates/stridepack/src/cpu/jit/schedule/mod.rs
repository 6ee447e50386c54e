//! Chooses the moves for a straight-line block of runs.
//!
//! Each stretch of the side written is covered either run by run or by vectors that `assemble` shuffles
//! together, whichever costs less. Stores touch only the runs' own bytes. Loads may span a gap, but only one
//! between two runs of the block and shorter than a page, so that every page read holds some of the map.

mod assemble;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::assemble::Sources;
pub(super) use self::assemble::{Recipe, VECTOR, WIDE};
use crate::config::Isa;
use crate::cpu::task::Conditions;
use crate::element::Action;
use crate::machine::{CodeStyle, Machine, WorkingSet};
use crate::nest::Segment;
use crate::plan::gcd;
use crate::sys::hardware::{CACHE_LINE, PAGE};

const LANE: i64 = 16;

/// The unit of all costs. Those of stores are in the machine's table.
const LOAD: u32 = 1;
/// What a reduction adds to a vector's cost: it loads the target, clears the gaps and combines.
const VECTOR_REDUCTION: u32 = LOAD + 2;

#[derive(Clone, Debug)]
pub(super) enum Move {
    /// A load and a store of 1, 2, 4, 8, 16, 32 or 64 bytes.
    Copy { from: i64, to: i64, width: i64, action: Action },
    /// Stores 16, 32 or 64 bytes; with a mask, only those whose bits are set. The recipe does any swapping, so the
    /// action is a copy or, for 64 bytes, a reduction.
    Vector { recipe: Recipe, to: i64, width: i64, mask: Option<u64>, action: Action },
}

/// Moves that must run in this order, as a later one may correct what an earlier one wrote.
#[derive(Clone, Debug, Default)]
pub(super) struct Schedule {
    pub moves: Vec<Move>,
    cost: u32,
}

impl Schedule {
    pub fn of(runs: &[Segment], conditions: &Conditions) -> Self {
        let (mut runs, settings) = (runs.to_vec(), &conditions.settings);
        runs.sort_unstable_by_key(|run| run.from);
        let (readable, sparse_reads) = (Readable::new(&runs), is_sparse(&runs, |run| run.from));
        runs.sort_unstable_by_key(|run| run.to);
        // Merge runs that overlap or contain one another, as a ragged list's can: the scheduler needs disjoint runs.
        runs.dedup_by(|run, kept| {
            let start = run.to - kept.to;
            let joins = start <= kept.len && start == run.from - kept.from && kept.action == run.action;
            if joins {
                kept.len = kept.len.max(start + run.len);
            }
            joins
        });
        let scheduler = Scheduler {
            readable,
            sparse_reads,
            sparse_writes: is_sparse(&runs, |run| run.to),
            few_sets: hits_few_sets(&runs, settings.machine),
            conditions,
        };
        let mut schedule = Self::default();
        for cluster in runs.chunk_by(|a, b| b.to - (a.to + a.len) < VECTOR as i64) {
            let mut by_stretch = Self::default();
            cluster
                .chunk_by(|a, b| a.to + a.len == b.to)
                .for_each(|stretch| by_stretch.extend(scheduler.stretch(stretch)));
            let masked = settings.mask_unit().and_then(|_| scheduler.shuffled(cluster, by_stretch.cost));
            schedule.extend(masked.unwrap_or(by_stretch));
        }
        schedule
    }

    /// `trips` consecutive trips of a loop over `runs`.
    pub fn of_trips(runs: &[Segment], trips: u64, [from, to]: [i64; 2], conditions: &Conditions) -> Self {
        let trip = |i: i64| {
            runs.iter().map(move |run| Segment { from: run.from + i * from, to: run.to + i * to, ..*run })
        };
        Self::of(&(0..trips as i64).flat_map(trip).collect::<Vec<_>>(), conditions)
    }

    /// The number of trips, up to `most`, that is cheapest to schedule together, and their schedule.
    pub fn unrolled(runs: &[Segment], strides: [i64; 2], most: u64, conditions: &Conditions) -> (u64, Self) {
        let machine = conditions.settings.machine;
        let moves: u64 = runs.iter().map(|run| (run.len as u64).div_ceil(VECTOR as u64)).sum();
        let trips_for = |wanted: u64| {
            (1 << (conditions.settings.style.unrolling(wanted) / moves).max(1).ilog2()).min(most)
        };
        let widest = strides[0].unsigned_abs().max(strides[1].unsigned_abs());
        // Outside the caches, do not unroll: each move then keeps the short stride that the hardware prefetcher follows
        // best.
        if conditions.working_set != WorkingSet::Cached
            && conditions.settings.style != CodeStyle::Unrolled
            && machine.rolled_strides.contains(&widest)
            && runs.iter().all(|run| run.len >= VECTOR as i64)
        {
            return (1, Self::of(runs, conditions));
        }
        if widest > 2 * CACHE_LINE {
            let few_sets = strides.iter().any(|stride| stride % machine.few_sets_stride == 0);
            let trips = if few_sets {
                trips_for(machine.few_sets_pass_moves).max(2).min(most)
            } else {
                trips_for(machine.far_pass_moves)
                    .min(conditions.settings.style.unrolling(machine.far_pass_trips))
            };
            return (trips, Self::of_trips(runs, trips, strides, conditions));
        }
        let plain = trips_for(machine.near_pass_moves);
        // `whole` trips write a whole number of vectors. Shuffles do best with at least two of those in a pass.
        let (written, vector) =
            (strides[1].unsigned_abs().max(1), conditions.settings.vector_width().max(32) as u64);
        let whole = vector / gcd(written, vector);
        let twice = whole * (2 * vector).div_ceil(whole * written);
        let longer = [twice, whole]
            .into_iter()
            .find(|trips| trips * moves <= machine.shuffled_pass_moves)
            .unwrap_or(trips_for(machine.block_moves));
        let short = Self::of_trips(runs, plain, strides, conditions);
        if longer > plain && longer <= most {
            let long = Self::of_trips(runs, longer, strides, conditions);
            // Unroll further only to save at least an eighth, since that costs more code and a longer remainder loop.
            if 8 * u64::from(long.cost + machine.loop_cost) * plain
                < 7 * u64::from(short.cost + machine.loop_cost) * longer
            {
                return (longer, long);
            }
        }
        (plain, short)
    }

    fn copy(&mut self, from: i64, to: i64, width: i64, action: Action, machine: &Machine) {
        self.moves.push(Move::Copy { from, to, width, action });
        self.cost += LOAD + store_cost(width, false, machine) + u32::from(action != Action::Copy);
    }

    fn extend(&mut self, more: Self) {
        self.moves.extend(more.moves);
        self.cost += more.cost;
    }
}

fn store_cost(width: i64, is_masked: bool, machine: &Machine) -> u32 {
    let store = if is_masked { machine.masked_store_cost } else { machine.store_cost };
    store + if width == WIDE as i64 { machine.wide_store_cost } else { 0 }
}

/// The ranges of the side read that any load may touch, in order: the runs, and the short gaps between them.
struct Readable(Vec<Range<i64>>);

impl Readable {
    fn new(runs: &[Segment]) -> Self {
        let mut ranges: Vec<Range<i64>> = Vec::new();
        for run in runs {
            match ranges.last_mut() {
                Some(last) if run.from - last.end < PAGE as i64 => {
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

/// Whether most runs, given in order on one side, have cache lines to themselves there.
fn is_sparse(runs: &[Segment], side: fn(&Segment) -> i64) -> bool {
    let far =
        runs.windows(2).filter(|pair| side(&pair[1]) - side(&pair[0]) - pair[0].len >= CACHE_LINE as i64);
    2 * far.count() >= runs.len()
}

/// Whether the runs written all start in the same few sets of the first cache.
fn hits_few_sets(runs: &[Segment], machine: &Machine) -> bool {
    runs.len() > 1 && runs.iter().all(|run| (run.to - runs[0].to) % machine.few_sets_stride == 0)
}

struct Scheduler<'a> {
    readable: Readable,
    sparse_reads: bool,
    sparse_writes: bool,
    few_sets: bool,
    conditions: &'a Conditions,
}

impl Scheduler<'_> {
    fn machine(&self) -> &'static Machine {
        self.conditions.settings.machine
    }

    /// The cheapest schedule for runs that are contiguous in the target.
    fn stretch(&self, runs: &[Segment]) -> Schedule {
        let plain = self.run_by_run(runs);
        let best = self.inserted(runs, plain.cost).unwrap_or(plain);
        self.shuffled(runs, best.cost).unwrap_or(best)
    }

    /// A move that straddles two cache lines is slow where both miss. So outside the caches, short runs that lie far
    /// apart take narrow moves (as in the `lu_y` benchmark), and so do stores that hit few cache sets (`pencil`).
    fn widest_move(&self, len: i64, action: Action) -> i64 {
        let is_isolated = (self.sparse_reads || self.sparse_writes) && len < CACHE_LINE as i64;
        let narrow = self.conditions.working_set != WorkingSet::Cached
            && (is_isolated || (self.few_sets && len <= self.conditions.settings.machine.longest_narrow_run));
        let settings = &self.conditions.settings;
        match action {
            _ if narrow != (settings.style == CodeStyle::OtherWidth) => LANE,
            Action::Copy => settings.vector_width(),
            _ => settings.vector_width().min(VECTOR as i64),
        }
    }

    /// Loads single elements into a vector, to make fewer stores. That usually helps only with data in the caches.
    fn inserted(&self, runs: &[Segment], limit: u32) -> Option<Schedule> {
        ((self.conditions.working_set == WorkingSet::Cached)
            != (self.conditions.settings.style == CodeStyle::OtherInserts))
            .then(|| self.vectors(runs, LANE, limit, Recipe::insert))?
    }

    /// Loads whole vectors and shuffles them. For sparse runs, such loads would fetch cache lines that are not needed.
    fn shuffled(&self, runs: &[Segment], limit: u32) -> Option<Schedule> {
        let settings = &self.conditions.settings;
        if self.sparse_reads || settings.style == CodeStyle::NoShuffles {
            return None;
        }
        let are_aligned = settings.style == CodeStyle::AlignedLoads;
        let permuted = (settings.vector_width() == WIDE as i64).then(|| {
            self.vectors(runs, WIDE as i64, limit, |sources| {
                Recipe::permute(sources, &self.readable, are_aligned)
            })
        });
        let width = if end_of(runs) - runs[0].to >= VECTOR as i64 { VECTOR as i64 } else { LANE };
        permuted.flatten().or_else(|| {
            self.vectors(runs, width, limit, |sources| {
                let blends = are_aligned && width == VECTOR as i64;
                let blend = blends.then(|| Recipe::blend(sources, &self.readable, true)).flatten();
                blend.or_else(|| Recipe::cheapest(sources, width, &self.readable))
            })
        })
    }

    fn run_by_run(&self, runs: &[Segment]) -> Schedule {
        // A load that is wider than a sparse run can fetch a cache line that nothing needs (benchmark `wrf_x`).
        let may_overread = !self.sparse_reads || self.conditions.working_set == WorkingSet::Cached;

        let (end, mut schedule) = (end_of(runs), Schedule::default());
        for &Segment { from, to, len, action } in runs {
            let widest = self.widest_move(len, action);
            // A move may be wider than its run if the following runs overwrite the extra bytes.
            let wide = rounded_up(len);
            if may_overread
                && action.is_repeatable()
                && wide <= LANE
                && to + wide <= end
                && from + wide <= self.readable.around(from).end
            {
                schedule.copy(from, to, wide, action, self.machine());
            } else {
                cover(len, widest, action)
                    .for_each(|(at, width)| schedule.copy(from + at, to + at, width, action, self.machine()));
            }
        }
        schedule
    }

    /// Covers the runs with vectors, masked where there are gaps, if that can be done for less than `limit`.
    fn vectors(
        &self,
        runs: &[Segment],
        width: i64,
        limit: u32,
        recipe: impl Fn(&Sources) -> Option<Recipe>,
    ) -> Option<Schedule> {
        let (start, end) = (runs[0].to, end_of(runs));
        if self.conditions.settings.isa == Isa::Baseline || runs.len() < 2 || end - start < width {
            return None;
        }
        let action = vector_action(runs, width)?;
        let (mut schedule, mut done, mut rest) = (Schedule::default(), start, runs);
        let has_gaps = runs.iter().map(|run| run.len).sum::<i64>() < end - start;
        while let Some(next) = rest.first() {
            let to = match next.to.max(done) {
                // Masked stores start a multiple of their width apart, so none straddles a line unless the first does.
                // Nor do they overlap, which would reduce an element twice.
                to if width == WIDE as i64 && (has_gaps || action != Action::Copy) => {
                    to - (to - start) % width
                }
                to => to.min(end - width),
            };
            let sources = &sources_of(runs, to..to + width)[..width as usize];
            let mask = sources.iter().rev().fold(0, |mask, source| mask << 1 | u64::from(source.is_some()));
            let mask = (i64::from(mask.count_ones()) < width).then_some(mask);
            match sources[0] {
                Some(from)
                    if action == Action::Copy
                        && sources.iter().zip(from..).all(|(source, at)| *source == Some(at)) =>
                {
                    schedule.copy(from, to, width, Action::Copy, self.machine());
                }
                _ if mask.is_some_and(|mask| !self.can_mask(mask)) => return None,
                _ => {
                    let recipe = recipe(sources)?;
                    schedule.cost += recipe.cost() + store_cost(width, mask.is_some(), self.machine());
                    schedule.cost += if action == Action::Copy { 0 } else { VECTOR_REDUCTION };
                    schedule.moves.push(Move::Vector { recipe, to, width, mask, action });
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

    fn can_mask(&self, mask: u64) -> bool {
        self.conditions.settings.mask_unit().is_some_and(|unit| {
            let full = (1 << unit) - 1;
            (0..u64::BITS).step_by(unit.into()).all(|at| [0, full].contains(&(mask >> at & full)))
        })
    }
}

/// The action of the vectors that cover `runs`, if any can. Only those of 64 bytes reduce, as they can mask their loads.
fn vector_action(runs: &[Segment], width: i64) -> Option<Action> {
    let Segment { to: start, action, .. } = runs[0];
    let fills_lanes = |run: &Segment| run.action == action && (run.to - start) % action.unit() as i64 == 0;
    match action {
        Action::Copy | Action::Swap { .. } => Some(Action::Copy),
        Action::Combine { .. } if width == WIDE as i64 && runs.iter().all(fills_lanes) => Some(action),
        _ => None,
    }
}

fn rounded_up(len: i64) -> i64 {
    (len as u64).next_power_of_two() as i64
}

/// The offset and the width, a power of two up to `widest`, of each move that covers a run. The last overlaps the
/// one before where the action allows it.
pub(super) fn cover(len: i64, widest: i64, action: Action) -> impl Iterator<Item = (i64, i64)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let left = Some(len - done).filter(|&left| left > 0)?;
        let width =
            if done > 0 && action.is_repeatable() { rounded_up(left) } else { 1 << left.ilog2() }.min(widest);
        let at = done.min(len - width);
        done = at + width;
        Some((at, width))
    })
}

fn end_of(runs: &[Segment]) -> i64 {
    runs.last().map_or(0, |run| run.to + run.len)
}

/// For each byte written in `window`, the byte that it comes from.
fn sources_of(runs: &[Segment], window: Range<i64>) -> [Option<i64>; WIDE] {
    let mut sources = [None; WIDE];
    let first = runs.partition_point(|run| run.to + run.len <= window.start);
    for run in runs[first..].iter().take_while(|run| run.to < window.end) {
        let reversal = if let Action::Swap { unit } = run.action { i64::from(unit) - 1 } else { 0 };
        for at in run.to.max(window.start)..window.end.min(run.to + run.len) {
            sources[(at - window.start) as usize] = Some(run.from + ((at - run.to) ^ reversal));
        }
    }
    sources
}
