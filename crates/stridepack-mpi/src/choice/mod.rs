//! Whether staging some items is faster than leaving them to the host.
//!
//! The shape settles the plain cases. For the rest, the host's pack is timed against ours on the program's own
//! data, for each size of message, and again at growing intervals as our code warms up.

mod race;
mod transport;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use once_cell::race::OnceBox;

use self::race::Record;
pub use self::race::{race, race_on_part, race_without_data};
use self::transport::LARGEST_MESSAGE;
use crate::items::Items;
use crate::report::Reason;
use crate::settings::{Mode, SETTINGS};

/// A race is run at the first call, and each time that the calls have grown by this factor.
const RACE_INTERVAL: u32 = 32;
const LAST_RACE: u32 = RACE_INTERVAL.pow(2);

pub enum Choice {
    Stage,
    Pass(Reason),
    /// Call [`race`] once the items can be read.
    Race,
}

#[derive(Default)]
struct Verdict {
    calls: AtomicU32,
    next_race: AtomicU32,
    stage: AtomicBool,
    host: Record,
    ours: Record,
}

/// What is known of one type's messages.
#[derive(Default)]
pub struct Verdicts(OnceBox<BySize>);

struct BySize {
    long_runs: bool,
    /// One for each doubling.
    verdicts: [Verdict; LARGEST_MESSAGE.ilog2() as usize + 1],
}

/// A message that is `local`, to the rank that sends it, meets no transport.
#[inline]
pub fn choose(items: &Items, local: impl FnOnce() -> bool) -> Choice {
    choose_among(items, items.len, 0, local)
}

/// For a stage of several blocks, of which `items` is the largest that is scattered.
#[inline]
pub fn choose_among(
    items: &Items,
    scattered_bytes: usize,
    dense_bytes: usize,
    local: impl FnOnce() -> bool,
) -> Choice {
    if SETTINGS.mode == Mode::Force {
        return Choice::Stage;
    } else if items.is_dense() {
        return Choice::Pass(Reason::Dense);
    } else if dense_bytes > scattered_bytes {
        return Choice::Pass(Reason::OtherBlocks);
    } else if scattered_bytes + dense_bytes > LARGEST_MESSAGE {
        return Choice::Pass(Reason::Huge);
    }
    let by_size = items.known.verdicts.0.get_or_init(|| {
        let long_runs = transport::has_long_runs(items.committed());
        Box::new(BySize { long_runs, verdicts: Default::default() })
    });
    if by_size.long_runs {
        return Choice::Pass(Reason::LongRuns);
    } else if transport::always_wins(items.known.host.family, items.len) && !local() {
        return Choice::Stage;
    }
    let verdict = &by_size.verdicts[items.len.ilog2() as usize];
    let calls = verdict.calls.load(Relaxed);
    if calls <= LAST_RACE {
        verdict.calls.store(calls + 1, Relaxed);
        if calls >= verdict.next_race.load(Relaxed) {
            verdict.next_race.store((calls * RACE_INTERVAL).max(RACE_INTERVAL), Relaxed);
            return Choice::Race;
        }
    }
    if verdict.stage.load(Relaxed) { Choice::Stage } else { Choice::Pass(Reason::HostIsFast) }
}

/// Whether neither a race nor another peer will change the choice for these items.
pub fn is_final(items: &Items) -> bool {
    match items.known.verdicts.of_size(items.len).map(|verdict| verdict.calls.load(Relaxed)) {
        None | Some(0) => true,
        Some(calls) => calls > LAST_RACE && !transport::always_wins(items.known.host.family, items.len),
    }
}

impl Verdicts {
    fn of_size(&self, len: usize) -> Option<&Verdict> {
        self.0.get()?.verdicts.get(len.ilog2() as usize)
    }
}
