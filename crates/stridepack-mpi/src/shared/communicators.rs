//! The communicators on which memory may be shared: `MPI_COMM_WORLD`, and those that blocking calls derive from it.
//! Every member of such a communicator belongs to this job, and so has the accelerator.
//!
//! Each has an *identity*, which its members work out alike from its parent's and from the calls made on that parent.

use std::ffi::c_int;
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use stridepack_host::functions::do_not_copy;
use stridepack_host::{Address, Code, Group, Handle, Handles, SUCCESS};

use super::ballots::BallotBox;
use super::directory::MAX_COMMUNICATORS;
use super::node::{NODE, Node};
use super::schedule::Schedules;
use crate::state::{self, fast_path};
use crate::sync::lock;

struct Registered {
    id: u64,
    /// How many communicators have been made from it: by all its members, and by each group of them with each tag.
    children: HashMap<Option<u64>, u64>,
    /// `None` unless it has several ranks, all on this node.
    voters: Option<Arc<Voters>>,
}

/// The members of a communicator that can share.
pub struct Voters {
    /// Its number in the node's directory.
    pub number: usize,
    /// Each member's index on the node.
    pub indices: Vec<c_int>,
    pub schedules: Schedules,
}

static REGISTERED: LazyLock<Mutex<HashMap<usize, Registered>>> = LazyLock::new(Mutex::default);
/// A direct-mapped cache in front of `REGISTERED`, which changes only under that lock. Each entry has a handle above its
/// communicator's number plus one, or above zero if that cannot share.
static NUMBERS: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; 256];
const NUMBER_BITS: u32 = MAX_COMMUNICATORS.ilog2() + 1;
/// The key of the attribute that tells us of a communicator's end, even if the host frees it by itself.
static KEYVAL: OnceLock<c_int> = OnceLock::new();

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

#[inline(always)]
fn cache_entry(key: usize) -> &'static AtomicUsize {
    fast_path::slot(&NUMBERS, fast_path::hash(key))
}

/// This rank's ballot box for a communicator, if that can share. Every blocking collective on it must vote or abstain.
#[inline(always)]
pub fn ballot_box(comm: Handle) -> Option<&'static BallotBox> {
    #[cold]
    fn look_up(key: usize) -> usize {
        let registered = lock(&REGISTERED);
        let voters = registered.get(&key).and_then(|comm| comm.voters.as_ref());
        let entry = key << NUMBER_BITS | voters.map_or(0, |voters| voters.number + 1);
        cache_entry(key).store(entry, Relaxed);
        entry
    }
    let (node, key) = (NODE.get()?, fast_path::key(comm));
    let entry = Some(cache_entry(key).load(Relaxed)).filter(|entry| entry >> NUMBER_BITS == key);
    let number = (entry.unwrap_or_else(|| look_up(key)) % (1 << NUMBER_BITS)).checked_sub(1)?;
    Some(&node.header(node.ranks.rank).ballots[number])
}

pub(super) fn voters(comm: Handle) -> Option<Arc<Voters>> {
    lock(&REGISTERED).get(&fast_path::key(comm))?.voters.clone()
}

/// A blocking collective that has failed may not have been called by the other members, which would then number the calls
/// differently. So this rank never votes on that communicator again.
#[inline(always)]
pub fn after_collective(comm: Handle, code: Code) -> Code {
    #[cold]
    fn stop_voting(comm: Handle) {
        ballot_box(comm).into_iter().for_each(BallotBox::abstain_forever);
    }
    if code != SUCCESS {
        stop_voting(comm);
    }
    code
}

pub(super) fn start(node: &Node, world: Group) {
    extern "C" fn on_delete(_: Handle, _: c_int, key: Address, _: Address) -> Code {
        remove(key.number());
        SUCCESS
    }
    let mut keyval = 0;
    (world.host.mpi.comm_create_keyval)(do_not_copy, on_delete, &mut keyval, Address::NULL);
    KEYVAL.get_or_init(|| keyval);
    insert(node, world, 0);
}

/// Frees the key of our attribute. The host deletes the attributes themselves.
pub(super) fn finish(node: &Node) {
    KEYVAL.get().copied().iter_mut().for_each(|keyval| _ = (node.ranks.host.mpi.comm_free_keyval)(keyval));
}

fn insert(node: &Node, group: Group, id: u64) {
    let join = |indices: Vec<c_int>| {
        let reset =
            |number: usize| indices.iter().for_each(|&index| node.header(index).ballots[number].reset());
        let number = node.directory().join(id, group.size as u32, reset)?;
        Some(Arc::new(Voters { number, indices, schedules: Schedules::default() }))
    };
    let indices =
        (2..=node.ranks.size).contains(&group.size).then(|| group.translate(0..group.size, node.ranks.comm));
    let voters = indices.filter(|indices| indices.iter().all(|&index| index >= 0)).and_then(join);
    let (key, mut registered) = (group.host.key(group.comm), lock(&REGISTERED));
    registered.insert(key, Registered { id, children: HashMap::default(), voters });
    cache_entry(key).store(0, Relaxed);
}

fn remove(key: usize) {
    let mut registered = lock(&REGISTERED);
    cache_entry(key).store(0, Relaxed);
    if let Some((voters, node)) = registered.remove(&key).and_then(|comm| comm.voters).zip(NODE.get()) {
        node.header(node.ranks.rank).ballots[voters.number].abstain_forever();
        node.directory().leave(voters.number);
    }
}

/// Registers the communicator that a call which returned `code` has made from `parent`. All the parent's members make that
/// call, unless it has a `group_tag`, and then only the child's do.
pub fn register_child(code: Code, parent: Handle, child: Handles, group_tag: Option<c_int>) -> Code {
    let register = || {
        let (node, host) = (NODE.get()?, state::converting().filter(|_| code == SUCCESS)?);
        if !lock(&REGISTERED).contains_key(&host.key(parent)) {
            return None;
        }
        let child = host.handle_in(child).filter(|&child| !host.is_null_comm(child));
        let child = child.and_then(|child| Group::of(host, child).ok());
        let members = |child: Group, count| child.translate(0..count, parent);
        let callers = match group_tag {
            Some(tag) => Some(hash((tag, members(child?, child?.size)))),
            None => None,
        };
        let call = {
            let mut registered = lock(&REGISTERED);
            let Registered { id, children, .. } = registered.get_mut(&host.key(parent))?;
            (*id, callers, *children.entry(callers).and_modify(|count| *count += 1).or_default())
        };
        // A host may make the child by another of these calls, which has then registered it.
        let child = child.filter(|child| !lock(&REGISTERED).contains_key(&child.comm.0))?;
        (host.mpi.comm_set_attribute)(child.comm, *KEYVAL.get()?, Address::from_number(child.comm.0));
        // The children of one call have no member in common, so the first tells them apart.
        insert(node, child, hash((call, members(child, 1))));
        Some(())
    };
    register();
    code
}

/// Removes a communicator that the program is about to free.
///
/// Left to itself, MPICH may delete our attribute while it polls the network; see `types::before_free`.
pub fn unregister(comm: Handle) {
    if let Some((host, &keyval)) = state::converting().zip(KEYVAL.get())
        && !host.same(comm, host.comm_world)
        && lock(&REGISTERED).contains_key(&host.key(comm))
    {
        (host.mpi.comm_delete_attribute)(comm, keyval);
    }
}
