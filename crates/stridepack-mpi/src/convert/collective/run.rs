//! One collective call.
//!
//! Unless the ranks vote to go through shared memory, each chooses for itself whether to stage a buffer. That is safe
//! because the host sees the same counts, item sizes and type signatures either way: only addresses, displacements and
//! extents change. Nothing is converted under a collective component that looks at more than that, and `quirks.rs`
//! handles the individual calls in which a host does.

use super::buffer::{CollectiveBuffer, StagedBlocks};
use super::group::Pattern;
use super::shared;
use crate::arguments::{Address, Code, Handle};
use crate::convert::eligibility::{BufferUse, optional, pass_request};
use crate::cost::DataAccess;
use crate::host::{ErrorScope, Host};
use crate::profile::Role;
use crate::requests::{self, Delivery, Work};

/// The staging buffers of one collective, kept for as long as the host may use them.
struct ConvertedCollective {
    sent: Option<StagedBlocks>,
    received: Option<StagedBlocks>,
}

impl Delivery for ConvertedCollective {
    unsafe fn deliver(&mut self, _: Address) {
        // SAFETY: guaranteed by the caller.
        self.received.iter_mut().for_each(|received| unsafe { received.staging.deliver(usize::MAX) });
    }
}

/// Runs a collective, converting each buffer that gains. A broadcast gives its one buffer as both `send` and `receive`.
/// `request` is where a nonblocking form stores its handle.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn run(
    pattern: Pattern,
    [mut send, mut receive]: [CollectiveBuffer; 2],
    comm: Handle,
    request: Option<Address>,
    call: &dyn Fn(CollectiveBuffer, CollectiveBuffer) -> Code,
) -> Code {
    if request.is_none()
        // SAFETY: guaranteed by the caller.
        && let Some(code) = unsafe { shared::run(pattern, &[send, receive], comm) }
    {
        return code;
    }
    let may_gain = |host: &&Host| !(host.is_null_comm(comm) || (send.passes() && receive.passes()));
    let Some(host) = Host::get().filter(may_gain) else { return call(send, receive) };
    // SAFETY: guaranteed by the caller.
    let mut converted =
        match unsafe { stage(host, pattern, [&mut send, &mut receive], comm, request.is_none()) } {
            Ok(converted) => converted,
            Err(code) => return code,
        };
    let receives_broadcast = matches!(pattern, Pattern::Broadcast { .. }) && converted.received.is_some();
    let call = || call(if receives_broadcast { receive } else { send }, receive);
    // SAFETY: guaranteed by the caller.
    let (code, request) = unsafe {
        match request {
            None => (call(), None),
            Some(request) if converted.sent.is_some() || converted.received.is_some() => {
                host.create_request(request, call)
            }
            Some(request) => return pass_request(request, false, call),
        }
    };
    // The host may give one shared handle to all operations that finish at once, so those are unpacked now and not
    // tracked.
    match request.filter(|&request| requests::final_status(host, request).is_none()) {
        Some(request) => requests::track(host, request, Work::Collective(Box::new(converted))),
        // SAFETY: the host has finished, and the program's call has not returned yet.
        None => unsafe { converted.deliver(Address::NULL) },
    }
    code
}

/// Allocates and fills a staging buffer for each of the two buffers that gains, and rewrites that buffer's arguments to
/// describe it.
///
/// # Safety
/// The arguments are as MPI requires, and the call has not yet reached the host.
unsafe fn stage(
    host: &'static Host,
    pattern: Pattern,
    [send, receive]: [&mut CollectiveBuffer; 2],
    comm: Handle,
    is_blocking: bool,
) -> Result<ConvertedCollective, Code> {
    let in_place = [&send, &receive].map(|buffer| buffer.address.number() == host.abi.in_place);
    let ([outgoing, incoming], peers) = pattern.blocks(host, comm, in_place)?;
    // Aliased buffers are an error that MPICH reports, and that converting would hide.
    if send.address == receive.address
        && outgoing.count > 0
        && incoming.count > 0
        && !pattern.is_neighbourhood()
    {
        return Ok(ConvertedCollective { sent: None, received: None });
    }
    let [send_route, receive_route] = pattern.routes(peers as usize);
    let usage = |route, written| BufferUse {
        host,
        scope: ErrorScope::Communicator(comm),
        role: Role::Collective,
        route,
        path: host.path_to(comm, None),
        data: DataAccess::Readable,
        written,
        // Even a receive buffer may be sent, since the host may forward what it has received.
        sent: true,
        ends_that_could_share: is_blocking.into(),
    };
    let [send_quirk, receive_quirk] = CollectiveBuffer::quirks(host, pattern, send, receive);
    // SAFETY: guaranteed by the caller.
    unsafe {
        let mut sent = optional(send.stage(&outgoing, usage(send_route, false), send_quirk))?;
        let received = optional(receive.stage(&incoming, usage(receive_route, true), receive_quirk))?;
        sent.iter_mut().for_each(|sent| sent.staging.pack());
        // A collective has no status to say how much arrived, so the whole buffer is unpacked, and must start as a copy
        // of the data. `MPI_IN_PLACE` needs that too, since the host then reads the buffer.
        received.iter().for_each(|received| received.staging.prefill());
        Ok(ConvertedCollective { sent, received })
    }
}
