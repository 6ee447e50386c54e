//! One collective call.
//!
//! Each rank chooses for itself whether to stage a buffer. That is safe because the host sees the same counts, item
//! sizes and signatures either way: only addresses, displacements and extents change. Under a component that looks at
//! more than that, nothing is staged, and `hazard.rs` has the single calls in which a host does.

use super::group::Pattern;
use super::side::{Side, StandIn};
use crate::arguments::{Address, Code, Handle};
use crate::convert::admission::{Intent, optional, pass_request};
use crate::cost::{Data, Route};
use crate::host::{Host, Scope};
use crate::profile::Role;
use crate::requests::{self, Delivery, Work};

/// What a call has staged, for as long as the host may use it.
struct Staged {
    sent: Option<StandIn>,
    received: Option<StandIn>,
}

impl Delivery for Staged {
    unsafe fn deliver(&mut self, _: Address) {
        // SAFETY: the caller's duty.
        self.received.iter_mut().for_each(|received| unsafe { received.stage.deliver(usize::MAX) });
    }
}

/// A broadcast gives its one buffer as both sides. `request` is where a nonblocking form puts its handle.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn run(
    pattern: Pattern,
    [mut send, mut receive]: [Side; 2],
    comm: Handle,
    request: Option<Address>,
    call: &dyn Fn(Side, Side) -> Code,
) -> Code {
    let Some(host) = Host::get().filter(|host| !host.is_null_comm(comm)) else { return call(send, receive) };
    // SAFETY: the caller's duty.
    let mut staged = match unsafe { stage(host, pattern, [&mut send, &mut receive], comm) } {
        Ok(staged) => staged,
        Err(code) => return code,
    };
    let receives_broadcast = matches!(pattern, Pattern::Broadcast { .. }) && staged.received.is_some();
    let call = || call(if receives_broadcast { receive } else { send }, receive);
    // SAFETY: the caller's duty.
    let (code, request) = unsafe {
        match request {
            None => (call(), None),
            Some(request) if staged.sent.is_some() || staged.received.is_some() => {
                host.create_request(request, call)
            }
            Some(request) => return pass_request(request, false, call),
        }
    };
    // An operation that finishes at once may share its handle with others, so it cannot be tracked by it.
    match request.filter(|&request| !requests::has_ended(host, request)) {
        Some(request) => requests::track(host, request, Work::Collective(Box::new(staged))),
        // SAFETY: the host has finished, and the program is still waiting.
        None => unsafe { staged.deliver(Address::NULL) },
    }
    code
}

/// Stages and fills whichever sides gain, and changes them to describe their stages.
///
/// # Safety
/// The arguments are as MPI requires, and the call has not yet reached the host.
unsafe fn stage(
    host: &'static Host,
    pattern: Pattern,
    [send, receive]: [&mut Side; 2],
    comm: Handle,
) -> Result<Staged, Code> {
    let in_place = [&send, &receive].map(|side| side.address.number() == host.abi.in_place);
    let ([outgoing, incoming], peers) = pattern.blocks(host, comm, in_place)?;
    // One address for both is an error that MPICH reports, and that a stage would hide.
    if send.address == receive.address
        && outgoing.count > 0
        && incoming.count > 0
        && !pattern.is_neighbourhood()
    {
        return Ok(Staged { sent: None, received: None });
    }
    let send_route =
        if matches!(pattern, Pattern::Allgather) { Route::AllgatherSend } else { Route::CollectiveSend };
    let is_local = peers == 1;
    let intent = |route, written| Intent {
        host,
        scope: Scope::Communicator(comm),
        role: Role::Collective,
        route: if is_local { Route::Local } else { route },
        path: host.path_to(comm, None),
        data: Data::Readable,
        written,
        // A host may pass on what it has received.
        sent: true,
    };
    let [send_hazard, receive_hazard] = Side::hazards(host, pattern, send, receive);
    // SAFETY: the caller's duty.
    unsafe {
        let mut sent = optional(send.stage(&outgoing, intent(send_route, false), send_hazard))?;
        let received =
            optional(receive.stage(&incoming, intent(Route::CollectiveReceive, true), receive_hazard))?;
        sent.iter_mut().for_each(|sent| sent.stage.pack());
        // No status says how much came. This also serves `MPI_IN_PLACE`, where the host reads the buffer.
        received.iter().for_each(|received| received.stage.prefill());
        Ok(Staged { sent, received })
    }
}
