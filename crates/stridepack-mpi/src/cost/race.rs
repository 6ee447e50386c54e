//! Times the host's pack against ours.
//!
//! A race needs the program's datatype, so it is run only before the program's call has reached the host.

use std::ops::Range;
use std::time::{Duration, Instant};

use memmap2::{Advice, MmapOptions};

use super::estimate::Timed;
use crate::arguments::Address;
use crate::buffers::{Items, Placement, Room};
use crate::sync::Statistic;
use crate::types::{Timing, pack_by_host};

/// From this many bytes on, a pack is too long for the cache or the clock to sway it much.
const LONG_PACK: usize = 1 << 20;
const SETTING_UP: f32 = 2000.0;
/// Mapping pages of zeros and unmapping them, and faulting in a byte of them.
const ZEROS: f32 = 20_000.0;
const ZEROS_PER_BYTE: f32 = 0.02;

/// How often we pack, and then the host. Our first round builds the kernels and brings in the pages.
fn rounds(items: &Items) -> (u32, u32) {
    if items.len < LONG_PACK { (3, 3) } else { (2, 1) }
}

/// Whether a calibration would take at most `budget`, given the time of one pack by each side.
#[inline]
pub fn fits_budget(budget: f32, packs: Timed, items: &Items, on_zeros: bool) -> bool {
    let (our_rounds, host_rounds) = rounds(items);
    let packing = SETTING_UP + our_rounds as f32 * packs.ours + host_rounds as f32 * packs.host;
    let left = budget - packing - if on_zeros { ZEROS } else { 0.0 };
    let faulting =
        |reach: Range<i64>| if on_zeros { ZEROS_PER_BYTE * (reach.end - reach.start) as f32 } else { 0.0 };
    // The reach comes last, since asking for it commits the type.
    left >= 0.0 && items.reach().is_some_and(|reach| faulting(reach) <= left)
}

/// # Safety
/// The CPU can read the items, and their call has not yet reached the host.
#[cold]
pub unsafe fn on_data(items: &Items, timing: &Timing) {
    let (host, start) = (items.layout.host, Instant::now());
    let Some(room) = Room::new(host, items.len, Placement::PoolOrOwn) else { return };
    let (our_rounds, host_rounds) = rounds(items);
    let ours = fastest(our_rounds, || {
        // SAFETY: the caller's duty, and the room is ours.
        unsafe { items.gather(room.address()) };
        Some(())
    });
    // SAFETY: as above.
    let theirs = fastest(host_rounds, || unsafe {
        pack_by_host(&items.layout, items.as_buffer(), room.address(), items.len)
    });
    let (Some(theirs), Some(ours)) = (theirs, ours) else { return };
    let improve = |best: &Statistic, time: Duration| {
        let per_byte = time.as_nanos() as f32 / items.len as f32;
        best.set(if best.get() > 0.0 { best.get().min(per_byte) } else { per_byte });
    };
    improve(&timing.ours, ours);
    improve(&timing.host, theirs);
    if let Some(row) = &items.layout.row {
        row.raced(items.len, theirs, ours);
        row.prepared(start.elapsed());
    }
}

/// As [`on_data`], on pages of zeros.
///
/// # Safety
/// The items' call has not yet reached the host.
#[cold]
pub unsafe fn on_zeros(items: &Items, timing: &Timing) {
    let Some(reach) = items.reach() else { return };
    let zeros = MmapOptions::new().len(reach.end.abs_diff(reach.start) as usize).no_reserve_swap().map_anon();
    let Ok(zeros) = zeros else { return };
    // One fault then maps 2 MiB of zeros.
    let _ = zeros.advise(Advice::HugePage);
    let origin = Address(zeros.as_ptr().cast_mut()).offset(reach.start.wrapping_neg());
    // SAFETY: the caller's duty, and the pages cover the items' reach.
    unsafe { on_data(&Items { origin, ..*items }, timing) }
}

fn fastest(rounds: u32, pack: impl Fn() -> Option<()>) -> Option<Duration> {
    (0..rounds).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        pack().map(|()| best.min(start.elapsed()))
    })
}
