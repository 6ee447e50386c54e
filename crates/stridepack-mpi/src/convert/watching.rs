//! Receives that are passed through. Under `--all-ranks` each may get a notice, so its buffer is looked at when it ends.

use super::eligibility::pass_request;
use super::envelope::Peer;
use crate::arguments::{Address, Buffer, Code};
use crate::host::{Host, StatusStorage};
use crate::profile::Attribution;
use crate::requests::{self, Watch, Work};
use crate::sharing::{self, Delivered, EndingCall, Node};

/// How a receive that has a request is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Posting {
    Nonblocking,
    Persistent,
    /// By `MPI_Isendrecv`, whose status cannot be relied on.
    WithSend,
}

/// A blocking receive. `call` takes the status to use.
///
/// # Safety
/// The arguments are as MPI requires.
#[inline(always)]
pub unsafe fn receive(buffer: Buffer, status: Address, call: impl FnOnce(Address) -> Code) -> Code {
    let Some(Node { host, .. }) = Node::get() else { return call(status) };
    let watch = Watch::new(host, buffer, true);
    // SAFETY: guaranteed by the caller.
    unsafe { receive_and_deliver(host, status, call, |status, code| watch.finish(status, code)) }
}

/// Makes a blocking receive with a real status, and then calls `deliver` if data has arrived. Corrects the status and
/// the code for a shared payload.
///
/// # Safety
/// `status` is the call's own status argument.
#[inline(always)]
pub unsafe fn receive_and_deliver(
    host: &Host,
    status: Address,
    call: impl FnOnce(Address) -> Code,
    deliver: impl FnOnce(Address, Code) -> Option<Delivered>,
) -> Code {
    let mut storage = StatusStorage::default();
    let status = host.status_or(status, &mut storage);
    let code = call(status);
    let has_arrived = host.has_delivered(code) && status != Address::NULL;
    let Some(delivered) = has_arrived.then(|| deliver(status, code)).flatten() else { return code };
    // SAFETY: guaranteed by the caller.
    unsafe { delivered.correct(host, status) };
    let truncation = delivered.truncated_on.zip(Node::get());
    truncation.map_or(code, |(comm, node)| sharing::raise_truncation(node, comm, EndingCall::Blocking))
}

/// A receive that makes a request.
///
/// # Safety
/// The arguments are as MPI requires.
#[inline(always)]
pub unsafe fn begin(
    buffer: Buffer,
    peer: &Peer,
    posting: Posting,
    request: Address,
    call: impl FnOnce() -> Code,
) -> Code {
    // A host may give one handle to all receives from `MPI_PROC_NULL`, so those are not watched.
    // SAFETY: guaranteed by the caller.
    let Some(Node { host, .. }) = Node::get().filter(|node| unsafe { peer.comm(node.host) }.is_some()) else {
        // SAFETY: guaranteed by the caller.
        return unsafe { pass_request(request, posting == Posting::Persistent, call) };
    };
    let watch = Watch::new(host, buffer, posting != Posting::WithSend);
    // SAFETY: guaranteed by the caller.
    let (code, request) = unsafe { host.create_request(request, call) };
    match request {
        Some(request) if posting == Posting::Persistent => {
            requests::track(host, request, Work::PersistentWatch { watch, started: false })
        }
        Some(request) if Attribution::is_due() => requests::track(host, request, Work::Watch(watch)),
        Some(request) => requests::track_watch(host, request, watch),
        None => {}
    }
    code
}
