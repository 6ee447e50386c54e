//! Calibration: times the host's pack and ours on one buffer, to correct the estimate for its layout.
//!
//! It needs the program's datatype handle, so it runs only before the program's call has reached the host.

use std::ops::Range;
use std::time::{Duration, Instant};

use memmap2::{Advice, MmapOptions};
use stridepack_host::{Address, Buffer};

use super::estimate::PackTimes;
use crate::buffers::{Placement, RuntimeSnapshot, StagingMemory, TypedBuffer};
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
    // Test the reach last, since computing it commits the type.
    left >= 0.0 && items.reach().is_some_and(|reach| faulting(reach) <= left)
}

/// Calibrates on the program's own data, and keeps the best times in `timing`.
#[cold]
pub fn on_data(mut items: TypedBuffer, timing: &Timing) -> Option<()> {
    let (host, start) = (items.layout.host, Instant::now());
    items.check_on_cpu(RuntimeSnapshot::now(), false).ok()?;
    let mut memory = StagingMemory::new(host, items.len, Placement::PoolOrMapped)?;
    let (packed, (our_rounds, host_rounds)) = (memory.on_cpu().ok()?, rounds(&items));
    let ours = fastest(our_rounds, || {
        items.pack_unrecorded(packed);
        Some(())
    })?;
    let theirs = fastest(host_rounds, || pack_by_host(&items.layout, items.buffer(), packed))?;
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
    Some(())
}

/// Like [`on_data`], but on fresh pages of zeros, for a buffer that may not be read.
#[cold]
pub fn on_zeros(items: &TypedBuffer, timing: &Timing) -> Option<()> {
    let reach = items.reach()?;
    let zeros =
        MmapOptions::new().len(reach.end.abs_diff(reach.start) as usize).no_reserve_swap().map_anon().ok()?;
    // One fault then maps 2 MiB of zeros.
    let _ = zeros.advise(Advice::HugePage);
    let origin = Address(zeros.as_ptr().cast_mut()).offset(reach.start.wrapping_neg());
    // SAFETY: the pages cover the items' reach, and are only read.
    on_data(
        items.like(unsafe { Buffer::new(origin, items.buffer().count(), items.buffer().datatype()) }),
        timing,
    )
}

fn fastest(rounds: u32, mut pack: impl FnMut() -> Option<()>) -> Option<Duration> {
    (0..rounds).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        pack().map(|()| best.min(start.elapsed()))
    })
}
