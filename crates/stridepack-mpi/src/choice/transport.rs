//! What each MPI's transport adds to the cost of packing. `scripts/bench exchange` set these figures.

use std::time::Duration;

use stridepack::Committed;

use crate::host::{Family, Host};

/// A larger message leaves the cache between our copy and the host's, which packs in pieces and so never does.
pub const LARGEST_MESSAGE: usize = 16 << 20;

pub struct Transport {
    /// Runs of this many bytes or more, on average, are as fast left in place.
    long_run: u64,
    /// The host's time on scattered data in a message, for each unit of time that its `MPI_Pack` takes.
    slowdown: f64,
    /// The nanoseconds that staging adds at each end, for each byte and each message.
    per_byte: f64,
    per_message: f64,
}

/// It packs straight into its fragments, while earlier ones travel.
const OPEN_MPI: Transport = Transport { long_run: 4096, slowdown: 1.0, per_byte: 0.06, per_message: 40.0 };
/// Scattered data takes a slower protocol than contiguous data.
const MPICH: Transport = Transport { long_run: 16384, slowdown: 4.0, per_byte: 0.0, per_message: 40.0 };

impl Transport {
    pub fn of(host: &Host) -> &'static Self {
        if host.family == Family::Mpich { &MPICH } else { &OPEN_MPI }
    }

    pub fn sends_in_place(&self, committed: &Committed) -> bool {
        committed
            .segment_count(1)
            .is_ok_and(|runs| committed.datatype().size() / runs.max(1) >= self.long_run)
    }

    pub fn staging_wins(&self, bytes: usize, host: Duration, ours: Duration) -> bool {
        let [host, ours] = [host, ours].map(|time| time.as_nanos() as f64);
        host * self.slowdown > ours + self.per_byte * bytes as f64 + self.per_message
    }
}
