//! The start and end of MPI, and the commit and free of a datatype.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stridepack_host::functions::do_not_copy;
use stridepack_host::{Address, Code, Handle, Handles, Host, SUCCESS};

use super::entry::{intercept, local};
use super::{collective, communicators};
use crate::buffers::verify;
use crate::profile::{self, places};
use crate::settings::{SETTINGS, print_error};
use crate::staged::requests;
use crate::types::{self, UnreadType};
use crate::{loader, scalapack, shared, state};

intercept! { START_AND_END, alike, local;
    MPI_Init: (argc: Address, argv: Address) unless false, next => start(next(argc, argv));
    MPI_Init_thread: (argc: Address, argv: Address, required: c_int, provided: Address)
    unless false, next => start(next(argc, argv, required, provided));
    MPI_Finalize: () unless false, next => { explain_if_unused(); next() };
    MPI_Session_init: (info: Handle, handler: Handle, session: Address)
    unless false, next => { state::note_session(); next(info, handler, session) };
}

intercept! { COMMIT, untouched, local;
    MPI_Type_commit: (datatype: Address) unless false, next => note_commit(next(datatype), Handles::new(datatype, 1));
}

intercept! { TYPE_FREE, alike, local;
    MPI_Type_free: (datatype: Address)
    unless false, next => { before_type_free(Handles::new(datatype, 1)); next(datatype) };
}

fn start(code: Code) -> Code {
    // Guards against starting twice: if a profiler is loaded after us, its call of `PMPI_Init` reaches us too.
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if code == SUCCESS
        && let Some(host) = state::running().filter(|_| !HAS_STARTED.swap(true, Relaxed))
    {
        at_finalize(host);
        let tables = [collective::BLOCKING, communicators::CONSTRUCTORS, communicators::DESTRUCTORS];
        shared::start(host, loader::is_any_wrapped(tables.into_iter().flatten().copied()));
        profile::write_at_start(host);
    }
    code
}

/// Arranges to end as late as possible. `MPI_Finalize` starts by deleting the attributes of `MPI_COMM_SELF`, the latest
/// first, and the program's callbacks for those may still communicate.
fn at_finalize(host: &Host) {
    extern "C" fn on_delete(_: Handle, _: c_int, _: Address, _: Address) -> Code {
        state::running().into_iter().for_each(end);
        SUCCESS
    }
    let mut keyval = 0;
    (host.mpi.comm_create_keyval)(do_not_copy, on_delete, &mut keyval, Address::NULL);
    (host.mpi.comm_set_attribute)(host.comm_self, keyval, Address::NULL);
    (host.mpi.comm_free_keyval)(&mut keyval);
}

fn end(host: &'static Host) {
    let was_used = state::at_end().is_ok();
    state::close();
    scalapack::forget_all_plans();
    shared::finish();
    requests::hand_over_freed(host);
    types::forget_all(host);
    if was_used {
        profile::write_at_end(host);
        profile::print_report(host, shared::summary(), SETTINGS.verify.then(verify::summary));
    }
}

fn explain_if_unused() {
    static HAS_EXPLAINED: AtomicBool = AtomicBool::new(false);
    if let Err(why) = state::at_end()
        && SETTINGS.counts_calls
        && !HAS_EXPLAINED.swap(true, Relaxed)
    {
        let profile = if SETTINGS.profile.is_some() { ", and there is no profile" } else { "" };
        print_error(&format!("stridepack: every call passed through{profile}: {why}\n"));
    }
}

#[inline]
fn note_commit(code: Code, place: Handles) -> Code {
    match state::converting() {
        _ if code != SUCCESS => return code,
        None => state::observe_commit(place),
        Some(_) => {}
    }
    if let Some((host, datatype)) = state::converting().and_then(|host| Some((host, host.handle_in(place)?)))
    {
        UnreadType::note_commit(host, datatype);
        places::note_commit(datatype.0);
    }
    code
}

#[inline]
fn before_type_free(place: Handles) {
    if let Some((host, datatype)) = state::converting().and_then(|host| Some((host, host.handle_in(place)?)))
    {
        types::before_free(host, datatype);
    }
}
