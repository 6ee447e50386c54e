//! A type with its plan, and the checks that come before any data moves.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::backend::tuning::{CACHE_LINE, Scale, Tuning};
use crate::backend::{Context, Mover, Route};
use crate::config::{Backend, Isa, Options};
use crate::datatype::Datatype;
use crate::error::{Error, Result};
use crate::memory::Region;
use crate::plan::{Effort, Plan};

/// A [`Datatype`] that is ready to move data. Clones share their plan and their generated code.
///
/// Each call checks its buffers once, before it writes anything. Once warm, it allocates nothing and takes no lock.
#[derive(Clone)]
pub struct Committed(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub size: usize,
    pub extent: i64,
    /// One item's data lies in `low..high`, and the first byte packed is at `start`.
    pub low: i64,
    pub high: i64,
    pub start: i64,
    pub packer: Mover,
    pub unpacker: Mover,
    /// Up to this many items are known not to overlap.
    apart_up_to: AtomicUsize,
    /// From this many they are known to.
    overlap_from: AtomicUsize,
    /// About the bytes of cache lines that moving one item touches.
    footprint: u64,
    pub tuning: Tuning,
    pub plan: Plan,
    pub datatype: Datatype,
}

impl Datatype {
    /// Optimises the type for moving data, with the options that the environment gives.
    ///
    /// It fails only where a `STRIDEPACK_` variable has a bad value.
    pub fn commit(&self) -> Result<Committed> {
        Options::from_env().map(|options| self.commit_with(options))
    }

    /// As [`commit`](Self::commit), ignoring the environment.
    pub fn commit_with(&self, options: Options) -> Committed {
        Committed::new(self, Tuning::new(options))
    }
}

impl Committed {
    pub(crate) fn new(datatype: &Datatype, tuning: Tuning) -> Self {
        let plan = Plan::of(datatype);
        let footprint = plan.root.map_or(0, |root| {
            let node = &plan[root.node];
            let spread = node.span().max(datatype.extent().unsigned_abs());
            spread
                .min(node.runs.saturating_mul(CACHE_LINE).saturating_add(node.size))
                .saturating_add(node.size)
        });
        Self(Arc::new(Inner {
            size: datatype.size() as usize,
            extent: datatype.extent(),
            low: datatype.true_lb(),
            high: datatype.true_ub(),
            start: plan.root.map_or(0, |root| root.offset),
            packer: Mover::default(),
            unpacker: Mover::default(),
            apart_up_to: AtomicUsize::new(0),
            overlap_from: AtomicUsize::new(usize::MAX),
            footprint,
            tuning,
            plan,
            datatype: datatype.clone(),
        }))
    }

    /// The type that was committed.
    pub fn datatype(&self) -> &Datatype {
        &self.0.datatype
    }

    /// The back end in use.
    pub fn backend(&self) -> Backend {
        self.0.tuning.backend
    }

    /// The instruction set in use: the best that both the options and the CPU allow.
    pub fn isa(&self) -> Isa {
        self.0.tuning.isa
    }

    /// The bytes that `count` items pack to.
    #[inline]
    pub fn packed_size(&self, count: usize) -> Result<usize> {
        let size = self.0.size.checked_mul(count).filter(|&size| size <= isize::MAX as usize);
        size.ok_or(Error::Overflow { quantity: "size of the items" })
    }

    /// The displacements from the lowest byte of `count` items to just past the highest; empty if they hold none.
    #[inline]
    pub fn reach(&self, count: usize) -> Result<std::ops::Range<i64>> {
        let Inner { size, extent, low, high, .. } = *self.0;
        if count == 0 || size == 0 {
            return Ok(0..0);
        }
        let reach = || {
            let last = extent.checked_mul(i64::try_from(count - 1).ok()?)?;
            let (low, high) = (low.checked_add(last.min(0))?, high.checked_add(last.max(0))?);
            high.checked_sub(low).map(|_| low..high)
        };
        reach().ok_or(Error::Overflow { quantity: "extent of the items" })
    }

    /// Whether `count` items name some byte twice; `None` where a huge irregular type makes that too costly to
    /// settle. Unpacking always settles it.
    pub fn overlaps(&self, count: usize) -> Option<bool> {
        self.packed_size(count).and(self.reach(count)).ok()?;
        self.0.settle_overlap(count, Effort::Bounded).ok()?
    }

    /// The loops and runs that the type comes down to. The text is for people, and may change between releases.
    pub fn plan(&self) -> impl fmt::Display {
        &self.0.plan
    }

    /// Which kernels would pack `count` items, and why. The text is for people, and may change between releases.
    pub fn explain(&self, count: usize) -> Result<String> {
        let (inner, size) = (&*self.0, self.packed_size(count)?);
        self.reach(count)?;
        Ok(match inner.plan.root.filter(|_| count > 0) {
            None => "none: there is nothing to move".into(),
            Some(_) if self.backend() == Backend::Reference => {
                "reference: one element at a time, as asked for".into()
            }
            Some(root) => {
                inner.packer.explain(inner.context(Route::Pack, count, size), root.node, inner.extent, count)
            }
        })
    }

    /// Checks that `count` items lie in `memory` and may take `route`, and gives their packed size.
    #[inline]
    pub(crate) fn admit(&self, route: Route, count: usize, memory: &Region) -> Result<usize> {
        let (size, reach) = (self.packed_size(count)?, self.reach(count)?);
        if size > 0 {
            memory.check(count, reach.start, reach.end)?;
            if route != Route::Pack && count > self.0.apart_up_to.load(Relaxed) {
                self.0.refuse_overlap(count)?;
            }
        }
        Ok(size)
    }
}

impl Inner {
    #[inline(always)]
    pub fn mover(&self, route: Route) -> &Mover {
        match route {
            Route::Pack => &self.packer,
            Route::Unpack => &self.unpacker,
        }
    }

    /// The context of a call that moves `len` bytes of the stream of `count` items.
    #[inline]
    pub fn context(&self, route: Route, count: usize, len: usize) -> Context<'_> {
        let scale = if len as u64 >= self.tuning.streamed_from {
            Scale::Streamed
        } else if self.footprint.saturating_mul(count as u64) >= self.tuning.spilled_from {
            Scale::Spilled
        } else {
            Scale::Cached
        };
        Context { plan: &self.plan, tuning: &self.tuning, route, scale }
    }

    #[cold]
    fn refuse_overlap(&self, count: usize) -> Result<()> {
        match self.settle_overlap(count, Effort::Exact)? {
            Some(false) => Ok(()),
            _ => Err(Error::Overlap { count }),
        }
    }

    fn settle_overlap(&self, count: usize, effort: Effort) -> Result<Option<bool>> {
        if count <= self.apart_up_to.load(Relaxed) {
            return Ok(Some(false));
        }
        if count >= self.overlap_from.load(Relaxed) {
            return Ok(Some(true));
        }
        let found = self.plan.overlaps(count as u64, self.extent, effort)?;
        // Once the items span a whole item's data, more of them bring no new pair of neighbours.
        let settles_all =
            self.extent.unsigned_abs().saturating_mul(count as u64) >= self.high.abs_diff(self.low);
        match found {
            Some(true) => self.overlap_from.fetch_min(count, Relaxed),
            Some(false) => self.apart_up_to.fetch_max(if settles_all { usize::MAX } else { count }, Relaxed),
            None => 0,
        };
        Ok(found)
    }
}

impl fmt::Debug for Committed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Committed").field(self.datatype()).finish()
    }
}
