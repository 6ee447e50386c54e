//! Applies the estimate to a call whose types have been read, and has it corrected when that is due.

use std::sync::atomic::Ordering::Relaxed;

use super::estimate::{self, Call, Estimate, Timed, estimate};
use super::race;
use super::reading::repay;
use super::table::{HostCosts, LONG_RUN, Route};
use crate::buffers::{Items, Memory, Placement, Room};
use crate::host::Path;
use crate::profile::Reason;
use crate::settings::SETTINGS;
use crate::types::{Runs, Timing};

/// Races take at most one part in this many of the time of the calls before them. The share shrinks by as much again
/// with each race.
const RACE_SHARE: f32 = 16.0;
/// And one part in this many of what converting those calls is thought to have gained, which may have been a loss.
const GAIN_SHARE: f32 = 4.0;
const MOST_RACES: u32 = 3;
/// The most by which a race is thought to mistake the host's pack.
const RACE_ERROR: f32 = 2.0;
/// A layout that seems to gain nothing is still committed, so that it can be raced, once that costs one part in this
/// many of its calls.
const DOUBT_SHARE: f32 = 128.0;
/// A persistent request is chosen for once, as though it were to be started so many times.
const EXPECTED_STARTS: f32 = 256.0;

/// Whether the items may be read now, to time them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Data {
    Readable,
    /// A receive may name more memory than there is.
    Unreadable,
    /// They are a persistent request's.
    Later,
}

pub enum Choice {
    Convert {
        placement: Placement,
        /// For each byte.
        saving: f32,
    },
    Pass {
        reason: Reason,
        /// No race will change it.
        is_final: bool,
    },
}

/// Whether an earlier call has found, for good, that just these items are worth a stage from the pool.
#[inline(always)]
pub fn is_known_to_gain(items: &Items, route: Route, path: Path) -> bool {
    let history = &items.layout.history;
    history.converts_at[path as usize][route as usize].load(Relaxed) == items.count
        && history.unpaid.get() <= 0.0
}

/// For one buffer of a call, whose blocks share a stage.
///
/// # Safety
/// The call has not yet reached the host. `data` is true of every block that the CPU can reach.
pub unsafe fn choose(blocks: &[Items], route: Route, path: Path, data: Data) -> Choice {
    // The largest scattered block speaks for all: it is the one that is timed.
    let leader = blocks.iter().max_by_key(|items| (!items.is_dense(), items.len)).expect("there is a block");
    let (history, host) = (&leader.layout.history, leader.layout.host);
    let costs = HostCosts::of(host.family, path);
    let bytes = blocks.iter().fold(0usize, |bytes, items| bytes.saturating_add(items.len));
    let runs = match leader.is_dense() {
        true => Runs::ONE,
        false => blocks.iter().fold(Runs::NONE, |runs, items| runs + items.layout.runs(items.count)),
    };
    let mut call = Call { route, bytes: bytes as f32, runs, timed: None };
    let calls = if data == Data::Later { EXPECTED_STARTS } else { 1.0 };
    let own_buffer = estimate::own_buffer(call.bytes) / calls;
    let buffer = if route == Route::Pack || Room::fits_pool(bytes) { 0.0 } else { own_buffer };
    let is_in_doubt = SETTINGS.measures_time() && !leader.is_dense() && may_tip(costs, &call, buffer);
    let is_committed = leader.layout.entries_to_commit().is_none();

    let mut is_final = !is_in_doubt;
    if is_in_doubt && (is_committed || data == Data::Later) {
        // SAFETY: the caller's duty.
        (call.timed, is_final) = unsafe { correct(costs, &call, blocks, leader, data, calls) };
        is_final |= call.timed.is_some() && !may_tip(costs, &call, buffer);
    }
    let expected = estimate(costs, &call);
    let gain = expected.gain() - buffer;

    let committing: f32 =
        blocks.iter().filter_map(|items| items.layout.entries_to_commit()).map(estimate::committing).sum();
    let is_ready = committing == 0.0 || {
        let doubt = if is_in_doubt { expected.host / DOUBT_SHARE } else { 0.0 };
        history.forgone.add(calls * gain.max(doubt)) >= committing
    };
    if is_ready && committing > 0.0 {
        blocks.iter().for_each(|items| _ = items.layout.committed());
    }
    if gain <= 0.0 || !is_ready {
        let reason = if gain > 0.0 { Reason::New } else { reason_for(&expected, blocks, leader) };
        // The same items may go by the other path next.
        let gains_by = |path| estimate(HostCosts::of(host.family, path), &call).gain() > buffer;
        let may_gain =
            || host.only_path().is_none() && [Path::SharedMemory, Path::Network].into_iter().any(gains_by);
        return Choice::Pass { reason, is_final: is_final && gain <= 0.0 && !may_gain() };
    }
    blocks.iter().for_each(|items| repay(&items.layout, calls * gain * items.len as f32 / call.bytes));
    let has_own = route != Route::Pack && expected.gain() > own_buffer;
    if is_final && !has_own && blocks.len() == 1 && data != Data::Later && leader.layout.row.is_none() {
        history.converts_at[path as usize][route as usize].store(leader.count, Relaxed);
    }
    Choice::Convert {
        placement: if has_own { Placement::PoolOrOwn } else { Placement::Pool },
        saving: gain / call.bytes,
    }
}

/// Whether the choice would change, were the host's pack much faster or slower than it is thought to be.
#[inline]
fn may_tip(costs: &HostCosts, call: &Call, buffer: f32) -> bool {
    let Timed { host, ours } = estimate::packs(costs, call);
    let gains = |error: f32| {
        let host = costs.pack.call + (host - costs.pack.call).max(0.0) * error;
        let timed = Timed { host: host.max(ours) / call.bytes, ours: ours / call.bytes };
        estimate(costs, &Call { timed: Some(timed), ..*call }).gain() > buffer
    };
    let error = if call.timed.is_some() { RACE_ERROR } else { costs.pack_error };
    // `MPI_Pack` needs no stage, so ours has nothing to make up for.
    call.route != Route::Pack && gains(error) != gains(1.0 / error)
}

/// Runs a race if one is due. Gives the best timing that there is, and whether it is the last.
///
/// # Safety
/// As for [`choose`].
unsafe fn correct(
    costs: &HostCosts,
    call: &Call,
    blocks: &[Items],
    leader: &Items,
    data: Data,
    calls: f32,
) -> (Option<Timed>, bool) {
    let timings = leader.layout.history.timings(leader.len);
    let has_raced = |timing: &Timing| timing.host.get() > 0.0;
    let on_zeros = data != Data::Readable && !has_raced(&timings.on_data);
    let timing = if on_zeros { &timings.on_zeros } else { &timings.on_data };
    let races = timing.races.load(Relaxed);
    if races < MOST_RACES {
        let expected = estimate(costs, call);
        let from_gain = expected.gain().max(0.0) * (RACE_SHARE / GAIN_SHARE);
        let in_calls = timings.in_calls.add(calls * (expected.host.min(expected.converted) + from_gain));
        let (Timed { host, ours }, share) = (estimate::packs(costs, call), leader.len as f32 / call.bytes);
        let packs = Timed { host: host * share, ours: ours * share };
        let is_due = race::fits_budget(in_calls / RACE_SHARE.powi(races as i32 + 1), packs, leader, on_zeros);
        if is_due && (on_zeros || data == Data::Readable) {
            timing.races.store(races + 1, Relaxed);
            if on_zeros {
                // SAFETY: the caller's duty.
                unsafe { race::on_zeros(leader, timing) };
            } else if leader.is_on_host(Memory::now()) {
                // SAFETY: the caller's duty.
                unsafe { race::on_data(leader, timing) };
            }
        }
    }
    let timed = has_raced(timing).then(|| {
        // Zeros are all in the nearest cache, so the program's own data can only be slower to read.
        let least = if on_zeros { estimate::packs(costs, call).ours / call.bytes } else { 0.0 };
        // Dense blocks take the host no longer than they take us.
        let scattered =
            blocks.iter().filter(|items| !items.is_dense()).map(|items| items.len as f32).sum::<f32>();
        let ours = timing.ours.get().max(least);
        let host = ours + (timing.host.get() - ours) * scattered / call.bytes;
        Timed { host: host.max(estimate::host_misses(costs, call)), ours }
    });
    (timed, timing.races.load(Relaxed) >= MOST_RACES)
}

/// Names what weighs most against converting.
fn reason_for(expected: &Estimate, blocks: &[Items], leader: &Items) -> Reason {
    let bytes =
        |dense| blocks.iter().filter(|items| items.is_dense() == dense).map(|items| items.len).sum::<usize>();
    if leader.is_dense() {
        Reason::Dense
    } else if expected.gain() > 0.0 {
        Reason::Huge
    } else if bytes(true) > bytes(false) {
        Reason::OtherBlocks
    } else if leader.len as f32 >= LONG_RUN * leader.layout.runs(leader.count).total() {
        Reason::LongRuns
    } else {
        Reason::HostIsFast
    }
}
