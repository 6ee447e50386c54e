//! Times each call, and divides its time among its buffers in proportion to their bytes.
//!
//! An entry point starts a [`CallTimer`]. The code that decides on a buffer adds it to the thread's current
//! [`Attribution`]. A request keeps a copy of that, so that the wait for the request is attributed to the same buffers.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use super::outcome::{Reason, Role};
use super::stats::{Outcome, Tally, TypeStats};
use crate::settings::SETTINGS;

#[derive(Clone)]
struct AttributedBuffer {
    stats: Arc<TypeStats>,
    outcome: Outcome,
    bytes: usize,
}

/// The buffers among which a call's time is divided.
#[derive(Clone, Default)]
pub struct Attribution(Vec<AttributedBuffer>);

thread_local! {
    /// The attribution of the innermost call. It is never dropped, since a program may call MPI while its thread is
    /// exiting.
    static CURRENT: std::mem::ManuallyDrop<RefCell<Option<Attribution>>> = const { std::mem::ManuallyDrop::new(RefCell::new(None)) };
}

/// Times a call until it is dropped.
pub struct CallTimer {
    start: Instant,
    outer: Option<Attribution>,
}

impl CallTimer {
    #[inline(always)]
    pub fn start() -> Option<Self> {
        #[cold]
        fn start() -> CallTimer {
            CallTimer {
                start: Instant::now(),
                outer: CURRENT.with(|current| current.replace(Some(Attribution::default()))),
            }
        }
        SETTINGS.counts_calls.then(start)
    }
}

impl Drop for CallTimer {
    #[cold]
    fn drop(&mut self) {
        let (time, Attribution(buffers)) = (
            self.start.elapsed(),
            CURRENT.with(|current| current.replace(self.outer.take())).unwrap_or_default(),
        );
        let weight = |buffer: &AttributedBuffer| buffer.bytes.max(1) as f64;
        let total: f64 = buffers.iter().map(weight).sum();
        for buffer in &buffers {
            buffer.stats.add(
                buffer.outcome,
                Tally { time: time.mul_f64(weight(buffer) / total), ..Tally::default() },
            );
        }
    }
}

impl Attribution {
    /// Attributes the current call to a buffer that it converts.
    #[cold]
    pub fn converted(stats: &Arc<TypeStats>, role: Role, bytes: usize) {
        Self::add([AttributedBuffer { stats: stats.clone(), outcome: (None, role), bytes }]);
    }

    /// Counts a buffer that is passed through, and attributes the current call to it.
    #[cold]
    pub fn passed(stats: &Arc<TypeStats>, role: Role, reason: Reason, bytes: usize) {
        let outcome = (Some(reason), role);
        stats.add(outcome, Tally { calls: 1, bytes: bytes as u64, ..Tally::default() });
        Self::add([AttributedBuffer { stats: stats.clone(), outcome, bytes }]);
    }

    /// Attributes the current call to a receive whose data came through shared memory. That was not known when the
    /// receive was posted, so whatever was recorded for it then is replaced.
    #[cold]
    pub fn shared_receive(stats: &Arc<TypeStats>, bytes: usize) {
        CURRENT.with(|current| {
            let Some(Self(buffers)) = &mut *current.borrow_mut() else { return };
            let is_posted = |buffer: &AttributedBuffer| {
                Arc::ptr_eq(&buffer.stats, stats) && buffer.outcome.1 == Role::Receive
            };
            if let Some(posted) = buffers.iter().rposition(is_posted).map(|at| buffers.remove(at))
                && posted.outcome.0.is_some()
            {
                stats.retract(posted.outcome, posted.bytes);
            }
        });
        Self::converted(stats, Role::SharedReceive, bytes);
    }

    /// Whether the current call is attributed to any buffers.
    #[inline(always)]
    pub fn is_due() -> bool {
        SETTINGS.counts_calls
            && CURRENT
                .with(|current| current.borrow().as_ref().is_some_and(|Self(buffers)| !buffers.is_empty()))
    }

    /// A copy of the current call's attribution, if it has any buffers.
    #[inline]
    pub fn of_current_call() -> Option<Self> {
        Self::is_due().then(|| CURRENT.with(|current| current.borrow().clone()))?
    }

    /// Attributes the current call to these buffers too.
    #[cold]
    pub fn add_to_current_call(&self) {
        Self::add(self.0.iter().cloned());
    }

    fn add(buffers: impl IntoIterator<Item = AttributedBuffer>) {
        CURRENT
            .with(|current| current.borrow_mut().as_mut().map(|attribution| attribution.0.extend(buffers)));
    }
}
