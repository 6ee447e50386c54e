//! The communicators on which memory may be shared: `MPI_COMM_WORLD`, `MPI_COMM_SELF`, and those that blocking calls
//! derive from them. Every member of such a communicator belongs to this job, and so has the accelerator.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use foldhash::HashMap;

use super::node::{Group, Node};
use super::voting::VoteSchedule;
use crate::arguments::{Address, Code, Handle, SUCCESS, address_of};
use crate::host::{Host, do_not_copy, fast_path};
use crate::sync::lock;

/// A number for a communicator, on which all its members agree.
pub type CommunicatorId = u64;

const WORLD: CommunicatorId = 0;
const SELF: CommunicatorId = 1;
/// At least the number of collectives that can share memory.
const COLLECTIVES: usize = 24;

pub struct Communicator {
    pub id: CommunicatorId,
    pub group: Group,
    /// One for each collective.
    pub votes: [VoteSchedule; COLLECTIVES],
    /// For each form of neighbourhood alltoall: which of its source's blocks each receive block gets.
    pub neighbour_blocks: [OnceLock<Vec<c_int>>; 3],
    /// The members on this node, as each one's rank and index on the node, in the order of their ranks.
    near: OnceLock<Vec<(c_int, usize)>>,
}

/// A direct-mapped cache in front of `REGISTERED`, without a lock. The first communicator to take a slot keeps it until
/// it is freed.
static SLOTS: [(AtomicUsize, AtomicPtr<Communicator>); 1024] =
    [const { (AtomicUsize::new(0), AtomicPtr::new(std::ptr::null_mut())) }; 1024];
static REGISTERED: LazyLock<Mutex<HashMap<usize, Arc<Communicator>>>> = LazyLock::new(Mutex::default);
/// The job's ranks, and the key of the attribute that tells us of a communicator's end even if its free goes unseen.
static JOB: OnceLock<(Group, c_int)> = OnceLock::new();

#[inline(always)]
fn slot(key: usize) -> &'static (AtomicUsize, AtomicPtr<Communicator>) {
    &SLOTS[fast_path::hash(key) >> (usize::BITS - SLOTS.len().ilog2())]
}

impl Communicator {
    /// # Safety
    /// The communicator is not freed while the result is in use. MPI requires that during a call on it.
    #[inline(always)]
    pub unsafe fn find<'a>(comm: Handle) -> Option<&'a Self> {
        #[cold]
        fn look_up(key: usize) -> Option<*const Communicator> {
            lock(&REGISTERED).get(&key).map(Arc::as_ptr)
        }
        // SAFETY: guaranteed by the caller, and `REGISTERED` holds it until it is freed.
        unsafe { Self::find_cached(comm).or_else(|| Some(&*look_up(JOB.get()?.0.host.key(comm))?)) }
    }

    /// Like [`find`](Self::find), but it takes no lock, and misses a few communicators.
    ///
    /// # Safety
    /// As for `find`.
    #[inline(always)]
    pub unsafe fn find_cached<'a>(comm: Handle) -> Option<&'a Self> {
        let key = JOB.get()?.0.host.key(comm);
        let (owner, cached) = slot(key);
        // SAFETY: as in `find`.
        (key != 0 && owner.load(Acquire) == key).then(|| unsafe { &*cached.load(Relaxed) })
    }

    /// Whether `comm` is still the handle of the communicator with this identity.
    pub fn is_alive(comm: Handle, id: CommunicatorId) -> bool {
        JOB.get().is_some_and(|(world, _)| {
            lock(&REGISTERED).get(&world.host.key(comm)).is_some_and(|comm| comm.id == id)
        })
    }

    /// The communicator with this identity, unless it has been freed.
    pub fn with_id(id: CommunicatorId) -> Option<Handle> {
        lock(&REGISTERED).values().find(|comm| comm.id == id).map(|comm| comm.group.comm)
    }

    fn near(&self, node: &Node) -> &[(c_int, usize)] {
        self.near.get_or_init(|| {
            let ranks = node.host.translate_ranks(
                node.ranks.comm,
                (0..node.ranks.size as c_int).collect(),
                self.group.comm,
            );
            let mut near: Vec<_> = ranks.into_iter().zip(0..).filter(|&(rank, _)| rank >= 0).collect();
            near.sort_unstable();
            near
        })
    }

    #[inline]
    pub fn index_on_node(&self, node: &Node, rank: c_int) -> Option<usize> {
        let near = self.near(node);
        near.binary_search_by_key(&rank, |&(rank, _)| rank).ok().map(|at| near[at].1)
    }

    /// All members give the same answer.
    #[inline]
    pub fn is_within(&self, node: &Node) -> bool {
        self.group.size <= node.ranks.size && self.near(node).len() == self.group.size
    }
}

pub(super) fn start(world: &Group) {
    extern "C" fn remove_entry(_: Handle, _: c_int, key: Address, _: Address) -> Code {
        let (mut registered, (owner, _)) = (lock(&REGISTERED), slot(key.number()));
        _ = owner.compare_exchange(key.number(), 0, Relaxed, Relaxed);
        registered.remove(&key.number());
        SUCCESS
    }
    let mut keyval = 0;
    (world.mpi.create_keyval)(do_not_copy, remove_entry, &mut keyval, Address::NULL);
    JOB.get_or_init(|| (*world, keyval));
    insert(*world, WORLD);
    insert(Group::new(world.host, world.mpi, world.host.comm_self), SELF);
}

/// Frees the key of our attribute. The host deletes the attributes themselves.
pub(super) fn finish() {
    JOB.get().iter().for_each(|&&(world, mut keyval)| _ = (world.mpi.free_keyval)(&mut keyval));
}

fn insert(group: Group, id: CommunicatorId) {
    let (key, mut registered) = (group.host.key(group.comm), lock(&REGISTERED));
    let (votes, neighbour_blocks, near) = Default::default();
    let comm = Arc::new(Communicator { id, group, votes, neighbour_blocks, near });
    let (owner, cached) = slot(key);
    if owner.load(Relaxed) == 0 {
        cached.store(Arc::as_ptr(&comm).cast_mut(), Relaxed);
        owner.store(key, Release);
    }
    registered.insert(key, comm);
}

/// Registers the communicator that a call which returned `code` has made from `parent`. All its members call this.
///
/// # Safety
/// If the call has succeeded, `child` points to a handle.
pub unsafe fn register_child(code: Code, parent: Handle, child: Address) -> Code {
    static NUMBERED: AtomicU32 = AtomicU32::new(0);
    // SAFETY: guaranteed by the caller. The program does not have the child yet, so no call of its own can come first.
    unsafe {
        let is_wanted = code == SUCCESS && child != Address::NULL && Host::get().is_some();
        let Some(&(world, keyval)) = JOB.get().filter(|_| is_wanted && Communicator::find(parent).is_some())
        else {
            return code;
        };
        let (host, child) = (world.host, Handle(world.host.key(world.host.handles(child).handle(0))));
        if !host.is_null_comm(child) {
            let mut id = (world.rank as u64 + 1) << 32 | u64::from(NUMBERED.fetch_add(1, Relaxed));
            (world.mpi.broadcast)(address_of(&mut id), size_of_val(&id) as c_int, host.packed, 0, child);
            (world.mpi.set_attribute)(child, keyval, Address(std::ptr::without_provenance_mut(child.0)));
            insert(Group::new(host, world.mpi, child), id);
        }
    }
    code
}

/// Removes a communicator that the program is about to free, after giving it to `last_look`.
///
/// Left to itself, MPICH may delete our attribute while it polls the network; see `types::unwatch`.
///
/// # Safety
/// `place` is null, or points to a handle.
pub(super) unsafe fn unregister(place: Address, last_look: impl FnOnce(&Communicator)) {
    let Some(&(world, keyval)) = JOB.get().filter(|_| place != Address::NULL && Host::get().is_some()) else {
        return;
    };
    // SAFETY: guaranteed by the caller.
    let found = unsafe { Communicator::find(world.host.handles(place).handle(0)) };
    if let Some(comm) = found.filter(|comm| comm.id > SELF) {
        last_look(comm);
        (world.mpi.delete_attribute)(comm.group.comm, keyval);
    }
}
