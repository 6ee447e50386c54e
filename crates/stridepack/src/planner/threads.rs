//! Shares a large call among threads.
//!
//! They are started for the call and gone after it, so nothing idles on a rank's cores or is lost by `fork`.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::problem::Items;
use crate::cpu::{Executor, current_scaling, note_out_of_range, set_scaling, take_out_of_range};
use crate::machine::Machine;
use crate::nest::Pointers;

/// How many threads would pay, for moving `len` bytes of the items' stream.
#[inline]
pub(super) fn worth_starting(items: Items, len: usize) -> usize {
    let Items { program, count } = items;
    if program.settings.threads == 1 {
        return 1;
    }
    let touched = program.footprint(count) as f64 * len as f64 / items.size() as f64;
    program.settings.threads.min((touched / program.settings.machine.thread_share as f64) as usize)
}

/// Runs an executor's shares, or returns false if it has none.
///
/// # Safety
/// As for [`Executor::run`].
pub(super) unsafe fn share_executor(
    executor: &Executor,
    threads: usize,
    machine: &Machine,
    pointers: Pointers,
) -> bool {
    let shares = executor.shares(threads * machine.parts_per_thread);
    // SAFETY: the shares write different bytes of the caller's nest.
    run_parts(threads, shares.len(), &|index| unsafe { shares[index].run(pointers) });
    !shares.is_empty()
}

/// Runs `work` on parts that divide the window between elements, or returns false if they would be too short.
pub(super) fn share_window(
    items: Items,
    window: Range<usize>,
    threads: usize,
    work: &(dyn Fn(Range<usize>) + Sync),
) -> bool {
    let (program, machine) = (items.program, items.program.settings.machine);
    let least_part = items.least_fast_range();
    let part = window.len().div_ceil(threads * machine.parts_per_thread).next_multiple_of(least_part);
    let parts = window.len().div_ceil(part);
    if parts < 2 || 2 * least_part > window.len() {
        return false;
    }
    let boundary = |index: usize| {
        if index == parts { window.end } else { program.element_start(window.start + index * part) }
    };
    run_parts(threads, parts, &|index| {
        Some(boundary(index)..boundary(index + 1)).filter(|part| !part.is_empty()).map_or((), work)
    });
    true
}

fn run_parts(threads: usize, parts: usize, work: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(0);
    let take_parts = || {
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&index| index < parts)
            .for_each(work)
    };
    let (scaling, was_out_of_range) = (current_scaling(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for _ in 1..threads.min(parts) {
            // A thread that cannot be started leaves its parts to the others.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || {
                set_scaling(scaling);
                take_parts();
                was_out_of_range.fetch_or(take_out_of_range(), Relaxed);
            });
        }
        take_parts();
    });
    if was_out_of_range.into_inner() {
        note_out_of_range();
    }
}
