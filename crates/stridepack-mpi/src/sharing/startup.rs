//! At `MPI_Init`: checks that every rank has the accelerator, and maps each node's memory. At `MPI_Finalize`: unmaps it.

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::quality::FixedState;

use super::mapping::{Mapping, map_segments};
use super::node::{Group, Node};
use super::{allocator, communicators, errors};
use crate::arguments::{Address, Code, Handle, SUCCESS, address_of};
use crate::host::{Host, SharingFunctions, do_not_copy, uses_shared_memory};
use crate::serial;
use crate::settings::{Gpu, Mode, SETTINGS, print_error};
use crate::sync::lock;

/// How long a rank waits for the others to answer the roll call: a fixed time, and some more for each rank.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_PER_RANK: Duration = Duration::from_millis(5);
/// After this long, a waiting rank sleeps between its tests.
const BUSY_WAIT: Duration = Duration::from_millis(1);
/// Ranks must agree on the layout of a segment, so all must have this release.
const RELEASE: &str = concat!("stridepack ", env!("CARGO_PKG_VERSION"), ", segment 1");

/// The flags in a rank's answer.
const IS_INTERCEPTED: u64 = 1;
const PACKS_ON_GPU: u64 = 2;
const IS_FORCED: u64 = 4;

/// The node's description for the report, or the reason why nothing is shared.
static OUTCOME: OnceLock<Result<String, &'static str>> = OnceLock::new();
static MAPPING: Mutex<Option<Mapping>> = Mutex::new(None);

/// Starts sharing, if the user has said that all ranks have the accelerator. `is_intercepted` tells whether another
/// library wraps the MPI functions that we must see.
pub fn start(is_intercepted: impl FnOnce() -> bool) {
    if let Some(Ok(host)) = SETTINGS.all_ranks.then(Host::found).flatten() {
        OUTCOME.get_or_init(|| set_up(host, is_intercepted() || Host::get().is_none()));
    }
}

/// A line for the report, under `--all-ranks`.
pub fn summary() -> Option<String> {
    Some(match OUTCOME.get()? {
        Ok(node) if errors::hides_errors() => {
            format!(
                "{node}; {}, and took no shared messages once it had its own error handler",
                allocator::summary()
            )
        }
        Ok(node) => format!("{node}; {}", allocator::summary()),
        Err(why) => format!("--all-ranks shares no memory: {why}"),
    })
}

fn set_up(host: &'static Host, is_intercepted: bool) -> Result<String, &'static str> {
    let too_old = "this MPI lacks a function that sharing needs";
    let mpi: &'static _ = Box::leak(Box::new(SharingFunctions::find().ok_or(too_old)?));
    let count_index = host.count_index_in_status().ok_or("this MPI's statuses cannot be read")?;
    let world = Group::new(host, mpi, host.comm_world);
    let flag = |flag, is_set| if is_set { flag } else { 0 };
    let flags = flag(IS_INTERCEPTED, is_intercepted)
        | flag(PACKS_ON_GPU, SETTINGS.gpu != Gpu::Off)
        | flag(IS_FORCED, SETTINGS.mode == Mode::Force);
    let (flags, shared_mib) = call_the_roll(&world, flags);
    if flags & IS_INTERCEPTED != 0 {
        return Err("on some rank a profiler or the program itself wraps MPI's functions");
    } else if flags & PACKS_ON_GPU != 0 {
        return Err("STRIDEPACK_GPU is set on some rank");
    } else if shared_mib == 0 {
        return Err("STRIDEPACK_SHARED_MIB is 0 on some rank");
    }

    // Registering a new communicator is collective, so even a rank that shares no memory takes part.
    communicators::start(&world);
    at_finalize(&world);
    let mut ranks = ranks_of_node(&world).ok_or(too_old)?;
    let world_ranks = host.translate_ranks(ranks.comm, (0..ranks.size as c_int).collect(), host.comm_world);
    host.known_node.get_or_init(|| Box::new(world_ranks));
    let mapped = match ranks.size {
        1 => Err("no other rank is on this node, or the MPI's own shared memory is off"),
        _ => map_segments(&ranks, (shared_mib as usize) << 20).ok_or("it could not be mapped"),
    };
    let (mapping, segments) = mapped.inspect_err(|_| _ = (mpi.comm_free)(&mut ranks.comm))?;
    let source = if matches!(mapping, Mapping::Window(_)) { "an MPI window" } else { "anonymous files" };
    *lock(&MAPPING) = Some(mapping);

    let mut private = Handle::default();
    (mpi.comm_dup)(host.comm_self, &mut private);
    return_errors(&world, private);
    let mut level = host.abi.thread_multiple;
    (mpi.thread_level)(&mut level);
    if level < host.abi.thread_multiple {
        // SAFETY: that was just checked.
        unsafe { serial::assume_serial_calls() };
    }
    let (own, is_forced) = (segments[ranks.rank].header, flags & IS_FORCED != 0);
    Node::set(Some(Box::leak(Box::new(Node {
        host,
        mpi,
        ranks,
        segments,
        own,
        private,
        count_index,
        is_forced,
        rejects_aliases: rejects_aliases(&Group::new(host, mpi, private)),
    }))));
    Ok(format!("{} ranks of this node share {shared_mib} MiB each, in {source}", ranks.size))
}

/// Returns the union of all ranks' flags, and the least memory that any of them offers. If some rank does not answer,
/// it ends the job.
///
/// The call is nonblocking so that it can time out. That also keeps it from matching a blocking collective of a rank
/// without the accelerator.
fn call_the_roll(world: &Group, flags: u64) -> (u64, u64) {
    let (Group { host, mpi, comm, size, .. }, release) = (*world, FixedState::default().hash_one(RELEASE));
    let (mut own, mut answers) = ([release, flags, SETTINGS.shared_mib.into()], vec![[0u64; 3]; size]);
    let (mut request, mut done, len) = (Handle::default(), 0, size_of_val(&own) as c_int);
    let (start, patience) = (Instant::now(), PATIENCE + PATIENCE_PER_RANK * size as u32);
    let (sent, received) = (address_of(&mut own), address_of(&mut answers[..]));
    // SAFETY: `answers` has `len` bytes for each rank, and both outlive the request, or else the process.
    unsafe {
        (mpi.iallgather)(sent, len, host.packed, received, len, host.packed, comm, &mut request);
        while (mpi.test)(&mut request, &mut done, host.status_ignore()) == SUCCESS && done == 0 {
            match start.elapsed() {
                waited if waited > patience => stop(
                    world,
                    &format!("some did not answer within {} seconds of MPI_Init", waited.as_secs()),
                ),
                waited if waited > BUSY_WAIT => std::thread::sleep(Duration::from_micros(100)),
                _ => {}
            }
        }
    }
    if let Some(rank) = answers.iter().position(|answer| answer[0] != release) {
        stop(world, &format!("rank {rank} has none, or has another release of it"));
    }
    answers.iter().fold((0, u64::MAX), |(flags, least), answer| (flags | answer[1], least.min(answer[2])))
}

fn stop(world: &Group, evidence: &str) -> ! {
    print_error(&format!(
        "stridepack[{}]: --all-ranks (STRIDEPACK_ALL_RANKS=1) says that every rank has the accelerator, but {evidence}. \
         Start every rank with `stridepack run --all-ranks` and without STRIDEPACK_MPI=off, or drop the option.\n",
        world.rank
    ));
    (world.mpi.abort)(world.comm, 1);
    std::process::abort()
}

/// The ranks that can share memory with this one, in the order of their ranks in the job.
fn ranks_of_node(world: &Group) -> Option<Group> {
    let (Group { host, mpi, comm, rank, .. }, [mut whole, mut part]) = (*world, [Handle::default(); 2]);
    (mpi.comm_split_type)(comm, host.abi.comm_type_shared, 0, host.abi.info_null.handle()?, &mut whole);
    let alone = c_int::from(u16::MAX) + 1 + rank as c_int;
    let colour = if uses_shared_memory(host.family) { SETTINGS.node_number.into() } else { alone };
    (mpi.comm_split)(whole, colour, 0, &mut part);
    (mpi.comm_free)(&mut whole);
    return_errors(world, part);
    Some(Group::new(host, mpi, part))
}

/// MPICH and its derivatives do, unless their error checks are off. `alone` has one rank, and returns its errors.
fn rejects_aliases(alone: &Group) -> bool {
    let (Group { host, mpi, comm, .. }, mut byte) = (*alone, 0u8);
    let buffer = address_of(&mut byte);
    // SAFETY: at worst the byte is copied onto itself.
    host.family.is_built_on_mpich()
        && unsafe { (mpi.allgather)(buffer, 1, host.packed, buffer, 1, host.packed, comm) } != SUCCESS
}

fn return_errors(world: &Group, comm: Handle) {
    world.host.abi.errors_return.handle().map(|handler| (world.mpi.set_handler)(comm, handler));
}

/// Arranges to stop sharing as late as possible. `MPI_Finalize` starts by deleting the attributes of `MPI_COMM_SELF`,
/// the latest first, and the program's callbacks for those may still receive notices.
fn at_finalize(world: &Group) {
    extern "C" fn finish(_: Handle, _: c_int, _: Address, _: Address) -> Code {
        communicators::finish();
        if let Some(node) = Node::get() {
            Node::set(None);
            lock(&MAPPING).take().into_iter().for_each(|mapping| mapping.unmap(&node.ranks));
            [node.ranks.comm, node.private].iter_mut().for_each(|comm| _ = (node.mpi.comm_free)(comm));
        }
        SUCCESS
    }
    let mut keyval = 0;
    (world.mpi.create_keyval)(do_not_copy, finish, &mut keyval, Address::NULL);
    (world.mpi.set_attribute)(world.host.comm_self, keyval, Address::NULL);
    (world.mpi.free_keyval)(&mut keyval);
}
