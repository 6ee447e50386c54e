//! Moves a range of the stream by walking down the plan.
//!
//! At each level the whole trips go to an executor, and only the two that the range cuts go deeper, so seeking costs
//! the plan's depth.

use std::ops::Range;

use super::cache::Work;
use super::context::Context;
use crate::cpu::{Executor, Trips};
use crate::element::Action;
use crate::nest::Pointers;
use crate::plan::{Copies, NodeId, NodeKind, Plan, Table};

/// Bytes `skip..skip + len` of a node's stream. It is never empty.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub skip: u64,
    pub len: u64,
}

impl Cut {
    #[inline(always)]
    pub fn of(window: Range<usize>) -> Self {
        Self { skip: window.start as u64, len: window.len() as u64 }
    }
}

/// A byte of a level's stream: `skip` bytes into a trip of a loop, an entry of a table or a block of a ragged list.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub trip: u64,
    pub skip: u64,
}

impl Place {
    /// Of a byte of consecutive bodies.
    #[inline(always)]
    pub fn of(plan: &Plan, body: NodeId, byte: u64) -> Self {
        let (trip, skip) = plan.split(body, byte);
        Self { trip, skip }
    }
}

/// The fields of a [`NodeKind::Ragged`].
#[derive(Clone, Copy)]
pub(super) struct RaggedList<'a> {
    pub offsets: &'a Table,
    pub before: &'a Table,
    pub stride: i64,
    pub body: NodeId,
}

impl RaggedList<'_> {
    pub fn place_of(self, plan: &Plan, byte: u64) -> Place {
        let size = plan[self.body].size;
        let block = self.before.last_at_most((byte / size) as i64);
        Place { trip: block as u64, skip: byte - self.before.get(block) as u64 * size }
    }
}

/// Moves a cut of the stream of some items. The pointers are those of the stream's first byte.
///
/// # Safety
/// The bytes of the cut are valid through `pointers`, and none is both read and written.
#[inline(always)]
pub(super) unsafe fn run(context: &Context, items: Copies, cut: Cut, pointers: Pointers) {
    let walker = RangeWalker::new(context);
    // SAFETY: the walker touches exactly the bytes of the cut.
    unsafe {
        if cut.skip + cut.len <= walker.plan[items.node].size {
            walker.node(items.node, cut, pointers);
        } else {
            let Copies { stride, node, .. } = walker.plan.merged(items);
            walker.copies(stride, node, cut, pointers);
        }
    }
}

/// Each method moves one cut, and has the same duties for it as [`run`]. Those that take the cut as a [`Place`] and a
/// length give back the place of its end.
#[derive(Clone, Copy)]
pub(super) struct RangeWalker<'a> {
    context: &'a Context<'a>,
    plan: &'a Plan,
}

impl<'a> RangeWalker<'a> {
    #[inline(always)]
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, plan: &context.program.plan }
    }

    /// Most cuts end in a short plain run, which is copied here without a call.
    #[inline(always)]
    unsafe fn node(self, node: NodeId, cut: Cut, pointers: Pointers) {
        let is_short = cut.len < self.context.program.settings.machine.short_cut_run;
        // SAFETY: the caller guarantees that the cut's bytes are valid on both sides, and apart.
        unsafe {
            match self.plan[node].shape {
                NodeKind::Run { action: Action::Copy, .. } if is_short => copy(cut, pointers),
                _ => self.any_node(node, cut, pointers),
            }
        }
    }

    unsafe fn any_node(self, node: NodeId, cut: Cut, pointers: Pointers) {
        let Self { context, plan } = self;
        let entries = || context.executor(Work::Entries(node));
        // SAFETY: each arm passes on a part of the caller's cut.
        unsafe {
            match plan[node].shape {
                _ if cut.len == plan[node].size => context.executor(Work::Node(node)).run(pointers),
                NodeKind::Run { action, .. } => {
                    let elements = if action == Action::Copy { cut.len } else { cut.len / action.unit() };
                    let start = context.advance(pointers, cut.skip as i64, cut.skip);
                    entries().run_trips(start, Trips::count(elements as usize));
                }
                NodeKind::Loop { stride, body, .. } => self.copies(stride, body, cut, pointers),
                NodeKind::Table { ref offsets, body } => {
                    self.table(offsets, body, Place::of(plan, body, cut.skip), cut.len, pointers, entries);
                }
                NodeKind::Ragged { ref offsets, ref before, stride, body } => {
                    let list = RaggedList { offsets, before, stride, body };
                    self.ragged(list, list.place_of(plan, cut.skip), cut.len, pointers, entries);
                }
                NodeKind::Sequence(ref parts) => {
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
    unsafe fn copies(self, stride: i64, body: NodeId, cut: Cut, pointers: Pointers) {
        let start = Place::of(self.plan, body, cut.skip);
        // SAFETY: the whole copies lie inside the caller's cut.
        unsafe {
            self.strided(stride, body, start, cut.len, pointers, |first, count| {
                self.context.run_loop(Copies { count, stride, node: body }, first)
            })
        };
    }

    /// `run_whole` is given the pointers of the first whole copy, and how many there are.
    #[inline(always)]
    pub unsafe fn strided(
        self,
        stride: i64,
        body: NodeId,
        start: Place,
        len: u64,
        pointers: Pointers,
        run_whole: impl FnOnce(Pointers, u64),
    ) -> Place {
        let size = self.plan[body].size;
        let at = |i: u64| self.context.advance(pointers, i as i64 * stride, i * size);
        // SAFETY: the caller guarantees that the cut's bytes are valid on both sides, and apart.
        unsafe { self.split(body, start, len, at, |first, count| run_whole(at(first), count)) }
    }

    /// `entries` gives the table's executor for [`Work::Entries`].
    #[inline(always)]
    pub unsafe fn table(
        self,
        offsets: &Table,
        body: NodeId,
        start: Place,
        len: u64,
        pointers: Pointers,
        entries: impl FnOnce() -> &'a Executor,
    ) -> Place {
        let (context, size) = (self.context, self.plan[body].size);
        let at = |i: u64| context.advance(pointers, offsets.get(i as usize), i * size);
        // SAFETY: the whole entries lie inside the caller's cut.
        unsafe {
            self.split(body, start, len, at, |first, count| {
                let trips = Trips { first: first as usize, count: count as usize };
                entries().run_trips(context.advance(pointers, 0, first * size), trips);
            })
        }
    }

    /// Splits a cut of consecutive bodies into the end of one, some whole ones, and the start of another. `at` gives
    /// the pointers of a body, and `run_whole` is given the first whole one and their number.
    #[inline(always)]
    unsafe fn split(
        self,
        body: NodeId,
        Place { trip: mut first, skip }: Place,
        mut left: u64,
        at: impl Fn(u64) -> Pointers,
        run_whole: impl FnOnce(u64, u64),
    ) -> Place {
        if skip > 0 {
            let rest = self.plan[body].size - skip;
            // SAFETY: this is the start of the caller's cut.
            unsafe { self.node(body, Cut { skip, len: left.min(rest) }, at(first)) };
            if left < rest {
                return Place { trip: first, skip: skip + left };
            }
            (first, left) = (first + 1, left - rest);
        }
        let (count, len) = self.plan.split(body, left);
        if count > 0 {
            run_whole(first, count);
        }
        if len > 0 {
            // SAFETY: this is the end of the caller's cut.
            unsafe { self.node(body, Cut { skip: 0, len }, at(first + count)) };
        }
        Place { trip: first + count, skip: len }
    }

    /// `entries` gives the list's executor for [`Work::Entries`].
    #[inline(never)]
    pub unsafe fn ragged(
        self,
        RaggedList { offsets, before, stride, body }: RaggedList,
        start: Place,
        len: u64,
        pointers: Pointers,
        entries: impl FnOnce() -> &'a Executor,
    ) -> Place {
        let (context, size, mut first) = (self.context, self.plan[body].size, start.trip as usize);
        let start_of = |block: usize| before.get(block) as u64 * size;
        let is_plain = self.plan.is_dense(stride, body)
            && matches!(self.plan[body].shape, NodeKind::Run { action: Action::Copy, .. });
        // SAFETY: it is given only the two ends of the caller's cut.
        let run_edge = |block: usize, part: Cut| unsafe {
            let block = context.advance(pointers, offsets.get(block), start_of(block));
            if is_plain { copy(part, block) } else { self.copies(stride, body, part, block) }
        };
        let end = start_of(first) + start.skip + len;
        // `before` ends with the list's total, so a cut that ends with the list ends at the start of one more block.
        let last = before.last_at_most_from(first, (end / size) as i64);
        if start.skip > 0 {
            let rest = start_of(first + 1) - start_of(first) - start.skip;
            run_edge(first, Cut { skip: start.skip, len: len.min(rest) });
            first += 1;
        }
        if last > first {
            let blocks = Trips { first, count: last - first };
            // SAFETY: the blocks between the two edges lie wholly in the caller's cut.
            unsafe { entries().run_trips(context.advance(pointers, 0, start_of(first)), blocks) };
        }
        let skip = end - start_of(last);
        if last >= first && skip > 0 {
            run_edge(last, Cut { skip: 0, len: skip });
        }
        Place { trip: last as u64, skip }
    }
}

/// A cut of a plain run.
#[inline(always)]
unsafe fn copy(cut: Cut, pointers: Pointers) {
    let start = pointers.offset(cut.skip as i64, cut.skip as i64);
    // SAFETY: the caller guarantees that the cut's bytes are valid on both sides, and apart.
    unsafe { std::ptr::copy_nonoverlapping(start.from, start.to, cut.len as usize) }
}
