//! The start and end of MPI, and the commit and free of a datatype.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::entry::intercept;
use super::{collective, communicators, completion, point_to_point, watched};
use crate::arguments::{Address, Code, Handle, SUCCESS};
use crate::buffers::verify;
use crate::host::{self, Host};
use crate::settings::{SETTINGS, print_error};
use crate::{loader, profile, requests, serial, sharing, types};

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
}

intercept! { SESSION_START, exported, local:
    MPI_Session_init: (info: Handle, handler: Handle, session: Address)
    unless false, next => { serial::note_session(); next(info, handler, session) };
}

// A free that went unseen could leave a pending receive without its type.
intercept! { TYPE_FREE, exported, local:
    MPI_Type_free: (datatype: Address) unless false, next => types::free_or_defer(datatype, || next(datatype));
}

/// Whether another library wraps a function whose calls sharing must see as the program makes them.
fn is_intercepted_by_another() -> bool {
    let tables = [
        collective::ENTRIES,
        communicators::ENTRIES,
        completion::ENTRIES,
        point_to_point::MESSAGES,
        watched::ENTRIES,
        TYPE_FREE,
    ];
    tables.into_iter().flatten().any(|entry| host::is_intercepted_by_another(entry.mpi.name))
}

fn initialize(call: impl FnOnce() -> Code) -> Code {
    loader::refresh();
    let code = call();
    if code == SUCCESS {
        sharing::start(is_intercepted_by_another);
    }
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

fn finalize() {
    // If a profiler follows us, its call of `PMPI_Finalize` comes here a second time.
    static HAS_ENDED: AtomicBool = AtomicBool::new(false);
    if loader::mpi_library().is_some() && HAS_ENDED.swap(true, Relaxed) {
        return;
    }
    match Host::at_end() {
        Ok(host) => {
            requests::drain_at_exit(host);
            types::free_released(host, usize::MAX);
            Host::close();
            types::forget_all(host);
            profile::write_at_end(host);
            profile::print_report(host, sharing::summary(), SETTINGS.verify.then(verify::summary));
        }
        Err(why) if SETTINGS.counts_calls => {
            let profile = if SETTINGS.profile.is_some() { ", and there is no profile" } else { "" };
            print_error(&format!("stridepack: every call passed through{profile}: {why}\n"));
        }
        Err(_) => {}
    }
}
