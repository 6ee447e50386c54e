//! Compares the third way to make a collective, through shared memory, with passing it through and with staging it.

use stridepack_host::Host;

use super::choice::{call_of, commit_if_repaid, largest_of, total_len};
use super::estimate::{self, estimate};
use super::read_backoff::repay;
use super::table::{HostCosts, Route};
use crate::buffers::TypedBuffer;
use crate::settings::SETTINGS;
use crate::state::paths::Path;

/// The nanoseconds that sharing saves on one buffer of a call. They are negative where it loses.
#[derive(Clone, Copy, Default)]
pub struct SharingGain {
    /// The gain over the faster of staging and passing through, which takes `others_time`.
    pub over_others: f32,
    pub others_time: f32,
    /// Against the host alone, for each byte.
    pub saving: f32,
}

/// Whether the blocks would fit this rank's shared memory if it were empty.
#[inline]
pub fn fits_shared_memory(blocks: &[TypedBuffer]) -> bool {
    total_len(blocks) < (SETTINGS.shared_mib as usize) << 20
}

/// The gain for one buffer of a call, once its types are committed. It has at least one block.
#[inline]
pub fn sharing_gain(blocks: &[TypedBuffer], route: Route) -> SharingGain {
    let (costs, call) =
        (HostCosts::of(blocks[0].layout.host.family, Path::SharedMemory), call_of(blocks, route));
    let (others, shared) = (estimate(costs, &call), estimate::shared(costs, &call));
    let can_be_staged = blocks.iter().all(|items| items.layout.sends_packed);
    let best = if can_be_staged { others.host.min(others.converted) } else { others.host };
    SharingGain { over_others: best - shared, others_time: best, saving: (others.host - shared) / call.bytes }
}

/// The time that a vote adds to a collective with a root, besides the costs of its buffers.
pub fn lockstep(host: &Host) -> f32 {
    HostCosts::of(host.family, Path::SharedMemory).sharing.lockstep
}

/// Whether the calls so far, with this one's `gain`, have made it worth committing the blocks' types. If so, the gain is
/// set against the time spent on reading them.
#[inline]
pub fn is_ready_to_share(blocks: &[TypedBuffer], gain: f32) -> bool {
    let is_ready = commit_if_repaid(blocks, largest_of(blocks), gain);
    if is_ready {
        blocks.iter().for_each(|items| repay(&items.layout, gain / blocks.len() as f32));
    }
    is_ready
}
