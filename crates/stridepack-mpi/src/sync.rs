//! State that threads share.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex, ignoring poison. A panic aborts the process, and an error handler's exception leaves our state
/// consistent, so poison never indicates damage.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An `f32` that threads share, and that only guides a choice. Concurrent updates may be lost, which costs only a
/// little speed.
#[derive(Default)]
pub struct SharedF32(AtomicU32);

impl SharedF32 {
    pub const fn zero() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline(always)]
    pub fn get(&self) -> f32 {
        f32::from_bits(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub fn set(&self, value: f32) {
        self.0.store(value.to_bits(), Relaxed);
    }

    /// Adds `more`, and returns the new total.
    #[inline(always)]
    pub fn add(&self, more: f32) -> f32 {
        let total = self.get() + more;
        self.set(total);
        total
    }
}
