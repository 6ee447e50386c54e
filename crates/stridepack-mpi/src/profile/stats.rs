//! The calls, bytes and times of each layout, for the report and the profile.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stridepack::Datatype;

use super::comparison::Comparison;
use super::outcome::{Reason, Role};
use super::places::Place;
use crate::sync::lock;

/// This many of the costliest layouts are listed by name. The rest are summed in one entry.
const MAX_LISTED: usize = 200;
/// Once there are this many entries, the cheapest of those no longer in use are merged, so that memory stays bounded.
const MAX_KEPT: usize = 4096;
const MAX_PLACES: usize = 4;
const OTHERS: &str = "(all others)";
const LIST_ENTRIES_SHOWN: usize = 8;
const LONGEST_NOTATION: usize = 600;

/// Why some calls were passed through, or `None` if they were converted; and their kind.
pub type Outcome = (Option<Reason>, Role);

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub calls: u64,
    pub bytes: u64,
    /// The time in our own packs and unpacks.
    pub packing: Duration,
    /// The time in the whole calls.
    pub time: Duration,
    pub seconds_saved: f64,
}

#[derive(Clone, Default)]
pub struct Totals {
    pub tallies: BTreeMap<Outcome, Tally>,
    pub preparing: Duration,
    /// The latest calibration: its bytes, the host's time and ours.
    pub calibration: Option<(usize, Duration, Duration)>,
    /// The first few places that committed such a type.
    pub places: Vec<Place>,
    /// For its operations of each kind and power of two in size.
    comparisons: BTreeMap<(Role, u32), Arc<Comparison>>,
    credits: Vec<Credit>,
}

/// A type's part in the converted operations of one comparison. In a collective, the comparison may belong to another
/// type.
#[derive(Clone)]
struct Credit {
    comparison: Arc<Comparison>,
    role: Role,
    bytes: f64,
    estimated_seconds: f64,
}

/// The totals of all the datatypes that have one description.
#[derive(Default)]
pub struct TypeStats(Mutex<Totals>);

struct StatsTable {
    /// Keyed by notation, and by a hash that tells apart types whose notation was truncated.
    named: BTreeMap<(String, u64), Arc<TypeStats>>,
    others: Option<Totals>,
    merge_at: usize,
}

static STATS: Mutex<StatsTable> =
    Mutex::new(StatsTable { named: BTreeMap::new(), others: None, merge_at: MAX_KEPT });

/// For the calls that `--all-ranks` would speed up, in a job without it: their estimated nanoseconds, and its gain.
static UNSHARED_TIME: AtomicU64 = AtomicU64::new(0);
static MISSED_GAIN: AtomicU64 = AtomicU64::new(0);

pub fn note_missed_sharing(time: f32, gain: f32) {
    if gain > 0.0 {
        UNSHARED_TIME.fetch_add(time as u64, Relaxed);
        MISSED_GAIN.fetch_add(gain as u64, Relaxed);
    }
}

/// The time that `--all-ranks` would have saved. If the calls ran faster than estimated, the gain is scaled down to
/// match.
pub(super) fn missed_by_not_sharing() -> Duration {
    let measured: Duration = listed().iter().map(|(_, totals)| totals.time()).sum();
    let (time, gain) = (UNSHARED_TIME.load(Relaxed), MISSED_GAIN.load(Relaxed));
    measured.min(Duration::from_nanos(time)).mul_f64(gain as f64 / time.max(1) as f64)
}

pub fn notation(datatype: &Datatype) -> String {
    let mut text = format!("{datatype:.LIST_ENTRIES_SHOWN$}");
    if text.len() > LONGEST_NOTATION {
        text.replace_range(text.floor_char_boundary(LONGEST_NOTATION).., "...");
    }
    text
}

impl Totals {
    fn time(&self) -> Duration {
        self.tallies.values().map(|tally| tally.time).sum()
    }

    fn add(&mut self, outcome: Outcome, more: Tally) {
        let tally = self.tallies.entry(outcome).or_default();
        tally.calls += more.calls;
        tally.bytes = tally.bytes.saturating_add(more.bytes);
        tally.packing += more.packing;
        tally.time += more.time;
        tally.seconds_saved += more.seconds_saved;
    }

    /// A copy whose tallies include what the credits are worth: as measured, or else as estimated.
    fn settled(&self) -> Self {
        let mut totals = Self { comparisons: BTreeMap::new(), credits: Vec::new(), ..self.clone() };
        for Credit { comparison, role, bytes, estimated_seconds } in &self.credits {
            let seconds_saved = comparison.seconds_saved(*bytes).unwrap_or(*estimated_seconds);
            totals.add((None, *role), Tally { seconds_saved, ..Tally::default() });
        }
        totals
    }

    fn absorb(&mut self, other: &Self) {
        other.tallies.iter().for_each(|(&outcome, &tally)| self.add(outcome, tally));
        self.preparing += other.preparing;
    }
}

impl TypeStats {
    pub fn named(name: String, hash: u64) -> Arc<Self> {
        let mut table = lock(&STATS);
        if table.named.len() >= table.merge_at {
            table.merge_cheapest();
        }
        table.named.entry((name, hash)).or_default().clone()
    }

    /// Records one pack or unpack of a converted call.
    #[cold]
    pub fn moved(&self, role: Role, bytes: usize, packing: Duration) {
        self.add((None, role), Tally { calls: 1, bytes: bytes as u64, packing, ..Tally::default() });
    }

    pub fn committed_at(&self, place: Place) {
        let places = &mut lock(&self.0).places;
        if places.len() < MAX_PLACES && !places.contains(&place) {
            places.push(place);
        }
    }

    pub(super) fn comparison(&self, role: Role, bytes: usize) -> Arc<Comparison> {
        lock(&self.0).comparisons.entry((role, bytes.max(1).ilog2())).or_default().clone()
    }

    /// Records that `bytes` of this type are converted, in an operation that `comparison` times if there is one.
    pub(super) fn credit(
        &self,
        comparison: Option<&Arc<Comparison>>,
        role: Role,
        bytes: usize,
        seconds_saved: f64,
    ) {
        let mut totals = lock(&self.0);
        let Some(comparison) = comparison else {
            return totals.add((None, role), Tally { seconds_saved, ..Tally::default() });
        };
        let credits = &mut totals.credits;
        let is_same = |credit: &Credit| Arc::ptr_eq(&credit.comparison, comparison) && credit.role == role;
        let credit = match credits.iter().rposition(is_same) {
            Some(position) => &mut credits[position],
            None => credits.push_mut(Credit {
                comparison: comparison.clone(),
                role,
                bytes: 0.0,
                estimated_seconds: 0.0,
            }),
        };
        credit.bytes += bytes as f64;
        credit.estimated_seconds += seconds_saved;
    }

    /// Records time spent on reading, committing or calibrating the type.
    pub fn prepared(&self, time: Duration) {
        lock(&self.0).preparing += time;
    }

    pub fn calibrated(&self, bytes: usize, host: Duration, ours: Duration) {
        lock(&self.0).calibration = Some((bytes, host, ours));
    }

    pub(super) fn add(&self, outcome: Outcome, more: Tally) {
        lock(&self.0).add(outcome, more);
    }
}

impl StatsTable {
    fn merge_cheapest(&mut self) {
        let unused = self.named.iter().filter(|(_, stats)| Arc::strong_count(stats) == 1);
        let mut unused: Vec<_> = unused.map(|(key, stats)| (lock(&stats.0).time(), key.clone())).collect();
        unused.sort();
        unused.truncate(unused.len().saturating_sub(MAX_LISTED));
        for stats in unused.iter().filter_map(|(_, key)| self.named.remove(key)) {
            self.others.get_or_insert_default().absorb(&lock(&stats.0).settled());
        }
        self.merge_at = MAX_KEPT.max(2 * self.named.len());
    }
}

/// Each layout that was used, the costliest first.
pub fn listed() -> Vec<(String, Totals)> {
    let table = lock(&STATS);
    let all = table.named.iter().map(|((name, _), stats)| (name.clone(), lock(&stats.0).settled()));
    let mut all: Vec<_> = all.filter(|(_, totals)| !totals.tallies.is_empty()).collect();
    all.sort_by_cached_key(|(_, totals)| std::cmp::Reverse(totals.time()));
    let mut others = table.others.clone();
    for (_, totals) in all.drain(all.len().min(MAX_LISTED)..) {
        others.get_or_insert_default().absorb(&totals);
    }
    all.extend(others.map(|totals| (OTHERS.into(), totals)));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_costly_layout_is_listed_however_many_cheap_ones_surround_it() {
        let layouts = 3 * MAX_KEPT as u64;
        for i in 0..layouts {
            let time = Duration::from_nanos(if i == 5000 { 1000 } else { 1 });
            TypeStats::named(format!("type {i}"), 0)
                .add((None, Role::Send), Tally { calls: 1, time, ..Tally::default() });
        }
        assert!(lock(&STATS).named.len() <= MAX_KEPT);
        let listed = listed();
        assert_eq!(
            (listed.len(), &*listed[0].0, &*listed[MAX_LISTED].0),
            (MAX_LISTED + 1, "type 5000", OTHERS)
        );
        let calls = listed.iter().flat_map(|(_, totals)| totals.tallies.values()).map(|tally| tally.calls);
        assert_eq!(calls.sum::<u64>(), layouts);
    }
}
