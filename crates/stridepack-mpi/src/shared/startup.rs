//! At `MPI_Init`: checks that every rank has the accelerator, and maps each node's memory.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Release;
use std::time::Duration;

use foldhash::quality::FixedState;
use stridepack_host::dynamic::Library;
use stridepack_host::{Group, Host};

use super::node::{NODE, Node};
use super::{allocator, communicators};
use crate::buffers::address_space_left;
use crate::loader;
use crate::settings::{Gpu, Mode, SETTINGS, print_error};
use crate::state::{self, paths};

/// How long a rank waits for the others to answer the roll call: a fixed time, and some more for each rank.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_PER_RANK: Duration = Duration::from_millis(5);
/// Ranks must agree on the layout of the shared memory, so all must have this release.
const RELEASE: &str = concat!("stridepack ", env!("CARGO_PKG_VERSION"), ", shared memory 3");
/// Each rank maps the memory of all. Under `ulimit -v`, that takes at most the address space that is left divided by this.
const ADDRESS_SPACE_DIVISOR: u64 = 32;
/// So that every buffer's number fits a ballot.
const MAX_MIB: u64 = 256 << 10;

/// What keeps a whole job from sharing, if it holds on any rank.
const OBSTACLES: [&str; 4] = [
    "on some rank a profiler or the program itself wraps MPI's functions",
    "on some rank a call might reach the MPI without the accelerator's knowledge",
    "STRIDEPACK_GPU is set on some rank",
    "STRIDEPACK_SHARED_MIB is 0 on some rank",
];

/// The node's description for the report, or the reason why nothing is shared.
static OUTCOME: OnceLock<Result<String, &'static str>> = OnceLock::new();

/// What the roll call has shown, the same on every rank.
#[derive(Clone, Copy)]
pub struct Consensus {
    /// Either every rank has one ScaLAPACK that leads to us, or all run one program, which may load it later.
    pub has_one_scalapack: bool,
    /// `STRIDEPACK_MPI` is `force` on some rank.
    pub is_forced: bool,
}

static CONSENSUS: OnceLock<Consensus> = OnceLock::new();

/// `None` unless every rank has the accelerator, and nothing stands in its way.
#[inline]
pub fn consensus() -> Option<Consensus> {
    CONSENSUS.get().copied()
}

/// Starts sharing, if the user has said that all ranks have the accelerator. `is_wrapped` says that another library wraps
/// some function whose calls we must see exactly once.
pub fn start(host: &'static Host, is_wrapped: bool) {
    if SETTINGS.all_ranks {
        OUTCOME.get_or_init(|| set_up(host, is_wrapped));
    }
}

/// A line for the report, under `--all-ranks`.
pub fn summary() -> Option<String> {
    Some(match OUTCOME.get()? {
        Ok(node) => format!("{node}; {}", allocator::summary()),
        Err(why) => format!("--all-ranks shares no memory: {why}"),
    })
}

/// Stops sharing. Other ranks may still make collective calls with this rank's last callbacks in `MPI_Finalize`.
pub fn finish() {
    if let Some(node) = NODE.get() {
        node.header(node.ranks.rank).has_left.store(true, Release);
        communicators::finish(node);
        node.ranks.free();
    }
}

fn set_up(host: &'static Host, is_wrapped: bool) -> Result<String, &'static str> {
    const FAILED: &str = "a call to the MPI failed";
    let world = Group::of(host, host.comm_world).or(Err(FAILED))?;
    let obstacles = [
        is_wrapped || state::converting().is_none(),
        !loader::sees_every_route(),
        SETTINGS.gpu != Gpu::Off,
        SETTINGS.shared_mib == 0,
    ];
    let everyone = call_the_roll(world, obstacles)?;
    let ranks = everyone.split_by_node(SETTINGS.node_number);
    everyone.free();
    let ranks = ranks.or(Err(FAILED))?;
    paths::set_near_ranks(ranks.translate(0..ranks.size, host.comm_world));
    let node = map(ranks).inspect_err(|_| ranks.free())?;
    let node = NODE.get_or_init(|| node);
    communicators::start(node, world);
    Ok(format!("{} ranks of this node share {} MiB each", ranks.size, node.capacity >> 20))
}

/// Returns our own copy of `world`, unless some rank has one of the [`OBSTACLES`]. If some rank does not answer, it ends
/// the job.
fn call_the_roll(world: Group, obstacles: [bool; OBSTACLES.len()]) -> Result<Group, &'static str> {
    let patience = PATIENCE + PATIENCE_PER_RANK * world.size as u32;
    let Some(everyone) = world.duplicate_within(patience) else {
        stop(world, &format!("some did not answer within {} seconds of MPI_Init", patience.as_secs()))
    };
    let release = FixedState::default().hash_one(RELEASE);
    let obstacle = obstacles.iter().position(|&holds| holds).unwrap_or(OBSTACLES.len());
    let program = loader::scalapack_path()
        .map(|path| Library::file_name(&path).to_vec())
        .ok_or_else(|| std::env::current_exe().ok());
    let (program, is_forced) = (FixedState::default().hash_one(program), SETTINGS.mode == Mode::Force);
    let answers = everyone.gather([release, obstacle as u64]).unwrap_or_default();
    if let Some(rank) = answers.iter().position(|&[other, _]| other != release) {
        stop(world, &format!("rank {rank} has none, or has another release of it"));
    }
    match answers.iter().find_map(|&[_, obstacle]| OBSTACLES.get(obstacle as usize)) {
        Some(obstacle) => {
            everyone.free();
            Err(obstacle)
        }
        None => {
            let answers = everyone.gather([program, is_forced.into()]).unwrap_or_default();
            let has_one_scalapack = !answers.is_empty() && answers.iter().all(|&[other, _]| other == program);
            CONSENSUS.get_or_init(|| Consensus {
                has_one_scalapack,
                is_forced: answers.iter().any(|&[_, forced]| forced == 1),
            });
            Ok(everyone)
        }
    }
}

fn stop(world: Group, evidence: &str) -> ! {
    print_error(&format!(
        "stridepack[{}]: --all-ranks (STRIDEPACK_ALL_RANKS=1) says that every rank has the accelerator, but {evidence}. \
         Start every rank with `stridepack run --all-ranks` and without STRIDEPACK_MPI=off, or drop the option.\n",
        world.rank
    ));
    (world.host.mpi.abort)(world.comm, 1);
    std::process::abort()
}

fn map(ranks: Group) -> Result<Node, &'static str> {
    if ranks.size == 1 {
        return Err("no other rank is on this node, or the MPI's own shared memory is off");
    }
    let affordable = (address_space_left() / ADDRESS_SPACE_DIVISOR / ranks.size as u64) >> 20;
    let offers = ranks.gather([affordable.min(SETTINGS.shared_mib.into()).min(MAX_MIB)]).unwrap_or_default();
    match offers.into_iter().flatten().min() {
        Some(mib @ 1..) => Node::new(ranks, (mib as usize) << 20).ok_or("it could not be mapped"),
        _ => Err("`ulimit -v` leaves too little address space"),
    }
}
