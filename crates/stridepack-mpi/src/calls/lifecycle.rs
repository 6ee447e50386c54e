//! The start and end of MPI, and of a type.

use std::ffi::c_int;

use super::entry::intercept;
use crate::arguments::{Address, Code, SUCCESS};
use crate::buffers::verify;
use crate::host::Host;
use crate::settings::{SETTINGS, say};
use crate::{loader, profile, requests, types};

intercept! { ENTRIES, private, local:
    // A module that is loaded late calls one of these before it asks which functions MPI has.
    MPI_Init: (argc: Address, argv: Address) unless false, next => initialize(|| next(argc, argv));
    MPI_Init_thread: (argc: Address, argv: Address, required: c_int, provided: Address)
    unless false, next => initialize(|| next(argc, argv, required, provided));
    MPI_Initialized: (flag: Address) unless false, next => { loader::refresh(); next(flag) };

    MPI_Type_commit: (datatype: Address) unless false, next => note_commit(datatype, next(datatype));
    MPI_Finalize: () unless false, next => { finalize(); next() };
}

fn initialize(call: impl FnOnce() -> Code) -> Code {
    loader::refresh();
    let code = call();
    if code == SUCCESS && SETTINGS.profile.is_some() {
        Host::get().into_iter().for_each(profile::write_at_start);
    }
    code
}

/// # Safety
/// If the commit has succeeded, `datatype` points to a handle.
#[inline]
unsafe fn note_commit(datatype: Address, code: Code) -> Code {
    if let Some(host) = Host::get().filter(|_| code == SUCCESS) {
        // SAFETY: the caller's duty.
        types::note_commit(host, unsafe { host.handles(datatype).handle(0) });
    }
    code
}

fn finalize() {
    // A profiler's call comes back to us beneath it, and then the host is closed.
    if let Some(host) = Host::get() {
        requests::drain_at_exit(host);
        Host::close();
        types::forget_all(host);
        profile::write_at_end(host);
        profile::print_report(host, SETTINGS.verify.then(verify::summary));
    } else if let Some(Err(why)) = Host::found().filter(|_| SETTINGS.counts_calls) {
        let profile = if SETTINGS.profile.is_some() { ", and no profile was written" } else { "" };
        say(&format!("stridepack: every call passed through{profile}: {why}\n"));
    }
}
