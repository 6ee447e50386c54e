//! Locks and counters that cost almost nothing in a program whose threads never call MPI at the same time.
//!
//! Under `--all-ranks` every nonblocking receive is recorded, and one atomic read-modify-write takes about as long as
//! all the rest of that. Like the hosts, we skip those where the program's thread level says that they are not needed.
//!
//! Only state that is touched by communicating calls may use these. Any thread may make some of the other calls.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard};

use crate::sync::lock;

static IS_SERIAL: AtomicBool = AtomicBool::new(false);
static HAS_SESSIONS: AtomicBool = AtomicBool::new(false);

/// # Safety
/// The program's thread level is below `MPI_THREAD_MULTIPLE`.
pub unsafe fn assume_serial_calls() {
    IS_SERIAL.store(!HAS_SESSIONS.load(Relaxed), Relaxed);
}

/// Must be called before an MPI session starts, since a session has a thread level of its own.
pub fn note_session() {
    HAS_SESSIONS.store(true, Relaxed);
    IS_SERIAL.store(false, Relaxed);
}

/// A mutex that is taken only if calls may overlap. As with any mutex, its holder must not lock it again.
pub struct CallLock<T> {
    mutex: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: either the mutex or the program keeps the threads apart.
unsafe impl<T: Send> Sync for CallLock<T> {}

pub struct CallGuard<'a, T> {
    value: &'a mut T,
    _guard: Option<MutexGuard<'a, ()>>,
}

impl<T> CallLock<T> {
    pub const fn new(value: T) -> Self {
        Self { mutex: Mutex::new(()), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn lock(&self) -> CallGuard<'_, T> {
        let _guard = (!IS_SERIAL.load(Relaxed)).then(|| lock(&self.mutex));
        // SAFETY: we hold the mutex, or else the caller of `assume_serial_calls` vouched that no other thread is here.
        CallGuard { value: unsafe { &mut *self.value.get() }, _guard }
    }
}

impl<T> Deref for CallGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for CallGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}

/// A counter that is changed atomically only if calls may overlap. Any call may read it.
pub struct CallCounter(AtomicU32);

impl CallCounter {
    pub const fn zero() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline(always)]
    pub fn add(&self, change: i32) {
        match IS_SERIAL.load(Relaxed) {
            true => self.0.store(self.0.load(Relaxed).wrapping_add_signed(change), Release),
            false => _ = self.0.fetch_add(change as u32, Release),
        }
    }

    pub fn is_zero(&self) -> bool {
        self.0.load(Acquire) == 0
    }
}
