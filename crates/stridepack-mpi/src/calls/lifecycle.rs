//! The start and end of MPI, and of a type.

use crate::arguments::{Address, Code, SUCCESS};
use crate::host::Host;
use crate::{loader, report, requests, types};
use std::ffi::c_int;

intercept! { private:
    // A module that is loaded late calls one of these before it asks which functions MPI has.
    MPI_Init: (argc: Address, argv: Address) unless false, next => { loader::refresh(); next(argc, argv) };
    MPI_Init_thread: (argc: Address, argv: Address, required: c_int, provided: Address)
    unless false, next => { loader::refresh(); next(argc, argv, required, provided) };
    MPI_Initialized: (flag: Address) unless false, next => { loader::refresh(); next(flag) };

    MPI_Type_commit: (datatype: Address) unless false, next => commit(datatype, next(datatype));
    MPI_Finalize: () unless false, next => finalize(next);
}

#[inline]
fn commit(datatype: Address, code: Code) -> Code {
    if let Some(host) = Host::get().filter(|_| code == SUCCESS) {
        types::note_commit(host, host.handles(datatype).handle(0));
    }
    code
}

fn finalize(next: extern "C-unwind" fn() -> Code) -> Code {
    let (found, open) = (Host::found(), Host::get());
    if let Some(host) = open {
        requests::drain_at_exit();
        Host::close();
        types::forget_all(host);
    }
    // A profiler's call comes back to us beneath it.
    if let Some(found) = found.filter(|found| found.is_err() || open.is_some()) {
        report::print(found);
    }
    next()
}
