//! Some or all of the fields of each record in a slice.

use std::fmt;

use super::{Pack, Part, Selection, Unpack, signed};
use crate::datatype::{Datatype, Order};
use crate::error::Result;
use crate::memory::{Source, Target};

/// Packs and unpacks slices of `T`, and makes [`Selection`]s from them. Keep it: it holds the kernels.
///
/// `D` stands for the data chosen from each record. Unpacking needs it, and not all of `T`, to be [`Unpack`].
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
    /// The parts that become columns, each with its offset.
    members: Vec<(i64, Datatype)>,
}

impl<T: Pack> Records<T> {
    /// All the data of each record.
    pub fn new() -> Result<Self> {
        Self::described()
    }
}

impl<T, D> Records<T, D> {
    /// The data that the stand-in `D` describes, as in `Records::<other::Point, PointFields>::described()`.
    pub fn described() -> Result<Self>
    where
        D: Pack<T>,
    {
        // SAFETY: `Pack` promises the same.
        unsafe { Self::of(D::datatype()?) }
    }

    /// # Safety
    /// The datatype is one that `Pack<T>` could give, and that `Unpack` could vouch for if `D` has it.
    pub(super) unsafe fn of(datatype: Datatype) -> Result<Self> {
        // SAFETY: the caller's duty.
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

    /// Unpacks into every record, leaving whatever was not chosen, and returns the bytes read.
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
        let indices: Vec<i64> = indices.into_iter().map(signed).collect();
        self.select(Datatype::indexed_block(1, indices, self.datatype())?)
    }

    /// The first `len` records as a struct of arrays: one field of them all, then the next field.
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
        // SAFETY: each caller names only this type's members, a whole number of records on.
        unsafe { Selection::new(members_of_records, 1) }
    }
}

/// The fields of a struct or a tuple, or the elements of a short array; otherwise the whole.
fn members(datatype: &Datatype) -> Vec<(i64, Datatype)> {
    use crate::datatype::Combiner::{Contiguous, Resized, Struct};
    const MOST_COLUMNS: i64 = 1 << 16;
    let contents = datatype.contents();
    match (contents.combiner, &contents.integers[..], contents.types) {
        (Resized, _, [inner]) => members(inner),
        (Struct, [_, lists @ ..], types) if lists[..types.len()].iter().all(|&length| length == 1) => {
            lists[types.len()..].iter().copied().zip(types.iter().cloned()).collect()
        }
        (Contiguous, &[count @ ..MOST_COLUMNS], [element])
            if element.as_predefined() != Some(crate::Predefined::Byte) =>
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
