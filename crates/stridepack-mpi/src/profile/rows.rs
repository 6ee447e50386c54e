//! The totals of each layout.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stridepack::Datatype;

use super::outcome::{Reason, Role};
use crate::sync::lock;

/// The costliest layouts are listed by name. The rest share one row.
const MOST_LISTED: usize = 200;
/// With this many rows, the cheapest of those that no type uses any more are merged, so that memory stays flat.
const MOST_KEPT: usize = 4096;
const OTHERS: &str = "(all others)";
const LIST_ENTRIES_SHOWN: usize = 8;
const LONGEST_NOTATION: usize = 600;

/// Why some calls were passed through, or `None` if they were converted; and their kind.
pub type Outcome = (Option<Reason>, Role);

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub calls: u64,
    pub bytes: u64,
    /// In our own packs and unpacks.
    pub packing: Duration,
    /// In the whole calls.
    pub time: Duration,
    pub seconds_saved: f64,
}

#[derive(Clone, Default)]
pub struct Totals {
    pub tallies: BTreeMap<Outcome, Tally>,
    pub preparing: Duration,
    /// The latest race: its bytes, the host's time and ours.
    pub race: Option<(usize, Duration, Duration)>,
}

/// All the types with one description.
#[derive(Default)]
pub struct Row(Mutex<Totals>);

struct Rows {
    /// By notation, and by a hash that tells apart those whose notation was cut short.
    named: BTreeMap<(String, u64), Arc<Row>>,
    others: Option<Totals>,
    merge_at: usize,
}

static ROWS: Mutex<Rows> = Mutex::new(Rows { named: BTreeMap::new(), others: None, merge_at: MOST_KEPT });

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

    fn absorb(&mut self, other: &Self) {
        other.tallies.iter().for_each(|(&outcome, &tally)| self.add(outcome, tally));
        self.preparing += other.preparing;
    }
}

impl Row {
    pub fn named(name: String, hash: u64) -> Arc<Self> {
        let mut rows = lock(&ROWS);
        if rows.named.len() >= rows.merge_at {
            rows.merge_cheapest();
        }
        rows.named.entry((name, hash)).or_default().clone()
    }

    /// One pack or unpack of a converted call.
    #[cold]
    pub fn moved(&self, role: Role, bytes: usize, packing: Duration, nanoseconds_saved: f32) {
        let seconds_saved = f64::from(nanoseconds_saved) * 1e-9;
        self.add(
            (None, role),
            Tally { calls: 1, bytes: bytes as u64, packing, seconds_saved, ..Tally::default() },
        );
    }

    pub fn prepared(&self, time: Duration) {
        lock(&self.0).preparing += time;
    }

    pub fn raced(&self, bytes: usize, host: Duration, ours: Duration) {
        lock(&self.0).race = Some((bytes, host, ours));
    }

    pub(super) fn add(&self, outcome: Outcome, more: Tally) {
        lock(&self.0).add(outcome, more);
    }
}

impl Rows {
    fn merge_cheapest(&mut self) {
        let unused = self.named.iter().filter(|(_, row)| Arc::strong_count(row) == 1);
        let mut unused: Vec<_> = unused.map(|(key, row)| (lock(&row.0).time(), key.clone())).collect();
        unused.sort();
        unused.truncate(unused.len().saturating_sub(MOST_LISTED));
        for row in unused.iter().filter_map(|(_, key)| self.named.remove(key)) {
            self.others.get_or_insert_default().absorb(&lock(&row.0));
        }
        self.merge_at = MOST_KEPT.max(2 * self.named.len());
    }
}

/// Each layout that was used, the costliest first.
pub fn listed() -> Vec<(String, Totals)> {
    let rows = lock(&ROWS);
    let all = rows.named.iter().map(|((name, _), row)| (name.clone(), lock(&row.0).clone()));
    let mut all: Vec<_> = all.filter(|(_, totals)| !totals.tallies.is_empty()).collect();
    all.sort_by_cached_key(|(_, totals)| std::cmp::Reverse(totals.time()));
    let mut others = rows.others.clone();
    for (_, totals) in all.drain(all.len().min(MOST_LISTED)..) {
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
        let layouts = 3 * MOST_KEPT as u64;
        for i in 0..layouts {
            let time = Duration::from_nanos(if i == 5000 { 1000 } else { 1 });
            Row::named(format!("type {i}"), 0)
                .add((None, Role::Send), Tally { calls: 1, time, ..Tally::default() });
        }
        assert!(lock(&ROWS).named.len() <= MOST_KEPT);
        let listed = listed();
        assert_eq!(
            (listed.len(), &*listed[0].0, &*listed[MOST_LISTED].0),
            (MOST_LISTED + 1, "type 5000", OTHERS)
        );
        let calls = listed.iter().flat_map(|(_, totals)| totals.tallies.values()).map(|tally| tally.calls);
        assert_eq!(calls.sum::<u64>(), layouts);
    }
}
