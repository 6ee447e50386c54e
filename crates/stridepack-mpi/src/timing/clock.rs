//! A clock that runs only during the calls that a trial takes part in, and the waits for their requests.
//!
//! So it leaves out the program's computation. All trials read the one clock, and the send and the receive of an exchange
//! therefore reach the same verdict, although packing is charged to one and unpacking to the wait.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

static NANOSECONDS: AtomicU64 = AtomicU64::new(0);
/// How many timed calls have ended an operation, or have waited for one.
static COMPLETIONS: AtomicU64 = AtomicU64::new(0);
static TIMED_REQUESTS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// When the current call began to be timed, and whether it has made a request.
    static CURRENT: Cell<Option<(Instant, bool)>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub nanoseconds: u64,
    pub completions: u64,
}

pub(super) fn read() -> Reading {
    Reading { nanoseconds: NANOSECONDS.load(Relaxed), completions: COMPLETIONS.load(Relaxed) }
}

pub(super) fn time_this_call() {
    CURRENT.set(CURRENT.get().or_else(|| Some((Instant::now(), false))));
}

#[inline]
pub fn is_running() -> bool {
    CURRENT.get().is_some()
}

/// Times a wait or a test, if it may be for a request of a trial's.
#[inline]
pub fn time_this_wait() {
    if TIMED_REQUESTS.load(Relaxed) > 0 {
        time_this_call();
    }
}

#[inline]
pub fn end_call() {
    if let Some((start, has_made_request)) = CURRENT.take() {
        NANOSECONDS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        COMPLETIONS.fetch_add((!has_made_request).into(), Relaxed);
    }
}

/// Held by the request of a timed call.
pub struct TimedRequest(());

impl TimedRequest {
    #[inline]
    pub fn of_current_call() -> Option<Self> {
        let (start, _) = CURRENT.get()?;
        CURRENT.set(Some((start, true)));
        TIMED_REQUESTS.fetch_add(1, Relaxed);
        Some(Self(()))
    }
}

impl Drop for TimedRequest {
    fn drop(&mut self) {
        TIMED_REQUESTS.fetch_sub(1, Relaxed);
    }
}
