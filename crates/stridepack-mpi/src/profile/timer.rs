//! Times each call, and divides its time among its buffers in proportion to their bytes.
//!
//! An entry point starts a [`CallTimer`]. The code that decides on a buffer adds it to the thread's current
//! [`Attribution`]. A request keeps a copy of that, so that the wait for the request is attributed to the same buffers.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::comparison::Operation;
use super::outcome::{Reason, Role};
use super::stats::{Outcome, Tally, TypeStats};
use crate::settings::SETTINGS;

#[derive(Clone)]
struct AttributedBuffer {
    stats: Arc<TypeStats>,
    outcome: Outcome,
    bytes: usize,
}

/// The buffers among which a call's time is divided, and the operations that they belong to.
#[derive(Clone, Default)]
pub struct Attribution {
    buffers: Vec<AttributedBuffer>,
    operations: Vec<Arc<Operation>>,
    /// The time of the calls within this one that have been counted themselves, as ScaLAPACK's calls of MPI may be.
    nested: Duration,
}

thread_local! {
    /// The attribution of the innermost call. It is never dropped, since a program may call MPI while its thread is
    /// exiting.
    static CURRENT: ManuallyDrop<RefCell<Option<Attribution>>> = const { ManuallyDrop::new(RefCell::new(None)) };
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
        let time = self.start.elapsed();
        let Attribution { buffers, operations, nested } =
            CURRENT.with(|current| current.replace(self.outer.take())).unwrap_or_default();
        Operation::divide(time, &operations);
        Attribution::with_current(|outer| outer.nested += if buffers.is_empty() { nested } else { time });
        let time = time.saturating_sub(nested);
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
    /// Starts to time an operation whose main buffer has this type. Returns whether it is to be passed through in any
    /// case, so that the profile can tell what converting saves.
    #[cold]
    pub fn begin_operation(stats: &TypeStats, role: Role, bytes: usize) -> bool {
        let operation = Arc::new(Operation::new(stats.comparison(role, bytes), bytes));
        let is_baseline = operation.is_baseline();
        Self::with_current(|current| current.operations.push(operation));
        is_baseline
    }

    /// Attributes the current call to a buffer that it converts, at an estimated gain in nanoseconds.
    #[cold]
    pub fn converted(stats: &Arc<TypeStats>, role: Role, bytes: usize, gain: f32) {
        Self::with_current(|current| {
            let comparison = current.operations.last().map(|operation| operation.note_converted(bytes));
            stats.credit(comparison, role, bytes, f64::from(gain) * 1e-9);
            current.buffers.push(AttributedBuffer { stats: stats.clone(), outcome: (None, role), bytes });
        });
    }

    /// Counts a buffer that is passed through, and attributes the current call to it.
    #[cold]
    pub fn passed(stats: &Arc<TypeStats>, role: Role, reason: Reason, bytes: usize) {
        let outcome = (Some(reason), role);
        stats.add(outcome, Tally { calls: 1, bytes: bytes as u64, ..Tally::default() });
        Self::with_current(|current| {
            current.buffers.push(AttributedBuffer { stats: stats.clone(), outcome, bytes })
        });
    }

    /// Runs `work`, and returns what it attributes, in place of adding that to the current call.
    pub fn apart(work: impl FnOnce()) -> Option<Self> {
        let outer = CURRENT.with(|current| current.replace(SETTINGS.counts_calls.then(Self::default)));
        work();
        CURRENT.with(|current| current.replace(outer))
    }

    /// Whether the current call is attributed to any buffers.
    #[inline(always)]
    pub fn is_due() -> bool {
        SETTINGS.counts_calls && Self::with_current(|current| !current.buffers.is_empty()) == Some(true)
    }

    /// A copy of the current call's attribution, if it has any buffers.
    #[inline]
    pub fn of_current_call() -> Option<Self> {
        Self::is_due().then(|| Self::with_current(|current| current.clone()))?
    }

    /// Attributes the current call to these buffers too.
    #[cold]
    pub fn add_to_current_call(&self) {
        Self::with_current(|current| {
            current.buffers.extend_from_slice(&self.buffers);
            current.operations.extend_from_slice(&self.operations);
        });
    }

    fn with_current<R>(work: impl FnOnce(&mut Self) -> R) -> Option<R> {
        CURRENT.with(|current| current.borrow_mut().as_mut().map(work))
    }
}
