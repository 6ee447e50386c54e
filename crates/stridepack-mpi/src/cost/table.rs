//! The parameters of the cost model, in nanoseconds.
//!
//! `scripts/bench mpi-routes --force` set them, on an Intel Skylake with two ranks, under Open MPI 5.0.11, MPICH 5.0.2
//! and 3.4.3, MVAPICH 4.1 and Intel MPI 2021.17. Those for a network are from its `--loopback`, which is TCP. Without
//! `--force` it shows where they choose wrongly. `scripts/bench mpi-once` set those for reading and committing.
//! Those for sharing are from the same sweep under `STRIDEPACK_ALL_RANKS=1`, on an AMD Zen 5. MPICH 3.4 and MVAPICH were
//! not part of it.

use stridepack_host::Family;

use crate::state::paths::Path;

pub const READING: f32 = 1500.0;
pub const READING_PER_ENTRY: f32 = 3.0;
pub const COMMITTING: f32 = 4000.0;
pub const COMMITTING_PER_ENTRY: f32 = 10.0;
pub const MAPPED_BUFFER: f32 = 100_000.0;
pub const MAPPED_BUFFER_PER_BYTE: f32 = 0.25;

/// The way that the host would move the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// `MPI_Pack` or `MPI_Unpack`.
    Pack,
    /// Either end of a message.
    Message,
    /// A receive whose staging buffer is guarded against overruns, which keeps the host from using its single-copy
    /// protocols.
    GuardedReceive,
    /// Any call on a communicator of one rank.
    Local,
    CollectiveSend,
    /// The one block that an allgather gives to every rank.
    AllgatherSend,
    CollectiveReceive,
    FileWrite,
    FileRead,
}

/// The costs that depend on which level of cache holds a call's data.
pub struct MemoryCosts {
    /// Copying one byte.
    pub copy: f32,
    /// One byte of the extra copy that a staging buffer adds. That mostly goes from one core's cache to another's.
    pub extra_copy: f32,
    /// The cache miss on one run of a transpose, when the runs are visited in packed order.
    pub miss: f32,
}

/// No cache holds a call of more bytes than this.
pub const UNCACHED: f32 = 8192.0 * KIB;
const KIB: f32 = 1024.0;

#[inline(always)]
pub fn memory(bytes: f32) -> MemoryCosts {
    let (copy, extra_copy, miss) = match bytes / KIB {
        ..=256.0 => (0.05, 0.09, 2.0),
        ..=1024.0 => (0.09, 0.12, 4.0),
        _ if bytes <= UNCACHED => (0.14, 0.16, 9.0),
        _ => (0.28, 0.28, 13.0),
    };
    MemoryCosts { copy, extra_copy, miss }
}

/// What a pack takes besides one copy of its bytes.
#[derive(Clone, Copy)]
pub struct PackCosts {
    pub call: f32,
    /// The cost for each run of the three kinds that `Runs` counts.
    pub strided: f32,
    pub listed: f32,
    pub member: f32,
    /// The share of transposed runs that miss the cache.
    pub misses: f32,
}

pub const OUR_PACK: PackCosts = PackCosts { call: 40.0, strided: 0.3, listed: 0.8, member: 0.3, misses: 0.1 };

/// The cost of a route: a transfer of contiguous bytes, plus what is added when the call is passed through or
/// converted.
#[derive(Clone, Copy)]
pub struct RouteCosts {
    /// The transfer takes a fixed `call` time, plus `copies` copies of its bytes.
    pub call: f32,
    pub copies: f32,
    /// Passing through adds `host_packs` times the host's pack, or the cost of `run_by_run` where that applies and is
    /// more.
    pub host_packs: f32,
    pub run_by_run: Option<RunByRun>,
    /// Converting adds a fixed `staging` time, `our_packs` times our pack, and `extra_copies` copies. These also cover
    /// lost overlap: a host packs one fragment while earlier ones travel, but a staging buffer is packed in full first.
    pub staging: f32,
    pub our_packs: f32,
    pub extra_copies: f32,
}

/// A protocol in which the host moves each run separately, from a list of addresses. It applies to calls of
/// `from_bytes` or more.
#[derive(Clone, Copy)]
pub struct RunByRun {
    pub from_bytes: f32,
    pub per_run: f32,
    /// For each byte, unless the runs are `long_run` bytes or more.
    pub per_byte: f32,
    pub long_run: f32,
}

pub const LONG_RUN: f32 = 2048.0;

/// What one buffer of a collective takes besides our pack, when its data goes through shared memory.
#[derive(Clone, Copy)]
pub struct SharingCosts {
    /// One buffer's part of a collective's vote.
    pub vote: f32,
    /// In a broadcast, gather or scatter, a rank that only sends could have run ahead. The vote makes it wait.
    pub lockstep: f32,
    /// The shares of [`MemoryCosts::extra_copy`] that are paid because the buffer moves between two cores: usually, for
    /// runs of [`LONG_RUN`] bytes or more, and for [`UNCACHED`] data. A host that sends fragments while it packs the next
    /// ones is hard to beat in the last two cases.
    pub extra_copies: f32,
    pub extra_copies_of_long_runs: f32,
    pub extra_copies_uncached: f32,
}

const SHARING: SharingCosts = SharingCosts {
    vote: 400.0,
    lockstep: 1000.0,
    extra_copies: 0.1,
    extra_copies_of_long_runs: 1.0,
    extra_copies_uncached: 1.5,
};

#[derive(Clone, Copy)]
pub struct HostCosts {
    pub pack: PackCosts,
    /// The largest factor by which `pack` is assumed to be wrong. A layout is calibrated only if such an error would
    /// change the choice.
    pub pack_error: f32,
    pub sharing: SharingCosts,
    /// In the order of [`Route`].
    routes: [RouteCosts; 9],
}

const PACK: RouteCosts = RouteCosts {
    call: 0.0,
    copies: 0.0,
    host_packs: 1.0,
    run_by_run: None,
    staging: 0.0,
    our_packs: 1.0,
    extra_copies: 0.0,
};
const MESSAGE: RouteCosts =
    RouteCosts { call: 600.0, copies: 1.0, staging: 400.0, our_packs: 1.5, extra_copies: 1.2, ..PACK };
const LOCAL: RouteCosts = RouteCosts { call: 200.0, copies: 0.0, our_packs: 1.2, ..MESSAGE };
const COLLECTIVE_SEND: RouteCosts = RouteCosts { staging: 500.0, ..MESSAGE };
/// A collective's receiving staging buffer starts as a copy of the data, which costs one more pack.
const COLLECTIVE_RECEIVE: RouteCosts = RouteCosts { our_packs: 2.2, ..COLLECTIVE_SEND };
const FILE_WRITE: RouteCosts =
    RouteCosts { call: 3000.0, copies: 3.0, host_packs: 0.0, staging: 2000.0, extra_copies: 1.0, ..PACK };
const FILE_READ: RouteCosts =
    RouteCosts { copies: 2.0, staging: 5000.0, our_packs: 2.0, extra_copies: 0.5, ..FILE_WRITE };

const fn file(route: RouteCosts, per_run: f32, per_byte: f32) -> RouteCosts {
    RouteCosts {
        run_by_run: Some(RunByRun { from_bytes: 0.0, per_run, per_byte, long_run: LONG_RUN }),
        ..route
    }
}

pub static OPEN_MPI: HostCosts = HostCosts {
    pack: PackCosts { call: 110.0, strided: 1.1, listed: 10.0, member: 14.0, misses: 1.0 },
    pack_error: 4.0,
    sharing: SHARING,
    routes: [
        PACK,
        RouteCosts { extra_copies: 1.8, ..MESSAGE },
        RouteCosts { staging: 700.0, extra_copies: 2.0, ..MESSAGE },
        LOCAL,
        COLLECTIVE_SEND,
        RouteCosts { host_packs: 2.0, our_packs: 1.0, extra_copies: 1.8, ..COLLECTIVE_SEND },
        RouteCosts { host_packs: 1.2, ..COLLECTIVE_RECEIVE },
        file(FILE_WRITE, 100.0, 0.0),
        file(FILE_READ, 50.0, 0.0),
    ],
};

/// The costs of MPICH 4 and later. `rendezvous` is its protocol for non-contiguous data above the eager limit, which is
/// far slower than its own `MPI_Pack`.
const fn mpich(rendezvous: RunByRun) -> HostCosts {
    let run_by_run = Some(rendezvous);
    HostCosts {
        pack: PackCosts { call: 300.0, strided: 1.1, listed: 1.6, member: 35.0, misses: 1.0 },
        pack_error: 4.0,
        sharing: SharingCosts {
            lockstep: 4000.0,
            extra_copies_of_long_runs: 0.1,
            extra_copies_uncached: 0.1,
            ..SHARING
        },
        routes: [
            PACK,
            RouteCosts { run_by_run, ..MESSAGE },
            RouteCosts { run_by_run, ..MESSAGE },
            LOCAL,
            RouteCosts { run_by_run, ..COLLECTIVE_SEND },
            // MPICH copies the block to the receive buffer, and sends it from there.
            RouteCosts { our_packs: 1.0, ..COLLECTIVE_SEND },
            RouteCosts { run_by_run, ..COLLECTIVE_RECEIVE },
            file(FILE_WRITE, 8.0, 0.06),
            file(FILE_READ, 8.0, 0.06),
        ],
    }
}

const RENDEZVOUS: RunByRun =
    RunByRun { from_bytes: 8192.0, per_run: 30.0, per_byte: 0.3, long_run: LONG_RUN };
pub static MPICH: HostCosts = mpich(RENDEZVOUS);
/// MVAPICH's eager limit is a cell of 16 KiB, less a header.
pub static MVAPICH: HostCosts = mpich(RunByRun { from_bytes: 16_300.0, ..RENDEZVOUS });

/// MPICH 3.4 has no such protocol, and packs a list entry by entry.
pub static OLDER_MPICH: HostCosts = HostCosts {
    pack: PackCosts { call: 300.0, strided: 1.1, listed: 8.0, member: 40.0, misses: 1.0 },
    // This MPICH does not see that nested types make one long run, and copies their items one by one.
    pack_error: 64.0,
    sharing: SHARING,
    routes: [
        PACK,
        RouteCosts { staging: 700.0, extra_copies: 1.8, ..MESSAGE },
        RouteCosts { staging: 700.0, extra_copies: 1.8, ..MESSAGE },
        LOCAL,
        RouteCosts { extra_copies: 1.8, ..COLLECTIVE_SEND },
        RouteCosts { our_packs: 1.0, ..COLLECTIVE_SEND },
        RouteCosts { host_packs: 1.5, extra_copies: 1.8, ..COLLECTIVE_RECEIVE },
        file(FILE_WRITE, 8.0, 0.06),
        file(FILE_READ, 8.0, 0.06),
    ],
};

/// At any size, Intel MPI moves scattered data run by run, several times as slowly as its `MPI_Pack` does.
const fn intel(route: RouteCosts) -> RouteCosts {
    let run_by_run = Some(RunByRun { from_bytes: 0.0, per_run: 20.0, per_byte: 0.12, long_run: 512.0 });
    RouteCosts { run_by_run, ..route }
}

pub static INTEL: HostCosts = HostCosts {
    pack: PackCosts { call: 250.0, strided: 1.1, listed: 10.0, member: 35.0, misses: 1.0 },
    // Intel MPI is built on MPICH 3.4, and is as slow with nested types.
    pack_error: OLDER_MPICH.pack_error,
    sharing: SharingCosts { extra_copies_uncached: 0.1, ..SHARING },
    routes: [
        PACK,
        intel(RouteCosts { staging: 700.0, ..MESSAGE }),
        intel(RouteCosts { staging: 700.0, ..MESSAGE }),
        intel(RouteCosts { staging: 700.0, ..LOCAL }),
        intel(COLLECTIVE_SEND),
        RouteCosts { staging: 900.0, our_packs: 1.0, ..COLLECTIVE_SEND },
        intel(COLLECTIVE_RECEIVE),
        file(FILE_WRITE, 12.0, 0.06),
        file(FILE_READ, 12.0, 0.06),
    ],
};

/// Adapts costs to a network. Its latency and copies are paid whether or not a call is converted, and they leave colder
/// caches for our pack.
const fn networked(mut costs: HostCosts) -> HostCosts {
    let between_ranks = [
        Route::Message,
        Route::GuardedReceive,
        Route::CollectiveSend,
        Route::AllgatherSend,
        Route::CollectiveReceive,
    ];
    let mut i = 0;
    while i < between_ranks.len() {
        let route = &mut costs.routes[between_ranks[i] as usize];
        (route.call, route.copies, route.staging) = (12_000.0, 6.0, route.staging + 1000.0);
        i += 1;
    }
    costs
}

pub static OPEN_MPI_NETWORK: HostCosts = networked(OPEN_MPI);
pub static MPICH_NETWORK: HostCosts =
    networked(mpich(RunByRun { per_run: 22.0, per_byte: 0.05, ..RENDEZVOUS }));
/// Not measured. It assumes that the host has no cost beyond its pack, which converts the fewest calls.
pub static OLDER_MPICH_NETWORK: HostCosts = networked(OLDER_MPICH);

impl HostCosts {
    /// An unknown MPI gets Open MPI's costs, which convert the fewest calls.
    #[inline(always)]
    pub fn of(family: Family, path: Path) -> &'static Self {
        match (family, path) {
            (Family::OpenMpi | Family::Other, Path::SharedMemory) => &OPEN_MPI,
            (Family::OpenMpi | Family::Other, Path::Network) => &OPEN_MPI_NETWORK,
            (Family::Mpich, Path::SharedMemory) => &MPICH,
            (Family::Mvapich, Path::SharedMemory) => &MVAPICH,
            (Family::Mpich | Family::Mvapich, Path::Network) => &MPICH_NETWORK,
            (Family::OlderMpich, Path::SharedMemory) => &OLDER_MPICH,
            (Family::Intel, Path::SharedMemory) => &INTEL,
            (Family::OlderMpich | Family::Intel, Path::Network) => &OLDER_MPICH_NETWORK,
        }
    }

    #[inline(always)]
    pub fn route(&self, route: Route) -> &RouteCosts {
        &self.routes[route as usize]
    }
}
