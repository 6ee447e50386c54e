//! The calls that start, finish or free a request. A staged receive is unpacked when it completes, so missing a completion
//! would lose its data.

use std::ffi::c_int;

use stridepack_host::{Address, Code, Handle, Handles, Outputs, StatusStorage, Statuses, address_of};

use super::entry::{intercept, synchronising};
use crate::staged::requests::{self, Completion, CompletionCall, complete, none_tracked};
use crate::state;

/// The arguments of each kind of call, as pointers. A wait's `flag` is `None`.
enum Reports {
    One { flag: Option<Address> },
    Any { index: Address, flag: Option<Address> },
    All { flag: Option<Address> },
    Some { done: Address, indices: Address },
}

impl Reports {
    /// # Safety
    /// The arguments are those of one call, as MPI requires them.
    #[inline(always)]
    unsafe fn on<'a>(self, requests: Address, count: c_int, statuses: Address) -> CompletionCall<'a> {
        // SAFETY: these are the lengths that MPI gives each argument.
        unsafe {
            let int = |place| Outputs::one::<c_int>(place);
            let (completion, reported) = match self {
                Self::One { flag } => (Completion::One { flag: flag.map(int) }, 1),
                Self::Any { index, flag } => (Completion::Any { index: int(index), flag: flag.map(int) }, 1),
                Self::All { flag } => (Completion::All { flag: flag.map(int) }, count),
                Self::Some { done, indices } => {
                    let indices = Outputs::new(indices, count.max(0) as usize, false);
                    (Completion::Some { count: int(done), indices }, count)
                }
            };
            CompletionCall::new(Handles::new(requests, count), Statuses::new(statuses, reported), completion)
        }
    }
}

intercept! { ENTRIES, alike, synchronising;
    MPI_Start: (request: Address)
    unless none_tracked(), next => requests::start(Handles::new(request, 1), || next(request));
    MPI_Startall: (count: c_int, all: Address)
    unless none_tracked(), next => requests::start(Handles::new(all, count), || next(count, all));
    MPI_Request_free: (request: Address)
    unless none_tracked(), next => requests::free(Handles::new(request, 1), || next(request));

    MPI_Wait: (request: Address, status: Address)
    unless none_tracked(),
    next => complete(Reports::One { flag: None }.on(request, 1, status), &|s| next(request, s.address()));

    MPI_Test: (request: Address, flag: Address, status: Address)
    unless none_tracked(),
    next => complete(Reports::One { flag: Some(flag) }.on(request, 1, status), &|s| next(request, flag, s.address()));

    MPI_Waitany: (count: c_int, all: Address, index: Address, status: Address)
    unless none_tracked(),
    next => complete(Reports::Any { index, flag: None }.on(all, count, status), &|s| next(count, all, index, s.address()));

    MPI_Testany: (count: c_int, all: Address, index: Address, flag: Address, status: Address)
    unless none_tracked(),
    next => complete(Reports::Any { index, flag: Some(flag) }.on(all, count, status),
        &|s| next(count, all, index, flag, s.address()));

    MPI_Waitall: (count: c_int, all: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Reports::All { flag: None }.on(all, count, statuses), &|s| next(count, all, s.address()));

    MPI_Testall: (count: c_int, all: Address, flag: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Reports::All { flag: Some(flag) }.on(all, count, statuses), &|s| next(count, all, flag, s.address()));

    MPI_Waitsome MPI_Testsome: (count: c_int, all: Address, done: Address, indices: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Reports::Some { done, indices }.on(all, count, statuses),
        &|s| next(count, all, done, indices, s.address()));

    MPI_Request_get_status: (request: Handle, flag: Address, status: Address)
    unless none_tracked(),
    next => complete(Reports::One { flag: Some(flag) }.on(address_of(&mut { request }), 1, status).query(),
        &|s| next(request, flag, s.address()));

    MPI_Request_get_status_any: (count: c_int, all: Address, index: Address, flag: Address, status: Address)
    unless none_tracked(),
    next => complete(Reports::Any { index, flag: Some(flag) }.on(all, count, status).query(),
        &|s| next(count, all, index, flag, s.address()));

    MPI_Request_get_status_all: (count: c_int, all: Address, flag: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Reports::All { flag: Some(flag) }.on(all, count, statuses).query(),
        &|s| next(count, all, flag, s.address()));

    MPI_Request_get_status_some: (count: c_int, all: Address, done: Address, indices: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Reports::Some { done, indices }.on(all, count, statuses).query(),
        &|s| next(count, all, done, indices, s.address()));

    // This extension of MPICH's returns a flag, not a code.
    MPIX_Request_is_complete: (request: Handle)
    unless none_tracked(), next => {
        let is_complete = next(request);
        (is_complete != 0).then(|| deliver(request));
        is_complete
    };
}

/// Unpacks a request that is known to have finished, as a query of its status would.
fn deliver(request: Handle) {
    let Some(host) = state::running() else { return };
    let (mut handle, mut flag, mut status) = (request, 0, StatusStorage::default());
    let flag = address_of(&mut flag);
    // SAFETY: all the arguments are our own.
    unsafe {
        let call = Reports::One { flag: Some(flag) }.on(address_of(&mut handle), 1, address_of(&mut status));
        complete(call.query(), &|status| {
            (host.mpi.request_status)(request, &mut *flag.0.cast(), status.address())
        });
    }
}
