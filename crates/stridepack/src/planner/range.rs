//! Moves a range of the stream by walking down the plan.
//!
//! At each level the whole trips go to an executor, and only the two that the range cuts go deeper, so seeking costs
//! the plan's depth.

use std::ops::Range;

use super::cache::Work;
use super::context::Context;
use crate::cpu::Trips;
use crate::element::Action;
use crate::nest::Pointers;
use crate::plan::{Copies, NodeId, Plan, Shape, Table};

/// Bytes `skip..skip + len` of a node's stream. It is never empty.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    skip: u64,
    len: u64,
}

impl Cut {
    #[inline(always)]
    pub fn of(window: Range<usize>) -> Self {
        Self { skip: window.start as u64, len: window.len() as u64 }
    }
}

/// Moves a cut of the stream of some items. The pointers are those of the stream's first byte.
///
/// # Safety
/// The bytes of the cut are valid through `pointers`, and none is both read and written.
#[inline(always)]
pub(super) unsafe fn run(context: &Context, items: Copies, cut: Cut, pointers: Pointers) {
    let walker = RangeWalker { context, plan: &context.program.plan };
    // SAFETY: the walker touches exactly the bytes of the cut.
    unsafe {
        if cut.skip + cut.len <= walker.plan[items.node].size {
            walker.node(items.node, cut, pointers);
        } else {
            let Copies { stride, node, .. } = walker.plan.merged(items);
            walker.strided(stride, node, cut, pointers);
        }
    }
}

/// Each method moves one cut, and has the same duties for it as [`run`].
#[derive(Clone, Copy)]
struct RangeWalker<'a> {
    context: &'a Context<'a>,
    plan: &'a Plan,
}

impl RangeWalker<'_> {
    /// Most cuts end in a short plain run, which is copied here without a call.
    #[inline(always)]
    unsafe fn node(self, node: NodeId, cut: Cut, pointers: Pointers) {
        let is_short = cut.len < self.context.program.settings.machine.short_cut_run;
        // SAFETY: the cut is the caller's.
        unsafe {
            match self.plan[node].shape {
                Shape::Run { action: Action::Copy, .. } if is_short => copy(cut, pointers),
                _ => self.any_node(node, cut, pointers),
            }
        }
    }

    unsafe fn any_node(self, node: NodeId, cut: Cut, pointers: Pointers) {
        let Self { context, plan } = self;
        // SAFETY: each arm passes on a part of the caller's cut.
        unsafe {
            match &plan[node].shape {
                _ if cut.len == plan[node].size => context.executor(Work::Node(node)).run(pointers),
                Shape::Run { action, .. } => {
                    let elements = if *action == Action::Copy { cut.len } else { cut.len / action.unit() };
                    let start = context.advance(pointers, cut.skip as i64, cut.skip);
                    context.executor(Work::Entries(node)).run_trips(start, Trips::count(elements as usize));
                }
                &Shape::Loop { stride, body, .. } => self.strided(stride, body, cut, pointers),
                Shape::Table { offsets, body } => {
                    let size = plan[*body].size;
                    let place = |i: u64| context.advance(pointers, offsets.get(i as usize), i * size);
                    self.split(*body, cut, place, |first, count| {
                        let trips = Trips { first: first as usize, count: count as usize };
                        let start = context.advance(pointers, 0, first * size);
                        context.executor(Work::Entries(node)).run_trips(start, trips);
                    });
                }
                Shape::Ragged { offsets, before, stride, body } => {
                    self.ragged(node, [offsets, before], *stride, *body, cut, pointers);
                }
                Shape::Sequence(parts) => {
                    let first = parts.partition_point(|part| part.packed <= cut.skip) - 1;
                    let end = cut.skip + cut.len;
                    for part in parts[first..].iter().take_while(|part| part.packed < end) {
                        let skip = cut.skip.saturating_sub(part.packed);
                        let len = plan[part.node].size.min(end - part.packed) - skip;
                        self.node(
                            part.node,
                            Cut { skip, len },
                            context.advance(pointers, part.offset, part.packed),
                        );
                    }
                }
            }
        }
    }

    /// A cut of copies of `body`, `stride` apart.
    #[inline(always)]
    unsafe fn strided(self, stride: i64, body: NodeId, cut: Cut, pointers: Pointers) {
        let (context, size) = (self.context, self.plan[body].size);
        let place = |i: u64| context.advance(pointers, i as i64 * stride, i * size);
        // SAFETY: the whole copies lie inside the caller's cut.
        unsafe {
            self.split(body, cut, place, |first, count| {
                context.run_loop(Copies { count, stride, node: body }, place(first))
            })
        }
    }

    /// Splits a cut of consecutive bodies into the end of one, some whole ones, and the start of another. `place` gives
    /// the pointers of a body, and `run_whole` is given the first whole one and their number.
    #[inline(always)]
    unsafe fn split(
        self,
        body: NodeId,
        cut: Cut,
        place: impl Fn(u64) -> Pointers,
        run_whole: impl FnOnce(u64, u64),
    ) {
        let ((mut first, skip), mut left) = (self.plan.split(body, cut.skip), cut.len);
        if skip > 0 {
            let len = left.min(self.plan[body].size - skip);
            // SAFETY: this is the start of the caller's cut.
            unsafe { self.node(body, Cut { skip, len }, place(first)) };
            (first, left) = (first + 1, left - len);
        }
        let (count, len) = self.plan.split(body, left);
        if count > 0 {
            run_whole(first, count);
        }
        if len > 0 {
            // SAFETY: this is the end of the caller's cut.
            unsafe { self.node(body, Cut { skip: 0, len }, place(first + count)) };
        }
    }

    #[inline(never)]
    unsafe fn ragged(
        self,
        node: NodeId,
        [offsets, before]: [&Table; 2],
        stride: i64,
        body: NodeId,
        cut: Cut,
        pointers: Pointers,
    ) {
        let (context, size, end) = (self.context, self.plan[body].size, cut.skip + cut.len);
        let start_of = |block: usize| before.get(block) as u64 * size;
        let [first, last] = [cut.skip, end - 1].map(|byte| before.last_at_most((byte / size) as i64));
        let is_plain = self.plan.is_dense(stride, body)
            && matches!(self.plan[body].shape, Shape::Run { action: Action::Copy, .. });
        let run_edge = |block: usize| {
            let skip = cut.skip.saturating_sub(start_of(block));
            let part = Cut { skip, len: end.min(start_of(block + 1)) - start_of(block) - skip };
            let place = context.advance(pointers, offsets.get(block), start_of(block));
            // SAFETY: this is the part of the block that lies in the caller's cut.
            unsafe { if is_plain { copy(part, place) } else { self.strided(stride, body, part, place) } };
        };
        run_edge(first);
        if last > first + 1 {
            let start = context.advance(pointers, 0, start_of(first + 1));
            let blocks = Trips { first: first + 1, count: last - first - 1 };
            // SAFETY: the blocks between the two edges lie wholly in the caller's cut.
            unsafe { context.executor(Work::Entries(node)).run_trips(start, blocks) };
        }
        if last > first {
            run_edge(last);
        }
    }
}

/// A cut of a plain run.
#[inline(always)]
unsafe fn copy(cut: Cut, pointers: Pointers) {
    let start = pointers.offset(cut.skip as i64, cut.skip as i64);
    // SAFETY: the cut is the caller's.
    unsafe { std::ptr::copy_nonoverlapping(start.from, start.to, cut.len as usize) }
}
