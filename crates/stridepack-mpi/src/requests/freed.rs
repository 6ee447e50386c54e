//! Requests that the program freed while they were active. We delay the host's `MPI_Request_free` until they have
//! finished.
//!
//! A freed receive must still deliver its data, and the program infers that it has from some other call. So every
//! synchronising call tests all freed receives before it returns, and their number is kept small. A freed send only has
//! to keep its staging buffer alive.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use super::completion::{Completion, CompletionCall, complete};
use super::pending::{Pending, ReceiveSlot, Work};
use super::{stand_in, table};
use crate::arguments::{Address, Code, Handle, List, SUCCESS, address_of};
use crate::host::{Host, StatusStorage};
use crate::settings::print_error;
use crate::sharing::Node;
use crate::sync::lock;

/// While this many freed receives are unfinished, no further nonblocking receive is converted.
const MANY_FREED_RECEIVES: usize = 8;
/// How long `MPI_Finalize` waits for a freed receive, whose message may never be sent.
const WAIT_AT_EXIT: Duration = Duration::from_secs(2);

/// The freed receives that have been tested at least once. Their work is in the request table, like that of any
/// request.
struct Receives {
    handles: List,
    /// The outputs of `MPI_Testsome`: an index for each handle, and the number that have finished.
    indices: Vec<c_int>,
    finished: c_int,
}

/// Held through a whole drain, even across the host's call: no thread may return while another is still unpacking.
static RECEIVES: Mutex<Receives> =
    Mutex::new(Receives { handles: List::Wide(Vec::new()), indices: Vec::new(), finished: 0 });
static NEW_RECEIVES: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
/// The number of handles in `RECEIVES` and `NEW_RECEIVES` together.
static FREED_RECEIVES: AtomicUsize = AtomicUsize::new(0);
static SENDS: Mutex<VecDeque<(Handle, Pending)>> = Mutex::new(VecDeque::new());

thread_local! {
    static IS_DRAINING: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub fn has_freed_receives() -> bool {
    FREED_RECEIVES.load(Acquire) > 0
}

/// Reserves a slot for a nonblocking or persistent receive. `None` means that the receive must be passed through.
#[inline]
pub fn reserve_receive_slot() -> Option<ReceiveSlot> {
    (FREED_RECEIVES.load(Relaxed) < MANY_FREED_RECEIVES).then(ReceiveSlot::take)?
}

/// `MPI_Request_free`.
///
/// # Safety
/// `request` is null, or points to a handle that can be written.
pub unsafe fn free(request: Address, call: &dyn Fn() -> Code) -> Code {
    let Some(host) = Host::running().filter(|_| request != Address::NULL) else { return call() };
    // SAFETY: guaranteed by the caller.
    let (handle, taken) = unsafe {
        table::adopt_watches(host, host.handles(request), 1);
        (host.handles(request).handle(0), table::take_all(host, request, 1).pop())
    };
    let Some(table::Taken { mut entry, .. }) = taken else { return call() };
    match entry.pending.work {
        Work::Timed { .. }
        | Work::Delivered
        | Work::PersistentReceive { started: false, .. }
        | Work::PersistentWatch { started: false, .. } => return call(),
        Work::PersistentShared(_) => {
            if let Some(notice) = stand_in::remove(host, handle) {
                // SAFETY: the handle is ours.
                unsafe { free(address_of(&mut { notice }), &|| (host.mpi.request_free)(&mut { notice })) };
            }
            return call();
        }
        // MPI forbids freeing a collective's request, and the host reports that. The operation goes on, and still needs
        // its staging buffers.
        Work::Collective(_) => {
            table::put_back(entry);
            return call();
        }
        Work::PersistentReceive { staging, slot, .. } => entry.pending.work = Work::Receive(staging, slot),
        Work::PersistentWatch { watch, .. } => entry.pending.work = Work::Watch(watch),
        Work::Send(_)
        | Work::PersistentSend(_)
        | Work::Notice(_)
        | Work::Receive(..)
        | Work::Watch(_)
        | Work::Read(..) => {}
    }
    // SAFETY: guaranteed by the caller.
    unsafe { host.handles(request).set(0, host.request_null.0 as i64) };
    if entry.pending.work.awaits_data() {
        table::put_back(entry);
        FREED_RECEIVES.fetch_add(1, Release);
        // The program may learn by a call that we do not see that the receive has finished, and find a notice in it.
        Node::get().iter().for_each(|node| node.refuse_notices(1));
        lock(&NEW_RECEIVES).push(handle);
    } else {
        keep_freed_send(host, handle, entry.pending);
    }
    SUCCESS
}

fn keep_freed_send(host: &Host, request: Handle, pending: Pending) {
    lock(&SENDS).push_back((request, pending));
    // Testing two old requests for each new one keeps the queue short at a constant cost.
    for _ in 0..2 {
        let Some((mut request, mut pending)) = lock(&SENDS).pop_front() else { return };
        if let Some(mut status) = final_status(host, request) {
            // SAFETY: the request has ended, and the status is ours.
            unsafe { pending.finish(host, address_of(&mut status), SUCCESS) };
            (host.mpi.request_free)(&mut request);
        } else {
            lock(&SENDS).push_back((request, pending));
        }
    }
}

/// The status of a request that has finished or failed. The request is not freed.
pub fn final_status(host: &Host, request: Handle) -> Option<StatusStorage> {
    let (mut done, mut status) = (0, StatusStorage::default());
    // SAFETY: the status is ours.
    let code = unsafe { (host.mpi.request_status)(request, &mut done, address_of(&mut status)) };
    (done != 0 || code != SUCCESS).then_some(status)
}

/// A test of the freed receives. On drop it forgets those that have finished, even if an error handler has thrown.
struct Drain<'a> {
    host: &'a Host,
    receives: std::sync::MutexGuard<'a, Receives>,
}

impl Drop for Drain<'_> {
    fn drop(&mut self) {
        let (host, Receives { handles, indices, finished }) = (self.host, &mut *self.receives);
        let is_live = |handle: &Handle| !host.same(*handle, host.request_null);
        if *finished > 0 {
            let mut all: Vec<Handle> = handles.iter().map(|handle| Handle(handle as usize)).collect();
            for &index in &indices[..*finished as usize] {
                // A test leaves a persistent request alive.
                if is_live(&all[index as usize]) {
                    (host.mpi.request_free)(&mut all[index as usize]);
                }
            }
            all.retain(is_live);
            FREED_RECEIVES.fetch_sub(indices.len() - all.len(), Release);
            Node::get().iter().for_each(|node| node.withdraw_refusals(indices.len() - all.len()));
            indices.truncate(all.len());
            *handles = host.list_of(all);
        }
        IS_DRAINING.set(false);
    }
}

/// Delivers each freed receive that has finished.
pub fn drain() {
    // An error handler, or the host itself, may have called MPI from inside a drain.
    let Some(host) = Host::running().filter(|_| !IS_DRAINING.replace(true)) else { return };
    let mut drain = Drain { host, receives: lock(&RECEIVES) };
    let Receives { handles, indices, finished } = &mut *drain.receives;
    let new = std::mem::take(&mut *lock(&NEW_RECEIVES));
    if !new.is_empty() {
        indices.resize(indices.len() + new.len(), 0);
        *handles = host.list_of(handles.iter().map(|handle| Handle(handle as usize)).chain(new));
    }
    *finished = 0;
    let (count, handles, no_statuses) =
        (indices.len() as c_int, handles.numbers().start, host.status_ignore());
    let (finished, indices) = (address_of(finished), address_of(&mut indices[..]));
    // SAFETY: both lists have `count` entries, and `complete` supplies the statuses.
    unsafe {
        let test = |statuses| (host.mpi.test_some)(count, handles, finished, indices, statuses);
        complete(
            CompletionCall::new(handles, count, no_statuses, Completion::Some { count: finished, indices }),
            &test,
        );
    }
}

/// How many of the freed receives that the last drain left were converted.
fn unfinished_staged_receives(host: &Host) -> usize {
    let is_staged = |&handle: &i64| !table::has_watch(host, Handle(handle as usize));
    lock(&RECEIVES).handles.iter().filter(is_staged).count()
}

/// Waits a while for the freed receives, and then frees every remaining request. It must run before the host's
/// `MPI_Finalize`.
pub fn drain_at_exit(host: &Host) {
    let start = Instant::now();
    // A receive that was passed through needs us only if a notice is on its way.
    let needs_us =
        || unfinished_staged_receives(host) > 0 || Node::get().is_some_and(Node::has_waiting_notices);
    if has_freed_receives() {
        drain();
    }
    while has_freed_receives() && needs_us() && start.elapsed() < WAIT_AT_EXIT {
        drain();
        std::thread::yield_now();
    }
    let unfinished = unfinished_staged_receives(host);
    FREED_RECEIVES.store(0, Release);
    if unfinished > 0 {
        print_error(&format!(
            "stridepack[{}]: {unfinished} freed receive(s) had no message by MPI_Finalize, and will get none; wait for \
             such a request instead of freeing it\n",
            host.rank
        ));
    }
    // The host may still use their staging buffers, so leak them. Those of the receives stay in the table.
    let (receives, sends) =
        (std::mem::take(&mut lock(&RECEIVES).handles), std::mem::take(&mut *lock(&SENDS)));
    let receives = receives.iter().map(|handle| Handle(handle as usize));
    for mut request in receives.chain(sends.iter().map(|(request, _)| *request)) {
        (host.mpi.request_free)(&mut request);
    }
    std::mem::forget(sends);
}
