//! A mutex that a child of `fork` always finds unlocked, with its data consistent.
//!
//! `fork` copies only the calling thread, so an ordinary mutex that another thread holds stays locked in the child for
//! ever. The cure is the one that `malloc` uses: a `pthread_atfork` handler takes every lock before the fork, and
//! releases them in both processes after it. So that the handler can find them, the locks are a fixed table of
//! stripes, and each mutex uses the stripe that its address hashes to.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

const STRIPE_BITS: u32 = 6;

/// Aligned so that two stripes never share a cache line.
#[repr(align(128))]
struct Stripe(Mutex<()>);

static STRIPES: [Stripe; 1 << STRIPE_BITS] = [const { Stripe(Mutex::new(())) }; 1 << STRIPE_BITS];

thread_local! {
    /// Non-zero while this thread is inside `fork`, and so holds every stripe.
    static FORK_DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// A mutex for short critical sections, which is safe across `fork` on Linux and is never poisoned.
///
/// Two mutexes may share a stripe. So a thread that holds one must not lock another, nor run a user's code.
#[derive(Default)]
pub struct ForkSafeMutex<T> {
    data: UnsafeCell<T>,
}

/// Gives access to the data of a locked [`ForkSafeMutex`].
pub struct ForkSafeGuard<'a, T> {
    data: &'a UnsafeCell<T>,
    /// `None` inside `fork`, where the thread already holds the stripe.
    _stripe: Option<MutexGuard<'static, ()>>,
    _borrow: PhantomData<&'a mut T>,
}

// SAFETY: the stripe gives one thread at a time access to the data, as a `Mutex` would.
unsafe impl<T: Send> Sync for ForkSafeMutex<T> {}

// As for `Mutex`. Public types that contain one must stay usable in `catch_unwind`.
impl<T> std::panic::UnwindSafe for ForkSafeMutex<T> {}
impl<T> std::panic::RefUnwindSafe for ForkSafeMutex<T> {}

impl<T> ForkSafeMutex<T> {
    /// An unlocked mutex.
    pub const fn new(data: T) -> Self {
        Self { data: UnsafeCell::new(data) }
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> ForkSafeGuard<'_, T> {
        #[cfg(target_os = "linux")]
        handlers::ensure_registered();
        // The address cannot change while the mutex is borrowed, so all who contend for it pick the same stripe.
        let hash = (self.data.get().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let Stripe(stripe) = &STRIPES[(hash >> (u64::BITS - STRIPE_BITS)) as usize];
        let guard = match stripe.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => wait_for(stripe),
        };
        ForkSafeGuard { data: &self.data, _stripe: guard, _borrow: PhantomData }
    }
}

/// Blocks on a contended stripe, unless this thread is inside `fork`. It then holds every stripe already, and the
/// program's own fork handlers would deadlock if they called the library.
#[cold]
fn wait_for(stripe: &'static Mutex<()>) -> Option<MutexGuard<'static, ()>> {
    (FORK_DEPTH.get() == 0).then(|| stripe.lock().unwrap_or_else(PoisonError::into_inner))
}

impl<T> Deref for ForkSafeGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this thread holds the mutex's stripe, and never has two guards at once.
        unsafe { &*self.data.get() }
    }
}

impl<T> DerefMut for ForkSafeGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and the guard is borrowed exclusively.
        unsafe { &mut *self.data.get() }
    }
}

#[cfg(target_os = "linux")]
mod handlers {
    use std::cell::UnsafeCell;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::{Acquire, Release};
    use std::sync::{MutexGuard, PoisonError};

    use super::{FORK_DEPTH, STRIPE_BITS, STRIPES};

    /// Keeps one stripe's guard from the handler before the fork to the handler after it.
    struct SavedGuard(UnsafeCell<Option<MutexGuard<'static, ()>>>);

    // SAFETY: only the thread that holds a stripe touches its saved guard.
    unsafe impl Sync for SavedGuard {}

    static SAVED: [SavedGuard; 1 << STRIPE_BITS] =
        [const { SavedGuard(UnsafeCell::new(None)) }; 1 << STRIPE_BITS];
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);

    /// Registers the handlers when the library is loaded. Handlers run in reverse order of registration before a fork,
    /// so ours then lock after the program's, which is the order in which a call into the library takes the locks.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static REGISTER_AT_LOAD: extern "C" fn() = register;

    /// Covers a lock that is taken before the library's constructor has run.
    #[inline]
    pub fn ensure_registered() {
        if !IS_REGISTERED.load(Acquire) {
            register();
        }
    }

    /// Racing threads may each register the handlers, since waiting for one another could itself hang a child.
    /// `FORK_DEPTH` makes the repeats harmless.
    #[cold]
    extern "C" fn register() {
        // SAFETY: the handlers take no arguments, and the C library unregisters them if this library is unloaded.
        if unsafe { libc::pthread_atfork(Some(lock_all), Some(unlock_all), Some(unlock_all)) } == 0 {
            IS_REGISTERED.store(true, Release);
        }
    }

    extern "C" fn lock_all() {
        if FORK_DEPTH.replace(FORK_DEPTH.get() + 1) > 0 {
            return;
        }
        // foldhash sets its global seed under a spin lock at first use. Force that now, so that the child cannot
        // inherit the spin lock held.
        std::hint::black_box(foldhash::fast::RandomState::default());
        for (stripe, saved) in STRIPES.iter().zip(&SAVED) {
            let guard = stripe.0.lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: this thread has just locked the stripe.
            unsafe { *saved.0.get() = Some(guard) };
        }
    }

    extern "C" fn unlock_all() {
        if FORK_DEPTH.replace(FORK_DEPTH.get().saturating_sub(1)) == 1 {
            // SAFETY: this thread locked each stripe in `lock_all`, and holds it until the guard is dropped.
            SAVED.iter().for_each(|saved| drop(unsafe { (*saved.0.get()).take() }));
        }
    }
}
