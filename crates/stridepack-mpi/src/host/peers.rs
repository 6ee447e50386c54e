//! Whether a call's data stays on this node.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::fast_path;
use super::instance::Host;
use crate::arguments::{Handle, SUCCESS, address_of};

/// How the data travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    SharedMemory,
    Network,
}

/// Stands for every rank of a communicator, or for one that is not yet known.
const ANY_RANK: c_int = -1;

/// A direct-mapped cache. Each entry is a hash of a communicator and a rank, with the lowest bit set if the rank is on
/// this node. An entry may outlive its communicator, which costs only speed.
static PATH_CACHE: [AtomicUsize; 1024] = [const { AtomicUsize::new(0) }; 1024];

impl Host {
    /// How many ranks of the job are on this node.
    #[inline(always)]
    pub fn node_size(&self) -> u32 {
        self.known_node.get().map_or(self.guessed_node.count, |ranks| ranks.len() as u32)
    }

    /// The path that every call takes, or `None` if the job uses both.
    #[inline(always)]
    pub fn only_path(&self) -> Option<Path> {
        match self.node_size() {
            count if count == self.ranks as u32 => Some(Path::SharedMemory),
            1 => Some(Path::Network),
            _ => None,
        }
    }

    /// The path to a rank of `comm`, which must not be null. For `None`, it is the network if any rank of `comm` is on
    /// another node.
    #[inline(always)]
    pub fn path_to(&self, comm: Handle, rank: Option<c_int>) -> Path {
        self.only_path()
            .unwrap_or_else(|| self.recall_path(comm, rank.filter(|&rank| rank >= 0).unwrap_or(ANY_RANK)))
    }

    fn recall_path(&self, comm: Handle, rank: c_int) -> Path {
        let hash = fast_path::hash(fast_path::hash(self.key(comm)) ^ rank as usize) & !1;
        let entry = &PATH_CACHE[hash >> (usize::BITS - PATH_CACHE.len().ilog2())];
        let mut cached = entry.load(Relaxed);
        if cached & !1 != hash {
            cached = hash | usize::from(self.is_near(comm, rank));
            entry.store(cached, Relaxed);
        }
        if cached & 1 == 1 { Path::SharedMemory } else { Path::Network }
    }

    #[cold]
    fn is_near(&self, comm: Handle, rank: c_int) -> bool {
        let (mpi, mut is_inter, mut size) = (&self.mpi, 1, 0);
        if (mpi.comm_is_inter)(comm, &mut is_inter) != SUCCESS || is_inter != 0 {
            return false;
        }
        (mpi.comm_size)(comm, &mut size);
        let asked = match rank {
            ANY_RANK if size as u32 <= self.node_size() => 0..size,
            _ if (0..size).contains(&rank) => rank..rank + 1,
            _ => return false,
        };
        let is_on_node = |rank: c_int| match self.known_node.get() {
            Some(ranks) => ranks.binary_search(&rank).is_ok(),
            None => u32::try_from(rank).is_ok_and(|rank| self.guessed_node.contains(rank)),
        };
        self.translate_ranks(comm, asked.collect(), self.comm_world).into_iter().all(is_on_node)
    }

    /// The ranks in `to` of the processes that have `ranks` in `from`. One that is not in `to` gets a negative number.
    pub fn translate_ranks(&self, from: Handle, mut ranks: Vec<c_int>, to: Handle) -> Vec<c_int> {
        let (mpi, mut translated) = (&self.mpi, vec![-1; ranks.len()]);
        let [from, to] = [from, to].map(|comm| {
            let mut group = Handle::default();
            (mpi.comm_group)(comm, &mut group);
            group
        });
        let (count, output) = (ranks.len() as c_int, address_of(&mut translated[..]));
        // SAFETY: both lists have `count` entries.
        unsafe { (mpi.group_translate)(from, count, address_of(&mut ranks[..]), to, output) };
        [from, to].iter_mut().for_each(|group| _ = (mpi.group_free)(group));
        translated
    }
}
