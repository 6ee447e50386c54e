//! A type's plan under one rule, with the kernels that run it each way.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::context::{Context, Ends};
use super::mover::Mover;
use super::nest::{Route, is_interleaved};
use super::ptx::Traits;
use super::tuning::{CACHE_LINE, Scale, Tuning};
use super::{reference, threads};
use crate::config::Backend;
use crate::datatype::Datatype;
use crate::element::{Leaf, Rule};
use crate::error::{Error, Result};
use crate::plan::{NodeId, Plan, Shape};

/// Columns that take less than this fit in any fragment; more than that would push the stage out of the second cache.
const LEAST_STAGE: usize = 4 << 10;
const LARGEST_STAGE: usize = 256 << 10;

pub(crate) struct Program {
    /// The bytes that one item packs to.
    pub size: usize,
    /// The displacement of the first byte packed.
    pub start: i64,
    pub extent: i64,
    movers: [Mover; Route::COUNT],
    /// About the bytes of cache lines that one item touches in memory.
    footprint: u64,
    pub tuning: Tuning,
    rule: Rule,
    /// The distinct leaves that rewrite a number.
    pub conversions: Vec<Leaf>,
    pub plan: Plan,
    pub datatype: Datatype,
    /// With an identity that is never reused, unlike an address.
    on_gpu: OnceBox<(u64, Traits)>,
}

/// Some items, and the part of their stream to move.
#[derive(Clone)]
pub(crate) struct Job {
    pub route: Route,
    pub count: usize,
    pub window: Range<usize>,
    /// On a side that is memory, the origin; on one that is packed, the start of the window.
    pub ends: Ends,
}

impl Program {
    pub fn new(datatype: &Datatype, rule: Rule, tuning: Tuning) -> Self {
        let (plan, extent) = (Plan::of(datatype, rule), datatype.extent());
        let (size, start, footprint) = plan.root.map_or((0, 0, 0), |root| {
            let node = &plan[root.node];
            let by_runs = node.runs.saturating_mul(CACHE_LINE).saturating_add(node.size);
            (node.size as usize, root.offset, by_runs.min(node.span().max(extent.unsigned_abs())))
        });
        let conversions = plan.shapes().filter_map(|shape| match *shape {
            Shape::Run { leaf: leaf @ Leaf::Convert { .. }, .. } => Some(leaf),
            _ => None,
        });
        Self {
            conversions: conversions.collect(),
            size,
            start,
            extent,
            movers: Default::default(),
            footprint,
            tuning,
            rule,
            plan,
            datatype: datatype.clone(),
            on_gpu: OnceBox::new(),
        }
    }

    fn on_gpu(&self) -> &(u64, Traits) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        self.on_gpu.get_or_init(|| Box::new((NEXT.fetch_add(1, Relaxed), Traits::of(&self.plan))))
    }

    pub fn gpu_id(&self) -> u64 {
        self.on_gpu().0
    }

    pub fn gpu_traits(&self) -> &Traits {
        &self.on_gpu().1
    }

    #[inline(always)]
    pub fn mover(&self, route: Route) -> &Mover {
        &self.movers[route as usize]
    }

    #[inline(always)]
    pub fn packed_size(&self, count: usize) -> Result<usize> {
        let size = self.size.checked_mul(count).filter(|&size| size <= isize::MAX as usize);
        size.ok_or_else(|| Error::overflow("size of the items"))
    }

    /// About the bytes of cache lines that `count` items and their stream touch.
    #[inline]
    pub fn footprint(&self, count: usize) -> u64 {
        self.footprint.saturating_add(self.size as u64).saturating_mul(count as u64)
    }

    /// The context of a call that moves `len` bytes of the stream of `count` items.
    #[inline(always)]
    fn context(&self, route: Route, count: usize, len: usize) -> Context<'_> {
        // A piece that is packed may be on its way to a small buffer, but one that is unpacked is here to stay.
        let written = if route == Route::Pack { len } else { count * self.size };
        Context {
            plan: &self.plan,
            tuning: &self.tuning,
            route,
            scale: Scale::of(written as u64, self.footprint(count), &self.tuning),
        }
    }

    /// In words, how `count` items would be packed.
    pub fn explain(&self, count: usize) -> String {
        match self.plan.root.filter(|_| count > 0) {
            None => "none: there is nothing to move".into(),
            Some(_) if self.tuning.backend == Backend::Reference => {
                "reference: one element at a time, as asked for".into()
            }
            Some(root) => {
                let context = self.context(Route::Pack, count, count * self.size);
                self.mover(Route::Pack).explain(&context, root.node, self.extent, count)
            }
        }
    }

    /// The start of the element in which a byte of the stream lies. Plain bytes can be cut anywhere.
    #[inline]
    pub fn element_start(&self, offset: usize) -> usize {
        match self.plan.root {
            Some(root) if self.rule != Rule::Bytes => {
                offset - self.plan.depth_in_element(root.node, (offset % self.size) as u64) as usize
            }
            _ => offset,
        }
    }

    #[inline(always)]
    pub fn check_boundary(&self, offset: usize) -> Result<()> {
        match self.element_start(offset) {
            start if start == offset => Ok(()),
            start => Err(Error::InsideElement { offset, start }),
        }
    }

    /// The least stream that can be moved at full speed: enough columns of a transpose to use whole lines.
    pub fn grain(&self, count: usize) -> usize {
        let columns = |count: u64, stride: i64, body: NodeId| match is_interleaved(&self.plan, stride, body) {
            true => count.min(2 * CACHE_LINE / stride.unsigned_abs().max(1)) * self.plan[body].size,
            false => 1,
        };
        let loops = self.plan.shapes().filter_map(|shape| match *shape {
            Shape::Loop { count, stride, body } => Some(columns(count, stride, body)),
            _ => None,
        });
        let items =
            self.plan.root.filter(|_| count > 1).map(|root| columns(count as u64, self.extent, root.node));
        loops.chain(items).max().unwrap_or(1) as usize
    }

    /// The length of a buffer that holds whole columns of a transposing type, or 0 if it needs none.
    pub fn stage_len(&self, count: usize) -> usize {
        if count * self.size <= LEAST_STAGE {
            return 0;
        }
        match self.grain(count) {
            grain if grain > LEAST_STAGE => grain.min(LARGEST_STAGE),
            _ => 0,
        }
    }

    /// # Safety
    /// The window lies in the stream and starts and ends between elements. Every byte of it, and of the items
    /// that it covers, is valid through the ends. No byte written is named twice or also read.
    #[inline(always)]
    pub unsafe fn run(&self, job: Job) {
        let Some(root) = self.plan.root.filter(|_| !job.window.is_empty()) else { return };
        let Job { route, count, window: Range { start, end }, ends } = job;
        if self.tuning.backend == Backend::Reference {
            // SAFETY: the caller's duty.
            return unsafe {
                reference::run(&self.datatype, self.rule, Job { route, count, window: start..end, ends })
            };
        }
        let ends = route.advance(ends, root.offset, (start as u64).wrapping_neg());
        if self.tuning.threads > 1
            // SAFETY: the caller's duty.
            && unsafe { self.run_on_threads(root.node, route, count, start..end, ends) }
        {
            return;
        }
        let (mover, context) = (self.mover(route), self.context(route, count, end - start));
        // SAFETY: the caller's duty.
        unsafe {
            if end - start == count * self.size {
                mover.run(&context, root.node, self.extent, count, ends);
            } else {
                mover.run_range(&context, root.node, self.extent, start as u64, (end - start) as u64, ends);
            }
        }
    }

    /// Shares a job among threads if that pays, and says whether it did.
    #[inline(never)]
    unsafe fn run_on_threads(
        &self,
        root: NodeId,
        route: Route,
        count: usize,
        window: Range<usize>,
        ends: Ends,
    ) -> bool {
        let context = self.context(route, count, window.len());
        threads::share(self, count, window, &|part| {
            // SAFETY: the caller's duty, for a part of the window that no other thread has.
            unsafe {
                self.mover(route).run_range(
                    &context,
                    root,
                    self.extent,
                    part.start as u64,
                    part.len() as u64,
                    ends,
                )
            }
        })
    }
}
