//! Whether calls may be converted, from the first call after `MPI_Init` until `MPI_Finalize`.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use stridepack_host::{Handles, Host, is_wrapped};

use super::fast_path;
use crate::loader;
use crate::settings::{Mode, SETTINGS};

/// The host, or the reason why every call is passed through.
static FOUND: OnceLock<Result<&'static Host, &'static str>> = OnceLock::new();
static PHASE: AtomicU8 = AtomicU8::new(Phase::Open as u8);
static HAS_SESSIONS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
enum Phase {
    Open,
    /// Another library wraps the host and may translate handles. Nothing is converted until a handle of the program's
    /// shows that it does not.
    Watching,
    /// That library does translate handles, so nothing is converted.
    Translated,
    Closed,
}

impl Phase {
    #[inline(always)]
    fn holds(self) -> bool {
        PHASE.load(Relaxed) == self as u8
    }

    fn enter(self) {
        PHASE.store(self as u8, Relaxed);
    }
}

/// The host, while calls may be converted.
#[inline]
pub fn converting() -> Option<&'static Host> {
    found()?.ok().filter(|_| Phase::Open.holds())
}

/// The host, in any phase.
#[inline]
pub fn running() -> Option<&'static Host> {
    found()?.ok()
}

/// `None` until MPI has started.
#[inline]
fn found() -> Option<Result<&'static Host, &'static str>> {
    FOUND.get().copied().or_else(find)
}

#[cold]
fn find() -> Option<Result<&'static Host, &'static str>> {
    let found = match SETTINGS.mode {
        Mode::Off => Err("STRIDEPACK_MPI is off"),
        _ => Host::find()?.as_ref().map_err(String::as_str),
    };
    // These use the loader, so they must not run while other threads wait for `FOUND`.
    let is_wrapped = found.is_ok() && is_wrapped();
    let predefined = found.ok().filter(|_| !is_wrapped).map(|host| (host, host.predefined_types()));
    Some(*FOUND.get_or_init(|| {
        if is_wrapped {
            Phase::Watching.enter();
        }
        match predefined {
            Some((host, handles)) => fast_path::set(host.abi.handle_mask(), handles),
            None => fast_path::pass_everything(),
        }
        found
    }))
}

/// Stops converting calls. Operations that are under way still complete.
pub fn close() {
    Phase::Closed.enter();
    fast_path::pass_everything();
}

/// For the report: the host, or the reason why every call was passed through.
pub fn at_end() -> Result<&'static Host, &'static str> {
    if Phase::Translated.holds() {
        return Err("the program's handles are not those of the MPI beneath, as under a translator");
    }
    found().unwrap_or(Err("MPI was not running"))
}

/// Checks whether a type that the program has committed has a handle of the host's ABI, and if so starts converting.
#[cold]
pub fn observe_commit(place: Handles) {
    let Some(host) = running().filter(|_| Phase::Watching.holds()) else { return };
    // An aligned word lies in the same page as a narrower handle at its start, so reading it is harmless.
    if host.abi.wide_handles && !place.address().number().is_multiple_of(align_of::<usize>()) {
        return Phase::Translated.enter();
    }
    let (datatype, predefined) = (host.handle_in(place).unwrap_or_default().0, host.predefined_types());
    if predefined.iter().any(|handles| handles.contains(&datatype)) {
        // This proves nothing, since a translator's handles may be small numbers too.
    } else if host.abi.could_be_derived(datatype) {
        Phase::Open.enter();
        fast_path::set(host.abi.handle_mask(), predefined);
    } else {
        Phase::Translated.enter();
    }
}

pub fn note_session() {
    HAS_SESSIONS.store(true, Relaxed);
}

/// Whether a call that makes a request may be staged. We must see the request's end, and may have to keep it after the
/// program has freed it. The end of a session may wait for such a request, and we cannot tell which are a session's.
#[inline]
pub fn keeps_requests(host: &Host) -> bool {
    loader::sees_every_route() && !(host.quirks.disconnect_waits_for_requests && HAS_SESSIONS.load(Relaxed))
}
