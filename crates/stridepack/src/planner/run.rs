//! Runs a problem whose sides have one layout between them, and says how it would be run.

use std::ops::Range;

use stridepack_stack::{SHALLOW, with_room_for};

use super::cache::Work;
use super::context::Context;
use super::problem::{Hints, Items, Problem};
use super::range::{self, Cut};
use super::{reference, threads};
use crate::config::Backend;
use crate::cpu::Executor;
use crate::nest::{Direction, Pointers};
use crate::plan::Copies;

/// If both sides are items they must be the same ones; any other copy is run by its [`Pairing`](super::Pairing).
///
/// # Safety
/// The window lies in the stream, and starts and ends between elements. Every byte of it, and of the items that it
/// covers, is valid through the pointers. No byte written is named twice or also read.
#[inline(always)]
pub(crate) unsafe fn run(problem: &Problem) {
    let ((direction, items), window) = (problem.subject(), problem.window.clone());
    let Some(copies) = items.copies().filter(|_| !window.is_empty()) else { return };
    let (program, hints) = (items.program, problem.hints);
    // SAFETY: the caller guarantees that the window's bytes are valid on both sides and apart, and each method moves
    // only those.
    unsafe {
        if program.settings.backend == Backend::Reference {
            return reference::run(direction, items, problem.pointers, window);
        }
        // From here on, the pointers are those of the first byte of the whole stream.
        let pointers =
            direction.advance(problem.pointers, program.start, (window.start as u64).wrapping_neg());
        let context = &Context::new(direction, items, window.len(), hints);
        if program.may_be_shared(items.count) || program.plan[copies.node].depth > SHALLOW {
            run_large_or_deep(context, items.count, window, pointers);
        } else if window.len() != items.size() {
            range::run(context, copies, Cut::of(window), pointers);
        } else if items.count > 1 {
            context.run_loop(program.plan.merged(copies), pointers);
        } else {
            run_one_item(context, copies, !context.is_hinted, pointers);
        }
    }
}

/// `is_usual` lets this executor be cached for the fast path, on which later calls skip the planner.
#[inline]
unsafe fn run_one_item(context: &Context, item: Copies, is_usual: bool, pointers: Pointers) {
    let (work, shortcut) = (Work::Node(item.node), context.program.cache.one_item(context.direction));
    let executor = if is_usual {
        shortcut.get_or_init(|| Box::new(context.solve(work)))
    } else {
        context.executor(work)
    };
    // SAFETY: the executor runs the root, which is the caller's item.
    unsafe { executor.run(pointers) }
}

/// As the end of [`run`], for the rare problems that need other threads or another stack.
#[inline(never)]
unsafe fn run_large_or_deep(context: &Context, count: usize, window: Range<usize>, pointers: Pointers) {
    let (program, items) = (context.program, Items { program: context.program, count });
    let (copies, depth) = (items.copies().expect("the window has data"), program.plan.depth());
    // SAFETY: the part lies in the caller's valid window, and no other thread has it.
    let run_part =
        |part| with_room_for(depth, || unsafe { range::run(context, copies, Cut::of(part), pointers) });
    let threads = threads::worth_starting(items, window.len());
    if threads > 1 {
        let is_whole = window.len() == items.size();
        // SAFETY: the executor runs all of the caller's items.
        let share = |executor| unsafe { threads::share_executor(executor, threads, pointers) };
        if is_whole && with_room_for(depth, || whole_executor(context, copies).is_some_and(share))
            || threads::share_window(items, window.clone(), threads, &run_part)
        {
            return;
        }
    }
    if window.len() != items.size() {
        return run_part(window);
    }
    // SAFETY: the window is the whole stream, so the caller has guaranteed that all the items are valid.
    with_room_for(depth, || unsafe {
        match count {
            // Do not cache these plans for the fast path, which neither switches stacks nor starts threads.
            1 => run_one_item(context, copies, false, pointers),
            _ => context.run_loop(program.plan.merged(copies), pointers),
        }
    });
}

/// The executor that moves exactly these items, if one does.
fn whole_executor<'a>(context: &Context<'a>, items: Copies) -> Option<&'a Executor> {
    match context.work_of_loop(context.program.plan.merged(items)) {
        _ if items.count == 1 => Some(context.executor(Work::Node(items.node))),
        work @ Work::ReorderedLoop { .. } => context.exact_executor(work),
        _ => None,
    }
}

/// The kernels that move all of some items: those in use if such a call has been made, and otherwise the estimate's.
pub(crate) fn explain(direction: Direction, items: Items, hints: Hints) -> String {
    let program = items.program;
    let Some(copies) = items.copies().filter(|_| items.count > 0) else {
        return "none: there is nothing to move".into();
    };
    if program.settings.backend == Backend::Reference {
        return "reference: one element at a time, as asked for".into();
    }
    let context = Context::new(direction, items, items.size(), hints);
    let (work, warm) = match items.count {
        1 => (Work::Node(copies.node), program.warm_executor(direction).filter(|_| !context.is_hinted)),
        _ => (context.work_of_loop(program.plan.merged(copies)), None),
    };
    with_room_for(program.plan.depth(), || match warm.or(context.cached(work)) {
        Some(executor) => executor.to_string(),
        None => context.solve(work).to_string(),
    })
}
