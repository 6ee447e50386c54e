//! The cost model: a pure function from a call's bytes and runs to its time when passed through and when converted.

use super::table::{self, HostCosts, PackCosts, Route, RunByRun};
use crate::types::Runs;

/// One buffer of a call.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub route: Route,
    pub bytes: f32,
    pub runs: Runs,
    /// The calibrated times for each byte, if there are any.
    pub timed: Option<PackTimes>,
}

/// The times of the host's pack and of ours: for each byte in a [`Call`], and for the whole call from [`packs`].
#[derive(Clone, Copy, Debug)]
pub struct PackTimes {
    pub host: f32,
    pub ours: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The time of the call when it is passed through.
    pub host: f32,
    /// The time when it is converted, if its type is already committed and its staging buffer comes from the pool.
    pub converted: f32,
}

impl Estimate {
    #[inline(always)]
    pub fn gain(&self) -> f32 {
        self.host - self.converted
    }
}

#[inline(always)]
pub fn estimate(host: &HostCosts, call: &Call) -> Estimate {
    let PackTimes { host: host_pack, ours: our_pack } = packs(host, call);
    let (Call { bytes, runs, .. }, route) = (*call, host.route(call.route));
    let (memory, runs) = (table::memory(bytes), runs.total());
    // A pack inside the host's own transfer does not pay the call overhead of `MPI_Pack`.
    let call_overhead = if call.route == Route::Pack { 0.0 } else { host.pack.call.min(host_pack) };
    let packed = route.host_packs * (host_pack - call_overhead);
    let scattered = match route.run_by_run {
        _ if runs <= 1.0 => {
            if call.route == Route::Pack {
                our_pack
            } else {
                0.0
            }
        }
        Some(RunByRun { from_bytes, per_run, per_byte, long_run }) if bytes >= from_bytes => {
            packed.max(per_run * runs) + if bytes < long_run * runs { per_byte * bytes } else { 0.0 }
        }
        _ => packed,
    };
    let transfer = route.call + route.copies * memory.copy * bytes;
    Estimate {
        host: transfer + scattered,
        converted: transfer
            + route.staging
            + route.our_packs * our_pack
            + route.extra_copies * memory.extra_copy * bytes,
    }
}

/// The time of one buffer of a collective when its data goes through shared memory, if its type is already committed.
#[inline(always)]
pub fn shared(host: &HostCosts, call: &Call) -> f32 {
    let (route, sharing) = (host.route(call.route), &host.sharing);
    let between_cores = if call.bytes > table::UNCACHED {
        sharing.extra_copies_uncached
    } else if call.bytes >= table::LONG_RUN * call.runs.total() {
        sharing.extra_copies_of_long_runs
    } else {
        sharing.extra_copies
    };
    route.call
        + sharing.vote
        + packs(host, call).ours
        + between_cores * table::memory(call.bytes).extra_copy * call.bytes
}

/// The times of the two packs, for the whole of a call.
#[inline(always)]
pub fn packs(host: &HostCosts, call: &Call) -> PackTimes {
    let Call { bytes, runs, .. } = *call;
    let memory = table::memory(bytes);
    let pack = |costs: &PackCosts| {
        let per_run = costs.strided * runs.strided + costs.listed * runs.listed + costs.member * runs.members;
        costs.call + memory.copy * bytes + per_run + misses(costs, call)
    };
    match call.timed {
        Some(timed) => PackTimes { host: timed.host * bytes, ours: timed.ours * bytes },
        None => PackTimes { host: pack(&host.pack), ours: pack(&table::OUR_PACK) },
    }
}

/// What a pack spends on a transpose's cache misses, for the whole of a call.
#[inline(always)]
fn misses(costs: &PackCosts, call: &Call) -> f32 {
    costs.misses * table::memory(call.bytes).miss * call.runs.transposed
}

/// The host's [`misses`], for each byte. A calibrated time is never taken to be lower than this.
///
/// Calibration can miss this cost: a buffer that was never written maps one page of zeros throughout, and so never
/// misses the cache.
pub fn host_misses(host: &HostCosts, call: &Call) -> f32 {
    misses(&host.pack, call) / call.bytes
}

/// The time to read a type from the host, and to find or make its layout.
#[inline(always)]
pub fn reading(entries: u64) -> f32 {
    table::READING + table::READING_PER_ENTRY * entries as f32
}

/// The time to commit a type, and to make its first kernels.
#[inline(always)]
pub fn committing(entries: u64) -> f32 {
    table::COMMITTING + table::COMMITTING_PER_ENTRY * entries as f32
}

/// The time to check how much memory is free, and then to map, fault in and unmap a staging buffer.
#[inline(always)]
pub fn mapped_buffer(bytes: f32) -> f32 {
    table::MAPPED_BUFFER + table::MAPPED_BUFFER_PER_BYTE * bytes
}

#[cfg(test)]
mod tests {
    use super::table::{INTEL, MPICH, MPICH_NETWORK, MVAPICH, OLDER_MPICH, OPEN_MPI, OPEN_MPI_NETWORK};
    use super::*;

    const KIB: f32 = 1024.0;
    const MIB: f32 = KIB * KIB;
    const STRIDED: Runs = Runs::ONE;
    const TRANSPOSED: Runs = Runs { transposed: 1.0, ..Runs::ONE };

    fn call(route: Route, bytes: f32, kind: Runs, run: f32) -> Call {
        Call { route, bytes, runs: kind * (bytes / run), timed: None }
    }

    #[test]
    fn a_type_in_use_is_converted_where_that_was_measured_to_pay() {
        use Route::*;
        // The route, the bytes, the kind and length of the runs, and whether it pays under Open MPI and under MPICH.
        for (route, bytes, kind, run, pays) in [
            (Pack, 128.0, STRIDED, 8.0, [true, true]),
            (Pack, MIB, STRIDED, MIB, [false, false]),
            (Message, MIB, STRIDED, MIB, [false, false]),
            (Message, 128.0, STRIDED, 8.0, [false, false]),
            (Message, 2.0 * KIB, STRIDED, 8.0, [false, false]),
            (Message, 2.0 * KIB, Runs::MEMBER, 8.0, [true, true]),
            (Message, 16.0 * KIB, Runs::LISTED, 8.0, [true, true]),
            (Message, 128.0 * KIB, STRIDED, 8.0, [false, true]),
            (Message, 128.0 * KIB, STRIDED, 512.0, [false, true]),
            (Message, 128.0 * KIB, STRIDED, 32.0 * KIB, [false, false]),
            (Message, 32.0 * MIB, STRIDED, 8.0, [false, true]),
            (Message, 32.0 * MIB, STRIDED, 512.0, [false, false]),
            (Message, 32.0 * MIB, Runs::MEMBER, 8.0, [true, true]),
            (GuardedReceive, 128.0 * KIB, Runs::LISTED, 64.0, [false, true]),
            (GuardedReceive, 32.0 * MIB, TRANSPOSED, 4.0, [true, true]),
            (Local, 128.0 * KIB, STRIDED, 8.0, [false, false]),
            (Local, 128.0 * KIB, Runs::MEMBER, 8.0, [true, true]),
            (AllgatherSend, 2.0 * MIB, STRIDED, 64.0, [false, false]),
            (AllgatherSend, 2.0 * MIB, Runs::LISTED, 8.0, [true, false]),
            (AllgatherSend, 2.0 * MIB, TRANSPOSED, 4.0, [true, true]),
            (CollectiveSend, MIB, STRIDED, 16.0 * KIB, [false, false]),
            (CollectiveReceive, 4.0 * MIB, STRIDED, 8.0, [false, true]),
            (CollectiveReceive, 4.0 * MIB, TRANSPOSED, 4.0, [true, true]),
            (FileWrite, 2.0 * MIB, STRIDED, 8.0, [true, true]),
            (FileWrite, 2.0 * MIB, STRIDED, 64.0, [true, false]),
            (FileWrite, 16.0 * MIB, STRIDED, KIB, [false, false]),
            (FileRead, 256.0, STRIDED, 8.0, [false, false]),
            (FileRead, 2.0 * MIB, STRIDED, 8.0, [true, true]),
            (FileRead, 16.0 * MIB, STRIDED, KIB, [false, false]),
        ] {
            let call = call(route, bytes, kind, run);
            assert_eq!([&OPEN_MPI, &MPICH].map(|host| estimate(host, &call).gain() > 0.0), pays, "{call:?}");
        }
    }

    #[test]
    fn each_family_and_path_has_its_own_line() {
        use Route::*;
        let hosts = [&INTEL, &OLDER_MPICH, &OPEN_MPI_NETWORK, &MPICH_NETWORK];
        for (route, bytes, kind, run, pays) in [
            (Message, 256.0, STRIDED, 8.0, [false, false, false, false]),
            (Message, 2.0 * KIB, STRIDED, 8.0, [true, false, false, false]),
            (Message, 2.0 * KIB, Runs::MEMBER, 8.0, [true, true, true, true]),
            (Message, 16.0 * KIB, Runs::LISTED, 8.0, [true, true, true, true]),
            (Message, 128.0 * KIB, STRIDED, 8.0, [true, false, false, true]),
            (Message, 128.0 * KIB, STRIDED, 64.0, [true, false, false, true]),
            (Message, 2.0 * MIB, STRIDED, 512.0, [false, false, false, false]),
            (Message, 2.0 * MIB, STRIDED, 32.0 * KIB, [false, false, false, false]),
            (AllgatherSend, 128.0 * KIB, STRIDED, 8.0, [false, false, true, false]),
            (AllgatherSend, 128.0 * KIB, Runs::LISTED, 8.0, [true, true, true, false]),
            (CollectiveReceive, 2.0 * MIB, STRIDED, 8.0, [true, false, false, true]),
        ] {
            let call = call(route, bytes, kind, run);
            assert_eq!(hosts.map(|host| estimate(host, &call).gain() > 0.0), pays, "{call:?}");
        }
    }

    #[test]
    fn data_is_shared_where_that_was_measured_to_pay() {
        use Route::*;
        // Whether it beats the other two ways under Open MPI, MPICH and Intel MPI.
        for (route, bytes, kind, run, pays) in [
            (CollectiveSend, 32.0 * MIB, TRANSPOSED, 4.0, [true, true, true]),
            (CollectiveReceive, 128.0 * KIB, STRIDED, 64.0, [true, true, true]),
            (CollectiveSend, 2.0 * MIB, STRIDED, 4.0 * KIB, [false, true, false]),
            (CollectiveReceive, 2.0 * MIB, STRIDED, 2.0 * MIB, [false, false, false]),
        ] {
            let call = call(route, bytes, kind, run);
            let wins = |host| {
                let others = estimate(host, &call);
                shared(host, &call) < others.host.min(others.converted)
            };
            assert_eq!([&OPEN_MPI, &MPICH, &INTEL].map(wins), pays, "{call:?}");
        }
    }

    #[test]
    fn intel_keeps_long_runs_even_if_its_pack_is_timed_as_slower() {
        let pays = |run| {
            let timed = Some(PackTimes { host: 0.08, ours: 0.04 });
            estimate(&INTEL, &Call { timed, ..call(Route::Message, 128.0 * KIB, STRIDED, run) }).gain() > 0.0
        };
        assert_eq!([256.0, 512.0, KIB].map(pays), [true, false, false]);
    }

    #[test]
    fn mvapich_sends_more_at_once_than_mpich() {
        let pays = |bytes| {
            [&MPICH, &MVAPICH]
                .map(|host| estimate(host, &call(Route::Message, bytes, STRIDED, 8.0)).gain() > 0.0)
        };
        assert_eq!([pays(12.0 * KIB), pays(16.0 * KIB)], [[true, false], [true, true]]);
    }

    #[test]
    fn one_call_repays_a_new_type_only_if_it_is_large_beside_the_description() {
        let repays =
            |call, entries| estimate(&OPEN_MPI, &call).gain() > reading(entries) + committing(entries);
        assert!(repays(call(Route::CollectiveReceive, 4.0 * MIB, TRANSPOSED, 4.0), 400));
        assert!(repays(call(Route::Message, 64.0 * KIB, Runs::MEMBER, 8.0), 500));
        assert!(!repays(call(Route::Message, KIB, Runs::MEMBER, 8.0), 500));
        assert!(!repays(call(Route::Message, 8.0 * MIB, Runs::LISTED, 8.0), 1 << 20));
    }

    #[test]
    fn only_a_large_gain_repays_a_buffer_of_its_own() {
        let repays = |call: Call| estimate(&MPICH, &call).gain() > mapped_buffer(call.bytes);
        assert!(repays(call(Route::CollectiveReceive, 64.0 * MIB, TRANSPOSED, 4.0)));
        assert!(!repays(call(Route::Message, 128.0 * MIB, STRIDED, 128.0)));
        assert!(!repays(call(Route::Message, 16.0 * KIB, STRIDED, 8.0)));
    }

    #[test]
    fn a_timing_overrules_the_table_either_way() {
        let gains = |kind, host, ours| {
            let timed = Some(PackTimes { host, ours });
            estimate(&OPEN_MPI, &Call { timed, ..call(Route::Message, 128.0 * KIB, kind, 8.0) }).gain() > 0.0
        };
        assert!(!gains(Runs::LISTED, 0.12, 0.05));
        assert!(gains(STRIDED, 1.0, 0.05));
    }

    #[test]
    fn a_large_transpose_pays_by_its_misses_alone() {
        let gains = |kind| {
            let call = call(Route::CollectiveReceive, 16.0 * MIB, kind, 4.0);
            let timed = Some(PackTimes { host: host_misses(&OPEN_MPI, &call), ours: 0.5 });
            estimate(&OPEN_MPI, &Call { timed, ..call }).gain() > 0.0
        };
        assert_eq!([gains(TRANSPOSED), gains(STRIDED)], [true, false]);
    }
}
