//! The committed types that move a view, or a pair of them.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::cache::{Cache, Cached, Key, Kind};
use super::strided::View;
use crate::committed::Committed;
use crate::datatype::{Datatype, Signatures};
use crate::error::{Error, Result};
use crate::planner::Pairing;

thread_local! {
    static CACHE: RefCell<Cache<Layouts>> = RefCell::default();
}

/// Those of a source and a target. For one view, both are that view's.
pub(crate) struct Layouts {
    pub from: ViewType,
    pub to: ViewType,
    /// Their elements match, so they need no cast.
    pub are_alike: bool,
    /// Set once a plain copy between the two has passed its checks.
    pub copy: OnceCell<Arc<Pairing>>,
}

#[derive(Clone)]
pub(crate) struct ViewType {
    pub committed: Committed,
    pub reach: Range<i64>,
    /// It is one run, in the order in which it is moved.
    pub is_packed: bool,
}

impl ViewType {
    fn of(datatype: Datatype) -> Result<Self> {
        let committed = datatype.commit()?;
        Ok(Self { reach: committed.reach(1)?, is_packed: datatype.is_contiguous(1), committed })
    }
}

impl Layouts {
    fn of_one(datatype: Datatype) -> Result<Self> {
        ViewType::of(datatype).map(|only| Self {
            from: only.clone(),
            to: only,
            are_alike: true,
            copy: OnceCell::new(),
        })
    }

    #[inline(always)]
    pub fn of(view: &View) -> Result<Cached<Self>> {
        Cache::find(&CACHE, Key(Kind::Whole, [view])).or_build(|| Self::of_one(view.datatype()?))
    }

    /// The two have one shape or, if the move `reshapes`, equally many elements.
    #[inline(always)]
    pub fn between(from: &View, to: &View, reshapes: bool) -> Result<Cached<Self>> {
        let kind = if reshapes { Kind::Reshaped } else { Kind::Whole };
        Cache::find(&CACHE, Key(kind, [from, to])).or_build(|| Self::build(from, to, reshapes))
    }

    fn build(from: &View, to: &View, reshapes: bool) -> Result<Self> {
        let (read, written) = if from.lengths == to.lengths {
            // Two arrays of one shape may be moved in any order, and the target's own is the quickest.
            let mut pairs: Vec<_> = from
                .packed_axes()
                .into_iter()
                .zip(View { indexing: from.indexing, ..*to }.packed_axes())
                .collect();
            pairs.sort_by_key(|(_, (_, stride))| Reverse(stride.unsigned_abs()));
            pairs.into_iter().unzip()
        } else if reshapes && from.elements() == to.elements() {
            (from.packed_axes(), to.packed_axes())
        } else {
            let what = if reshapes { "their sizes" } else { "they" };
            let (from, to) = (from.lengths, to.lengths);
            let reason =
                format!("the source has the shape {from:?} but the target {to:?}; {what} must be equal");
            return Err(Error::ShapeMismatch { reason });
        };
        let is_one_order = from.element.is_swapped() == to.element.is_swapped();
        let (from, to) = (from.element.datatype()?, to.element.datatype()?);
        Ok(Self {
            are_alike: is_one_order && from.compare_signatures(1, &to, 1)? == Signatures::Same,
            from: ViewType::of(Datatype::strided(&read, from)?)?,
            to: ViewType::of(Datatype::strided(&written, to)?)?,
            copy: OnceCell::new(),
        })
    }
}

impl View<'_> {
    /// Its [`datatype`](Self::datatype), from this thread's cache.
    pub fn committed(&self) -> Result<Committed> {
        Ok(Layouts::of(self)?.from.committed.clone())
    }

    /// The type of one index along its first axis, whose extent is that axis's stride. It too is cached.
    pub fn row_type(&self) -> Result<Committed> {
        let row = View { lengths: &self.lengths[1..], strides: &self.strides[1..], ..*self };
        let build = || Layouts::of_one(Datatype::resized(0, self.strides[0], row.datatype()?)?);
        let step = View { lengths: &[1], strides: &self.strides[..1], ..*self };
        Ok(Cache::find(&CACHE, Key(Kind::Rows, [&row, &step])).or_build(build)?.from.committed.clone())
    }

    /// Whether this thread has lately been asked about a move from this view's layout to that of `target`. It has now.
    #[inline]
    pub fn was_seen_with(&self, target: &View) -> bool {
        !Cache::find(&CACHE, Key(Kind::Whole, [self, target])).is_new
    }
}
