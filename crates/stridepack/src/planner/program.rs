//! A type's plan under one rule, with the executors that have been made for it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::{OnceBox, OnceNonZeroUsize};
use stridepack_stack::with_room_for;

use super::cache::Cache;
use crate::cpu::Executor;
use crate::datatype::Datatype;
use crate::dump::{self, Topic};
use crate::element::{Action, Rule};
use crate::error::{Error, Result};
use crate::machine::Settings;
use crate::nest::Direction;
use crate::plan::{NodeKind, Plan};
use crate::sys::hardware::CACHE_LINE;

pub(crate) struct Program {
    /// The bytes that one item packs to.
    pub size: usize,
    /// The displacement of the first byte packed.
    pub start: i64,
    pub extent: i64,
    pub(super) cache: Cache,
    /// About the bytes of cache lines that one item touches in memory.
    footprint: u64,
    pub settings: Settings,
    pub rule: Rule,
    /// The distinct actions that rewrite a number in another format.
    pub conversions: Vec<Action>,
    pub plan: Plan,
    pub datatype: Datatype,
    id: OnceBox<u64>,
    alignment: OnceNonZeroUsize,
}

impl Program {
    pub fn new(datatype: &Datatype, rule: Rule, settings: Settings) -> Self {
        let (plan, extent) = (Plan::of(datatype, rule), datatype.extent());
        dump::report(Topic::Plan, || format!("{datatype:.8}\nrule: {rule:?}\n{plan}"));
        let (size, start, footprint) = plan.root.map_or((0, 0, 0), |root| {
            let node = &plan[root.node];
            let by_runs = node.runs.saturating_mul(CACHE_LINE).saturating_add(node.size);
            (node.size as usize, root.offset, by_runs.min(node.span().max(extent.unsigned_abs())))
        });
        let conversions = plan.shapes().filter_map(|shape| match *shape {
            NodeKind::Run { action: action @ Action::Convert { .. }, .. } => Some(action),
            _ => None,
        });
        Self {
            conversions: conversions.collect(),
            size,
            start,
            extent,
            cache: Cache::default(),
            footprint,
            settings,
            rule,
            plan,
            datatype: datatype.clone(),
            id: OnceBox::new(),
            alignment: OnceNonZeroUsize::new(),
        }
    }

    /// A number by which caches outside the program know it. Unlike an address, it is never reused.
    pub fn id(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        *self.id.get_or_init(|| Box::new(NEXT.fetch_add(1, Relaxed)))
    }

    /// The greatest power of two that divides every length, stride and offset within an item.
    pub fn alignment(&self) -> u64 {
        let find = || {
            let lowest_bit = (self.plan.alignment_bits() | 1 << 63).trailing_zeros();
            std::num::NonZero::new(1 << lowest_bit).expect("one bit is set")
        };
        self.alignment.get_or_init(find).get() as u64
    }

    /// The executor for one whole item with no hints, once a call has made it. Such a call has passed every check
    /// that does not depend on its buffers, so the next may skip them.
    #[inline(always)]
    pub fn warm_executor(&self, direction: Direction) -> Option<&Executor> {
        self.cache.one_item(direction).get()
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

    /// Whether a call on `count` items is large enough for threads, if there are any.
    #[inline(always)]
    pub fn may_be_shared(&self, count: usize) -> bool {
        self.settings.threads != 1 && self.footprint(count) >= 2 * self.settings.machine.thread_share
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
}

impl Drop for Program {
    fn drop(&mut self) {
        // The executors are trees as deep as the plan.
        with_room_for(self.plan.depth(), || self.cache = Cache::default());
    }
}
