//! `MPI_Init`, `MPI_Finalize`, `MPI_Type_commit` and `MPI_Type_free`.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::entry::intercept;
use crate::arguments::{Address, Code, SUCCESS};
use crate::buffers::verify;
use crate::host::Host;
use crate::settings::{SETTINGS, print_error};
use crate::{loader, profile, requests, types};

// The `PMPI_` names are exported too, so that the report is still made when a profiler ahead of us takes the `MPI_`
// names.
intercept! { START_AND_END, exported, local:
    MPI_Init: (argc: Address, argv: Address) unless false, next => initialize(|| next(argc, argv));
    MPI_Init_thread: (argc: Address, argv: Address, required: c_int, provided: Address)
    unless false, next => initialize(|| next(argc, argv, required, provided));
    MPI_Finalize: () unless false, next => { finalize(); next() };
}

intercept! { OTHERS, private, local:
    // A module from `dlopen` calls this or `MPI_Init` before it tests its weak imports, so this is the time to rebind
    // them.
    MPI_Initialized: (flag: Address) unless false, next => { loader::refresh(); next(flag) };
    MPI_Type_commit: (datatype: Address) unless false, next => note_commit(datatype, next(datatype));
    MPI_Type_free: (datatype: Address) unless false, next => { before_free(datatype); next(datatype) };
}

fn initialize(call: impl FnOnce() -> Code) -> Code {
    loader::refresh();
    let code = call();
    if code == SUCCESS && SETTINGS.profile.is_some() {
        Host::found().into_iter().flatten().for_each(profile::write_at_start);
    }
    code
}

/// # Safety
/// If the commit has succeeded, `datatype` points to a handle.
#[inline]
unsafe fn note_commit(datatype: Address, code: Code) -> Code {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match Host::get() {
            _ if code != SUCCESS => {}
            Some(host) => types::note_commit(host, host.handles(datatype).handle(0)),
            None => Host::observe_commit(datatype),
        }
    }
    code
}

/// # Safety
/// `datatype` is null or points to a handle.
#[inline]
unsafe fn before_free(datatype: Address) {
    if let Some(host) = Host::get().filter(|_| !datatype.0.is_null()) {
        // SAFETY: guaranteed by the caller.
        types::unwatch(host, unsafe { host.handles(datatype).handle(0) });
    }
}

fn finalize() {
    // If a profiler follows us, its call of `PMPI_Finalize` comes here a second time.
    static HAS_ENDED: AtomicBool = AtomicBool::new(false);
    if loader::mpi_library().is_some() && HAS_ENDED.swap(true, Relaxed) {
        return;
    }
    match Host::at_end() {
        Ok(host) => {
            requests::drain_at_exit(host);
            Host::close();
            types::forget_all(host);
            profile::write_at_end(host);
            profile::print_report(host, SETTINGS.verify.then(verify::summary));
        }
        Err(why) if SETTINGS.counts_calls => {
            let profile = if SETTINGS.profile.is_some() { ", and there is no profile" } else { "" };
            print_error(&format!("stridepack: every call passed through{profile}: {why}\n"));
        }
        Err(_) => {}
    }
}
