//! Decides whether to convert a call whose types have been read. It applies the estimate, and calibrates it when the
//! choice is close.

use std::sync::atomic::Ordering::Relaxed;

use super::calibration;
use super::estimate::{self, Call, Estimate, PackTimes, estimate};
use super::read_backoff::repay;
use super::table::{HostCosts, LONG_RUN, Route};
use crate::buffers::{Placement, RuntimeSnapshot, StagingMemory, TypedBuffer};
use crate::host::Path;
use crate::profile::Reason;
use crate::settings::SETTINGS;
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
/// Calibration needs a committed type. So in a close choice, a layout that seems to gain nothing is still committed
/// once its calls have taken this many times as long as that would.
const COMMIT_TIME_DIVISOR: f32 = 128.0;
/// The choice for a persistent request is made once, assuming that it will be started this many times.
pub(super) const EXPECTED_STARTS: f32 = 256.0;

/// Whether a call's data may be read now, to calibrate on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataAccess {
    Readable,
    /// A receive's count may describe more memory than the program has allocated.
    Unreadable,
    /// A persistent request's buffer need not be valid until the request is started.
    Persistent,
}

pub enum Choice {
    Convert {
        placement: Placement,
        /// The estimated nanoseconds saved for each byte.
        saving: f32,
    },
    Pass {
        reason: Reason,
        /// No later calibration can change this choice.
        is_final: bool,
    },
}

/// Whether an earlier call made the final choice to convert this layout and count, with a staging buffer from the pool.
#[inline(always)]
pub fn is_known_to_gain(items: &TypedBuffer, route: Route, path: Path) -> bool {
    let history = &items.layout.history;
    history.converts_at[path as usize][route as usize].load(Relaxed) == items.count
        && history.unrepaid_read_time.get() <= 0.0
}

/// The largest non-contiguous block. It represents the buffer, and is the one that is calibrated.
fn largest_of(blocks: &[TypedBuffer]) -> &TypedBuffer {
    blocks.iter().max_by_key(|items| (!items.is_dense(), items.len)).expect("there is a block")
}

pub(super) fn total_len(blocks: &[TypedBuffer]) -> usize {
    blocks.iter().fold(0, |bytes, items| bytes.saturating_add(items.len))
}

pub(super) fn call_of(blocks: &[TypedBuffer], route: Route) -> Call {
    let runs = match blocks.iter().all(TypedBuffer::is_dense) {
        true => Runs::ONE,
        false => blocks.iter().fold(Runs::NONE, |runs, items| runs + items.layout.runs(items.count)),
    };
    Call { route, bytes: total_len(blocks) as f32, runs, timed: None }
}

/// Chooses for one buffer of a call. All its `blocks` share one staging buffer.
///
/// # Safety
/// The call has not yet reached the host. If `data` is `Readable`, every block in CPU memory can be read.
pub unsafe fn choose(blocks: &[TypedBuffer], route: Route, path: Path, data: DataAccess) -> Choice {
    let largest = largest_of(blocks);
    let (history, host) = (&largest.layout.history, largest.layout.host);
    let costs = HostCosts::of(host.family, path);
    let (mut call, bytes) = (call_of(blocks, route), total_len(blocks));
    let calls = if data == DataAccess::Persistent { EXPECTED_STARTS } else { 1.0 };
    let mapped_buffer = estimate::mapped_buffer(call.bytes) / calls;
    let buffer = if route == Route::Pack || StagingMemory::fits_pool(bytes) { 0.0 } else { mapped_buffer };
    let is_close = SETTINGS.measures_time() && !largest.is_dense() && is_close_choice(costs, &call, buffer);
    let is_committed = largest.layout.entries_to_commit().is_none();

    let mut is_final = !is_close;
    if is_close && (is_committed || data == DataAccess::Persistent) {
        // SAFETY: guaranteed by the caller.
        (call.timed, is_final) = unsafe { calibrate_if_due(costs, &call, blocks, largest, data, calls) };
        is_final |= call.timed.is_some() && !is_close_choice(costs, &call, buffer);
    }
    let expected = estimate(costs, &call);
    let gain = expected.gain() - buffer;

    let committing: f32 =
        blocks.iter().filter_map(|items| items.layout.entries_to_commit()).map(estimate::committing).sum();
    let is_ready = committing == 0.0 || {
        let for_calibration = if is_close { expected.host / COMMIT_TIME_DIVISOR } else { 0.0 };
        history.missed_gain.add(calls * gain.max(for_calibration)) >= committing
    };
    if is_ready && committing > 0.0 {
        blocks.iter().for_each(|items| _ = items.layout.committed());
    }
    if gain <= 0.0 || !is_ready {
        let reason = if gain > 0.0 { Reason::New } else { reason_for(&expected, blocks, largest) };
        // The choice is not final if the same buffer would gain on the other path, which its next call may take.
        let gains_by = |path| estimate(HostCosts::of(host.family, path), &call).gain() > buffer;
        let may_gain =
            || host.only_path().is_none() && [Path::SharedMemory, Path::Network].into_iter().any(gains_by);
        return Choice::Pass { reason, is_final: is_final && gain <= 0.0 && !may_gain() };
    }
    blocks.iter().for_each(|items| repay(&items.layout, calls * gain * items.len as f32 / call.bytes));
    let may_map = route != Route::Pack && expected.gain() > mapped_buffer;
    if is_final
        && !may_map
        && blocks.len() == 1
        && data != DataAccess::Persistent
        && largest.layout.stats.is_none()
    {
        history.converts_at[path as usize][route as usize].store(largest.count, Relaxed);
    }
    Choice::Convert {
        placement: if may_map { Placement::PoolOrMapped } else { Placement::Pool },
        saving: gain / call.bytes,
    }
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
///
/// # Safety
/// As for [`choose`].
unsafe fn calibrate_if_due(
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
            if on_zeros {
                // SAFETY: guaranteed by the caller.
                unsafe { calibration::on_zeros(largest, timing) };
            } else if largest.is_cpu_memory(RuntimeSnapshot::now()) {
                // SAFETY: guaranteed by the caller.
                unsafe { calibration::on_data(largest, timing) };
            }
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
    } else if largest.len as f32 >= LONG_RUN * largest.layout.runs(largest.count).total() {
        Reason::LongRuns
    } else {
        Reason::HostIsFast
    }
}
