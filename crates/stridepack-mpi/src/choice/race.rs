//! Times the host's pack against ours.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{RACE_INTERVAL, transport};
use crate::arguments::Address;
use crate::items::Items;
use crate::stage::Stage;
use crate::types::Known;

/// The first round brings the data into the cache and builds the kernels.
const LEAST_ROUNDS: u32 = 2;
/// Long enough for the engine to generate its code.
const LONGEST_WARM_UP: Duration = Duration::from_micros(500);

/// The least time that a byte has taken in any race, since noise only ever adds. Zero before the first.
#[derive(Default)]
pub(super) struct Record(AtomicU32);

impl Record {
    fn improve(&self, time: Duration, bytes: usize) -> f32 {
        let (before, now) = (f32::from_bits(self.0.load(Relaxed)), time.as_nanos() as f32 / bytes as f32);
        let best = if before > 0.0 { before.min(now) } else { now };
        self.0.store(best.to_bits(), Relaxed);
        best
    }
}

/// Settles whether messages like these are staged. The items can be read.
pub fn race(items: &Items) -> bool {
    race_on_part(items, items.len)
}

/// As [`race`], where only the first `readable` bytes of their stream can be.
#[cold]
pub fn race_on_part<K: Deref<Target = Known>>(whole: &Items<K>, readable: usize) -> bool {
    let (known, start) = (&*whole.known, Instant::now());
    let items = whole.borrow().part(0, readable / (whole.len / whole.count));
    let verdict = known.verdicts.of_size(whole.len).filter(|_| items.count > 0);
    let (Some(verdict), Some(stage)) = (verdict, Stage::with_room(items.len, None)) else {
        return false;
    };
    let packed = stage.address();
    // Each race may cost a small share of the calls so far.
    let rounds = LEAST_ROUNDS + verdict.calls.load(Relaxed) / RACE_INTERVAL;
    let Some(theirs) = fastest(rounds, || known.pack_by_host(items.origin, items.count, packed, items.len))
    else {
        return false;
    };
    let ours = fastest(rounds, || {
        items.gather(packed);
        Some(())
    })
    .unwrap_or(theirs);
    let wins = transport::staging_wins(
        items.len,
        verdict.host.improve(theirs, items.len),
        verdict.ours.improve(ours, items.len),
    );
    verdict.stage.store(wins, Relaxed);
    // The later races are paid for by the calls before them.
    if verdict.calls.load(Relaxed) < RACE_INTERVAL {
        known.account.spend(start.elapsed());
    }
    if let Some(row) = &known.row {
        row.timed(items.len, theirs, ours);
    }
    wins
}

/// As [`race`], on pages of zeros, for a buffer that need not be ready yet.
#[cold]
pub fn race_without_data(items: &Items) -> bool {
    let reach = items.reach();
    let zeros = memmap2::MmapOptions::new()
        .len(reach.end.abs_diff(reach.start) as usize)
        .no_reserve_swap()
        .map_anon();
    zeros.is_ok_and(|zeros| {
        race(&items.at(Address(zeros.as_ptr().cast_mut()).offset(reach.start.wrapping_neg())))
    })
}

fn fastest(most_rounds: u32, pack: impl Fn() -> Option<()>) -> Option<Duration> {
    let (mut best, mut total) = (Duration::MAX, Duration::ZERO);
    for round in 0..most_rounds {
        if round >= LEAST_ROUNDS && total > LONGEST_WARM_UP {
            break;
        }
        let start = Instant::now();
        pack()?;
        let time = start.elapsed();
        (best, total) = (best.min(time), total + time);
    }
    Some(best)
}
