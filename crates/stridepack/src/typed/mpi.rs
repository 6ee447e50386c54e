//! Selections as buffers of the `mpi` crate.

use std::ffi::{c_int, c_void};

use foldhash::HashMap;
use mpi::datatype::{
    AsDatatype, Buffer, BufferMut, Collection, DatatypeRef, Equivalence, Pointer, PointerMut,
};
use mpi::datatype::{UncommittedUserDatatype, UserDatatype};
use mpi::ffi::{self, MPI_Aint, MPI_Datatype};
use mpi::raw::{AsRaw, FromRaw};

use super::{Selection, Unpack, signed};
use crate::datatype::{Class, Combiner, Datatype, Predefined};
use crate::error::{Error, Result};

/// A [`Selection`] with its MPI datatype, to send or receive in place. Drop it before MPI is finalised.
pub struct MpiSelection<T, D = T> {
    selection: Selection<T, D>,
    datatype: UserDatatype,
    count: c_int,
}

/// What [`MpiSelection::of`] gives: an `mpi::datatype::Buffer`.
pub struct MpiBuffer<'a, T, D>(&'a MpiSelection<T, D>, &'a [T]);

/// What [`MpiSelection::of_mut`] gives: an `mpi::datatype::BufferMut`.
pub struct MpiBufferMut<'a, T, D>(&'a MpiSelection<T, D>, &'a mut [T]);

impl<T, D> Selection<T, D> {
    /// Builds the MPI datatype with the same type map. MPI must have been initialised.
    pub fn to_mpi(&self) -> Result<MpiSelection<T, D>> {
        let mut builder = Builder::default();
        let built = builder.build(self.datatype())?;
        // SAFETY: the handle is a type that the builder keeps alive.
        let datatype = UserDatatype::contiguous(1, &unsafe { DatatypeRef::from_raw(built) });
        Ok(MpiSelection { selection: self.clone(), datatype, count: narrow(signed(self.count))? })
    }
}

impl<T, D> MpiSelection<T, D> {
    /// The selection of a slice, to send.
    pub fn of<'a>(&'a self, records: &'a [T]) -> Result<MpiBuffer<'a, T, D>> {
        let selection = &self.selection;
        selection.committed.admit(selection.count, &selection.source(records).region, false)?;
        Ok(MpiBuffer(self, records))
    }

    /// The selection of a slice, to receive into.
    pub fn of_mut<'a>(&'a self, records: &'a mut [T]) -> Result<MpiBufferMut<'a, T, D>>
    where
        D: Unpack,
    {
        let selection = &self.selection;
        selection.committed.admit(selection.count, &selection.target(records).region, true)?;
        Ok(MpiBufferMut(self, records))
    }
}

macro_rules! describe {
    ($($buffer:ident)*) => {$(
        // SAFETY: the buffer's constructor checked this many items of this type against its slice.
        unsafe impl<T, D> Collection for $buffer<'_, T, D> {
            fn count(&self) -> c_int {
                self.0.count
            }
        }

        // SAFETY: as above.
        unsafe impl<'a, T, D> AsDatatype for $buffer<'a, T, D> {
            type Out = &'a UserDatatype;

            fn as_datatype(&self) -> Self::Out {
                &self.0.datatype
            }
        }
    )*};
}

describe!(MpiBuffer MpiBufferMut);

// SAFETY: the slice is borrowed, and the bytes named are plain data.
unsafe impl<T, D> Pointer for MpiBuffer<'_, T, D> {
    fn pointer(&self) -> *const c_void {
        self.1.as_ptr().cast()
    }
}

// SAFETY: the slice is borrowed exclusively, and `of_mut` required that the bytes named take any value.
unsafe impl<T, D> PointerMut for MpiBufferMut<'_, T, D> {
    fn pointer_mut(&mut self) -> *mut c_void {
        self.1.as_mut_ptr().cast()
    }
}

// SAFETY: as for its parts.
unsafe impl<T, D> Buffer for MpiBuffer<'_, T, D> {}
// SAFETY: as for its parts.
unsafe impl<T, D> BufferMut for MpiBufferMut<'_, T, D> {}

fn narrow(number: i64) -> Result<c_int> {
    let reason = || format!("holds the count {number}, which is too large for MPI's `int`; send it in parts");
    number.try_into().map_err(|_| Error::argument("selection", None, reason()))
}

#[derive(Default)]
struct Builder {
    built: HashMap<usize, MPI_Datatype>,
    alive: Vec<UncommittedUserDatatype>,
}

impl Builder {
    /// A type with our bounds, whatever padding MPI would have added.
    fn build(&mut self, datatype: &Datatype) -> Result<MPI_Datatype> {
        if let Some(&built) = self.built.get(&datatype.identity()) {
            return Ok(built);
        }
        let data = match datatype.as_predefined() {
            Some(element) => self.element(element),
            None => self.derived(datatype)?,
        };
        let (lb, extent) = (datatype.lb() as MPI_Aint, datatype.extent() as MPI_Aint);
        // SAFETY: `data` is a type, and the result is ours to free.
        let built = self.create(|new| unsafe { ffi::MPI_Type_create_resized(data, lb, extent, new) });
        self.built.insert(datatype.identity(), built);
        Ok(built)
    }

    fn create(&mut self, constructor: impl FnOnce(*mut MPI_Datatype) -> c_int) -> MPI_Datatype {
        let mut new = u8::equivalent_datatype().as_raw();
        assert_eq!(constructor(&mut new), 0, "MPI could not make a datatype");
        // SAFETY: the constructor has just made it.
        self.alive.push(unsafe { UncommittedUserDatatype::from_raw(new) });
        new
    }

    fn element(&mut self, element: Predefined) -> MPI_Datatype {
        let (unit, count) = match (element.class(), element.size()) {
            (Class::Signed, 1) => (i8::equivalent_datatype(), 1),
            (Class::Signed, 2) => (i16::equivalent_datatype(), 1),
            (Class::Signed, 4) => (i32::equivalent_datatype(), 1),
            (Class::Signed, 8) => (i64::equivalent_datatype(), 1),
            (Class::Unsigned, 2) => (u16::equivalent_datatype(), 1),
            (Class::Unsigned, 4) => (u32::equivalent_datatype(), 1),
            (Class::Unsigned, 8) => (u64::equivalent_datatype(), 1),
            (Class::Float, 4) => (f32::equivalent_datatype(), 1),
            (Class::Float, 8) => (f64::equivalent_datatype(), 1),
            (Class::Complex, 8) => (f32::equivalent_datatype(), 2),
            (Class::Complex, 16) => (f64::equivalent_datatype(), 2),
            (Class::Logical, 1) => (bool::equivalent_datatype(), 1),
            (_, size) => (u8::equivalent_datatype(), size as c_int),
        };
        let [(first, _), (second, offset)] = match element.members() {
            Some(members) => members,
            // SAFETY: the unit is a predefined type.
            None => return self.create(|new| unsafe { ffi::MPI_Type_contiguous(count, unit.as_raw(), new) }),
        };
        let types = [self.element(first), self.element(second)];
        self.structure(&[1, 1], &[0, offset], &types)
    }

    fn structure(&mut self, lengths: &[c_int], offsets: &[i64], types: &[MPI_Datatype]) -> MPI_Datatype {
        let (count, offsets) = (types.len() as c_int, offsets.as_ptr().cast());
        // SAFETY: the lists are equally long, and the handles are types.
        self.create(|new| unsafe {
            ffi::MPI_Type_create_struct(count, lengths.as_ptr(), offsets, types.as_ptr(), new)
        })
    }

    fn derived(&mut self, datatype: &Datatype) -> Result<MPI_Datatype> {
        let contents = datatype.contents();
        let types = contents.types.iter().map(|each| self.build(each)).collect::<Result<Vec<_>>>()?;
        let ints = |list: &[i64]| list.iter().copied().map(narrow).collect::<Result<Vec<_>>>();
        let unit = contents.types.first().map_or(0, Datatype::extent);
        let in_bytes =
            matches!(contents.combiner, Combiner::Hvector | Combiner::Hindexed | Combiner::HindexedBlock);
        let bytes = |number: i64| if in_bytes { number } else { number.wrapping_mul(unit) };
        let (lengths, offsets): (_, Vec<i64>) = match (contents.combiner, &contents.integers[..]) {
            (Combiner::Dup | Combiner::Resized, _) => return Ok(types[0]),
            (Combiner::Contiguous, count) => (ints(count)?, vec![0]),
            (Combiner::Vector | Combiner::Hvector, &[count, length, stride]) => {
                return self.strided(count, length, bytes(stride), types[0]);
            }
            (Combiner::Indexed | Combiner::Hindexed, [n, lists @ ..]) => {
                let (lengths, offsets) = lists.split_at(*n as usize);
                (ints(lengths)?, offsets.iter().copied().map(bytes).collect())
            }
            (Combiner::IndexedBlock | Combiner::HindexedBlock, [_, length, offsets @ ..]) => {
                (vec![narrow(*length)?; offsets.len()], offsets.iter().copied().map(bytes).collect())
            }
            (Combiner::Struct, [_, lists @ ..]) => {
                let (lengths, offsets) = lists.split_at(types.len());
                return Ok(self.structure(&ints(lengths)?, offsets, &types));
            }
            (Combiner::Subarray, [n, lists @ .., 0]) => {
                let (n, mut part, mut pitch, mut offset) = (*n as usize, types[0], unit, 0);
                for axis in (0..n).rev() {
                    part = self.strided(lists[n + axis], 1, pitch, part)?;
                    (offset, pitch) = (offset + lists[2 * n + axis] * pitch, pitch * lists[axis]);
                }
                return Ok(self.structure(&[1], &[offset], &[part]));
            }
            (other, _) => {
                return Err(Error::argument(
                    "selection",
                    None,
                    format!("holds a {other:?} that cannot be given to MPI; pack it instead"),
                ));
            }
        };
        let (count, offsets) = (lengths.len() as c_int, offsets.as_ptr().cast());
        // SAFETY: the lists are equally long, and the handle is a type.
        Ok(self.create(|new| unsafe {
            ffi::MPI_Type_create_hindexed(count, lengths.as_ptr(), offsets, types[0], new)
        }))
    }

    fn strided(&mut self, count: i64, length: i64, stride: i64, item: MPI_Datatype) -> Result<MPI_Datatype> {
        let (count, length) = (narrow(count)?, narrow(length)?);
        // SAFETY: the handle is a type.
        Ok(self.create(|new| unsafe {
            ffi::MPI_Type_create_hvector(count, length, stride as MPI_Aint, item, new)
        }))
    }
}
