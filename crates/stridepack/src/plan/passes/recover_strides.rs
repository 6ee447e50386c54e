//! Finds the stretches of a list that are one pattern repeated at a constant stride.
//!
//! The pattern is searched in its turn by the caller, which gives nested loops. The time is linear in the list.

use std::ops::Range;

use super::SHORT_LIST;

/// A stretch that is not the whole list must hold this share of it, which bounds the number of stretches.
const LEAST_SHARE: usize = 8;

/// The places, evenly spread, from which a stretch is looked for.
const PROBES: usize = 4;

pub(super) trait Entries {
    fn offset(&self, i: usize) -> i64;

    /// Whether two entries differ in nothing but their offsets.
    fn alike(&self, i: usize, j: usize) -> bool;

    fn distance(&self, i: usize, j: usize) -> i64 {
        self.offset(j).wrapping_sub(self.offset(i))
    }
}

pub(super) enum Stretch {
    Periodic { pattern: Range<usize>, repeats: u64, stride: i64 },
    Irregular(Range<usize>),
}

/// Splits entries `0..len` into stretches, in order.
pub(super) fn stretches<E: Entries + ?Sized>(entries: &E, len: usize) -> Vec<Stretch> {
    let least = if len <= SHORT_LIST { 3 } else { (len / LEAST_SHARE).max(2 * SHORT_LIST) };
    let mut found = Vec::new();
    split(entries, 0..len, least.min(len), &mut found);
    found
}

fn split<E: Entries + ?Sized>(entries: &E, range: Range<usize>, least: usize, found: &mut Vec<Stretch>) {
    if range.is_empty() {
        return;
    }
    let probe = |k: usize| {
        // Irregular lists pay for every trial, so the later probes look only for short patterns.
        let trials = if k == 0 {
            (range.len() / 32).clamp(2 * SHORT_LIST, 1024)
        } else {
            (range.len() / 64).clamp(4, 64)
        };
        let from = range.start + k * range.len() / PROBES;
        let (period, end) = longest_repetition(entries, from..range.end, trials)?;
        let stride = entries.distance(from, from + period);
        let start =
            from - (range.start..from).rev().take_while(|&i| repeats(entries, i, period, stride)).count();
        let count = (end - start) / period;
        (count * period >= least).then_some((start, period, count, stride))
    };
    let Some((start, period, count, stride)) = (0..PROBES).find_map(probe) else {
        return found.push(Stretch::Irregular(range));
    };
    split(entries, range.start..start, least, found);
    found.push(Stretch::Periodic { pattern: start..start + period, repeats: count as u64, stride });
    split(entries, start + count * period..range.end, least, found);
}

fn repeats<E: Entries + ?Sized>(entries: &E, i: usize, period: usize, stride: i64) -> bool {
    entries.distance(i, i + period) == stride && entries.alike(i, i + period)
}

/// The period whose whole repeats cover the most from the range's start, and where it stops holding.
fn longest_repetition<E: Entries + ?Sized>(
    entries: &E,
    range: Range<usize>,
    trials: usize,
) -> Option<(usize, usize)> {
    let Range { start, end } = range;
    let (mut period, mut compared, mut covered, mut best) = (1, 0, 0, None);
    for _ in 0..trials {
        if 2 * period > end - start || compared > 4 * (end - start) {
            break;
        }
        let stride = entries.distance(start, start + period);
        let held = (start..end - period).take_while(|&i| repeats(entries, i, period, stride)).count();
        if held >= period && (held / period + 1) * period > covered {
            (covered, best) = ((held / period + 1) * period, Some((period, start + period + held)));
        }
        compared += held;
        // By the theorem of Fine and Wilf, no period up to `held` gets past the entry that broke this one.
        period = period.max(held) + 1;
    }
    best
}

#[cfg(test)]
mod tests {
    use crate::plan::passes::plan_of;

    fn listed(offsets: impl IntoIterator<Item = i64>) -> String {
        plan_of(&format!("hindexed_block(1, {:?}, float64)", offsets.into_iter().collect::<Vec<_>>()))
    }

    #[test]
    fn evenly_spaced_indices_reach_the_same_plan_as_a_vector() {
        let plan = plan_of("hindexed_block(2, [0, 48, 96, 144], float64)");
        assert_eq!(plan, "loop 4 stride 48 { run 16 }");
        assert_eq!(plan, plan_of("vector(4, 2, 6, float64)"));
    }

    #[test]
    fn three_nested_strides_reach_the_same_plan_as_a_slice() {
        let offsets = (1..8)
            .flat_map(|k| (2..7).flat_map(move |j| (0..6).map(move |i| 8 * (k * 130 + j * 13 + 2 * i))));
        let plan = listed(offsets);
        assert_eq!(plan, "at 1248: loop 7 stride 1040 { loop 5 stride 104 { loop 6 stride 16 { run 8 } } }");
        assert_eq!(plan, plan_of("float64[9, 10, 13][1:8, 2:7, :12:2]"));
    }

    #[test]
    fn a_stray_entry_leaves_a_loop_on_each_side() {
        let offsets = (0..100).map(|i| 16 * i).chain([7000]).chain((0..60).map(|i| 9000 - 24 * i));
        assert_eq!(
            listed(offsets),
            "seq { 0: loop 100 stride 16 { run 8 }; 7000: run 8; 9000: loop 60 stride -24 { run 8 } }"
        );
    }

    #[test]
    fn records_spelled_field_by_field_become_a_loop_over_one_record() {
        let lengths: Vec<i64> = (0..50).flat_map(|_| [4, 8, 1]).collect();
        let offsets: Vec<i64> = (0..50).flat_map(|i| [24 * i, 24 * i + 8, 24 * i + 16]).collect();
        let plan = plan_of(&format!("hindexed({lengths:?}, {offsets:?}, byte)"));
        assert_eq!(plan, "loop 50 stride 24 { seq { 0: run 4; 8: run 9 } }");
        assert_eq!(plan, plan_of("contiguous(50, struct([1, 1, 1], [0, 8, 16], [int32, float64, char]))"));
    }
}
