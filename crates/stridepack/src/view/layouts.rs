//! The cached datatypes and kernels that move one view, or copy between two.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::cache::{Cache, Cached, Key, Kind};
use super::strided::{Lengths, View};
use crate::committed::Committed;
use crate::datatype::{Datatype, Signatures};
use crate::element::{Action, Number, Op};
use crate::error::{Error, Result};
use crate::machine::Settings;
use crate::memory::{Element, Indices};
use crate::nest::{SOURCE, TARGET};
use crate::planner::{InPlace, Pairing, StridedCopy, StridedPair};

thread_local! {
    static TYPES: RefCell<Cache<Committed>> = RefCell::default();
    static PAIRS: RefCell<Cache<Layouts>> = RefCell::default();
}

/// What is cached for one pair of source and target layouts. Each part is made at its first use.
pub(crate) struct Layouts {
    /// Set if both views have the same shape and the same non-record element, so that a copy needs no datatypes.
    pub direct: Option<Direct>,
    types: OnceCell<Types>,
}

pub(crate) struct Direct {
    pair: StridedPair,
    pub bytes: usize,
    /// The byte distances from the source's first element to the target's at which their address ranges intersect. Only
    /// these need the exact overlap test.
    pub near: Range<i64>,
    /// The latest results of that test, as (distance, overlaps). Several are kept, since a halo update uses the same
    /// pair of layouts in both directions.
    pub settled: Cell<[Option<(i64, bool)>; 4]>,
    copy: OnceCell<StridedCopy>,
    /// Most pairs are never reduced, so even the table is made at first use.
    combining: OnceCell<Box<KernelsByOp>>,
    in_place: OnceCell<Option<InPlace>>,
}

type KernelsByOp = [OnceCell<Option<Box<StridedCopy>>>; Op::ALL.len()];

pub(crate) struct Types {
    pub from: ViewType,
    pub to: ViewType,
    /// Whether the two elements have the same signature and byte order, and so need no cast.
    pub are_alike: bool,
    pub cast: OnceCell<Option<Arc<Pairing>>>,
}

pub(crate) struct ViewType {
    pub committed: Committed,
    pub reach: Range<i64>,
    /// Whether the view is one contiguous run in the order in which it is moved, and so can act as a packed buffer.
    pub is_packed: bool,
}

impl ViewType {
    fn of(datatype: Datatype) -> Result<Self> {
        let committed = datatype.commit()?;
        Ok(Self { reach: committed.reach(1)?, is_packed: datatype.is_contiguous(1), committed })
    }
}

impl Layouts {
    /// Finds or builds the cache entry. Fails unless the shapes are equal or, if `reshapes`, the element counts are.
    #[inline(always)]
    pub fn between(from: &View, to: &View, reshapes: bool) -> Result<Cached<Self>> {
        let kind = if reshapes { Kind::Reshaped } else { Kind::Whole };
        Cache::find(&PAIRS, Key(kind, [from, to])).or_build(|| {
            if from.lengths != to.lengths && !(reshapes && from.elements() == to.elements()) {
                let what = if reshapes { "their sizes" } else { "they" };
                let (from, to) = (from.lengths, to.lengths);
                let reason =
                    format!("the source has the shape {from:?} but the target {to:?}; {what} must be equal");
                return Err(Error::ShapeMismatch { reason });
            }
            Ok(Self { direct: Direct::between(from, to, Settings::from_env()?), types: OnceCell::new() })
        })
    }

    /// The two views' datatypes, built at first use. `from` and `to` must have the layouts of this cache entry.
    #[inline(always)]
    pub fn types(&self, from: &View, to: &View) -> Result<&Types> {
        match self.types.get() {
            Some(types) => Ok(types),
            None => Types::between(from, to).map(|types| self.types.get_or_init(|| types)),
        }
    }
}

impl Direct {
    fn between(from: &View, to: &View, settings: Settings) -> Option<Self> {
        let is_one_element = match (from.element, to.element) {
            (Element::Number(ours), Element::Number(theirs)) => ours.canonical() == theirs.canonical(),
            (Element::Bytes(ours), Element::Bytes(theirs)) => ours == theirs,
            _ => false,
        };
        if !is_one_element || from.lengths != to.lengths {
            return None;
        }
        let axes = from.axes().zip(to.strides).map(|((length, from), &to)| (length, [from, to]));
        let pair = StridedPair::new(axes, to.element.size(), settings)?;
        let (read, written) = (pair.reach(SOURCE), pair.reach(TARGET));
        Some(Self {
            bytes: pair.size() as usize,
            near: read.start - written.end + 1..read.end - written.start,
            pair,
            settled: Cell::default(),
            copy: OnceCell::new(),
            combining: OnceCell::new(),
            in_place: OnceCell::new(),
        })
    }

    #[inline(always)]
    pub fn copy(&self) -> &StridedCopy {
        self.copy.get_or_init(|| StridedCopy::new(&self.pair, Action::Copy))
    }

    /// The kernel that reduces by `op`. `None` unless `element` is a native-order scalar for which `op` is defined.
    #[inline(always)]
    pub fn combining(&self, op: Op, element: Element) -> Option<&StridedCopy> {
        let build = || {
            let Element::Number(Number { element: value, is_swapped: false }) = element else { return None };
            let is_plain = op.is_defined_for(value) && op != Op::NoOp && value.members().is_none();
            let action = Action::Combine { op, value: value.canonical() };
            is_plain.then(|| Box::new(StridedCopy::new(&self.pair, action)))
        };
        self.combining.get_or_init(Box::default)[op as usize].get_or_init(build).as_deref()
    }

    pub fn in_place(&self) -> Option<&InPlace> {
        self.in_place.get_or_init(|| InPlace::new(&self.pair)).as_ref()
    }
}

impl Types {
    #[cold]
    fn between(from: &View, to: &View) -> Result<Self> {
        let (read, written) = if from.lengths == to.lengths {
            // Equal shapes can be traversed in any axis order, so use the target's storage order, which is the fastest.
            let mut pairs: Vec<_> = from
                .packed_axes()
                .into_iter()
                .zip(View { indexing: from.indexing, ..*to }.packed_axes())
                .collect();
            pairs.sort_by_key(|(_, (_, stride))| Reverse(stride.unsigned_abs()));
            pairs.into_iter().unzip()
        } else {
            (from.packed_axes(), to.packed_axes())
        };
        let is_one_order = from.element.is_swapped() == to.element.is_swapped();
        let (from, to) = (from.element.datatype()?, to.element.datatype()?);
        Ok(Self {
            are_alike: is_one_order && from.compare_signatures(1, &to, 1)? == Signatures::Same,
            cast: OnceCell::new(),
            from: ViewType::of(Datatype::strided(&read, from)?)?,
            to: ViewType::of(Datatype::strided(&written, to)?)?,
        })
    }
}

impl View<'_> {
    #[inline(always)]
    pub(crate) fn cached_type(&self) -> Result<Cached<Committed>> {
        Cache::find(&TYPES, Key(Kind::Whole, [self])).or_build(|| self.datatype()?.commit())
    }

    /// Its [`datatype`](Self::datatype), from this thread's cache.
    #[inline]
    pub fn committed(&self) -> Result<Committed> {
        Ok(self.cached_type()?.clone())
    }

    /// The cached type of one row, `view[i]`. Its extent is the first axis's stride, so item `i` is row `i`.
    pub fn row_type(&self) -> Result<Committed> {
        let row = View { lengths: &self.lengths[1..], strides: &self.strides[1..], ..*self };
        let build = || Datatype::resized(0, self.strides[0], row.datatype()?)?.commit();
        let step = View { lengths: &[1], strides: &self.strides[..1], ..*self };
        Ok(Cache::find(&TYPES, Key(Kind::Rows, [&row, &step])).or_build(build)?.clone())
    }

    /// The cached type of the elements that have one of `indices` along an axis, in C order. `None` if one is out of range.
    pub fn type_at(&self, axis: usize, indices: Indices) -> Option<Result<Committed>> {
        let indices = &(0..indices.len())
            .map(|at| indices.item(at, self.lengths[axis]))
            .collect::<Option<Lengths>>()?[..];
        let part = |axes: Range<usize>| View {
            lengths: &self.lengths[axes.clone()],
            strides: &self.strides[axes],
            ..*self
        };
        let (outer, inner) = (part(0..axis), part(axis + 1..self.lengths.len()));
        let build = || {
            let places: Vec<_> = indices.iter().map(|index| index * self.strides[axis]).collect();
            Datatype::strided(&outer.packed_axes(), Datatype::hindexed_block(1, places, inner.datatype()?)?)?
                .commit()
        };
        let key =
            [&outer, &part(axis..axis + 1), &View { lengths: indices, strides: indices, ..*self }, &inner];
        Some(Cache::find(&TYPES, Key(Kind::Chosen, key)).or_build(build).map(|found| found.clone()))
    }

    /// Whether this thread has recently asked about a move from this view's layout to that of `target`. Records this
    /// call too.
    #[inline]
    pub fn was_seen_with(&self, target: &View) -> bool {
        !Cache::find(&PAIRS, Key(Kind::Whole, [self, target])).is_new
    }
}
