//! Adds up the ranks of a job. The fields are the keys of `report --json`.
//!
//! Calls and bytes are totals over all ranks. Times are means, so that they compare with the run time.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use stridepack_profile::{Run, Tally};

use super::job::Job;

#[derive(Serialize)]
pub struct Summary {
    pub program: String,
    pub mpi: String,
    pub ranks: usize,
    /// The run time of the slowest rank.
    pub seconds: f64,
    /// The time spent in calls with derived types.
    pub seconds_in_calls: f64,
    pub seconds_saved: f64,
    pub seconds_all_ranks_would_save: f64,
    pub kinds: Vec<Kind>,
    pub balance: Balance,
    /// The costliest first.
    pub types: Vec<Type>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Calls {
    pub calls: u64,
    pub bytes: u64,
    pub seconds: f64,
}

#[derive(Default, Serialize)]
pub struct Kind {
    pub kind: String,
    pub converted: Calls,
    pub passed: Calls,
}

#[derive(Serialize)]
pub struct Type {
    pub notation: String,
    /// Where the program committed it.
    pub places: Vec<String>,
    /// How many ranks used the type.
    pub ranks: usize,
    pub seconds: f64,
    pub seconds_saved: f64,
    pub converted: Calls,
    /// The costliest first.
    pub passed: Vec<Passed>,
}

/// The calls that were passed through to the MPI unconverted, for one reason.
#[derive(Serialize)]
pub struct Passed {
    pub reason: String,
    #[serde(flatten)]
    pub calls: Calls,
}

/// The ranks with the least, the median and the most time in calls with derived types.
#[derive(Serialize)]
pub struct Balance {
    pub least: RankTime,
    pub median: RankTime,
    pub most: RankTime,
}

#[derive(Clone, Copy, Serialize)]
pub struct RankTime {
    pub rank: usize,
    pub seconds: f64,
}

#[derive(Default)]
struct TypeTotals<'a> {
    places: BTreeSet<&'a str>,
    ranks: BTreeSet<usize>,
    seconds_saved: f64,
    converted: Calls,
    passed: BTreeMap<&'a str, Calls>,
}

impl Calls {
    fn add(&mut self, tally: &Tally, ranks: f64) {
        self.calls = self.calls.saturating_add(tally.calls);
        self.bytes = self.bytes.saturating_add(tally.bytes);
        self.seconds += tally.seconds / ranks;
    }
}

/// Sums times. Unlike `Iterator::sum`, it gives 0.0 and not -0.0 for an empty list.
fn total(seconds: impl Iterator<Item = f64>) -> f64 {
    seconds.fold(0.0, |total, more| total + more)
}

impl Summary {
    pub fn of(job: &Job) -> Self {
        let ranks = job.runs.len() as f64;
        let (mut kinds, mut types) = (BTreeMap::<&str, Kind>::new(), BTreeMap::<&str, TypeTotals>::new());
        for (rank, run) in job.runs.iter().enumerate() {
            for used in &run.types {
                let totals = types.entry(&used.notation).or_default();
                totals.ranks.insert(rank);
                totals.places.extend(used.places.iter().map(String::as_str));
                totals.seconds_saved -= used.seconds_preparing / ranks;
                for tally in &used.tallies {
                    let kind = kinds.entry(&tally.kind).or_default();
                    let sums = match &tally.reason {
                        None => [&mut kind.converted, &mut totals.converted],
                        Some(reason) => [&mut kind.passed, totals.passed.entry(reason).or_default()],
                    };
                    sums.into_iter().for_each(|calls| calls.add(tally, ranks));
                    totals.seconds_saved += tally.seconds_saved / ranks;
                }
            }
        }
        let mut kinds: Vec<_> =
            kinds.into_iter().map(|(name, kind)| Kind { kind: name.into(), ..kind }).collect();
        let time_of = |kind: &Kind| kind.converted.seconds + kind.passed.seconds;
        kinds.sort_by(|a, b| time_of(b).total_cmp(&time_of(a)));
        let mut types: Vec<_> = types.into_iter().map(|(notation, totals)| totals.named(notation)).collect();
        types.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        Self {
            program: job.program.clone(),
            mpi: job.mpi.clone(),
            ranks: job.runs.len(),
            seconds: job.runs.iter().map(|run| run.seconds).fold(0.0, f64::max),
            seconds_in_calls: total(kinds.iter().map(time_of)),
            seconds_saved: total(types.iter().map(|each| each.seconds_saved)),
            seconds_all_ranks_would_save: total(
                job.runs.iter().map(|run| run.seconds_all_ranks_would_save / ranks),
            ),
            kinds,
            balance: Balance::of(&job.runs),
            types,
        }
    }
}

impl TypeTotals<'_> {
    fn named(self, notation: &str) -> Type {
        let Self { places, ranks, seconds_saved, converted, passed } = self;
        let mut passed: Vec<_> =
            passed.into_iter().map(|(reason, calls)| Passed { reason: reason.into(), calls }).collect();
        passed.sort_by(|a, b| b.calls.seconds.total_cmp(&a.calls.seconds));
        let seconds = converted.seconds + total(passed.iter().map(|each| each.calls.seconds));
        let places = places.into_iter().map(String::from).collect();
        Type {
            notation: notation.into(),
            places,
            ranks: ranks.len(),
            seconds,
            seconds_saved,
            converted,
            passed,
        }
    }
}

impl Balance {
    fn of(runs: &[Run]) -> Self {
        let in_calls =
            |run: &Run| total(run.types.iter().flat_map(|used| &used.tallies).map(|tally| tally.seconds));
        let mut times: Vec<_> =
            runs.iter().enumerate().map(|(rank, run)| RankTime { rank, seconds: in_calls(run) }).collect();
        times.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let last = times.len() - 1;
        Self { least: times[0], median: times[last / 2], most: times[last] }
    }
}
