//! What staging costs and saves in each MPI. `scripts/bench mpi exchange`, with `--sweep messages`, set these figures.

use stridepack::Committed;

use crate::host::Family;

/// A larger message would leave the cache between our copy and the host's, and would crowd the pool.
pub const LARGEST_MESSAGE: usize = 16 << 20;
/// Runs of this many bytes, on average, are as fast left in place: the host copies each straight to its receiver.
const LONG_RUN: u64 = 2048;
/// From this size MPICH moves scattered data by a protocol several times slower than its own `MPI_Pack`.
const MPICH_SLOW_PROTOCOL: usize = 8 << 10;

/// Otherwise a host packs into its fragments while earlier ones travel. Staging gives up that overlap, and with it a
/// multiple of our own time, within these bounds in nanoseconds a byte.
const LOST_OVERLAP: f32 = 1.75;
const LEAST_LOSS: f32 = 0.05;
const MOST_LOSS: f32 = 0.2;
/// A larger stage has left the core's own caches before the host reads it, and always loses the most.
const CACHED_MESSAGE: usize = 1 << 20;
const NANOSECONDS_PER_MESSAGE: f32 = 200.0;

pub fn has_long_runs(committed: &Committed) -> bool {
    committed.segment_count(1).is_ok_and(|runs| committed.datatype().size() / runs.max(1) >= LONG_RUN)
}

pub fn always_wins(family: Family, bytes: usize) -> bool {
    family == Family::Mpich && bytes >= MPICH_SLOW_PROTOCOL
}

/// The two packs' times are in nanoseconds a byte.
pub fn staging_wins(bytes: usize, host: f32, ours: f32) -> bool {
    let least_loss = if bytes > CACHED_MESSAGE { MOST_LOSS } else { LEAST_LOSS };
    host > ours + (ours * LOST_OVERLAP).clamp(least_loss, MOST_LOSS) + NANOSECONDS_PER_MESSAGE / bytes as f32
}
