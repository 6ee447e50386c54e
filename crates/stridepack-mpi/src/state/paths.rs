//! Whether a call's data stays on this node.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use stridepack_host::{Group, Handle, Host, node};

use super::fast_path::{hash, slot};

/// How the data travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    SharedMemory,
    Network,
}

/// Stands for every rank of a communicator, or for one that is not yet known.
const ANY_RANK: c_int = -1;

/// The ranks of `MPI_COMM_WORLD` on this node, in ascending order.
static NEAR: OnceLock<Vec<c_int>> = OnceLock::new();
/// A direct-mapped cache. Each entry is a hash of a communicator and a rank, with the lowest bit set if the rank is on
/// this node. An entry may outlive its communicator, which costs only speed.
static PATH_CACHE: [AtomicUsize; 1024] = [const { AtomicUsize::new(0) }; 1024];

/// Gives the host's own answer, in place of a guess. It must come before any call is converted.
pub fn set_near_ranks(ranks: Vec<c_int>) {
    NEAR.get_or_init(|| ranks);
}

#[inline(always)]
pub fn near_ranks(host: &Host) -> &'static [c_int] {
    NEAR.get_or_init(|| node::guess_ranks(host))
}

impl Path {
    /// The path that every call takes, or `None` if the job uses both.
    #[inline(always)]
    pub fn of_job(host: &Host) -> Option<Self> {
        match near_ranks(host).len() {
            count if count == host.ranks as usize => Some(Self::SharedMemory),
            1 => Some(Self::Network),
            _ => None,
        }
    }

    /// The path to a rank of `comm`, which must not be null. For `None`, it is the network if any rank of `comm` is on
    /// another node.
    #[inline(always)]
    pub fn to(host: &'static Host, comm: Handle, rank: Option<c_int>) -> Self {
        Self::of_job(host)
            .unwrap_or_else(|| recall(host, comm, rank.filter(|&rank| rank >= 0).unwrap_or(ANY_RANK)))
    }
}

fn recall(host: &'static Host, comm: Handle, rank: c_int) -> Path {
    let hash = hash(hash(host.key(comm)) ^ rank as usize) & !1;
    let entry = slot(&PATH_CACHE, hash);
    let mut cached = entry.load(Relaxed);
    if cached & !1 != hash {
        cached = hash | usize::from(is_near(host, comm, rank));
        entry.store(cached, Relaxed);
    }
    if cached & 1 == 1 { Path::SharedMemory } else { Path::Network }
}

#[cold]
fn is_near(host: &'static Host, comm: Handle, rank: c_int) -> bool {
    let Some(group) = Group::of(host, comm).ok().filter(|group| !group.is_inter) else { return false };
    let near = near_ranks(host);
    let asked = match rank {
        ANY_RANK if group.size as usize <= near.len() => 0..group.size,
        _ if (0..group.size).contains(&rank) => rank..rank + 1,
        _ => return false,
    };
    group.translate(asked, host.comm_world).iter().all(|rank| near.binary_search(rank).is_ok())
}
