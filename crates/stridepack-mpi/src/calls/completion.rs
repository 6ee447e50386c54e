//! The calls that start, finish or free a request.
//!
//! A converted receive is unpacked when it completes, so missing a completion would lose its data. Fortran bindings and
//! profilers call `PMPI_*`, so those names are exported too.

use std::cell::Cell;
use std::ffi::c_int;

use super::entry::intercept;
use crate::arguments::{Address, Code, Handle};
use crate::requests::{self, Completion, CompletionCall as Call, complete, none_tracked};

intercept! { ENTRIES, exported, synchronising:
    MPI_Start: (request: Address)
    unless none_tracked(), next => requests::start(request, 1, &|| next(request));
    MPI_Startall: (count: c_int, all: Address)
    unless none_tracked(), next => requests::start(all, count, &|| next(count, all));
    MPI_Request_free: (request: Address)
    unless none_tracked(), next => requests::free(request, &|| next(request));
    MPI_Cancel: (request: Address)
    unless none_tracked(), next => requests::cancel(request, || next(request));

    MPI_Wait: (request: Address, status: Address)
    unless none_tracked(),
    next => complete(Call::new(request, 1, status, Completion::One { flag: None }), &move |status| next(request, status));

    MPI_Test: (request: Address, flag: Address, status: Address)
    unless none_tracked(),
    next => complete(Call::new(request, 1, status, Completion::One { flag: Some(flag) }),
        &move |status| next(request, flag, status));

    MPI_Waitany: (count: c_int, all: Address, index: Address, status: Address)
    unless none_tracked(),
    next => complete(Call::new(all, count, status, Completion::Any { index, flag: None }),
        &|status| next(count, all, index, status));

    MPI_Testany: (count: c_int, all: Address, index: Address, flag: Address, status: Address)
    unless none_tracked(),
    next => complete(Call::new(all, count, status, Completion::Any { index, flag: Some(flag) }),
        &|status| next(count, all, index, flag, status));

    MPI_Waitall: (count: c_int, all: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Call::new(all, count, statuses, Completion::All { flag: None }),
        &move |statuses| next(count, all, statuses));

    MPI_Testall: (count: c_int, all: Address, flag: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Call::new(all, count, statuses, Completion::All { flag: Some(flag) }),
        &move |statuses| next(count, all, flag, statuses));

    MPI_Waitsome MPI_Testsome: (count: c_int, all: Address, done: Address, indices: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Call::new(all, count, statuses, Completion::Some { count: done, indices }),
        &move |statuses| next(count, all, done, indices, statuses));

    MPI_Request_get_status: (request: Handle, flag: Address, status: Address)
    unless none_tracked(), next => {
        // The request may be swapped for its stand-in, so it is read again at the call.
        let request = Cell::new(request);
        complete(Call::new(Address(request.as_ptr().cast()), 1, status, Completion::One { flag: Some(flag) }).query(),
            &|status| next(request.get(), flag, status))
    };

    MPI_Request_get_status_any: (count: c_int, all: Address, index: Address, flag: Address, status: Address)
    unless none_tracked(),
    next => complete(Call::new(all, count, status, Completion::Any { index, flag: Some(flag) }).query(),
        &|status| next(count, all, index, flag, status));

    MPI_Request_get_status_all: (count: c_int, all: Address, flag: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Call::new(all, count, statuses, Completion::All { flag: Some(flag) }).query(),
        &move |statuses| next(count, all, flag, statuses));

    MPI_Request_get_status_some: (count: c_int, all: Address, done: Address, indices: Address, statuses: Address)
    unless none_tracked(),
    next => complete(Call::new(all, count, statuses, Completion::Some { count: done, indices }).query(),
        &move |statuses| next(count, all, done, indices, statuses));
}
