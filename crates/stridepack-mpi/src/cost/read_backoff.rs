//! Decides whether a type that has not been read from the host is worth reading.
//!
//! Only the size of such a type is known, so the estimate assumes the layout that would gain most. That guess is often
//! wrong, and a program may create a new type for each call. So [`ReadBackoff`] limits the time of reads that converted
//! calls have not gained back to a small share of the run.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use stridepack_host::{Code, ErrorScope, Handle, Host};

use super::estimate::{self, Call, estimate};
use super::table::{HostCosts, Route};
use crate::settings::SETTINGS;
use crate::state::paths::Path;
use crate::types::{CONSTRUCTOR_ENTRIES, Runs, TypeLayout, UnreadType};

/// An unread type is assumed to consist of struct members of this many bytes.
const SHORTEST_LIKELY_RUN: f32 = 8.0;
/// The cost of deciding whether to read a type. Every call pays it until the type is read, so reading saves at least
/// this.
const DECISION_COST: f32 = 10.0;
/// A call with fewer bytes is not estimated: it cannot repay a read, and the estimate would be much of its time.
const MIN_ESTIMATED_BYTES: f32 = 256.0;
/// The time assumed for such a call.
const SMALL_CALL_TIME: f32 = 100.0;
/// One nanosecond of wasted reading is written off for every so many that the program runs.
const BACKOFF_FACTOR: i64 = 512;
/// No type is read while the waste that has not been written off exceeds this.
const WASTE_ALLOWANCE: f32 = 500_000.0;
/// For a type that may gain much, the allowance grows by its possible gain divided by this.
const GAIN_DISCOUNT: f32 = 32.0;

/// Tracks the time wasted on reading types, which decays as the program runs.
///
/// Under `STRIDEPACK_TUNING=estimate` it reads no clock. Time is then the sum of the estimates of the calls on unread
/// types. That leaves out the rest of the run, so it errs towards reading less.
struct ReadBackoff {
    start: LazyLock<Instant>,
    estimated_now: AtomicI64,
    /// The time at which all the waste so far will have been written off.
    clear_at: AtomicI64,
}

static BACKOFF: ReadBackoff = ReadBackoff {
    start: LazyLock::new(Instant::now),
    estimated_now: AtomicI64::new(0),
    clear_at: AtomicI64::new(0),
};

impl ReadBackoff {
    fn now(&self) -> i64 {
        match SETTINGS.measures_time() {
            true => self.start.elapsed().as_nanos() as i64,
            false => self.estimated_now.load(Relaxed),
        }
    }

    #[inline(always)]
    fn note_call(&self, estimated_time: f32) {
        if !SETTINGS.measures_time() {
            // The cap keeps a call with an absurd count from overflowing the clock.
            self.estimated_now.store(self.now() + i64::from(estimated_time as u32), Relaxed);
        }
    }

    fn waste(&self) -> f32 {
        ((self.clear_at.load(Relaxed) - self.now()) / BACKOFF_FACTOR) as f32
    }

    fn add_waste(&self, time: i64) {
        self.clear_at.store(self.clear_at.load(Relaxed).max(self.now()) + time * BACKOFF_FACTOR, Relaxed);
    }

    #[inline(always)]
    fn remove_waste(&self, time: i64) {
        self.clear_at.fetch_sub(time * BACKOFF_FACTOR, Relaxed);
    }
}

/// Whether to read the `unread` types of a call, each given with its count. The call needs all of them to be converted.
///
/// An error means that the host has rejected a type, and has called the error handler.
#[inline(always)]
pub fn is_worth_reading(
    host: &Host,
    unread: impl Iterator<Item = (Handle, i64)>,
    route: Route,
    path: Path,
    scope: ErrorScope,
) -> Result<bool, Code> {
    let (mut missed_gain, mut types) = (0.0, 0.0);
    for (datatype, count) in unread {
        let (unread, size) = UnreadType::of(host, datatype, scope)?;
        let bytes = size as f32 * count as f32;
        let call = Call { route, bytes, runs: Runs::MEMBER * (bytes / SHORTEST_LIKELY_RUN), timed: None };
        let (gain, time) = if bytes < MIN_ESTIMATED_BYTES {
            (0.0, SMALL_CALL_TIME)
        } else {
            let expected = estimate(HostCosts::of(host.family, path), &call);
            (expected.gain(), expected.host.min(expected.converted))
        };
        BACKOFF.note_call(time);
        missed_gain += unread.missed_gain.add(gain.max(DECISION_COST));
        types += 1.0;
    }
    Ok(missed_gain >= types * estimate::reading(2 * CONSTRUCTOR_ENTRIES)
        && BACKOFF.waste() <= WASTE_ALLOWANCE + missed_gain / GAIN_DISCOUNT)
}

/// Counts the time that reading a layout took as wasted, until its converted calls [`repay`] it. A time of zero
/// means that it had been read before.
pub fn spend_on_reading(layout: &TypeLayout, measured: Duration) {
    if measured.is_zero() {
        return;
    }
    layout.stats.iter().for_each(|stats| stats.prepared(measured));
    let time = match SETTINGS.measures_time() {
        true => measured.as_nanos() as i64,
        false => estimate::reading(layout.entries()) as i64,
    };
    BACKOFF.add_waste(time);
    layout.history.unrepaid_read_time.set(time as f32);
}

/// Sets the `gain` of a converted call against the time spent on reading its layout.
#[inline(always)]
pub fn repay(layout: &TypeLayout, gain: f32) {
    let repaid = gain.min(layout.history.unrepaid_read_time.get());
    if repaid > 0.0 {
        layout.history.unrepaid_read_time.add(-repaid);
        BACKOFF.remove_waste(repaid as i64);
    }
}
