//! Raises the errors that the host cannot see. A notice fits almost any receive, so only we know if its payload does not.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use super::communicators::{self, Communicator, CommunicatorId};
use super::node::Node;
use crate::arguments::{Address, Buffer, Code, Handle, SUCCESS, address_of};
use crate::host::Family;
use crate::sync::lock;

const REMEMBERED: usize = 256;

/// The last few freed communicators that returned their errors. A receive may outlive its communicator.
static FREED_AND_RETURNING: Mutex<VecDeque<CommunicatorId>> = Mutex::new(VecDeque::new());

/// The kind of call that ends a receive. Hosts differ in which handler each kind calls, and with what code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EndingCall {
    Blocking,
    /// `MPI_Wait` or `MPI_Test`.
    OneRequest,
    /// `MPI_Waitany` or `MPI_Testany`.
    AnyRequest,
    /// A call with a status for each request, which holds that request's error.
    ManyRequests,
}

/// Raises a truncation on `comm` as the host would have, and returns the call's code.
#[cold]
pub fn raise_truncation(node: &Node, comm: CommunicatorId, call: EndingCall) -> Code {
    let Node { host, mpi, .. } = *node;
    let returned =
        if call == EndingCall::ManyRequests { host.abi.err_in_status } else { host.abi.err_truncate };
    let ignores_communicator = match call {
        EndingCall::Blocking => false,
        EndingCall::OneRequest => host.family == Family::Intel,
        EndingCall::AnyRequest | EndingCall::ManyRequests => host.family.is_built_on_mpich(),
    };
    let handled_by = if ignores_communicator {
        let prefers_self = host.family == Family::Mpich && host.major >= 5;
        Some(host.comm_world).filter(|_| !(prefers_self && returns_errors(node, host.comm_self)))
    } else if lock(&FREED_AND_RETURNING).contains(&comm) {
        None
    } else {
        // The handler of a freed communicator is out of reach, so that of `MPI_COMM_WORLD` stands in.
        Some(Communicator::with_id(comm).unwrap_or(host.comm_world))
    };
    let code = if host.family == Family::OpenMpi { host.abi.err_truncate } else { returned };
    handled_by.map(|comm| (mpi.call_handler)(comm, code));
    returned
}

/// Must be called before the program frees a communicator.
///
/// # Safety
/// `place` is null, or points to a handle.
pub unsafe fn before_comm_free(place: Address) {
    let remember = |comm: &Communicator| {
        if Node::get().is_some_and(|node| returns_errors(node, comm.group.comm)) {
            let mut freed = lock(&FREED_AND_RETURNING);
            freed.truncate(REMEMBERED - 1);
            freed.push_front(comm.id);
        }
    };
    // SAFETY: guaranteed by the caller.
    unsafe { communicators::unregister(place, remember) }
}

fn returns_errors(Node { host, mpi, .. }: &Node, comm: Handle) -> bool {
    let mut handler = Handle::default();
    (mpi.get_handler)(comm, &mut handler);
    let is_returning = host.abi.errors_return.handle().is_some_and(|returning| host.same(handler, returning));
    (mpi.free_handler)(&mut handler);
    is_returning
}

/// Whether this rank takes no notices because of [`note_error_handler`].
static HIDES_ERRORS: OnceLock<bool> = OnceLock::new();

/// Must be called when the program makes an error handler of its own.
///
/// MPICH 5 returns success once such a handler has run. We would then not learn that a receive was too short for its
/// notice, so under a host like that this rank takes no more notices.
pub fn note_error_handler() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    extern "C" fn note_run(_: Address, _: Address) {
        HAS_RUN.store(true, Relaxed);
    }
    let Some(node) = Node::get() else { return };
    HIDES_ERRORS.get_or_init(|| {
        let (mut handler, mut bytes) = (Handle::default(), [0u8; 3]);
        (node.mpi.create_handler)(note_run, &mut handler);
        (node.mpi.set_handler)(node.private, handler);
        (node.mpi.free_handler)(&mut handler);
        let (start, packed) = (address_of(&mut bytes), node.host.packed);
        // SAFETY: both buffers lie in the array, even if the host writes the whole message.
        let code = unsafe {
            node.copy_by_host(Buffer::new(start, 1, packed), Buffer::new(start.offset(1), 0, packed))
        };
        node.host.abi.errors_return.handle().map(|returning| (node.mpi.set_handler)(node.private, returning));
        let hides_errors = code == SUCCESS && HAS_RUN.load(Relaxed);
        node.refuse_notices(hides_errors.into());
        hides_errors
    });
}

pub(super) fn hides_errors() -> bool {
    HIDES_ERRORS.get() == Some(&true)
}
