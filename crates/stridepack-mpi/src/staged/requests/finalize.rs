//! The freed receives that are still waiting at `MPI_Finalize`.
//!
//! The host may deliver one after we can no longer ask about it, and may also return although its message never comes. So
//! each is cancelled and posted again into the program's own buffer, which leaves both to the host. Where that could
//! change which message it gets, we wait for it instead.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use stridepack_host::{Handle, Host, Status};

use super::freed::{self, drain, has_freed_receives};
use super::pending::{Counterpart, Work};
use super::table::{self, Entry};
use crate::settings::print_error;
use crate::types::OwnedType;

/// After this long, a waiting rank says what it is waiting for.
const PATIENCE: Duration = Duration::from_secs(10);

/// Leaves every freed request to the host. It must run before the host's own part of `MPI_Finalize`.
pub fn hand_over_freed(host: &'static Host) {
    let (start, mut has_spoken) = (Instant::now(), false);
    drain();
    while has_freed_receives() && !are_all_movable() {
        if start.elapsed() > PATIENCE && !std::mem::replace(&mut has_spoken, true) {
            print_error(&format!(
                "stridepack[{}]: MPI_Finalize is waiting for the message of a receive that was freed while active. If none \
                 will be sent, cancel that receive before freeing it.\n",
                host.rank
            ));
        }
        std::thread::yield_now();
        drain();
    }
    let mut receives: Vec<_> =
        freed::take_receives().into_iter().filter_map(|request| table::take(host, request)).collect();
    receives.sort_by_key(|entry| entry.sequence);
    // Cancel the latest first, so that no message can skip an earlier receive and match a later one.
    let cancelled: Vec<_> = receives.into_iter().rev().filter_map(|entry| cancel(host, entry)).collect();
    for entry in cancelled.iter().rev() {
        if post_directly(host, entry).is_none() {
            print_error(&format!(
                "stridepack[{}]: the MPI refused a receive that had been freed while active\n",
                host.rank
            ));
        }
    }
    freed::release_sends(host);
}

/// Whether each freed receive can be posted again. Its communicator must still exist, and no receive that we do not know
/// may be waiting behind it.
fn are_all_movable() -> bool {
    let (last_unknown, mut are_movable) = (table::last_unknown_freed(), true);
    table::for_each(|Entry { pending, sequence, .. }| {
        let is_movable =
            matches!(pending.counterpart, Some(Counterpart::Rank { .. })) && *sequence > last_unknown;
        are_movable &= is_movable || !pending.is_freed;
    });
    are_movable
}

/// Ends a receive. Returns its entry if it was cancelled, and otherwise delivers its message.
fn cancel(host: &Host, mut entry: Entry) -> Option<Entry> {
    let mut request = Handle(entry.key);
    (host.mpi.cancel)(&mut request);
    let (code, mut status) = host.wait(&mut request);
    // A wait leaves a persistent request alive.
    if !host.same(request, host.request_null) {
        (host.mpi.request_free)(&mut request);
    }
    let status = Status::of(host, &mut status);
    if host.has_delivered(code) && status.was_cancelled() {
        return Some(entry);
    } else if host.has_delivered(code) {
        let _ = entry.pending.finish(status, code);
    }
    None
}

fn post_directly(host: &Host, entry: &Entry) -> Option<()> {
    let (Work::Receive(receive), Counterpart::Rank { rank, tag, comm }) =
        (&entry.pending.work, entry.pending.counterpart?)
    else {
        return None;
    };
    let (items, mut request) = (receive.staging.items().next()?, Handle::default());
    // The program may have freed its own type.
    let (datatype, count) =
        (OwnedType::bytes_like(host, items.layout.committed())?, c_int::try_from(items.count()).ok()?);
    // SAFETY: these are the bytes that the program gave its receive, which has not ended as far as it knows.
    let code = unsafe {
        (host.mpi.irecv)(items.origin(), count, datatype.handle, rank, tag, Handle(comm), &mut request)
    };
    stridepack_host::check(code).ok()?;
    (host.mpi.request_free)(&mut request);
    Some(())
}
