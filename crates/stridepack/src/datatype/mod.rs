//! Datatypes as the user built them: immutable, shared trees of constructors with their arguments and bounds.

mod annotations;
mod array;
mod bounds;
mod builder;
mod constructors;
mod contents;
pub(crate) mod digest;
mod folded;
pub(crate) mod mpi_export;
mod signature;
mod stated;
mod uses;

use std::sync::Arc;

use foldhash::HashSet;
use once_cell::race::OnceBox;
use stridepack_stack::with_room_for;

pub use self::annotations::AttributeKey;
use self::annotations::Extras;
pub(crate) use self::array::{ChosenIndices, Darray, Subarray, check_shape};
pub use self::array::{Distribution, Order};
use self::bounds::Bounds;
pub use self::builder::Builder;
pub(crate) use self::constructors::check_list_len;
pub use self::contents::{Combiner, Contents};
pub(crate) use self::folded::{NumberRun, fold};
pub use self::signature::Signatures;
pub use self::stated::{StatedArray, default_count, state_array};
use self::uses::Uses;
pub use self::uses::holds;
use crate::element::Predefined;
use crate::error::{Error, Result};
use crate::limits::MAX_NESTING;

/// A description of where some elements lie in memory, as an MPI datatype.
///
/// It is immutable and cheap to clone. Make one with a constructor or [`parse`](Self::parse), print it with
/// `Display` (`{:#}` indents it as a tree), and [`commit`](Self::commit) it to move data. Two types are equal
/// where they were built by the same constructors from equal arguments.
#[derive(Clone)]
pub struct Datatype(Kind);

#[derive(Clone)]
pub(crate) enum Kind {
    Predefined(Predefined),
    Derived(Arc<Derived>),
}

pub(crate) struct Derived {
    pub constructor: Constructor,
    /// One type, or one for each block of a struct.
    pub items: Vec<Datatype>,
    bounds: Bounds,
    nesting: usize,
    uses: Uses,
    extras: OnceBox<Extras>,
}

impl Drop for Derived {
    /// Frees the subtypes in a loop, since a recursion over a deep type could overflow a small stack.
    fn drop(&mut self) {
        let mut orphans = std::mem::take(&mut self.items);
        while let Some(Datatype(kind)) = orphans.pop() {
            if let Kind::Derived(shared) = kind
                && let Some(mut last_owner) = Arc::into_inner(shared)
            {
                orphans.append(&mut last_owner.items);
            }
        }
    }
}

/// A constructor with its arguments, other than types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Constructor {
    Contiguous { count: i64 },
    Vector { count: i64, length: i64, stride: i64, unit: Unit },
    Indexed { lengths: Lengths, displacements: Vec<i64>, unit: Unit },
    Struct { lengths: Vec<i64>, displacements: Vec<i64> },
    Subarray(Subarray),
    Darray(Darray),
    Resized { lb: i64, extent: i64 },
    Dup,
}

/// What strides and displacements count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Items,
    Bytes,
}

impl Unit {
    pub fn bytes(self, item: &Datatype) -> i64 {
        match self {
            Self::Items => item.extent(),
            Self::Bytes => 1,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Lengths {
    All(i64),
    Each(Vec<i64>),
}

impl Lengths {
    pub fn of(&self, block: usize) -> i64 {
        match self {
            Self::All(length) => *length,
            Self::Each(lengths) => lengths[block],
        }
    }
}

static PREDEFINED_BOUNDS: [Bounds; Predefined::ALL.len()] = {
    let mut all = [Bounds::EMPTY; Predefined::ALL.len()];
    let mut i = 0;
    while i < all.len() {
        all[i] = Bounds::of(Predefined::ALL[i]);
        i += 1;
    }
    all
};

impl Datatype {
    fn derive(constructor: Constructor, items: Vec<Self>, bounds: Bounds) -> Result<Self> {
        let nesting = 1 + items.iter().map(Self::nesting).max().unwrap_or(0);
        check_nesting(nesting)?;
        let has_data = |&(i, _): &(usize, _)| match &constructor {
            Constructor::Struct { lengths, .. } => lengths[i] > 0,
            _ => bounds.size > 0,
        };
        let uses = items
            .iter()
            .enumerate()
            .filter(has_data)
            .fold(Uses::default(), |uses, (_, item)| uses.with(item.uses()));
        let derived =
            Derived { constructor, items, bounds: bounds.finish()?, nesting, uses, extras: OnceBox::new() };
        Ok(Self(Kind::Derived(Arc::new(derived))))
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0
    }

    pub(crate) fn derived(&self) -> Option<&Derived> {
        match &self.0 {
            Kind::Predefined(_) => None,
            Kind::Derived(derived) => Some(derived),
        }
    }

    /// How many constructors are nested in it, and so how deep a recursion over it goes.
    pub(crate) fn nesting(&self) -> usize {
        self.derived().map_or(0, |derived| derived.nesting)
    }

    /// An id that is the same for every clone of a type and differs from every other live type's, so that a walk can
    /// visit a shared subtype once.
    pub(crate) fn identity(&self) -> usize {
        match &self.0 {
            Kind::Predefined(predefined) => *predefined as usize,
            Kind::Derived(derived) => Arc::as_ptr(derived).addr(),
        }
    }

    fn bounds(&self) -> &Bounds {
        match &self.0 {
            Kind::Predefined(predefined) => &PREDEFINED_BOUNDS[*predefined as usize],
            Kind::Derived(derived) => &derived.bounds,
        }
    }

    /// The bytes of data in one item.
    pub fn size(&self) -> u64 {
        self.bounds().size as u64
    }

    /// The number of basic elements in one item. A pair has two and a complex number one.
    pub fn elements(&self) -> u64 {
        self.bounds().elements as u64
    }

    /// The lower bound.
    pub fn lb(&self) -> i64 {
        self.bounds().lb()
    }

    /// The upper bound.
    pub fn ub(&self) -> i64 {
        self.lb() + self.extent()
    }

    /// The bytes from one item to the next. It may be negative.
    pub fn extent(&self) -> i64 {
        self.bounds().extent()
    }

    /// The displacement of the lowest byte of data.
    pub fn true_lb(&self) -> i64 {
        self.bounds().true_lb
    }

    /// The displacement just past the highest byte of data.
    pub fn true_ub(&self) -> i64 {
        self.bounds().true_ub
    }

    /// The bytes from the lowest byte of data to just past the highest.
    pub fn true_extent(&self) -> i64 {
        self.true_ub() - self.true_lb()
    }

    /// Whether the bytes of `count` items are one ascending run.
    pub fn is_contiguous(&self, count: usize) -> bool {
        let Bounds { size, contiguous, .. } = *self.bounds();
        count == 0 || size == 0 || (contiguous && (count == 1 || self.extent() == size))
    }

    /// Whether the displacements of one item's elements never decrease.
    pub fn is_monotonic(&self) -> bool {
        self.bounds().monotonic
    }

    fn equals(&self, other: &Self, seen: &mut HashSet<(usize, usize)>) -> bool {
        let (Some(ours), Some(theirs)) = (self.derived(), other.derived()) else {
            return self.identity() == other.identity();
        };
        // A pair met before was equal: an unequal one would have ended the comparison.
        self.identity() == other.identity()
            || !seen.insert((self.identity(), other.identity()))
            || (ours.constructor == theirs.constructor
                && ours.items.iter().zip(&theirs.items).all(|(a, b)| a.equals(b, seen)))
    }
}

pub(crate) fn check_nesting(nesting: usize) -> Result<()> {
    if nesting > MAX_NESTING {
        return Err(Error::LimitExceeded { what: "levels of nesting", limit: MAX_NESTING });
    }
    Ok(())
}

impl From<Predefined> for Datatype {
    fn from(predefined: Predefined) -> Self {
        Self(Kind::Predefined(predefined))
    }
}

impl From<&Datatype> for Datatype {
    fn from(datatype: &Datatype) -> Self {
        datatype.clone()
    }
}

impl PartialEq for Datatype {
    fn eq(&self, other: &Self) -> bool {
        with_room_for(self.nesting(), || self.equals(other, &mut HashSet::default()))
    }
}

impl Eq for Datatype {}
