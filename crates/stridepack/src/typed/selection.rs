//! A fixed choice of data from a slice of records.

use std::fmt;
use std::marker::PhantomData;

use super::{Invariant, Unpack};
use crate::committed::Committed;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::memory::{Source, Target};

/// Chosen fields of chosen records in a slice of `T`, made by [`Records`](crate::Records). Each call returns an error
/// if its slice is too short.
pub struct Selection<T, D = T> {
    pub(super) committed: Committed,
    pub(super) count: usize,
    types: Invariant<(T, D)>,
}

impl<T, D> Selection<T, D> {
    /// # Safety
    /// In any slice of `T`, the bytes that the items name must meet the contract of `Pack` and, if `D` is `Unpack`,
    /// that of `Unpack` too.
    pub(super) unsafe fn new(datatype: Datatype, count: usize) -> Result<Self> {
        Ok(Self { committed: datatype.commit()?, count, types: PhantomData })
    }

    /// Extends a selection of one record to the first `count` records.
    pub(super) fn repeated(&self, count: usize) -> Self {
        Self { count, ..self.clone() }
    }

    #[inline]
    pub(super) fn source<'a>(&self, records: &'a [T]) -> Source<'a> {
        // SAFETY: the contract of `new` makes the selected bytes initialised plain data, and the slice is borrowed.
        unsafe { Source::from_raw_parts(records.as_ptr().cast(), size_of_val(records)) }
    }

    #[inline]
    pub(super) fn target<'a>(&self, records: &'a mut [T]) -> Target<'a>
    where
        D: Unpack,
    {
        // SAFETY: with `D: Unpack`, the contract of `new` makes any value valid in the selected bytes. The slice is
        // borrowed exclusively.
        unsafe { Target::from_raw_parts(records.as_mut_ptr().cast(), size_of_val(records)) }
    }

    /// The datatype. The selection is [`count`](Self::count) items of it, from the start of the slice.
    pub fn datatype(&self) -> &Datatype {
        self.committed.datatype()
    }

    /// The number of items of [`datatype`](Self::datatype) in the selection.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The bytes that the selection packs to.
    pub fn packed_size(&self) -> Result<usize> {
        self.committed.packed_size(self.count)
    }

    /// Packs the selection into the start of `packed`, and returns the bytes written.
    #[inline]
    pub fn pack<'a>(&self, records: &'a [T], packed: impl Into<Target<'a>>) -> Result<usize> {
        self.committed.pack(self.count, self.source(records), packed)
    }

    /// As [`pack`](Self::pack), into a new vector.
    pub fn pack_to_vec(&self, records: &[T]) -> Result<Vec<u8>> {
        self.committed.pack_to_vec(self.count, self.source(records))
    }

    /// Unpacks into the selection, and returns the bytes read. The rest of the slice is left unchanged.
    #[inline]
    pub fn unpack<'a>(&self, packed: impl Into<Source<'a>>, records: &'a mut [T]) -> Result<usize>
    where
        D: Unpack,
    {
        self.committed.unpack(self.count, packed, self.target(records))
    }

    /// Copies the selection into a selection of another slice, as [`Committed::copy`] does.
    pub fn copy<U, E: Unpack>(&self, from: &[T], target: &Selection<U, E>, to: &mut [U]) -> Result<usize> {
        self.committed.copy(self.count, self.source(from), &target.committed, target.count, target.target(to))
    }

    /// Copies the selection into another selection of the same slice, as for the ghost cells of a periodic grid.
    pub fn copy_within<E: Unpack>(&self, target: &Selection<T, E>, records: &mut [T]) -> Result<usize> {
        self.committed.copy_within(self.count, 0, &target.committed, target.count, 0, target.target(records))
    }
}

impl<T, D> Clone for Selection<T, D> {
    fn clone(&self) -> Self {
        Self { committed: self.committed.clone(), ..*self }
    }
}

impl<T, D> fmt::Debug for Selection<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selection").field(&self.count).field(self.datatype()).finish()
    }
}
