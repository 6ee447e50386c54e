//! A constructor's arguments in one flat form, as `MPI_Type_get_envelope` and `_get_contents` give them.

use super::{Constructor, Datatype, Distribution, Lengths, Order, Unit};
use crate::error::{Error, Result};

/// Which constructor made a type. Each variant lists its [`Contents::integers`].
///
/// An order is 0 for C and 1 for Fortran. A distribution is 0 for block, 1 for cyclic and 2 for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Combiner {
    /// A predefined type. No integers and no types.
    Named = 0,
    /// No integers.
    Dup = 1,
    /// `count`.
    Contiguous = 2,
    /// `count, blocklength, stride`.
    Vector = 3,
    /// `count, blocklength, stride`.
    Hvector = 4,
    /// `n, blocklengths[n], displacements[n]`.
    Indexed = 5,
    /// `n, blocklengths[n], displacements[n]`.
    Hindexed = 6,
    /// `n, blocklength, displacements[n]`.
    IndexedBlock = 7,
    /// `n, blocklength, displacements[n]`.
    HindexedBlock = 8,
    /// `n, blocklengths[n], displacements[n]`, with `n` types.
    Struct = 9,
    /// `n, sizes[n], subsizes[n], starts[n], order`.
    Subarray = 10,
    /// `size, rank, n, gsizes[n], distributions[n], dargs[n], psizes[n], order`.
    Darray = 11,
    /// `lb, extent`.
    Resized = 12,
}

impl Combiner {
    /// In the order of their numbers, which packed descriptions store.
    pub(crate) const ALL: [Self; 13] = [
        Self::Named,
        Self::Dup,
        Self::Contiguous,
        Self::Vector,
        Self::Hvector,
        Self::Indexed,
        Self::Hindexed,
        Self::IndexedBlock,
        Self::HindexedBlock,
        Self::Struct,
        Self::Subarray,
        Self::Darray,
        Self::Resized,
    ];
}

const ORDERS: [Order; 2] = [Order::C, Order::Fortran];
const DISTRIBUTIONS: [Distribution; 3] = [Distribution::Block, Distribution::Cyclic, Distribution::None];

/// The call that made a type, exactly as it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents<'a> {
    /// The constructor.
    pub combiner: Combiner,
    /// Its arguments other than types, in the order of MPI's C function.
    pub integers: Vec<i64>,
    /// Its types.
    pub types: &'a [Datatype],
}

impl Datatype {
    /// The call that made the type.
    pub fn contents(&self) -> Contents<'_> {
        let Some(derived) = self.derived() else {
            return Contents { combiner: Combiner::Named, integers: Vec::new(), types: &[] };
        };
        let by_unit =
            |unit: &Unit, items: Combiner, bytes: Combiner| if *unit == Unit::Items { items } else { bytes };
        let n = |list: &[i64]| list.len() as i64;
        let (combiner, integers) = match &derived.constructor {
            Constructor::Dup => (Combiner::Dup, Vec::new()),
            Constructor::Contiguous { count } => (Combiner::Contiguous, vec![*count]),
            Constructor::Vector { count, length, stride, unit } => {
                (by_unit(unit, Combiner::Vector, Combiner::Hvector), vec![*count, *length, *stride])
            }
            Constructor::Indexed { lengths: Lengths::Each(lengths), displacements, unit } => (
                by_unit(unit, Combiner::Indexed, Combiner::Hindexed),
                [&[n(lengths)], &lengths[..], displacements].concat(),
            ),
            Constructor::Indexed { lengths: Lengths::All(length), displacements, unit } => (
                by_unit(unit, Combiner::IndexedBlock, Combiner::HindexedBlock),
                [&[n(displacements), *length], &displacements[..]].concat(),
            ),
            Constructor::Struct { lengths, displacements } => {
                (Combiner::Struct, [&[n(lengths)], &lengths[..], displacements].concat())
            }
            Constructor::Subarray(array) => (
                Combiner::Subarray,
                [&[n(&array.sizes)], &array.sizes[..], &array.subsizes, &array.starts, &[array.order as i64]]
                    .concat(),
            ),
            Constructor::Darray(array) => {
                let kinds: Vec<i64> = array.distributions.iter().map(|&each| each as i64).collect();
                let head = [array.size, array.rank, n(&array.gsizes)];
                (
                    Combiner::Darray,
                    [&head, &array.gsizes[..], &kinds, &array.dargs, &array.psizes, &[array.order as i64]]
                        .concat(),
                )
            }
            Constructor::Resized { lb, extent } => (Combiner::Resized, vec![*lb, *extent]),
        };
        Contents { combiner, integers, types: &derived.items }
    }

    /// Calls a constructor with arguments in the form that [`contents`](Self::contents) gives.
    pub fn from_contents(combiner: Combiner, integers: &[i64], types: &[Self]) -> Result<Self> {
        let malformed = || {
            let reason = format!(
                "has {} entries, with {} types, which is not the form of {combiner:?}; pass what `contents` gives for a derived type",
                integers.len(),
                types.len()
            );
            Error::argument("integers", None, reason)
        };
        let item = || if let [item] = types { Ok(item) } else { Err(malformed()) };
        match (combiner, integers) {
            (Combiner::Dup, []) => Self::dup(item()?),
            (Combiner::Contiguous, &[count]) => Self::contiguous(count, item()?),
            (Combiner::Vector, &[count, length, stride]) => Self::vector(count, length, stride, item()?),
            (Combiner::Hvector, &[count, length, stride]) => Self::hvector(count, length, stride, item()?),
            (Combiner::Indexed, [n, rest @ ..]) if let Some([lengths, at]) = lists(*n, rest) => {
                Self::indexed(lengths, at, item()?)
            }
            (Combiner::Hindexed, [n, rest @ ..]) if let Some([lengths, at]) = lists(*n, rest) => {
                Self::hindexed(lengths, at, item()?)
            }
            (Combiner::IndexedBlock, [n, length, rest @ ..]) if let Some([at]) = lists(*n, rest) => {
                Self::indexed_block(*length, at, item()?)
            }
            (Combiner::HindexedBlock, [n, length, rest @ ..]) if let Some([at]) = lists(*n, rest) => {
                Self::hindexed_block(*length, at, item()?)
            }
            (Combiner::Struct, [n, rest @ ..]) if let Some([lengths, at]) = lists(*n, rest) => {
                Self::structure(lengths, at, types)
            }
            (Combiner::Subarray, [n, rest @ .., order])
                if let Some([sizes, subsizes, starts]) = lists(*n, rest) =>
            {
                Self::subarray(sizes, subsizes, starts, numbered(&ORDERS, "order", *order)?, item()?)
            }
            (Combiner::Darray, [size, rank, n, rest @ .., order])
                if let Some([gsizes, kinds, dargs, psizes]) = lists(*n, rest) =>
            {
                let kinds = kinds
                    .iter()
                    .map(|&kind| numbered(&DISTRIBUTIONS, "distributions", kind))
                    .collect::<Result<Vec<_>>>()?;
                Self::darray(
                    *size,
                    *rank,
                    gsizes,
                    &kinds,
                    dargs,
                    psizes,
                    numbered(&ORDERS, "order", *order)?,
                    item()?,
                )
            }
            (Combiner::Resized, &[lb, extent]) => Self::resized(lb, extent, item()?),
            _ => Err(malformed()),
        }
    }
}

/// Splits `entries` into `N` lists of `n`, or returns `None` unless it has exactly `N * n`.
fn lists<const N: usize>(n: i64, entries: &[i64]) -> Option<[&[i64]; N]> {
    let n = usize::try_from(n).ok().filter(|n| n.checked_mul(N) == Some(entries.len()))?;
    Some(std::array::from_fn(|i| &entries[i * n..][..n]))
}

fn numbered<T: Copy>(choices: &[T], argument: &'static str, number: i64) -> Result<T> {
    let choice = usize::try_from(number).ok().and_then(|number| choices.get(number).copied());
    choice.ok_or_else(|| {
        Error::argument(argument, None, format!("has the value {number}; use 0 to {}", choices.len() - 1))
    })
}
