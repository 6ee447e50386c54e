//! State that threads share.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends the process, and what an error handler's exception unwinds through is left whole, so poison means
/// nothing here.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A figure that guides a choice. Threads may lose each other's updates, which costs only a little speed.
#[derive(Default)]
pub struct Statistic(AtomicU32);

impl Statistic {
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

    /// Gives the new total.
    #[inline(always)]
    pub fn add(&self, more: f32) -> f32 {
        let total = self.get() + more;
        self.set(total);
        total
    }
}
