//! Keeps `fork` from copying the process while another thread is listing the loaded objects.
//!
//! `dl_iterate_phdr` takes a lock that glibc does not reset in a child, and that `dlopen` needs. So `fork` waits until no
//! thread holds a `ForkGuard`, and no thread takes one until the fork is over.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// Both waits give up after this long, because the thread that is waited for may need a lock that the waiter holds.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

static GUARDS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Other libraries' fork handlers run on the forking thread, and may load a library. They must not wait.
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
}

/// Delays any `fork` while it lives. Hold it briefly, and do not nest it.
pub(super) struct ForkGuard(());

impl ForkGuard {
    #[inline]
    pub fn new() -> Self {
        // A guard increments `GUARDS` and then reads `FORKS`, and a fork does the reverse, so at least one sees the
        // other.
        GUARDS.fetch_add(1, SeqCst);
        if FORKS.load(SeqCst) != 0 {
            yield_to_fork();
        }
        Self(())
    }
}

impl Drop for ForkGuard {
    #[inline]
    fn drop(&mut self) {
        GUARDS.fetch_sub(1, SeqCst);
    }
}

#[cold]
fn yield_to_fork() {
    let deadline = Instant::now() + LONGEST_WAIT;
    while FORKS.load(SeqCst) != 0 && !IS_FORKING.get() && Instant::now() < deadline {
        GUARDS.fetch_sub(1, SeqCst);
        wait_for_zero(&FORKS, deadline);
        GUARDS.fetch_add(1, SeqCst);
    }
}

fn wait_for_zero(counter: &AtomicUsize, deadline: Instant) {
    while counter.load(SeqCst) != 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(20));
    }
}

/// Registers the `pthread_atfork` handlers. Later calls do nothing.
pub fn register_handlers() {
    static ONCE: Once = Once::new();

    extern "C" fn before() {
        IS_FORKING.set(true);
        FORKS.fetch_add(1, SeqCst);
        wait_for_zero(&GUARDS, Instant::now() + LONGEST_WAIT);
    }

    extern "C" fn in_parent() {
        FORKS.fetch_sub(1, SeqCst);
        IS_FORKING.set(false);
    }

    /// The child has only the forking thread, so the guards and forks of other threads no longer exist.
    extern "C" fn in_child() {
        FORKS.store(0, SeqCst);
        GUARDS.store(0, SeqCst);
        IS_FORKING.set(false);
    }

    // SAFETY: the handlers take no locks, and the C library unregisters them if this library is unloaded.
    ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) });
}
