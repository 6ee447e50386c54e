//! Shares a large call among threads.
//!
//! They are started for the call and gone after it, so nothing idles on a rank's cores or is lost by `fork`.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Program;

/// Several parts for each thread, so that one that starts late holds nobody up.
const PARTS_PER_THREAD: usize = 4;

/// Runs `work` on parts that divide the window between elements, or returns false if threads would not pay.
pub(super) fn share(
    program: &Program,
    count: usize,
    window: Range<usize>,
    work: &(dyn Fn(Range<usize>) + Sync),
) -> bool {
    let tuning = &program.tuning;
    let touched = program.footprint(count) as f64 * window.len() as f64 / (count * program.size) as f64;
    let threads = tuning.threads.min((touched / tuning.thread_share as f64) as usize);
    if threads < 2 {
        return false;
    }
    let grain = program.grain(count);
    let part = window.len().div_ceil(threads * PARTS_PER_THREAD).next_multiple_of(grain);
    let parts = window.len().div_ceil(part);
    if parts < 2 || 2 * grain > window.len() {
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
