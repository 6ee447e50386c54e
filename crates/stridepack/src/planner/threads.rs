//! Shares a large call among threads.
//!
//! They are started for the call and gone after it, so nothing idles on a rank's cores or is lost by `fork`.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::problem::Items;

/// Runs `work` on parts that divide the window between elements, or returns false if threads would not pay.
pub(super) fn share(items: Items, window: Range<usize>, work: &(dyn Fn(Range<usize>) + Sync)) -> bool {
    let (Items { program, count }, machine) = (items, items.program.settings.machine);
    let touched = program.footprint(count) as f64 * window.len() as f64 / items.size() as f64;
    let threads = program.settings.threads.min((touched / machine.thread_share as f64) as usize);
    if threads < 2 {
        return false;
    }
    let least_part = program.least_fast_range(count);
    let part = window.len().div_ceil(threads * machine.parts_per_thread).next_multiple_of(least_part);
    let parts = window.len().div_ceil(part);
    if parts < 2 || 2 * least_part > window.len() {
        return false;
    }
    let next = AtomicUsize::new(0);
    let boundary = |index: usize| {
        if index == parts { window.end } else { program.element_start(window.start + index * part) }
    };
    let take_parts = || {
        let indices =
            std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < parts);
        indices
            .map(|index| boundary(index)..boundary(index + 1))
            .filter(|part| !part.is_empty())
            .for_each(work);
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(parts) {
            // A thread that cannot be started leaves its parts to the others.
            let _ = std::thread::Builder::new().spawn_scoped(scope, take_parts);
        }
        take_parts();
    });
    true
}
