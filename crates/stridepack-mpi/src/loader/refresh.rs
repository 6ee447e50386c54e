//! Notices libraries that are loaded while the program runs.

use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Release};

use super::{imports, objects};

/// Rebinds whatever has been loaded since the last call. Gives a number that changes with each load.
#[inline]
pub fn refresh() -> u64 {
    static SEEN: AtomicU64 = AtomicU64::new(0);

    let loads = objects::loads();
    if loads != SEEN.load(Acquire) {
        imports::rebind();
        SEEN.store(loads, Release);
    }
    loads
}
