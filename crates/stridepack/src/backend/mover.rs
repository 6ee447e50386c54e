//! Runs a plan in one direction: whole items, or a range of their stream. Kernels are made at first use and kept.

use once_cell::race::OnceBox;

use super::context::{Context, Ends};
use super::descent::{Cut, Descent, Nodes};
use super::kernels::Kernel;
use super::repeater::Repeater;
use crate::plan::{NodeId, Shape};

/// The kernels of one plan and one route. Every call must give the same of both.
#[derive(Default)]
pub(crate) struct Mover {
    one_item: OnceBox<Kernel>,
    items: OnceBox<Items>,
    nodes: Nodes,
}

/// The call's count as the outermost loop, merged with the plan's own where the strides nest.
struct Items {
    trips_per_item: usize,
    repeater: Repeater,
}

impl Mover {
    /// The kernel for one item, once a call has made it.
    #[inline(always)]
    pub fn one_item(&self) -> Option<&Kernel> {
        self.one_item.get()
    }

    fn items(&self, context: &Context, root: NodeId, extent: i64) -> &Items {
        self.items.get_or_init(|| {
            let (trips_per_item, stride, body) = match context.plan[root].shape {
                Shape::Loop { count, stride, body } if stride.checked_mul(count as i64) == Some(extent) => {
                    (count, stride, body)
                }
                _ => (1, extent, root),
            };
            Box::new(Items {
                trips_per_item: trips_per_item as usize,
                repeater: Repeater::new(context, stride, body),
            })
        })
    }

    /// In words, how `count` items would be moved.
    pub fn explain(&self, context: &Context, root: NodeId, extent: i64, count: usize) -> String {
        let items = self.items(context, root, extent);
        let kernel = match count {
            1 => context.kernel(&context.director().node(root)),
            _ => items.repeater.kernel(context, count * items.trips_per_item),
        };
        kernel.explain()
    }

    /// Moves `count` items, of which there is at least one.
    ///
    /// # Safety
    /// Every byte of the items and of their stream is valid through `ends`, and none is both read and written.
    #[inline]
    pub unsafe fn run(&self, context: &Context, root: NodeId, extent: i64, count: usize, ends: Ends) {
        // SAFETY: the kernels touch exactly the bytes that the caller vouches for.
        unsafe {
            if count == 1 {
                self.one_item
                    .get_or_init(|| Box::new(context.kernel(&context.director().node(root))))
                    .run(ends);
            } else {
                let items = self.items(context, root, extent);
                items.repeater.run(context, ends, count * items.trips_per_item);
            }
        }
    }

    /// Moves bytes `skip..skip + len` of the stream of some items. `ends` points to the stream's start.
    ///
    /// # Safety
    /// As for [`run`](Self::run), for the bytes in the range, which is not empty.
    #[inline(always)]
    pub unsafe fn run_range(
        &self,
        context: &Context,
        root: NodeId,
        extent: i64,
        skip: u64,
        len: u64,
        ends: Ends,
    ) {
        let (descent, cut) = (Descent { nodes: &self.nodes, context }, Cut { skip, len });
        // SAFETY: the descent touches exactly the bytes in the cut, for which the caller vouches.
        unsafe {
            if skip + len <= context.plan[root].size {
                descent.node(root, cut, ends);
            } else {
                descent.trips(&self.items(context, root, extent).repeater, cut, ends);
            }
        }
    }
}
