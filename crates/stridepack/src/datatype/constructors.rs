//! MPI's twelve constructors: each checks its arguments and works out its bounds.

use super::array::{self, Darray, Distribution, Order, Subarray};
use super::bounds::Bounds;
use super::{Constructor, Datatype, Lengths, Unit};
use crate::error::{Error, Result};
use crate::limits::MAX_LIST_LEN;

/// Arguments are MPI's, in MPI's order, less the counts that a list implies.
///
/// Every constructor refuses a negative count or length, lists of different lengths, a type whose size or
/// bounds overflow 64 bits, and one past the [`limits`](crate::limits).
impl Datatype {
    /// `count` consecutive items.
    pub fn contiguous(count: i64, item: impl Into<Self>) -> Result<Self> {
        let item = item.into();
        let bounds = item.block(not_negative("count", count)?)?;
        Self::derive(Constructor::Contiguous { count }, vec![item], bounds)
    }

    /// `count` blocks of `blocklength` items, whose starts are `stride` items apart.
    pub fn vector(count: i64, blocklength: i64, stride: i64, item: impl Into<Self>) -> Result<Self> {
        Self::in_steps(count, blocklength, stride, Unit::Items, item.into())
    }

    /// As [`vector`](Self::vector), with the stride in bytes.
    pub fn hvector(count: i64, blocklength: i64, stride: i64, item: impl Into<Self>) -> Result<Self> {
        Self::in_steps(count, blocklength, stride, Unit::Bytes, item.into())
    }

    /// Blocks with their own lengths, at displacements counted in items.
    pub fn indexed(
        blocklengths: impl Into<Vec<i64>>,
        displacements: impl Into<Vec<i64>>,
        item: impl Into<Self>,
    ) -> Result<Self> {
        Self::listed(Lengths::Each(blocklengths.into()), displacements.into(), Unit::Items, item.into())
    }

    /// As [`indexed`](Self::indexed), with the displacements in bytes.
    pub fn hindexed(
        blocklengths: impl Into<Vec<i64>>,
        displacements: impl Into<Vec<i64>>,
        item: impl Into<Self>,
    ) -> Result<Self> {
        Self::listed(Lengths::Each(blocklengths.into()), displacements.into(), Unit::Bytes, item.into())
    }

    /// Blocks of one length, at displacements counted in items.
    pub fn indexed_block(
        blocklength: i64,
        displacements: impl Into<Vec<i64>>,
        item: impl Into<Self>,
    ) -> Result<Self> {
        Self::listed(Lengths::All(blocklength), displacements.into(), Unit::Items, item.into())
    }

    /// As [`indexed_block`](Self::indexed_block), with the displacements in bytes.
    pub fn hindexed_block(
        blocklength: i64,
        displacements: impl Into<Vec<i64>>,
        item: impl Into<Self>,
    ) -> Result<Self> {
        Self::listed(Lengths::All(blocklength), displacements.into(), Unit::Bytes, item.into())
    }

    /// Blocks with their own lengths and types, at displacements in bytes: MPI's `struct`.
    pub fn structure(
        blocklengths: impl Into<Vec<i64>>,
        displacements: impl Into<Vec<i64>>,
        types: impl IntoIterator<Item: Into<Self>>,
    ) -> Result<Self> {
        let (lengths, displacements) = (blocklengths.into(), displacements.into());
        let types: Vec<Self> = types.into_iter().map(Into::into).collect();
        check_blocks(&lengths, &displacements)?;
        same_length("types", types.len(), "blocklengths", lengths.len())?;
        let mut bounds = Bounds::EMPTY;
        for ((&length, &displacement), item) in lengths.iter().zip(&displacements).zip(&types) {
            bounds = bounds.then(item.block(length)?.shifted(displacement.into())?)?;
        }
        Self::derive(Constructor::Struct { lengths, displacements }, types, bounds)
    }

    /// A box of `subsizes` items from `starts`, in an array of `sizes`. Its extent is the whole array's.
    pub fn subarray(
        sizes: &[i64],
        subsizes: &[i64],
        starts: &[i64],
        order: Order,
        item: impl Into<Self>,
    ) -> Result<Self> {
        let item = item.into();
        let subarray =
            Subarray { sizes: sizes.into(), subsizes: subsizes.into(), starts: starts.into(), order };
        subarray.validate()?;
        let bounds = array::bounds(&subarray.axes(), item.bounds())?;
        Self::derive(Constructor::Subarray(subarray), vec![item], bounds)
    }

    /// The share of process `rank`, among `size` in a row-major grid of `psizes`, of an array of `gsizes`.
    /// `dargs` are block sizes, or [`Distribution::DEFAULT_ARG`].
    #[allow(clippy::too_many_arguments, reason = "they are MPI's")]
    pub fn darray(
        size: i64,
        rank: i64,
        gsizes: &[i64],
        distributions: &[Distribution],
        dargs: &[i64],
        psizes: &[i64],
        order: Order,
        item: impl Into<Self>,
    ) -> Result<Self> {
        let item = item.into();
        let (gsizes, distributions) = (gsizes.into(), distributions.into());
        let darray =
            Darray { size, rank, gsizes, distributions, dargs: dargs.into(), psizes: psizes.into(), order };
        darray.validate()?;
        let bounds = array::bounds(&darray.axes(), item.bounds())?;
        Self::derive(Constructor::Darray(darray), vec![item], bounds)
    }

    /// An array of items, as NumPy and `ndarray` describe one: a length and a stride in bytes for each axis, the
    /// outermost first. The origin is its first item. It is a nest of [`hvector`](Self::hvector)s.
    pub fn strided(axes: &[(i64, i64)], item: impl Into<Self>) -> Result<Self> {
        axes.iter()
            .rev()
            .try_fold(item.into(), |inner, &(length, stride)| Self::hvector(length, 1, stride, inner))
    }

    /// The same data with another lower bound and extent.
    pub fn resized(lb: i64, extent: i64, item: impl Into<Self>) -> Result<Self> {
        let item = item.into();
        let bounds = item.bounds().resized(lb, extent)?;
        Self::derive(Constructor::Resized { lb, extent }, vec![item], bounds)
    }

    /// A new type with the same type map, as `MPI_Type_dup`. Each attribute's copy callback decides whether it is kept.
    pub fn dup(item: impl Into<Self>) -> Result<Self> {
        let item = item.into();
        let bounds = *item.bounds();
        Self::derive(Constructor::Dup, vec![item.clone()], bounds)
            .inspect(|copy| copy.copy_attributes_from(&item))
    }

    fn block(&self, length: i64) -> Result<Bounds> {
        self.bounds().repeated(length, self.extent().into())
    }

    fn in_steps(count: i64, length: i64, stride: i64, unit: Unit, item: Self) -> Result<Self> {
        not_negative("count", count)?;
        not_negative("blocklength", length)?;
        let bytes = i128::from(stride) * i128::from(unit.bytes(&item));
        let bounds = item.block(if count > 0 { length } else { 0 })?.repeated(count, bytes)?;
        Self::derive(Constructor::Vector { count, length, stride, unit }, vec![item], bounds)
    }

    fn listed(lengths: Lengths, displacements: Vec<i64>, unit: Unit, item: Self) -> Result<Self> {
        let bounds = match &lengths {
            Lengths::All(length) => {
                not_negative("blocklength", *length)?;
                check_list_len(displacements.len())?;
                let length = if displacements.is_empty() { 0 } else { *length };
                item.block(length)?.listed(&displacements, unit.bytes(&item))?
            }
            Lengths::Each(lengths) => {
                check_blocks(lengths, &displacements)?;
                item.bounds().in_blocks(lengths, &displacements, unit.bytes(&item))?
            }
        };
        Self::derive(Constructor::Indexed { lengths, displacements, unit }, vec![item], bounds)
    }
}

pub(crate) fn check_list_len(len: usize) -> Result<()> {
    if len > MAX_LIST_LEN {
        return Err(Error::LimitExceeded { what: "entries in one list", limit: MAX_LIST_LEN });
    }
    Ok(())
}

fn check_blocks(lengths: &[i64], displacements: &[i64]) -> Result<()> {
    check_list_len(lengths.len())?;
    same_length("displacements", displacements.len(), "blocklengths", lengths.len())?;
    all_not_negative("blocklengths", lengths)
}

fn negative(name: &'static str, index: Option<usize>, value: i64) -> Error {
    Error::argument(name, index, format!("is negative ({value}); it must be zero or more"))
}

fn not_negative(name: &'static str, value: i64) -> Result<i64> {
    if value < 0 { Err(negative(name, None, value)) } else { Ok(value) }
}

pub(super) fn all_not_negative(name: &'static str, values: &[i64]) -> Result<()> {
    // OR the sign bits together, so that the usual case, with no negative value, takes one branchless pass.
    if values.iter().fold(0, |bits, value| bits | value) >= 0 {
        return Ok(());
    }
    match values.iter().position(|&value| value < 0) {
        Some(i) => Err(negative(name, Some(i), values[i])),
        None => Ok(()),
    }
}

pub(super) fn same_length(name: &'static str, len: usize, other: &str, wanted: usize) -> Result<()> {
    if len == wanted {
        return Ok(());
    }
    let reason =
        format!("has length {len} but `{other}` has length {wanted}; the lists must be equally long");
    Err(Error::argument(name, None, reason))
}
