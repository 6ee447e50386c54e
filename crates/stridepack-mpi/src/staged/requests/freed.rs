//! Requests that the program freed while they were active. We delay the host's `MPI_Request_free` until they have
//! finished.
//!
//! A freed receive must still deliver its data, and the program infers that it has from some other call. So every
//! synchronising call tests all freed receives before it returns, and their number is kept small. A freed send only has
//! to keep its staging buffer alive.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard};

use stridepack_host::{
    Code, Handle, Handles, Host, List, Outputs, SUCCESS, StatusStorage, Statuses, address_of,
};

use super::completion::{Completion, CompletionCall, complete};
use super::pending::{Counterpart, Pending, ReceiveSlot, Work};
use super::table;
use crate::profile::Reason;
use crate::state;
use crate::sync::lock;

/// The limit on staged receives that are pending. The program may free them all, and every synchronising call must then
/// test each one.
const MAX_STAGED_RECEIVES: usize = 1024;
/// While this many freed receives are unfinished, no further nonblocking receive is staged.
const MANY_FREED_RECEIVES: usize = 8;

/// The freed receives that have been tested at least once. Their work is in the request table, like that of any request.
/// The lock is held through a whole drain, even across the host's call: no thread may return while another is unpacking.
static RECEIVES: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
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

/// The reason, if there is one, not to stage a call that makes a request.
#[inline]
pub fn obstacle(host: &Host, receives: bool) -> Option<Reason> {
    let has_many =
        || FREED_RECEIVES.load(Relaxed) >= MANY_FREED_RECEIVES || ReceiveSlot::taken() >= MAX_STAGED_RECEIVES;
    if !state::keeps_requests(host) {
        Some(Reason::RequestUnseen)
    } else {
        (receives && has_many()).then_some(Reason::ManyReceives)
    }
}

/// `MPI_Request_free`.
pub fn free(request: Handles, call: impl FnOnce() -> Code) -> Code {
    let Some((host, handle)) = state::running().and_then(|host| Some((host, host.handle_in(request)?)))
    else {
        return call();
    };
    let mut entry = table::take_all(host, host.handles(request)).pop().map(|taken| taken.entry);
    entry.take_if(|entry| matches!(entry.pending.work, Work::Timed { .. }));
    let Some(mut entry) = entry else {
        if ReceiveSlot::taken() > 0 && handle.0 != 0 && host.final_status(handle).is_none() {
            table::note_unknown_freed();
        }
        return call();
    };
    match &mut entry.pending.work {
        Work::Receive(receive) if !receive.is_active => return call(),
        Work::Receive(receive) => receive.is_persistent = false,
        // MPI forbids freeing a collective's request, and the host reports that. The operation goes on, and still needs
        // its staging buffers.
        Work::Collective(_) => {
            table::put_back(entry);
            return call();
        }
        _ => {}
    }
    host.handles(request).set(0, host.request_null.0 as i64);
    entry.pending.is_freed = true;
    if entry.pending.work.awaits_data() {
        table::put_back(entry);
        FREED_RECEIVES.fetch_add(1, Release);
        lock(&NEW_RECEIVES).push(handle);
    } else {
        lock(&SENDS).push_back((handle, entry.pending));
        // Testing two old requests for each new one keeps the queue short at a constant cost.
        test_sends(host, 2);
    }
    SUCCESS
}

/// Frees those of the oldest `count` freed sends that have finished.
fn test_sends(host: &Host, count: usize) {
    for _ in 0..count {
        let Some((mut request, pending)) = lock(&SENDS).pop_front() else { return };
        if host.final_status(request).is_some() {
            (host.mpi.request_free)(&mut request);
        } else {
            lock(&SENDS).push_back((request, pending));
        }
    }
}

/// A test of the freed receives. On drop it forgets those that have finished, even if an error handler has thrown.
struct Drain<'a> {
    host: &'a Host,
    receives: MutexGuard<'a, Vec<Handle>>,
    /// The arguments of `MPI_Testsome`.
    handles: List,
    indices: Vec<c_int>,
    finished: c_int,
}

impl Drop for Drain<'_> {
    fn drop(&mut self) {
        let host = self.host;
        for &index in &self.indices[..self.finished.max(0) as usize] {
            let mut left = Handle(self.handles.get(index as usize).expect("it is in the list") as usize);
            // A test leaves a persistent request alive.
            if !host.same(left, host.request_null) {
                (host.mpi.request_free)(&mut left);
            }
            self.receives[index as usize] = host.request_null;
        }
        self.receives.retain(|&request| !host.same(request, host.request_null));
        FREED_RECEIVES.fetch_sub(self.indices.len() - self.receives.len(), Release);
        IS_DRAINING.set(false);
    }
}

/// Delivers each freed receive that has finished.
pub fn drain() {
    // An error handler, or the host itself, may have called MPI from inside a drain.
    let Some(host) = state::running().filter(|_| has_freed_receives() && !IS_DRAINING.replace(true)) else {
        return;
    };
    let mut receives = lock(&RECEIVES);
    receives.append(&mut lock(&NEW_RECEIVES));
    let (count, handles) = (receives.len(), host.list_of(receives.iter().copied()));
    let mut drain = Drain { host, receives, handles, indices: vec![0; count], finished: 0 };
    let (handles, finished, indices) =
        (drain.handles.address(), address_of(&mut drain.finished), address_of(&mut drain.indices[..]));
    let mut statuses = vec![StatusStorage::default(); count];
    // SAFETY: each list has `count` entries.
    unsafe {
        let completion = Completion::Some {
            count: Outputs::one::<c_int>(finished),
            indices: Outputs::new(indices, count, false),
        };
        let call = CompletionCall::new(
            Handles::new(handles, count as c_int),
            Statuses::of(&mut statuses),
            completion,
        );
        complete(call, &|statuses| {
            (host.mpi.test_some)(count as c_int, handles, finished, indices, statuses.address())
        });
    }
}

/// Waits until no freed request is left whose counterpart `is_awaited`.
pub fn wait_for_freed(host: &Host, is_awaited: impl Fn(Counterpart) -> bool) {
    let is_left = |pending: &Pending| pending.is_freed && pending.counterpart.is_some_and(&is_awaited);
    loop {
        drain();
        let sends = lock(&SENDS).len();
        test_sends(host, sends);
        let mut any_left = lock(&SENDS).iter().any(|(_, pending)| is_left(pending));
        table::for_each(|entry| any_left |= is_left(&entry.pending));
        if !any_left || IS_DRAINING.get() {
            return;
        }
        std::thread::yield_now();
    }
}

/// Must be called before the program frees or disconnects a communicator.
pub fn before_comm_free(host: &Host, comm: Handle, is_disconnect: bool) {
    let is_on_it =
        |counterpart| matches!(counterpart, Counterpart::Rank { comm: key, .. } if key == host.key(comm));
    // The host's disconnect would wait for ever for a request that we keep. Requests for matched messages are sure to
    // end.
    if is_disconnect && host.quirks.disconnect_waits_for_requests {
        wait_for_freed(host, |counterpart| counterpart == Counterpart::Matched || is_on_it(counterpart));
    }
    table::for_each(|entry| _ = entry.pending.counterpart.take_if(|counterpart| is_on_it(*counterpart)));
}

/// Stops testing the freed receives, and returns their handles.
pub(super) fn take_receives() -> Vec<Handle> {
    FREED_RECEIVES.store(0, Release);
    std::mem::take(&mut lock(&RECEIVES))
}

/// Leaves the freed sends to the host. It may still use their staging buffers, so those are leaked.
pub(super) fn release_sends(host: &Host) {
    let sends = std::mem::take(&mut *lock(&SENDS));
    for (mut request, pending) in sends {
        (host.mpi.request_free)(&mut request);
        std::mem::forget(pending);
    }
}
