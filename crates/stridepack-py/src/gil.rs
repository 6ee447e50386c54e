//! Releases the GIL during a large move.

use pyo3::prelude::*;
use stridepack::internal::Move;

use crate::error::OrRaise;

/// A call that moves fewer bytes keeps the GIL: it ends before another thread could make use of it.
pub const MIN_BYTES_TO_RELEASE_GIL: usize = 64 << 10;

/// Runs `work`, which moves `bytes` bytes, and lets other Python threads run meanwhile if that is many.
#[inline(always)]
pub fn release_gil_if_large<T: Send>(
    py: Python<'_>,
    bytes: usize,
    work: impl FnOnce() -> stridepack::Result<T> + Send,
) -> PyResult<T> {
    if bytes < MIN_BYTES_TO_RELEASE_GIL { work() } else { py.detach(work) }.or_raise()
}

/// # Safety
/// As for [`Move::run`].
#[inline(never)]
pub unsafe fn run_without_gil(py: Python<'_>, job: Move) -> PyResult<()> {
    // SAFETY: the caller guarantees that the source is readable, the target writable, and neither used by another
    // thread.
    py.detach(|| unsafe { job.run() }.map(drop)).or_raise()
}
