//! One collective call.
//!
//! Unless the ranks vote to share it, each chooses for itself whether to stage a buffer. That is safe because the host sees
//! the same counts, item sizes and type signatures either way: only addresses, displacements and extents change. The
//! exceptions are among the host's `Quirks`.

use stridepack_host::{Code, Group, Handle, Handles, Host, SUCCESS, Status};

use super::blocks::StagedBlocks;
use super::requests::{self, Delivery, Work};
use crate::buffers::TypedBuffer;
use crate::cost;
use crate::described::{
    Blocks, BufferUse, Collective, CollectiveBuffer, Declined, Form, Pattern, Side, counting, optional,
};
use crate::profile::{self, Reason, Role};
use crate::settings::SETTINGS;
use crate::shared::{self, NotShared, Turn};
use crate::state::paths::Path;
use crate::state::{self, fast_path};

/// The send buffer and the receive buffer. A broadcast gives its one buffer as both.
pub type Buffers<'a> = [CollectiveBuffer<'a>; 2];

/// The staging buffers of one collective, kept for as long as the host may use them.
#[derive(Default)]
struct Staged<'a>([Option<StagedBlocks<'a>>; 2]);

impl Delivery for Staged<'_> {
    fn deliver(&mut self, _: Option<Status>) {
        self.0[1].iter_mut().for_each(|received| received.staging.deliver(usize::MAX));
    }
}

#[inline(always)]
fn have_arrays(buffers: &Buffers) -> bool {
    buffers.iter().any(|buffer| buffer.form != Form::Even)
}

/// The fast path of a nonblocking call.
#[inline(always)]
pub fn passes_nonblocking(pattern: Pattern, buffers: &Buffers, comm: Handle) -> bool {
    buffers.iter().all(|buffer| buffer.passes())
        || (!have_arrays(buffers) && pattern.fingerprint(buffers, comm, false).passed_until().is_some())
}

/// The fast path of a blocking call, which also abstains from its vote. A call by its `PMPI_` name always takes it.
#[inline(always)]
pub fn passes_blocking(pattern: Pattern, buffers: &Buffers, comm: Handle, is_pmpi: bool) -> bool {
    let passed_until =
        || if have_arrays(buffers) { None } else { pattern.fingerprint(buffers, comm, true).passed_until() };
    let Some(ballots) = shared::ballot_box(comm) else {
        return is_pmpi || buffers.iter().all(|buffer| buffer.passes()) || passed_until().is_some();
    };
    let passes = is_pmpi || passed_until().is_some_and(|round| ballots.next_round() < round);
    if passes {
        ballots.abstain();
    }
    passes
}

/// Runs a collective, converting it as far as that gains. `request` is where a nonblocking form stores its handle.
pub fn run(
    pattern: Pattern,
    buffers: Buffers,
    comm: Handle,
    request: Option<Handles>,
    call: &dyn Fn(Buffers) -> Code,
) -> Code {
    let turn = if request.is_none() { Turn::on(comm) } else { None };
    let Some(host) = state::converting().filter(|host| !host.is_null_comm(comm)) else {
        drop(turn);
        return call(buffers);
    };
    let mut staged = match convert(host, pattern, buffers, comm, request.is_none(), turn) {
        Ok(Some(staged)) => staged,
        Ok(None) => return SUCCESS,
        Err(code) => return code,
    };
    let [send, receive] = [0, 1].map(|side| staged.0[side].as_ref().map(StagedBlocks::buffer));
    let is_staged = send.is_some() || receive.is_some();
    let send = if matches!(pattern, Pattern::Broadcast { .. }) { send.or(receive) } else { send };
    let call = || call([send.unwrap_or(buffers[0]), receive.unwrap_or(buffers[1])]);
    let (code, request) = match request {
        None => (call(), None),
        Some(request) if is_staged => host.create_request(request, call),
        Some(request) => return requests::pass(request, false, call),
    };
    // The host may give one shared handle to all operations that finish at once, so those are unpacked now and not
    // tracked.
    match request.filter(|&request| host.final_status(request).is_none()) {
        Some(request) => requests::track(host, request, Work::Collective(Box::new(staged)), None),
        None => staged.deliver(None),
    }
    code
}

/// Shares the call, and then returns `None`. Or else it stages and fills each buffer that gains, which may be neither.
fn convert<'a>(
    host: &'static Host,
    pattern: Pattern,
    buffers: Buffers<'a>,
    comm: Handle,
    is_blocking: bool,
    turn: Option<Turn>,
) -> Result<Option<Staged<'a>>, Code> {
    let mut collective = Collective::new(pattern, buffers, Group::of(host, comm)?)?;
    let mut fingerprint = pattern.fingerprint(&buffers, comm, is_blocking);
    if have_arrays(&buffers) {
        fingerprint = collective.add_arrays_to(fingerprint);
    }
    let round = turn.as_ref().map_or(0, Turn::round);
    if fingerprint.passed_until().is_some_and(|until| round < until) || collective.has_aliased_buffers() {
        return Ok(Some(Staged::default()));
    }
    collective.find_neighbours()?;
    let (sides, mut uses) = ([&collective.sent, &collective.received], collective.uses());
    let read = |side: usize| match sides[side].passes() && turn.is_none() {
        true => Ok(Err(Declined::Empty)),
        false => match sides[side].read(&uses[side]) {
            Err(Declined::Failed(code)) => Err(code),
            outcome => Ok(outcome),
        },
    };
    let (blocks, none) = ([read(0)?, read(1)?], Blocks::default());
    let [sent, received] = blocks.each_ref().map(|blocks| blocks.as_ref().unwrap_or(&none));
    if collective.has_aliased_block(sent, received) {
        return Ok(Some(Staged::default()));
    }
    let is_baseline = SETTINGS.counts_calls && begin_operation([sent, received], &uses, is_blocking);

    let is_complete = blocks.iter().all(|blocks| matches!(blocks, Ok(_) | Err(Declined::Empty)));
    let not_shared = match turn {
        Some(turn) if is_complete => match turn.share(&collective, [sent, received], is_baseline) {
            Ok(()) => return Ok(None),
            Err(not_shared) => not_shared,
        },
        Some(_) => NotShared::default(),
        None => {
            let could_share =
                !is_blocking && collective.group.size > 1 && uses[0].transfer.path == Path::SharedMemory;
            NotShared { until: u64::MAX, reason: could_share.then_some(Reason::Nonblocking) }
        }
    };
    for usage in &mut uses {
        let is_unseen = !is_blocking && !state::keeps_requests(host);
        usage.obstacle =
            is_unseen.then_some(Reason::RequestUnseen).or(is_baseline.then_some(Reason::Baseline));
        usage.unshared = not_shared.reason;
    }

    let (mut staged, mut is_final) = (Staged::default(), true);
    for (side, blocks) in blocks.into_iter().enumerate().filter(|&(side, _)| !sides[side].passes()) {
        let outcome =
            blocks.and_then(|blocks| StagedBlocks::new(&collective, sides[side], blocks, &uses[side]));
        is_final &= matches!(outcome, Err(Declined::Empty | Declined::AlwaysPassed));
        staged.0[side] = optional(outcome)?;
    }
    if is_final && not_shared.until > round {
        fingerprint.pass_until(not_shared.until);
    }
    let Staged([sent, received]) = &mut staged;
    sent.iter_mut().for_each(|sent| sent.staging.pack());
    // A collective has no status to say how much arrived, so the whole buffer is unpacked, and must start as a copy of the
    // data. `MPI_IN_PLACE` needs that too, since the host then reads the buffer.
    received.iter_mut().for_each(|received| received.staging.prefill());
    Ok(Some(staged))
}

/// Starts to time the call for the profile, and returns whether it is to be a baseline. Without `--all-ranks`, it also
/// records what sharing would have saved.
#[cold]
fn begin_operation(blocks: [&Blocks; 2], uses: &[BufferUse; 2], is_blocking: bool) -> bool {
    let used = blocks.iter().zip(uses).filter(|(blocks, _)| !blocks.items.is_empty());
    for (Blocks { items, .. }, BufferUse { transfer, .. }) in used.clone() {
        let could_share =
            is_blocking && transfer.path == Path::SharedMemory && transfer.route != cost::Route::Local;
        if !SETTINGS.all_ranks && could_share && cost::fits_shared_memory(items) {
            let gain = cost::sharing_gain(items, transfer.route);
            profile::note_missed_sharing(gain.others_time, gain.over_others);
        }
    }
    let largest: Vec<TypedBuffer> = used.map(|(blocks, _)| cost::largest_of(&blocks.items).clone()).collect();
    !largest.is_empty() && cost::largest_of(&largest).begin_operation()
}

/// A persistent collective. It is never converted, but the profile counts it.
pub fn count_persistent(
    pattern: Pattern,
    buffers: Buffers,
    comm: Handle,
    request: Handles,
    call: impl FnOnce() -> Code,
) -> Code {
    requests::pass(request, true, || {
        let code = call();
        let describe = |host| {
            let mut collective = Collective::new(pattern, buffers, Group::of(host, comm).ok()?).ok()?;
            collective.find_neighbours().ok().map(|()| collective)
        };
        let Some(collective) = state::converting().filter(|_| code == SUCCESS).and_then(describe) else {
            return code;
        };
        let blocks: Vec<_> =
            [&collective.sent, &collective.received].into_iter().flat_map(Side::to_count).collect();
        counting::after(code, Role::Collective, &blocks)
    })
}

/// Whether a persistent collective can be left out of the profile.
#[inline(always)]
pub fn passes_persistent() -> bool {
    fast_path::passes_everything() || !SETTINGS.counts_calls
}
