//! Requests that the program freed while they were active.
//!
//! A freed receive still delivers, and the program learns of it through some other call. So every call that can
//! synchronise looks at them before it returns. A freed send only holds a stage.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};
use std::time::{Duration, Instant};

use super::Pending;
use crate::arguments::{Handle, SUCCESS, address_of};
use crate::host::{Host, StatusRoom};
use crate::lock;
use crate::settings::say;

/// How long `MPI_Finalize` waits for a freed receive, whose message may never be sent.
const WAIT_AT_EXIT: Duration = Duration::from_secs(2);

struct Orphan {
    host: &'static Host,
    request: Handle,
    pending: Option<Pending>,
}

static SENDS: Mutex<VecDeque<Orphan>> = Mutex::new(VecDeque::new());
static RECEIVES: Mutex<Vec<Orphan>> = Mutex::new(Vec::new());
static HAS_RECEIVES: AtomicBool = AtomicBool::new(false);
/// Held through a whole drain, even across the host's calls: no thread may return while another is still unpacking.
static DRAINING: Mutex<()> = Mutex::new(());

thread_local! {
    static IS_DRAINING: Cell<bool> = const { Cell::new(false) };
}

impl Orphan {
    /// Delivers and frees it if it has finished, and says whether it had.
    fn poll(&mut self) -> bool {
        let (host, mut room, mut done) = (self.host, StatusRoom::default(), 0);
        let status = address_of(&mut room);
        let code = (host.mpi.request_status)(self.request, &mut done, status);
        if done == 0 && code == SUCCESS {
            return false;
        }
        if let Some(pending) = self.pending.take().filter(|_| host.has_delivered(code)) {
            pending.finish(host, status, code);
        }
        (host.mpi.request_free)(&mut self.request);
        true
    }

    /// The host may yet use the stage, so it is never reused.
    fn abandon(mut self) {
        std::mem::forget(self.pending.take());
        (self.host.mpi.request_free)(&mut self.request);
    }
}

pub(super) fn adopt(host: &'static Host, request: Handle, pending: Pending) {
    let is_receive = pending.awaits_data();
    let orphan = Orphan { host, request, pending: Some(pending) };
    if is_receive {
        let mut receives = lock(&RECEIVES);
        receives.push(orphan);
        HAS_RECEIVES.store(true, Release);
        return;
    }
    lock(&SENDS).push_back(orphan);
    // Two looks for each new one keep the queue short at a constant cost.
    for _ in 0..2 {
        let oldest = lock(&SENDS).pop_front();
        if let Some(mut oldest) = oldest
            && !oldest.poll()
        {
            lock(&SENDS).push_back(oldest);
        }
    }
}

#[inline(always)]
pub fn has_freed_receives() -> bool {
    HAS_RECEIVES.load(Acquire)
}

/// Delivers each freed receive that has finished.
pub fn drain() {
    // An error handler may have called MPI from inside a drain.
    if IS_DRAINING.replace(true) {
        return;
    }
    let draining = lock(&DRAINING);
    let mut polled = std::mem::take(&mut *lock(&RECEIVES));
    polled.retain_mut(|orphan| !orphan.poll());
    let mut receives = lock(&RECEIVES);
    receives.append(&mut polled);
    HAS_RECEIVES.store(!receives.is_empty(), Release);
    drop((receives, draining));
    IS_DRAINING.set(false);
}

/// Nothing can be asked of the host after `MPI_Finalize`, so this comes before it.
pub fn drain_at_exit() {
    let start = Instant::now();
    while has_freed_receives() && start.elapsed() < WAIT_AT_EXIT {
        drain();
        std::thread::yield_now();
    }
    let (receives, sends) = (std::mem::take(&mut *lock(&RECEIVES)), std::mem::take(&mut *lock(&SENDS)));
    HAS_RECEIVES.store(false, Release);
    if let Some(first) = receives.first() {
        say(&format!(
            "stridepack[{}]: {} freed receive(s) had no message by MPI_Finalize, and will get none; wait for such a \
             request instead of freeing it\n",
            first.host.rank,
            receives.len()
        ));
    }
    for mut orphan in receives.into_iter().chain(sends) {
        if !orphan.poll() {
            orphan.abandon();
        }
    }
}
