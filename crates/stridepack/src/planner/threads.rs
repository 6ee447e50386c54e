//! Shares a large call among threads.
//!
//! They are started for the call and gone after it, so nothing idles on a rank's cores or is lost by `fork`.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use stridepack_stack::with_room_for;

use super::problem::Items;
use crate::config::Tuning;
use crate::cpu::{self, Executor, Task, current_scaling, note_out_of_range, set_scaling, take_out_of_range};
use crate::machine::Settings;
use crate::nest::{Axes, Axis, Nest, Pointers};
use crate::sys::cores::with_process_cores;
use crate::sys::hardware::CACHE_LINE;

/// How many threads would pay, for moving `len` bytes of the items' stream.
#[inline]
pub(super) fn worth_starting(items: Items, len: usize) -> usize {
    let Items { program, count } = items;
    if program.settings.most_threads() == 1 {
        return 1;
    }
    worth_starting_for(
        (program.footprint(count) as f64 * len as f64 / items.size() as f64) as u64,
        &program.settings,
    )
}

/// Likewise, for a call that touches so many bytes of cache lines.
#[inline(always)]
pub(super) fn worth_starting_for(footprint: u64, settings: &Settings) -> usize {
    let share = settings.machine.thread_share;
    if footprint < 2 * share { 1 } else { settings.most_threads().min((footprint / share) as usize) }
}

/// Runs an executor's nest in shares: its kernel's own, or else parts of one of its loops. Returns false if it has neither.
///
/// # Safety
/// As for [`Executor::run`].
#[inline(never)]
pub(super) unsafe fn share_executor(executor: &Executor, threads: usize, pointers: Pointers) -> bool {
    // Make no more shares than there are cores, since extra shares would only be narrower.
    let threads = with_process_cores(|cores| threads.min(cores));
    let wanted = threads * executor.task.machine().parts_per_thread;
    let shares = executor.shares(wanted);
    // SAFETY: the shares write different bytes of the caller's nest.
    unsafe {
        if shares.is_empty() {
            return share_loop(&executor.task, threads, wanted as u64, pointers);
        }
        run_parts(threads, shares.len(), &|index| shares[index].run(pointers));
    }
    true
}

/// Cuts the strided loop that is sparsest in the target, among those that are long enough.
unsafe fn share_loop(task: &Task, threads: usize, wanted: u64, pointers: Pointers) -> bool {
    let (mut axes, body) = task.nest.axes();
    let mut body = body.clone();
    if let (true, Some(action)) = (axes.is_empty(), body.run_action()) {
        // One long run is a loop over its elements.
        let [from, to] = [action.unit(), action.written_len(action.unit())].map(|len| len as i64);
        axes.push(Axis { count: body.size / action.unit(), from, to });
        body = Nest::run(action.unit(), action);
    }
    let Axes { list, start } = Axes::new(axes);
    let Some(cut) = (0..list.len()).max_by_key(|&axis| list[axis].count.min(wanted)) else { return false };
    let Axis { count, from, to } = list[cut];
    // Where the loop is dense on one side, as in a transpose, a share takes whole cache lines of it.
    let densest = from.unsigned_abs().min(to.unsigned_abs()).max(1);
    let trips = count.div_ceil(wanted).next_multiple_of((CACHE_LINE / densest).max(1)).min(count);
    let part = |count| {
        let mut axes = Axes { list: list.clone(), start };
        axes.list[cut].count = count;
        // These executors last for one call, which is too short for a trial.
        let mut conditions = task.conditions;
        conditions.settings.tuning = Tuning::Estimate;
        let nest = axes.nest(body.clone(), cpu::reordering(task.machine()));
        cpu::solve(Task::new(nest, conditions), || "A thread's share".into())
    };
    let (whole, rest) = (part(trips), (count % trips > 0).then(|| part(count % trips)));
    run_parts(threads, count.div_ceil(trips) as usize, &|index| {
        let first = (index as u64 * trips) as i64;
        let executor = rest.as_ref().filter(|_| index as u64 == count / trips).unwrap_or(&whole);
        let pointers = pointers.offset(start[0] + first * from, start[1] + first * to);
        // SAFETY: these are some trips of the caller's loop, which no other part has.
        with_room_for(usize::MAX, || unsafe { executor.run(pointers) })
    });
    true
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

pub(super) fn run_parts(threads: usize, parts: usize, work: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(0);
    let take_parts = || {
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&index| index < parts)
            .for_each(work)
    };
    let (scaling, was_out_of_range) = (current_scaling(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        // More threads than cores would only take turns.
        with_process_cores(|cores| {
            for _ in 1..threads.min(parts).min(cores) {
                // A thread that cannot be started leaves its parts to the others.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || {
                    set_scaling(scaling);
                    take_parts();
                    was_out_of_range.fetch_or(take_out_of_range(), Relaxed);
                });
            }
        });
        take_parts();
    });
    if was_out_of_range.into_inner() {
        note_out_of_range();
    }
}
