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
    pub fn is_host(self, origin: Address, reach: impl FnOnce() -> Range<i64>) -> bool {
        !runtimes::has_other_gpu() && Driver::loaded().is_none_or(|cuda| cuda.disowns(origin, reach()))
    }
}

/// The GPU that holds the bytes at `reach` from `origin`, if we are to pack there.
#[inline(always)]
pub fn device_holding(origin: Address, reach: impl FnOnce() -> Range<i64>) -> Option<u32> {
    // Absolute addresses may name many allocations, so their two ends show nothing.
    if SETTINGS.gpu == Gpu::Off || origin == Address::NULL {
        None
    } else {
        device_at_both_ends(origin, reach())
    }
}

fn device_at_both_ends(origin: Address, Range { start, end }: Range<i64>) -> Option<u32> {
    runtimes::refresh();
    Driver::loaded()?;
    let at = |offset| stridepack::gpu::device_of(origin.offset(offset).0);
    at(start).filter(|&device| at(end - 1) == Some(device))
}
