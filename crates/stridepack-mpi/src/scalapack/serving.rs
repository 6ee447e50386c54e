//! Decides whether a call is served, and runs it.

use std::hash::{BuildHasher, Hash};
use std::time::Instant;

use foldhash::quality::FixedState;
use stridepack::Scaling;
use stridepack_exchange::internal::{Array, Communicator, Flow, Plan};
use stridepack_host::Group;

use super::arguments::{Arguments, Call, Operand, Routine};
use super::plans::{Plans, Shape, is_memory_full};
use crate::profile::{Attribution, Reason, Role, TypeStats, note_missed_sharing};
use crate::settings::{SETTINGS, print_error};
use crate::sync::lock;
use crate::{shared, state};

/// With fewer bytes for each rank, gathering the ballots would slow a call that is not served by over 3%.
const LEAST_BYTES: u64 = 32 << 10;
/// Making a plan takes about as long as the real routine does for this many bytes on each rank, and more for each peer.
const PLAN_COST: u64 = 512 << 10;
const PLAN_COST_PER_PEER: u64 = 128 << 10;
/// The real redistribution takes as long as for this many bytes to make a grid of its own.
const GRID_COST: u64 = 32 << 10;
/// For the profile: the real routine's usual nanoseconds for each byte, and the share of them that serving saves. A call's
/// own time would mislead, since it may be spent waiting for another rank.
const USUAL_TIME: f32 = 1.2;
const USUAL_GAIN: f32 = 0.75;

/// A ballot's flags.
const REFUSES: u64 = 1;
const IS_BASELINE: u64 = 2;
const IS_FULL: u64 = 4;

/// Serves a call, or leaves it to the `original` routine.
///
/// # Safety
/// The arguments are as the routine requires.
pub unsafe fn serve_or(routine: &Routine, arguments: &Arguments, original: impl FnOnce()) {
    // SAFETY: the caller passes the program's arguments, which are valid as ScaLAPACK requires.
    let call = unsafe { Call::read(routine, arguments) };
    let bytes = call.as_ref().map_or(0, Call::bytes_per_rank);
    let named = || (TypeStats::named(describe(routine, call.as_ref().ok()), 0), Instant::now());
    let counting = SETTINGS.counts_calls.then(named);
    let stats = counting.as_ref().map(|(stats, _)| &**stats);
    // SAFETY: the caller passes the program's arguments, which are valid as ScaLAPACK requires.
    let outcome = call.and_then(|call| unsafe { serve(&call, stats) });
    if outcome.is_err() {
        original();
    }
    let Some((stats, start)) = counting else { return };
    let (time, bytes) = (bytes as f32 * USUAL_TIME, bytes as usize);
    match outcome {
        Ok(()) => {
            Attribution::converted(&stats, Role::Scalapack, bytes, time * USUAL_GAIN);
            stats.moved(Role::Scalapack, bytes, start.elapsed());
        }
        Err(reason) => Attribution::passed(&stats, Role::Scalapack, reason, bytes),
    }
    if outcome == Err(Reason::NeedsAllRanks) {
        note_missed_sharing(time, time * USUAL_GAIN);
    }
}

/// Its line in the report.
#[cold]
fn describe(routine: &Routine, call: Option<&Call>) -> String {
    let name = routine.name.trim_start_matches('C').trim_end_matches('_').to_ascii_lowercase();
    call.map_or_else(
        || name.clone(),
        |Call { shape: [rows, columns], .. }| format!("{name} of {rows} x {columns}"),
    )
}

/// The steps that need no other rank's arguments, and then the vote.
///
/// # Safety
/// The call's arguments are as its routine requires.
#[inline]
unsafe fn serve(call: &Call, stats: Option<&TypeStats>) -> Result<(), Reason> {
    let (bytes, consensus) = (call.bytes_per_rank(), shared::consensus());
    let is_forced = consensus.is_some_and(|it| it.is_forced);
    let work = if call.makes_a_grid() { bytes + GRID_COST } else { bytes };
    if bytes == 0 || (work < LEAST_BYTES && !is_forced) || call.scaling.alpha == [0.0; 2] {
        return Err(Reason::SmallMatrix);
    } else if !consensus.is_some_and(|it| it.has_one_scalapack) {
        return Err(if SETTINGS.all_ranks { Reason::RanksUnlike } else { Reason::NeedsAllRanks });
    }
    let group = state::converting().and_then(|host| call.group(host)).ok_or(Reason::UnknownBlacs)?;
    let is_baseline =
        stats.is_some_and(|stats| Attribution::begin_operation(stats, Role::Scalapack, bytes as usize));
    let cost = if is_forced { 0 } else { PLAN_COST + PLAN_COST_PER_PEER * (group.size as u64 - 1) };
    // SAFETY: the caller passes valid arguments, and ScaLAPACK requires every rank of the grid to make the call.
    unsafe { vote_and_run(group, call, [work, cost], is_baseline) }
}

fn hash(seed: u64, value: impl Hash) -> u64 {
    FixedState::with_seed(seed).hash_one(value)
}

/// A plan is made once the calls with its shape have moved `cost` bytes for each rank.
///
/// # Safety
/// The call's arguments are as its routine requires, and all the group's ranks are making it.
unsafe fn vote_and_run(
    group: Group,
    call: &Call,
    [bytes, cost]: [u64; 2],
    is_baseline: bool,
) -> Result<(), Reason> {
    // SAFETY: the call's arguments are the program's, which are valid as ScaLAPACK requires.
    let operands = unsafe { call.operands() };
    let Scaling { alpha, beta, conjugates } = call.scaling;
    let common = (call.number, call.shape, call.transposes);
    let own = (common, operands.as_ref().map(|sides| sides.each_ref().map(|side| side.matrix)));
    let flags = [(operands.is_none(), REFUSES), (is_baseline, IS_BASELINE), (is_memory_full(), IS_FULL)];
    let flags = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum();
    // Adding zero makes the two zeros alike.
    let factors = [alpha, beta].map(|factor| factor.map(|part| (part + 0.0).to_bits()));
    let ballot = [hash(0, own), hash(1, own), hash(2, (common, factors, conjugates)), flags];
    let ballots = group.gather(ballot).or(Err(Reason::UnknownBlacs))?;

    let operands = operands.ok_or(Reason::OddMatrix)?;
    let flags = ballots
        .iter()
        .fold(0, |all, &[_, _, common, flags]| all | flags | if common == ballot[2] { 0 } else { REFUSES });
    if flags & REFUSES != 0 {
        return Err(Reason::OtherRank);
    } else if flags & IS_BASELINE != 0 {
        return Err(Reason::Baseline);
    }
    let shape: Shape = [0, 1].map(|half| ballots.iter().fold(0, |all, ballot| hash(all, ballot[half])));
    let plans = Plans::of(group.comm.0);
    let mut plans = lock(&plans);
    if !plans.has(shape) {
        if plans.count(shape, bytes) < cost {
            return Err(Reason::NewShape);
        } else if flags & IS_FULL != 0 && !plans.evict() {
            return Err(Reason::NoRoomForPlan);
        }
        // Declare the axes periodic, so that a missing element is an error and is not taken to lie beyond an edge.
        let array =
            Array::Parts { has: operands[0].placed(), wants: operands[1].placed(), periods: &call.shape };
        // SAFETY: BLACS gave the communicator.
        plans.insert(shape, unsafe { Plan::new(Communicator::C(group.comm), Ok(&[array]), true) }.ok());
    }
    let plan = plans.get(shape).ok_or(Reason::OtherRank)?;
    // SAFETY: the routine may read the one and write the other.
    if let Err(error) = unsafe { run(plan, &operands, call.scaling) } {
        // The other ranks cannot be told, and ScaLAPACK too stops the job on any error.
        print_error(&format!("stridepack[{}]: a call of ScaLAPACK's failed: {error}\n", group.host.rank));
        (group.host.mpi.abort)(group.comm, 1);
        std::process::abort();
    }
    Ok(())
}

/// # Safety
/// The source can be read, and the target written.
unsafe fn run(plan: &mut Plan, operands: &[Operand; 2], scaling: Scaling) -> stridepack_exchange::Result<()> {
    plan.set_arrays(&operands.each_ref().map(Operand::view))?;
    // SAFETY: the plan's arrays are now the operands; the caller guarantees that they can be read and written.
    unsafe {
        if scaling == Scaling::COPY {
            plan.run(Flow::Forwards, stridepack::Op::Replace)
        } else {
            plan.run_scaled(scaling)
        }
    }
}
