//! Whether conversion is forced: by `STRIDEPACK_MPI`, or for a while by `examples/mpi/check.c`, which must also learn
//! whether its calls were converted.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use super::fast_path;
use crate::settings::{Mode, SETTINGS};

static BY_PROGRAM: AtomicBool = AtomicBool::new(false);
static CONVERTED: AtomicI32 = AtomicI32::new(0);

#[inline(always)]
pub fn is_forced() -> bool {
    SETTINGS.mode == Mode::Force || BY_PROGRAM.load(Relaxed)
}

#[inline(always)]
pub fn note_converted() {
    if BY_PROGRAM.load(Relaxed) {
        CONVERTED.fetch_add(1, Relaxed);
    }
}

/// Turns forcing on or off. Returns how many buffers were converted while it was on, since the last call.
pub fn set_by_program(is_forced: bool) -> i32 {
    BY_PROGRAM.store(is_forced, Relaxed);
    fast_path::forget_everything();
    CONVERTED.swap(0, Relaxed)
}
