//! Some or all of the fields of each record in a slice.

use std::fmt;

use super::{Pack, Part, Selection, Unpack, signed};
use crate::datatype::{Contents, Datatype, Order};
use crate::error::{Error, Result};
use crate::limits::MAX_LIST_LEN;
use crate::memory::{Source, Target};

/// Packs and unpacks slices of `T`, and makes [`Selection`]s from them. Reuse this object: its compiled code is cached
/// in it.
///
/// `D` is the type of the data chosen from each record. To unpack, only `D` must be [`Unpack`], not all of `T`.
///
/// ```
/// use stridepack::{Pack, Records, Unpack, fields};
///
/// #[derive(Pack, Unpack, Clone, Default)]
/// struct Particle { position: [f64; 3], tag: u32, #[stridepack(skip)] name: String }
///
/// let mut particles = vec![Particle { tag: 7, ..Default::default() }; 10];
/// assert_eq!(Records::new()?.pack_to_vec(&particles)?.len(), 10 * 28);
///
/// let tags = fields!(Particle: tag)?;
/// tags.at([2, 5])?.unpack(&[20u32, 50], &mut particles)?;
/// let mut column = [0u32; 10];
/// tags.pack(&particles, &mut column)?;
/// assert_eq!(column[..6], [7, 7, 20, 7, 7, 50]);
/// # Ok::<(), stridepack::Error>(())
/// ```
pub struct Records<T, D = T> {
    one: Selection<T, D>,
    /// The members that `columns` makes arrays of, each with its offset in the record.
    members: Vec<(i64, Datatype)>,
}

impl<T: Pack> Records<T> {
    /// Selects every field that `T`'s [`Pack`] describes.
    pub fn new() -> Result<Self> {
        Self::described()
    }
}

impl<T, D> Records<T, D> {
    /// Selects the fields that `D` describes, where `D` is derived with `#[stridepack(remote = T)]`:
    /// `Records::<other::Point, PointFields>::described()`.
    pub fn described() -> Result<Self>
    where
        D: Pack<T>,
    {
        // SAFETY: the datatype comes from `Pack<T>`, whose contract is the one that `of` requires.
        unsafe { Self::of(D::datatype()?) }
    }

    /// # Safety
    /// The datatype must meet the contract of `Pack<T>` and, if `D` is `Unpack`, that of `Unpack` too.
    pub(super) unsafe fn of(datatype: Datatype) -> Result<Self> {
        // SAFETY: the caller guarantees that the datatype meets the contracts of `Pack` and `Unpack`, which `Selection`
        // needs.
        Ok(Self { members: members(&datatype), one: unsafe { Selection::new(datatype, 1)? } })
    }

    /// The datatype of one record.
    pub fn datatype(&self) -> &Datatype {
        self.one.datatype()
    }

    /// The bytes that `len` records pack to.
    pub fn packed_size(&self, len: usize) -> Result<usize> {
        self.one.committed.packed_size(len)
    }

    /// Packs every record into the start of `packed`, and returns the bytes written.
    #[inline]
    pub fn pack<'a>(&self, records: &'a [T], packed: impl Into<Target<'a>>) -> Result<usize> {
        self.one.committed.pack(records.len(), self.one.source(records), packed)
    }

    /// As [`pack`](Self::pack), into a new vector.
    pub fn pack_to_vec(&self, records: &[T]) -> Result<Vec<u8>> {
        self.one.committed.pack_to_vec(records.len(), self.one.source(records))
    }

    /// Unpacks into every record, and returns the bytes read. Fields that were not chosen are left unchanged.
    #[inline]
    pub fn unpack<'a>(&self, packed: impl Into<Source<'a>>, records: &'a mut [T]) -> Result<usize>
    where
        D: Unpack,
    {
        self.one.committed.unpack(records.len(), packed, self.one.target(records))
    }

    /// The first `len` records.
    pub fn first(&self, len: usize) -> Selection<T, D> {
        self.one.repeated(len)
    }

    /// The records at these indices, in this order.
    pub fn at(&self, indices: impl IntoIterator<Item = usize>) -> Result<Selection<T, D>> {
        self.select(Datatype::indexed_block(1, collect_indices(indices.into_iter())?, self.datatype())?)
    }

    /// The first `len` records as a struct of arrays: the first field of every record, then the second, and so on.
    pub fn columns(&self, len: usize) -> Result<Selection<T, D>> {
        let column =
            |(_, member): &(i64, Datatype)| Datatype::hvector(signed(len), 1, size_of::<T>() as i64, member);
        let columns = self.members.iter().map(column).collect::<Result<Vec<_>>>()?;
        let offsets: Vec<i64> = self.members.iter().map(|(offset, _)| *offset).collect();
        self.select(Datatype::structure(vec![1; columns.len()], offsets, columns)?)
    }

    /// A part of a [`Grid`](crate::Grid) of records.
    pub fn part<const N: usize>(&self, part: Part<N>) -> Result<Selection<T, D>> {
        let [sizes, lengths, starts] = [part.sizes, part.lengths, part.starts].map(|each| each.map(signed));
        match lengths.contains(&0) {
            true => Ok(self.first(0)),
            false => self.select(Datatype::subarray(&sizes, &lengths, &starts, Order::C, self.datatype())?),
        }
    }

    fn select(&self, members_of_records: Datatype) -> Result<Selection<T, D>> {
        // SAFETY: each caller builds the type from this record's members, displaced by whole records.
        unsafe { Selection::new(members_of_records, 1) }
    }
}

/// Collects a caller's indices. An iterator that is endless, or too long for memory, gives an error.
fn collect_indices(indices: impl Iterator<Item = usize>) -> Result<Vec<i64>> {
    let reserve = |list: &mut Vec<i64>, more: usize| {
        let len = list.len().saturating_add(more);
        if len > MAX_LIST_LEN {
            return Err(Error::LimitExceeded { what: "entries in one list", limit: MAX_LIST_LEN });
        }
        list.try_reserve(more)
            .map_err(|_| Error::OutOfMemory { bytes: len * size_of::<i64>(), purpose: "hold the indices" })
    };
    let mut list = Vec::new();
    reserve(&mut list, indices.size_hint().0)?;
    for index in indices {
        reserve(&mut list, 1)?;
        list.push(signed(index));
    }
    Ok(list)
}

/// Splits a record into columns, each with its offset: the fields of a struct or a tuple, or the elements of a short
/// array. Any other type is one column.
fn members(mut datatype: &Datatype) -> Vec<(i64, Datatype)> {
    use crate::datatype::Combiner::{Contiguous, Resized, Struct};
    const MAX_COLUMNS: i64 = 1 << 16;
    while let Contents { combiner: Resized, types: [inner], .. } = datatype.contents() {
        datatype = inner;
    }
    let contents = datatype.contents();
    match (contents.combiner, &contents.integers[..], contents.types) {
        (Struct, [_, lists @ ..], types) if lists[..types.len()].iter().all(|&length| length == 1) => {
            lists[types.len()..].iter().copied().zip(types.iter().cloned()).collect()
        }
        (Contiguous, &[count @ ..MAX_COLUMNS], [element])
            if element.as_predefined() != Some(crate::element::Predefined::Byte) =>
        {
            (0..count).map(|i| (i * element.extent(), element.clone())).collect()
        }
        _ => vec![(0, datatype.clone())],
    }
}

impl<T, D> Clone for Records<T, D> {
    fn clone(&self) -> Self {
        Self { one: self.one.clone(), members: self.members.clone() }
    }
}

impl<T, D> fmt::Debug for Records<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Records").field(self.datatype()).finish()
    }
}
