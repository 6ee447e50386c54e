//! Moves a range of the stream by descending the plan.
//!
//! At each level the whole trips go to a tuned kernel, and only the two cut ones go deeper, so seeking costs the
//! plan's depth.

use once_cell::race::OnceBox;

use super::context::{Context, Ends};
use super::kernels::Kernel;
use super::nest::Nest;
use super::repeater::{PerScale, Repeater};
use crate::element::Leaf;
use crate::plan::{NodeId, Shape, Table};

/// Below this `memcpy` uses plain vector moves, and is the cheapest way to copy a cut run.
const SHORT_CUT: u64 = 2048;

/// The kernels of each node that a range has reached.
#[derive(Default)]
pub(super) struct Nodes(OnceBox<Vec<OnceBox<NodeKernels>>>);

#[derive(Default)]
struct NodeKernels {
    whole: PerScale,
    /// Some of the entries of a table or a ragged list, or of the elements of a run.
    entries: PerScale,
    /// Some trips of a loop, or of one loop in a ragged list.
    trips: OnceBox<Repeater>,
}

/// Bytes `skip..skip + len` of a node's stream.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub skip: u64,
    pub len: u64,
}

/// Each method moves a cut that is not empty, and requires that its bytes be valid through `ends`.
pub(super) struct Descent<'a> {
    pub nodes: &'a Nodes,
    pub context: &'a Context<'a>,
}

impl<'a> Descent<'a> {
    #[inline]
    fn kernels(&self, node: NodeId) -> &'a NodeKernels {
        let slots = || Box::new((0..self.context.plan.node_count()).map(|_| OnceBox::new()).collect());
        self.nodes.0.get_or_init(slots)[node.index()].get_or_init(Box::default)
    }

    #[inline]
    fn repeater(&self, node: NodeId, stride: i64, body: NodeId) -> &'a Repeater {
        self.kernels(node).trips.get_or_init(|| Box::new(Repeater::new(self.context, stride, body)))
    }

    #[inline]
    fn entries(&self, node: NodeId) -> &'a Kernel {
        let context = self.context;
        self.kernels(node).entries.get(context.scale, || context.open_kernel(&context.director().node(node)))
    }

    /// Most cuts end in a short plain run, which is spared the call.
    #[inline(always)]
    pub unsafe fn node(&self, node: NodeId, cut: Cut, ends: Ends) {
        // SAFETY: the cut is the caller's.
        unsafe {
            match self.context.plan[node].shape {
                Shape::Run { leaf: Leaf::Copy, .. } if cut.len < SHORT_CUT => self.copy(cut, ends),
                _ => self.any_node(node, cut, ends),
            }
        }
    }

    /// A cut of a plain run.
    #[inline(always)]
    unsafe fn copy(&self, cut: Cut, ends: Ends) {
        let ends = ends.offset(cut.skip as i64, cut.skip as i64);
        // SAFETY: the cut is the caller's.
        unsafe { std::ptr::copy_nonoverlapping(ends.from, ends.to, cut.len as usize) }
    }

    unsafe fn any_node(&self, node: NodeId, cut: Cut, ends: Ends) {
        let (context, plan) = (self.context, self.context.plan);
        // SAFETY: each arm passes on a part of the caller's cut.
        unsafe {
            match &plan[node].shape {
                _ if cut.len == plan[node].size => {
                    self.kernels(node)
                        .whole
                        .get(context.scale, || context.kernel(&context.director().node(node)))
                        .run(ends);
                }
                Shape::Run { leaf, .. } => self.entries_of_run(node, *leaf, cut, ends),
                &Shape::Loop { stride, body, .. } => self.trips(self.repeater(node, stride, body), cut, ends),
                Shape::Table { offsets, body } => {
                    let size = plan[*body].size;
                    let ends_of = |i: u64| context.advance(ends, offsets.get(i as usize), i * size);
                    self.pieces(*body, cut, ends_of, |first, count| {
                        self.entries(node).run_trips(
                            context.advance(ends, 0, first * size),
                            first as usize,
                            count as usize,
                        );
                    });
                }
                Shape::Ragged { offsets, before, stride, body } => {
                    self.ragged(node, offsets, before, self.repeater(node, *stride, *body), cut, ends);
                }
                Shape::Sequence(parts) => {
                    let (first, end) =
                        (parts.partition_point(|part| part.packed <= cut.skip) - 1, cut.skip + cut.len);
                    for part in parts[first..].iter().take_while(|part| part.packed < end) {
                        let skip = cut.skip.saturating_sub(part.packed);
                        let len = plan[part.node].size.min(end - part.packed) - skip;
                        self.node(
                            part.node,
                            Cut { skip, len },
                            context.advance(ends, part.offset, part.packed),
                        );
                    }
                }
            }
        }
    }

    /// A part of one run, as trips over its elements.
    unsafe fn entries_of_run(&self, node: NodeId, leaf: Leaf, cut: Cut, ends: Ends) {
        let context = self.context;
        let kernel = self
            .kernels(node)
            .entries
            .get(context.scale, || context.open_kernel(&Nest::run(leaf.unit(), leaf)));
        let trips = if leaf == Leaf::Copy { cut.len } else { cut.len / leaf.unit() };
        // SAFETY: these elements are the caller's cut.
        unsafe { kernel.run_trips(context.advance(ends, cut.skip as i64, cut.skip), 0, trips as usize) }
    }

    #[inline(always)]
    pub unsafe fn trips(&self, repeater: &Repeater, cut: Cut, ends: Ends) {
        let (context, size) = (self.context, self.context.plan[repeater.body].size);
        let ends_of = |i: u64| context.advance(ends, i as i64 * repeater.stride, i * size);
        // SAFETY: the trips lie inside the caller's cut.
        unsafe {
            self.pieces(repeater.body, cut, ends_of, |first, count| {
                repeater.run(context, ends_of(first), count as usize)
            })
        }
    }

    /// Splits a cut of consecutive bodies into the end of one, some whole ones, and the start of another.
    #[inline(always)]
    unsafe fn pieces(
        &self,
        body: NodeId,
        cut: Cut,
        ends_of: impl Fn(u64) -> Ends,
        whole: impl FnOnce(u64, u64),
    ) {
        let plan = self.context.plan;
        let ((mut first, skip), mut left) = (plan.split(body, cut.skip), cut.len);
        if skip > 0 {
            let len = left.min(plan[body].size - skip);
            // SAFETY: this is the start of the caller's cut.
            unsafe { self.node(body, Cut { skip, len }, ends_of(first)) };
            (first, left) = (first + 1, left - len);
        }
        let (count, len) = plan.split(body, left);
        if count > 0 {
            whole(first, count);
        }
        if len > 0 {
            // SAFETY: this is the end of the caller's cut.
            unsafe { self.node(body, Cut { skip: 0, len }, ends_of(first + count)) };
        }
    }

    #[inline(never)]
    unsafe fn ragged(
        &self,
        node: NodeId,
        offsets: &Table,
        before: &Table,
        repeater: &Repeater,
        cut: Cut,
        ends: Ends,
    ) {
        let (context, size, end) = (self.context, self.context.plan[repeater.body].size, cut.skip + cut.len);
        let start_of = |block: usize| before.get(block) as u64 * size;
        let (first, last) =
            (before.last_at_most((cut.skip / size) as i64), before.last_at_most(((end - 1) / size) as i64));
        let is_plain = context.plan.is_dense(repeater.stride, repeater.body)
            && matches!(context.plan[repeater.body].shape, Shape::Run { leaf: Leaf::Copy, .. });
        let edge = |block: usize| {
            let skip = cut.skip.saturating_sub(start_of(block));
            let (len, ends) = (
                end.min(start_of(block + 1)) - start_of(block) - skip,
                context.advance(ends, offsets.get(block), start_of(block)),
            );
            // SAFETY: this is the part of the block that lies in the caller's cut.
            unsafe {
                if is_plain {
                    self.copy(Cut { skip, len }, ends)
                } else {
                    self.trips(repeater, Cut { skip, len }, ends)
                }
            };
        };
        edge(first);
        if last > first + 1 {
            // SAFETY: the blocks between the edges lie wholly in the caller's cut.
            unsafe {
                self.entries(node).run_trips(
                    context.advance(ends, 0, start_of(first + 1)),
                    first + 1,
                    last - first - 1,
                )
            };
        }
        if last > first {
            edge(last);
        }
    }
}
