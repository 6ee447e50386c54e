//! How many calls a type must make before it is worth reading.
//!
//! A type that is used once is never read. Each type that is freed before its calls have repaid the reading makes
//! us slower to read the next, so a program that rebuilds its types all the time loses next to nothing.

use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

const MOST_PATIENCE: u32 = 256;
/// What a call repays: a small part of the least that it takes.
const NANOSECONDS_PER_CALL: i64 = 5;
const BYTES_PER_NANOSECOND: usize = 32;

static PATIENCE: AtomicU32 = AtomicU32::new(1);

/// Counts a call, and says whether enough have gone before. A count lost to a race does no harm.
#[inline]
pub fn has_waited(calls: &AtomicU32) -> bool {
    let before = calls.load(Relaxed);
    let enough = before >= PATIENCE.load(Relaxed);
    if !enough {
        calls.store(before + 1, Relaxed);
    }
    enough
}

/// The nanoseconds spent on reading and timing a type that its calls have not yet repaid.
#[derive(Default)]
pub struct Account {
    debt: AtomicI64,
    calls: AtomicU32,
}

impl Account {
    pub fn spend(&self, time: Duration) {
        self.debt.fetch_add(time.as_nanos() as i64, Relaxed);
    }

    #[inline]
    pub fn repay(&self, bytes: usize) {
        let debt = self.debt.load(Relaxed);
        if debt > 0 {
            self.debt.store(debt - NANOSECONDS_PER_CALL - (bytes / BYTES_PER_NANOSECOND) as i64, Relaxed);
        }
    }

    pub fn is_repaid(&self) -> bool {
        self.debt.load(Relaxed) <= 0
    }

    /// For the report, which reads a type at once but must not change what is done with it.
    pub fn has_waited(&self) -> bool {
        has_waited(&self.calls) && {
            self.calls.store(u32::MAX, Relaxed);
            true
        }
    }

    pub(super) fn settle(&self) {
        let patience = PATIENCE.load(Relaxed);
        let next = if self.is_repaid() { patience / 2 } else { patience * 4 };
        PATIENCE.store(next.clamp(1, MOST_PATIENCE), Relaxed);
    }
}
