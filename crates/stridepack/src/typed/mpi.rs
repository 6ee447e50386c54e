//! Selections as buffers of the `mpi` crate.

use std::ffi::{c_int, c_void};

use mpi::datatype::{
    AsDatatype, Buffer, BufferMut, Collection, DatatypeRef, Equivalence, Pointer, PointerMut,
};
use mpi::datatype::{UncommittedUserDatatype, UserDatatype};
use mpi::ffi::{self, MPI_Aint, MPI_Datatype};
use mpi::raw::{AsRaw, FromRaw};

use super::{Selection, Unpack, signed};
use crate::datatype::mpi_export::{MpiArgument, MpiLibrary, build_mpi_datatype};
use crate::datatype::{Combiner, Order};
use crate::element::{Class, Predefined};
use crate::error::{Error, Result};

/// A [`Selection`] with its MPI datatype, to send or receive in place. Drop it before MPI is finalised.
pub struct MpiSelection<T, D = T> {
    selection: Selection<T, D>,
    datatype: UserDatatype,
    count: c_int,
}

/// An `mpi::datatype::Buffer`, returned by [`MpiSelection::of`].
pub struct MpiBuffer<'a, T, D>(&'a MpiSelection<T, D>, &'a [T]);

/// An `mpi::datatype::BufferMut`, returned by [`MpiSelection::of_mut`].
pub struct MpiBufferMut<'a, T, D>(&'a MpiSelection<T, D>, &'a mut [T]);

impl<T, D> Selection<T, D> {
    /// Builds the MPI datatype with the same type map. MPI must have been initialised.
    pub fn to_mpi(&self) -> Result<MpiSelection<T, D>> {
        let mut library = Rsmpi::default();
        let built = build_mpi_datatype(self.datatype(), &mut library)?;
        // SAFETY: the handle is a type that `library` keeps alive.
        let datatype = UserDatatype::contiguous(1, &unsafe { DatatypeRef::from_raw(built) });
        Ok(MpiSelection { selection: self.clone(), datatype, count: to_int(signed(self.count))? })
    }
}

impl<T, D> MpiSelection<T, D> {
    /// Applies the selection to a slice, giving a send buffer.
    pub fn of<'a>(&'a self, records: &'a [T]) -> Result<MpiBuffer<'a, T, D>> {
        let selection = &self.selection;
        selection.committed.check_items(selection.count, &selection.source(records).region, false)?;
        Ok(MpiBuffer(self, records))
    }

    /// Applies the selection to a slice, giving a receive buffer.
    pub fn of_mut<'a>(&'a self, records: &'a mut [T]) -> Result<MpiBufferMut<'a, T, D>>
    where
        D: Unpack,
    {
        let selection = &self.selection;
        selection.committed.check_items(selection.count, &selection.target(records).region, true)?;
        Ok(MpiBufferMut(self, records))
    }
}

macro_rules! impl_count_and_datatype {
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

impl_count_and_datatype!(MpiBuffer MpiBufferMut);

// SAFETY: the slice is borrowed, and `Pack` guarantees that the selected bytes are initialised plain data.
unsafe impl<T, D> Pointer for MpiBuffer<'_, T, D> {
    fn pointer(&self) -> *const c_void {
        self.1.as_ptr().cast()
    }
}

// SAFETY: the slice is borrowed exclusively, and `of_mut` requires `Unpack`, so any value is valid in the selected
// bytes.
unsafe impl<T, D> PointerMut for MpiBufferMut<'_, T, D> {
    fn pointer_mut(&mut self) -> *mut c_void {
        self.1.as_mut_ptr().cast()
    }
}

// SAFETY: the pointer, the count and the datatype above describe the same checked slice.
unsafe impl<T, D> Buffer for MpiBuffer<'_, T, D> {}
// SAFETY: as for `Buffer`.
unsafe impl<T, D> BufferMut for MpiBufferMut<'_, T, D> {}

fn to_int(number: i64) -> Result<c_int> {
    let reason = || format!("holds the count {number}, which is too large for MPI's `int`; send it in parts");
    number.try_into().map_err(|_| Error::argument("selection", None, reason()))
}

/// Makes datatype calls through the `mpi` crate. Dropping it frees the types that it made.
#[derive(Default)]
struct Rsmpi {
    owned: Vec<UncommittedUserDatatype>,
}

impl MpiLibrary for Rsmpi {
    type Handle = MPI_Datatype;
    type Error = Error;

    fn predefined(&mut self, element: Predefined) -> Result<Option<MPI_Datatype>> {
        let equivalent = match (element.class(), element.size()) {
            (Class::Signed, 1) => i8::equivalent_datatype(),
            (Class::Signed, 2) => i16::equivalent_datatype(),
            (Class::Signed, 4) => i32::equivalent_datatype(),
            (Class::Signed, 8) => i64::equivalent_datatype(),
            (Class::Unsigned | Class::Byte, 1) => u8::equivalent_datatype(),
            (Class::Unsigned, 2) => u16::equivalent_datatype(),
            (Class::Unsigned, 4) => u32::equivalent_datatype(),
            (Class::Unsigned, 8) => u64::equivalent_datatype(),
            (Class::Float, 4) => f32::equivalent_datatype(),
            (Class::Float, 8) => f64::equivalent_datatype(),
            (Class::Logical, 1) => bool::equivalent_datatype(),
            _ => return Ok(None),
        };
        Ok(Some(equivalent.as_raw()))
    }

    fn construct(
        &mut self,
        combiner: Combiner,
        arguments: &[MpiArgument],
        types: &[MPI_Datatype],
    ) -> Result<MPI_Datatype> {
        use MpiArgument::{Integer, List};
        let ints = |list: &[i64]| list.iter().copied().map(to_int).collect::<Result<Vec<_>>>();
        // No list is longer than `MAX_LIST_LEN`, which fits an `int`.
        let len = |list: &[i64]| list.len() as c_int;
        let addresses = |list: &[i64]| list.as_ptr().cast::<MPI_Aint>();
        let mut handle = u8::equivalent_datatype().as_raw();
        let new = &raw mut handle;
        // SAFETY: the handles are live types, the lists of one constructor are equally long, and `MPI_Aint` has 64
        // bits on every supported target. Each temporary list lives until its call returns.
        let status = unsafe {
            match (combiner, arguments, types) {
                (Combiner::Dup, [], &[item]) => ffi::MPI_Type_dup(item, new),
                (Combiner::Contiguous, &[Integer(count)], &[item]) => {
                    ffi::MPI_Type_contiguous(to_int(count)?, item, new)
                }
                (Combiner::Vector, &[Integer(count), Integer(length), Integer(stride)], &[item]) => {
                    ffi::MPI_Type_vector(to_int(count)?, to_int(length)?, to_int(stride)?, item, new)
                }
                (Combiner::Hvector, &[Integer(count), Integer(length), Integer(stride)], &[item]) => {
                    ffi::MPI_Type_create_hvector(
                        to_int(count)?,
                        to_int(length)?,
                        stride as MPI_Aint,
                        item,
                        new,
                    )
                }
                (Combiner::Indexed, &[List(lengths), List(at)], &[item]) => {
                    ffi::MPI_Type_indexed(len(at), ints(lengths)?.as_ptr(), ints(at)?.as_ptr(), item, new)
                }
                (Combiner::Hindexed, &[List(lengths), List(at)], &[item]) => {
                    ffi::MPI_Type_create_hindexed(len(at), ints(lengths)?.as_ptr(), addresses(at), item, new)
                }
                (Combiner::IndexedBlock, &[Integer(length), List(at)], &[item]) => {
                    ffi::MPI_Type_create_indexed_block(
                        len(at),
                        to_int(length)?,
                        ints(at)?.as_ptr(),
                        item,
                        new,
                    )
                }
                (Combiner::HindexedBlock, &[Integer(length), List(at)], &[item]) => {
                    ffi::MPI_Type_create_hindexed_block(len(at), to_int(length)?, addresses(at), item, new)
                }
                (Combiner::Struct, &[List(lengths), List(at)], _) => ffi::MPI_Type_create_struct(
                    len(at),
                    ints(lengths)?.as_ptr(),
                    addresses(at),
                    types.as_ptr(),
                    new,
                ),
                (
                    Combiner::Subarray,
                    &[List(sizes), List(subsizes), List(starts), MpiArgument::Order(order)],
                    &[item],
                ) => {
                    let order = if order == Order::C { ffi::MPI_ORDER_C } else { ffi::MPI_ORDER_FORTRAN };
                    ffi::MPI_Type_create_subarray(
                        len(sizes),
                        ints(sizes)?.as_ptr(),
                        ints(subsizes)?.as_ptr(),
                        ints(starts)?.as_ptr(),
                        order as c_int,
                        item,
                        new,
                    )
                }
                (Combiner::Resized, &[Integer(lb), Integer(extent)], &[item]) => {
                    ffi::MPI_Type_create_resized(item, lb as MPI_Aint, extent as MPI_Aint, new)
                }
                _ => {
                    let reason = format!("holds a {combiner:?} that cannot be given to MPI; pack it instead");
                    return Err(Error::argument("selection", None, reason));
                }
            }
        };
        assert_eq!(status, 0, "MPI could not make a datatype");
        // SAFETY: the constructor has just made the handle, and nothing else frees it.
        self.owned.push(unsafe { UncommittedUserDatatype::from_raw(handle) });
        Ok(handle)
    }

    fn bounds(&mut self, &handle: &MPI_Datatype) -> Result<(i64, i64)> {
        let (mut lb, mut extent): (MPI_Aint, MPI_Aint) = (0, 0);
        // SAFETY: the handle is a live type, and both outputs point to locals.
        let status = unsafe { ffi::MPI_Type_get_extent(handle, &raw mut lb, &raw mut extent) };
        assert_eq!(status, 0, "MPI could not give a datatype's extent");
        Ok((lb as _, extent as _))
    }
}
