//! What the dynamic loader has put in the process, and how it has bound it.

mod imports;
mod objects;
mod symbols;

use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Release};

pub use self::objects::{Library, static_data};
pub use self::symbols::{function, next, variable};
use crate::gpu;

/// Runs as the library is loaded: a Fortran program may make no call that we would otherwise see.
#[cfg(not(test))]
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        refresh();
    }
    at_load
};

/// Takes in whatever has been loaded since the last call.
#[inline]
pub fn refresh() {
    static SEEN: AtomicU64 = AtomicU64::new(0);

    #[cold]
    fn look_again(loads: u64) {
        gpu::note_runtimes(&objects::paths());
        imports::rebind();
        SEEN.store(loads, Release);
    }

    let loads = objects::loads();
    if loads != SEEN.load(Acquire) {
        look_again(loads);
    }
}
