//! Tells CPU memory from GPU memory, so that CPU kernels never touch the latter.

use std::ops::Range;

use stridepack_host::Address;

use super::runtimes::{self, CudaDriver};
use crate::settings::{Gpu, SETTINGS};

/// Proof that the list of GPU runtimes was refreshed during the current call.
#[derive(Clone, Copy)]
pub struct RuntimeSnapshot(());

impl RuntimeSnapshot {
    /// A runtime may be loaded at any time, so every converted call refreshes the list.
    #[inline]
    pub fn now() -> Self {
        runtimes::refresh();
        Self(())
    }

    /// Whether the bytes at `reach` from `origin` are known to be accessible to the CPU.
    #[inline]
    pub fn is_cpu_memory(self, origin: Address, reach: impl FnOnce() -> Option<Range<i64>>) -> bool {
        !runtimes::has_other_gpu()
            && CudaDriver::loaded()
                .is_none_or(|cuda| reach().is_some_and(|reach| cuda.is_cpu_memory(origin, reach)))
    }
}

/// The GPU that holds the bytes at `reach` from `origin`, if packing on a GPU is turned on.
///
/// `first` is the displacement of one of those bytes. `reach` is called only if a GPU holds that byte.
#[inline(always)]
pub fn device_holding(origin: Address, first: i64, reach: impl Fn() -> Option<Range<i64>>) -> Option<u32> {
    // With `MPI_BOTTOM` the type may span many allocations, so checking its two ends proves nothing.
    if SETTINGS.gpu == Gpu::Off || origin == Address::NULL {
        None
    } else {
        device_at_both_ends(origin, first, reach)
    }
}

#[inline(never)]
fn device_at_both_ends(origin: Address, first: i64, reach: impl Fn() -> Option<Range<i64>>) -> Option<u32> {
    runtimes::refresh();
    CudaDriver::loaded()?;
    let at = |offset| stridepack::gpu::device_of(origin.offset(offset).0);
    let (device, Range { start, end }) = (at(first)?, reach()?);
    [start, end - 1].into_iter().all(|offset| offset == first || at(offset) == Some(device)).then_some(device)
}
