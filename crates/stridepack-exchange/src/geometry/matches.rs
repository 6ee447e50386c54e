//! The indices that two parts have in common along one axis.

use std::ops::Range;

use super::axis::Axis;

/// Elements that are consecutive in both parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    /// Its first local index in each part.
    starts: [i64; 2],
    len: i64,
}

/// Some runs, repeated evenly. Two block-cyclic parts meet in a pattern with the period of both, so this stays small
/// however long the axis is.
#[derive(Clone, Debug)]
struct Pattern {
    runs: Vec<Run>,
    repeats: i64,
    /// The local indices from one repeat to the next, in each part.
    steps: [i64; 2],
}

/// A list of common elements, each with its local index in the part that has it and in the part that wants it.
#[derive(Clone, Debug, Default)]
pub struct Matches(Vec<Pattern>);

/// A pattern, as one of the two parts sees it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LocalIndices {
    /// The start and the length of each run.
    pub runs: Vec<(i64, i64)>,
    pub repeats: i64,
    pub step: i64,
}

impl Pattern {
    fn len_of_one(&self) -> i64 {
        self.runs.iter().map(|run| run.len).sum()
    }

    /// Some elements of one repeat.
    fn runs_within(&self, repeat: i64, elements: Range<i64>) -> Vec<Run> {
        let mut before = 0;
        let cut = |run: &Run| {
            let (first, end) = ((elements.start - before).max(0), (elements.end - before).min(run.len));
            before += run.len;
            let starts = [0, 1].map(|side| run.starts[side] + repeat * self.steps[side] + first);
            (first < end).then_some(Run { starts, len: end - first })
        };
        self.runs.iter().filter_map(cut).collect()
    }
}

impl Matches {
    /// The elements of `wants` that `has` holds, once `shift` is added to its global indices.
    pub(super) fn between(has: &Axis, shift: i64, wants: &Axis) -> Self {
        let mut has = *has;
        has.start += shift;
        let (start, end) = (has.start.max(wants.start), has.end().min(wants.end()));
        let mut matches = Self::default();
        let period = (has.step / gcd(has.step, wants.step)).saturating_mul(wants.step);
        let repeats = if period > 1 { (end - start).max(0) / period } else { 0 };
        if repeats > 0 {
            let steps = [has, *wants].map(|axis| period / axis.step * axis.block);
            matches.push(common_runs(&has, wants, start..start + period), repeats, steps);
        }
        matches.push(common_runs(&has, wants, start + repeats * period..end), 1, [0; 2]);
        matches
    }

    fn push(&mut self, mut runs: Vec<Run>, mut repeats: i64, steps: [i64; 2]) {
        if let [only] = &mut runs[..]
            && steps == [only.len; 2]
        {
            (only.len, repeats) = (only.len * repeats, 1);
        }
        match self.0.last_mut() {
            _ if runs.is_empty() || repeats == 0 => {}
            Some(last) if last.repeats == 1 && repeats == 1 => {
                runs.into_iter().for_each(|run| append(&mut last.runs, run))
            }
            _ => self.0.push(Pattern { runs, repeats, steps: if repeats == 1 { [0; 2] } else { steps } }),
        }
    }

    /// All of them, one after another.
    pub(super) fn joined<'a>(lists: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        lists.flat_map(|list| &list.0).for_each(|it| all.push(it.runs.clone(), it.repeats, it.steps));
        all
    }

    pub(super) fn count(&self) -> i64 {
        self.0.iter().map(|pattern| pattern.repeats * pattern.len_of_one()).sum()
    }

    /// The elements in one repeat of its first pattern, if that repeats.
    pub(super) fn period(&self) -> Option<i64> {
        self.0.first().filter(|pattern| pattern.repeats > 1).map(Pattern::len_of_one)
    }

    pub(super) fn longest_run(&self) -> i64 {
        self.0.iter().flat_map(|pattern| &pattern.runs).map(|run| run.len).max().unwrap_or(0)
    }

    /// The elements at these places in the list.
    pub(super) fn slice(&self, places: Range<i64>) -> Self {
        let (mut part, mut before) = (Self::default(), 0);
        for pattern in &self.0 {
            let len = pattern.len_of_one();
            let (mut at, end) =
                ((places.start - before).max(0), (places.end - before).min(pattern.repeats * len));
            before += pattern.repeats * len;
            while at < end {
                let (repeat, within) = (at / len, at % len);
                let taken = (len - within).min(end - at);
                let repeats = if within == 0 { (end - at) / taken } else { 1 };
                part.push(pattern.runs_within(repeat, within..within + taken), repeats, pattern.steps);
                at += repeats * taken;
            }
        }
        part
    }

    /// The first element's local index on one side, and all the indices there, counted from that one.
    pub fn seen_from(&self, side: usize) -> (i64, Vec<LocalIndices>) {
        let first = self.0[0].runs[0].starts[side];
        let seen = |pattern: &Pattern| LocalIndices {
            runs: pattern.runs.iter().map(|run| (run.starts[side] - first, run.len)).collect(),
            repeats: pattern.repeats,
            step: pattern.steps[side],
        };
        (first, self.0.iter().map(seen).collect())
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn append(runs: &mut Vec<Run>, run: Run) {
    match runs.last_mut() {
        Some(last) if last.starts.map(|start| start + last.len) == run.starts => last.len += run.len,
        _ => runs.push(run),
    }
}

/// Those within a range of global indices. Each side in turn skips to the other's next stretch.
fn common_runs(has: &Axis, wants: &Axis, Range { start: mut at, end }: Range<i64>) -> Vec<Run> {
    let mut runs = Vec::new();
    while at < end
        && let (Some(held), Some(wanted)) = (has.stretch_from(at), wants.stretch_from(at))
    {
        at = held.global.max(wanted.global);
        if held.global == wanted.global && at < end {
            let len = held.len.min(wanted.len).min(end - at);
            append(&mut runs, Run { starts: [held.local, wanted.local], len });
            at += len;
        }
    }
    runs
}

#[cfg(test)]
pub(super) mod tests {
    use fastrand::Rng;

    use super::*;

    pub fn any_axis(rng: &mut Rng, most: i64) -> Axis {
        let (whole, block) = (Axis::whole(rng.i64(-9..9), rng.i64(1..most), rng.i64(1..99)), rng.i64(1..7));
        whole.dealt(block, rng.i64(1..4), rng.i64(0..block))
    }

    pub fn listed(matches: &Matches) -> Vec<[i64; 2]> {
        let [has, wants] = [0, 1].map(|side| {
            let (first, patterns) =
                if matches.count() > 0 { matches.seen_from(side) } else { (0, Vec::new()) };
            let mut indices = Vec::new();
            for LocalIndices { runs, repeats, step } in patterns {
                for origin in (0..repeats).map(|repeat| first + repeat * step) {
                    indices
                        .extend(runs.iter().flat_map(|&(start, len)| origin + start..origin + start + len));
                }
            }
            indices
        });
        has.into_iter().zip(wants).map(<[i64; 2]>::from).collect()
    }

    #[test]
    fn matches_and_their_slices_are_the_common_indices() {
        for seed in 0..3000 {
            let mut rng = Rng::with_seed(seed);
            let (has, wants, shift) = (any_axis(&mut rng, 90), any_axis(&mut rng, 90), rng.i64(-20..20));
            let pairs = (0..has.len).flat_map(|held| (0..wants.len).map(move |wanted| [held, wanted]));
            let common: Vec<_> =
                pairs.filter(|&[held, wanted]| has.global(held) + shift == wants.global(wanted)).collect();
            let matches = Matches::between(&has, shift, &wants);
            assert_eq!(listed(&matches), common, "{has:?} {shift} {wants:?}");
            let start = rng.usize(0..=common.len());
            let end = rng.usize(start..=common.len());
            assert_eq!(listed(&matches.slice(start as i64..end as i64)), common[start..end], "seed {seed}");
        }
    }

    #[test]
    fn the_list_does_not_grow_with_the_axis() {
        let [has, wants] = [2, 3].map(|block| Axis::whole(0, 1 << 50, 8).dealt(block, 2, 0));
        let matches = Matches::between(&has, 0, &wants);
        assert!(matches.count() > 1 << 48 && matches.0.iter().map(|it| it.runs.len()).sum::<usize>() < 8);
    }
}
