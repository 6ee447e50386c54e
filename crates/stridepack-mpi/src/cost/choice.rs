//! Decides whether to convert a call whose types have been read. It applies the estimate. Where the choice is close,
//! calibration corrects the estimate, and then a trial on the program's own calls has the last word.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::calibration;
use super::estimate::{self, Call, Estimate, PackTimes, estimate};
use super::read_backoff::repay;
use super::table::{HostCosts, LONG_RUN, Route};
use crate::buffers::{Placement, StagingMemory, TypedBuffer};
use crate::profile::Reason;
use crate::settings::SETTINGS;
use crate::state::paths::Path;
use crate::timing::Verdict;
use crate::types::{Runs, Timing};

/// The first calibration may take the time of the calls before it divided by this. Each later one divides by it once
/// more.
const CALL_TIME_DIVISOR: f32 = 16.0;
/// Calibration may also take the estimated gain of those calls divided by this, since a wrong estimate may be hiding a
/// loss.
const GAIN_DIVISOR: f32 = 4.0;
const MAX_CALIBRATIONS: u32 = 3;
/// The largest factor by which a calibrated time for the host's pack is assumed to be wrong.
const CALIBRATION_ERROR: f32 = 2.0;
/// Calibration needs a committed type. So if the choice is close, a layout that seems to gain nothing is still
/// committed, once its calls have taken this many times as long as committing would.
const COMMIT_TIME_DIVISOR: f32 = 32.0;
/// The choice for a persistent request is made once, assuming that it will be started this many times.
const EXPECTED_STARTS: f32 = 256.0;
/// A smaller call gets one calibration and no trial, since staying undecided would cost a noticeable part of its time.
const LEAST_BYTES_FOR_TRIAL: usize = 16 << 10;
/// There is a trial only if neither way is expected to take more than this many times as long as the other.
const MAX_RATIO_FOR_TRIAL: f32 = 2.0;

/// Whether a call's data may be read now, to calibrate on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataAccess {
    Readable,
    /// A receive's count may describe more memory than the program has allocated.
    Unreadable,
    /// A persistent request's buffer need not be valid until the request is started.
    Persistent,
}

/// How a buffer's data is to move.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub route: Route,
    pub path: Path,
    pub data: DataAccess,
    /// The call writes to the buffer.
    pub is_written: bool,
}

pub enum Choice {
    Convert {
        placement: Placement,
        /// The estimated nanoseconds saved for each byte.
        saving: f32,
    },
    Pass {
        reason: Reason,
        /// No later timing can change this choice.
        is_final: bool,
    },
}

/// Whether an earlier call made the final choice to convert this layout and count, with a staging buffer from the pool.
#[inline(always)]
pub fn is_known_to_gain(items: &TypedBuffer, transfer: Transfer) -> bool {
    converted_count(items, transfer).load(Relaxed) == items.count()
        && items.layout.history.unrepaid_read_time.get() <= 0.0
}

#[inline(always)]
fn converted_count<'a>(items: &'a TypedBuffer, transfer: Transfer) -> &'a AtomicUsize {
    &items.layout.history.converts_at[transfer.path as usize][transfer.route as usize]
}

/// The largest non-contiguous block. It represents the buffer, and is the one that is calibrated.
pub fn largest_of<'a, 'b>(blocks: &'a [TypedBuffer<'b>]) -> &'a TypedBuffer<'b> {
    blocks.iter().max_by_key(|items| (!items.is_dense(), items.len)).expect("there is a block")
}

pub(super) fn total_len(blocks: &[TypedBuffer]) -> usize {
    blocks.iter().fold(0, |bytes, items| bytes.saturating_add(items.len))
}

pub(super) fn call_of(blocks: &[TypedBuffer], route: Route) -> Call {
    let runs = match blocks.iter().all(TypedBuffer::is_dense) {
        true => Runs::ONE,
        false => blocks.iter().fold(Runs::NONE, |runs, items| runs + items.layout.runs(items.count())),
    };
    Call { route, bytes: total_len(blocks) as f32, runs, timed: None }
}

/// Chooses for one buffer of a call that has not yet reached the host. All its `blocks` share one staging buffer.
pub fn choose(blocks: &[TypedBuffer], transfer: Transfer) -> Choice {
    let (Transfer { route, path, data, .. }, largest) = (transfer, largest_of(blocks));
    let costs = HostCosts::of(largest.layout.host.family, path);
    let (mut call, bytes) = (call_of(blocks, route), total_len(blocks));
    let calls = if data == DataAccess::Persistent { EXPECTED_STARTS } else { 1.0 };
    let mapped_buffer = estimate::mapped_buffer(call.bytes) / calls;
    let buffer = if route == Route::Pack || StagingMemory::fits_pool(bytes) { 0.0 } else { mapped_buffer };
    let is_close = SETTINGS.measures_time() && !largest.is_dense() && is_close_choice(costs, &call, buffer);

    let mut is_final = !is_close;
    if is_close && (largest.layout.entries_to_commit().is_none() || data == DataAccess::Persistent) {
        (call.timed, is_final) = calibrate_if_due(costs, &call, blocks, largest, data, calls);
        is_final |=
            call.timed.is_some() && (bytes < LEAST_BYTES_FOR_TRIAL || !is_close_choice(costs, &call, buffer));
    }
    let expected = estimate(costs, &call);
    let gain = expected.gain() - buffer;
    let for_calibration = if is_close { expected.host / COMMIT_TIME_DIVISOR } else { 0.0 };
    let is_ready = commit_if_repaid(blocks, largest, calls * gain.max(for_calibration));

    let is_tried = is_close && bytes >= LEAST_BYTES_FOR_TRIAL && buffer == 0.0;
    let tried = is_tried.then(|| trial(largest, transfer, &expected, gain > 0.0 && is_ready)).flatten();
    let Verdict { converts, is_final } =
        tried.unwrap_or(Verdict { converts: gain > 0.0 && is_ready, is_final });
    if !converts {
        let reason = match gain > 0.0 {
            true if is_ready => Reason::Timed,
            true => Reason::New,
            false => reason_for(&expected, blocks, largest),
        };
        // The choice is not final if the same buffer would gain on the other path, which its next call may take.
        let host = largest.layout.host;
        let gains_by = |path| estimate(HostCosts::of(host.family, path), &call).gain() > buffer;
        let may_gain =
            || Path::of_job(host).is_none() && [Path::SharedMemory, Path::Network].into_iter().any(gains_by);
        return Choice::Pass { reason, is_final: is_final && reason != Reason::New && !may_gain() };
    }
    // Where a trial has overruled the estimate, the gain is not known.
    let gain = gain.max(0.0);
    blocks.iter().for_each(|items| repay(&items.layout, calls * gain * items.len as f32 / call.bytes));
    let may_map = route != Route::Pack && expected.gain() > mapped_buffer;
    if is_final
        && !may_map
        && blocks.len() == 1
        && data != DataAccess::Persistent
        && largest.layout.stats.is_none()
    {
        converted_count(largest, transfer).store(largest.count(), Relaxed);
    }
    Choice::Convert {
        placement: if may_map { Placement::PoolOrMapped } else { Placement::Pool },
        saving: gain / call.bytes,
    }
}

/// Commits the blocks' types once the calls so far, with this one's `gain`, would have repaid that. Returns whether they
/// are committed.
pub(super) fn commit_if_repaid(blocks: &[TypedBuffer], largest: &TypedBuffer, gain: f32) -> bool {
    let committing: f32 =
        blocks.iter().filter_map(|items| items.layout.entries_to_commit()).map(estimate::committing).sum();
    if committing == 0.0 {
        return true;
    } else if largest.layout.history.missed_gain.add(gain) < committing {
        return false;
    }
    blocks.iter().for_each(|items| _ = items.layout.committed());
    true
}

/// The verdict of the trial for calls like this one, if they have one.
fn trial(largest: &TypedBuffer, transfer: Transfer, expected: &Estimate, estimated: bool) -> Option<Verdict> {
    let is_collective = match transfer.route {
        // No trial for a persistent request, whose choice cannot be changed later.
        _ if transfer.data == DataAccess::Persistent => return None,
        Route::Message | Route::GuardedReceive => false,
        Route::CollectiveSend | Route::AllgatherSend | Route::CollectiveReceive => true,
        Route::Pack | Route::Local | Route::FileWrite | Route::FileRead => return None,
    };
    if expected.host.max(expected.converted) > MAX_RATIO_FOR_TRIAL * expected.host.min(expected.converted) {
        return None;
    }
    let trials = &largest.layout.history.timings(largest.len).trials;
    Some(trials[usize::from(is_collective)][usize::from(transfer.is_written)].next(estimated))
}

/// Whether the choice is close: it would change if the host's pack were faster or slower by the assumed error.
#[inline]
fn is_close_choice(costs: &HostCosts, call: &Call, buffer: f32) -> bool {
    let PackTimes { host, ours } = estimate::packs(costs, call);
    let gains = |error: f32| {
        let host = costs.pack.call + (host - costs.pack.call).max(0.0) * error;
        let timed = PackTimes { host: host.max(ours) / call.bytes, ours: ours / call.bytes };
        estimate(costs, &Call { timed: Some(timed), ..*call }).gain() > buffer
    };
    let error = if call.timed.is_some() { CALIBRATION_ERROR } else { costs.pack_error };
    // `MPI_Pack` has no staging cost to outweigh, so its choice is never close.
    call.route != Route::Pack && gains(error) != gains(1.0 / error)
}

/// Calibrates if the calls so far have paid for it. Returns the best times measured, and whether no more calibrations
/// will run.
fn calibrate_if_due(
    costs: &HostCosts,
    call: &Call,
    blocks: &[TypedBuffer],
    largest: &TypedBuffer,
    data: DataAccess,
    calls: f32,
) -> (Option<PackTimes>, bool) {
    let timings = largest.layout.history.timings(largest.len);
    let is_calibrated = |timing: &Timing| timing.host.get() > 0.0;
    let on_zeros = data != DataAccess::Readable && !is_calibrated(&timings.on_data);
    let timing = if on_zeros { &timings.on_zeros } else { &timings.on_data };
    let calibrations = timing.calibrations.load(Relaxed);
    if calibrations < MAX_CALIBRATIONS {
        let expected = estimate(costs, call);
        let from_gain = expected.gain().max(0.0) * (CALL_TIME_DIVISOR / GAIN_DIVISOR);
        let time_in_calls =
            timings.time_in_calls.add(calls * (expected.host.min(expected.converted) + from_gain));
        let (PackTimes { host, ours }, share) =
            (estimate::packs(costs, call), largest.len as f32 / call.bytes);
        let packs = PackTimes { host: host * share, ours: ours * share };
        let is_due = calibration::fits_budget(
            time_in_calls / CALL_TIME_DIVISOR.powi(calibrations as i32 + 1),
            packs,
            largest,
            on_zeros,
        );
        if is_due && (on_zeros || data == DataAccess::Readable) {
            timing.calibrations.store(calibrations + 1, Relaxed);
            match on_zeros {
                true => calibration::on_zeros(largest, timing),
                false => calibration::on_data(largest.clone(), timing),
            };
        }
    }
    let timed = is_calibrated(timing).then(|| {
        // Untouched pages all map one page of zeros, which stays in the L1 cache. Real data is slower, so do not go
        // below the estimate.
        let least = if on_zeros { estimate::packs(costs, call).ours / call.bytes } else { 0.0 };
        // The measured difference applies only to the non-contiguous blocks. The host copies the others as fast as we
        // do.
        let scattered =
            blocks.iter().filter(|items| !items.is_dense()).map(|items| items.len as f32).sum::<f32>();
        let ours = timing.ours.get().max(least);
        let host = ours + (timing.host.get() - ours) * scattered / call.bytes;
        PackTimes { host: host.max(estimate::host_misses(costs, call)), ours }
    });
    (timed, timing.calibrations.load(Relaxed) >= MAX_CALIBRATIONS)
}

/// The main reason, for the report, why converting would not pay.
fn reason_for(expected: &Estimate, blocks: &[TypedBuffer], largest: &TypedBuffer) -> Reason {
    let bytes =
        |dense| blocks.iter().filter(|items| items.is_dense() == dense).map(|items| items.len).sum::<usize>();
    if largest.is_dense() {
        Reason::Dense
    } else if expected.gain() > 0.0 {
        Reason::Huge
    } else if bytes(true) > bytes(false) {
        Reason::OtherBlocks
    } else if largest.len as f32 >= LONG_RUN * largest.layout.runs(largest.count()).total() {
        Reason::LongRuns
    } else {
        Reason::HostIsFast
    }
}
