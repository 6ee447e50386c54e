//! Calibration: times the host's pack and ours on one buffer, to correct the estimate for its layout.
//!
//! It needs the program's datatype handle, so it runs only before the program's call has reached the host.

use std::ops::Range;
use std::time::{Duration, Instant};

use memmap2::{Advice, MmapOptions};

use super::estimate::PackTimes;
use crate::arguments::Address;
use crate::buffers::{Placement, StagingMemory, TypedBuffer};
use crate::sync::SharedF32;
use crate::types::{Timing, pack_by_host};

/// A pack of this many bytes or more is long enough that cache state and clock resolution hardly affect its time.
const LONG_PACK: usize = 1 << 20;
/// The fixed cost of a calibration.
const SETTING_UP: f32 = 2000.0;
/// The time to map and unmap pages of zeros, and the time for each byte to fault them in.
const ZEROS: f32 = 20_000.0;
const ZEROS_PER_BYTE: f32 = 0.02;

/// How many times we pack, and how many times the host does. Our first round builds the kernels and faults in the
/// pages.
fn rounds(items: &TypedBuffer) -> (u32, u32) {
    if items.len < LONG_PACK { (3, 3) } else { (2, 1) }
}

/// Whether a calibration would take at most `budget`, given the time of the host's pack and of ours.
#[inline]
pub fn fits_budget(budget: f32, packs: PackTimes, items: &TypedBuffer, on_zeros: bool) -> bool {
    let (our_rounds, host_rounds) = rounds(items);
    let packing = SETTING_UP + our_rounds as f32 * packs.ours + host_rounds as f32 * packs.host;
    let left = budget - packing - if on_zeros { ZEROS } else { 0.0 };
    let faulting =
        |reach: Range<i64>| if on_zeros { ZEROS_PER_BYTE * (reach.end - reach.start) as f32 } else { 0.0 };
    // The reach comes last, since asking for it commits the type.
    left >= 0.0 && items.reach().is_some_and(|reach| faulting(reach) <= left)
}

/// Calibrates on the program's own data, and keeps the best times in `timing`.
///
/// # Safety
/// The CPU can read the items, and their call has not yet reached the host.
#[cold]
pub unsafe fn on_data(items: &TypedBuffer, timing: &Timing) {
    let (host, start) = (items.layout.host, Instant::now());
    let Some(memory) = StagingMemory::new(host, items.len, Placement::PoolOrMapped) else { return };
    let (our_rounds, host_rounds) = rounds(items);
    let ours = fastest(our_rounds, || {
        // SAFETY: guaranteed by the caller, and `memory` holds `items.len` bytes.
        unsafe { items.pack_unrecorded(memory.address()) };
        Some(())
    });
    // SAFETY: as above.
    let theirs = fastest(host_rounds, || unsafe {
        pack_by_host(&items.layout, items.as_buffer(), memory.address(), items.len)
    });
    let (Some(theirs), Some(ours)) = (theirs, ours) else { return };
    let improve = |best: &SharedF32, time: Duration| {
        let per_byte = time.as_nanos() as f32 / items.len as f32;
        best.set(if best.get() > 0.0 { best.get().min(per_byte) } else { per_byte });
    };
    improve(&timing.ours, ours);
    improve(&timing.host, theirs);
    if let Some(stats) = &items.layout.stats {
        stats.calibrated(items.len, theirs, ours);
        stats.prepared(start.elapsed());
    }
}

/// Like [`on_data`], but on fresh pages of zeros, for a buffer that may not be read.
///
/// # Safety
/// The items' call has not yet reached the host.
#[cold]
pub unsafe fn on_zeros(items: &TypedBuffer, timing: &Timing) {
    let Some(reach) = items.reach() else { return };
    let zeros = MmapOptions::new().len(reach.end.abs_diff(reach.start) as usize).no_reserve_swap().map_anon();
    let Ok(zeros) = zeros else { return };
    // One fault then maps 2 MiB of zeros.
    let _ = zeros.advise(Advice::HugePage);
    let origin = Address(zeros.as_ptr().cast_mut()).offset(reach.start.wrapping_neg());
    // SAFETY: guaranteed by the caller, and the pages cover the items' reach.
    unsafe { on_data(&TypedBuffer { origin, ..*items }, timing) }
}

fn fastest(rounds: u32, pack: impl Fn() -> Option<()>) -> Option<Duration> {
    (0..rounds).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        pack().map(|()| best.min(start.elapsed()))
    })
}
