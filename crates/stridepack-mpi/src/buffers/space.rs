//! Whose memory a buffer is, so that the CPU's kernels keep off a GPU's.

use std::ops::Range;

use super::runtimes::{self, Driver};
use crate::arguments::Address;
use crate::settings::{Gpu, SETTINGS};

/// What can be known of memory at the moment of one call.
#[derive(Clone, Copy)]
pub struct Memory(());

impl Memory {
    /// A runtime may be loaded at any time, so each call looks.
    #[inline]
    pub fn now() -> Self {
        runtimes::refresh();
        Self(())
    }

    /// Whether the bytes at `reach` from `origin` are shown to be the host's.
    #[inline]
    pub fn is_host(self, origin: Address, reach: impl FnOnce() -> Option<Range<i64>>) -> bool {
        !runtimes::has_other_gpu()
            && Driver::loaded().is_none_or(|cuda| reach().is_some_and(|reach| cuda.disowns(origin, reach)))
    }
}

/// The GPU that holds the bytes at `reach` from `origin`, if packing on a GPU is turned on.
///
/// `first` is the displacement of one of those bytes. `reach` is called only if a GPU holds that byte.
#[inline(always)]
pub fn device_holding(origin: Address, first: i64, reach: impl Fn() -> Option<Range<i64>>) -> Option<u32> {
    // Absolute addresses may name many allocations, so their two ends show nothing.
    if SETTINGS.gpu == Gpu::Off || origin == Address::NULL {
        None
    } else {
        device_at_both_ends(origin, first, reach)
    }
}

#[inline(never)]
fn device_at_both_ends(origin: Address, first: i64, reach: impl Fn() -> Option<Range<i64>>) -> Option<u32> {
    runtimes::refresh();
    Driver::loaded()?;
    let at = |offset| stridepack::gpu::device_of(origin.offset(offset).0);
    let (device, Range { start, end }) = (at(first)?, reach()?);
    [start, end - 1].into_iter().all(|offset| offset == first || at(offset) == Some(device)).then_some(device)
}
