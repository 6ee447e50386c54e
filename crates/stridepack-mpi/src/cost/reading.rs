//! Whether a type that has not been read is worth reading.
//!
//! Only its size is known, so the estimate is given the layout that would gain most. That guess is often wrong, and a
//! program may make a new type for each call. So reading that has not been gained back is held to a small share of the
//! program's time.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::estimate::{self, Call, estimate};
use super::table::{HostCosts, Route};
use crate::arguments::{Code, Handle};
use crate::host::{Host, Path, Scope};
use crate::types::{CONSTRUCTOR_ENTRIES, Layout, Runs, Unread};

/// The guess: structs whose members are this many bytes long.
const SHORTEST_LIKELY_RUN: f32 = 8.0;
/// Even a call that can gain nothing takes this much longer until its type is read, and known to gain nothing.
const COST_OF_ASKING: f32 = 10.0;
/// With fewer bytes, no one call repays a reading, and the estimate itself would be a good part of its time.
const LEAST_ESTIMATED: f32 = 256.0;
/// Each nanosecond of wasted reading takes so many of the program's to be forgiven.
const FORGIVENESS: i64 = 512;
/// The waste that is allowed before any is forgiven.
const ALLOWANCE: f32 = 500_000.0;
/// More is allowed for a type that might gain much: that gain, at these odds against.
const ODDS: f32 = 32.0;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The time since `START` at which all the waste so far will have been forgiven.
static FORGIVEN_AT: AtomicI64 = AtomicI64::new(0);

fn now() -> i64 {
    START.elapsed().as_nanos() as i64
}

/// For a call that needs all of some `unread` types, each with its count of items.
///
/// An error means that the host has refused one, and has called the error handler.
#[inline(always)]
pub fn is_worth_reading(
    host: &Host,
    unread: impl Iterator<Item = (Handle, i64)>,
    route: Route,
    path: Path,
    scope: Scope,
) -> Result<bool, Code> {
    let (mut forgone, mut types) = (0.0, 0.0);
    for (datatype, count) in unread {
        let (unread, size) = Unread::of(host, datatype, scope)?;
        let bytes = size as f32 * count as f32;
        let call = Call { route, bytes, runs: Runs::MEMBER * (bytes / SHORTEST_LIKELY_RUN), timed: None };
        let gain = if bytes < LEAST_ESTIMATED {
            0.0
        } else {
            estimate(HostCosts::of(host.family, path), &call).gain()
        };
        forgone += unread.forgone.add(gain.max(COST_OF_ASKING));
        types += 1.0;
    }
    let waste = || ((FORGIVEN_AT.load(Relaxed) - now()) / FORGIVENESS) as f32;
    Ok(forgone >= types * estimate::reading(2 * CONSTRUCTOR_ENTRIES) && waste() <= ALLOWANCE + forgone / ODDS)
}

/// Counts the time as wasted, until the layout's calls [`repay`] it.
pub fn spend_on_reading(layout: &Layout, time: Duration) {
    let (time, now) = (time.as_nanos() as i64, now());
    FORGIVEN_AT.store(FORGIVEN_AT.load(Relaxed).max(now) + time * FORGIVENESS, Relaxed);
    layout.history.unpaid.set(time as f32);
}

#[inline(always)]
pub fn repay(layout: &Layout, gain: f32) {
    let repaid = gain.min(layout.history.unpaid.get());
    if repaid > 0.0 {
        layout.history.unpaid.add(-repaid);
        FORGIVEN_AT.fetch_sub(repaid as i64 * FORGIVENESS, Relaxed);
    }
}
