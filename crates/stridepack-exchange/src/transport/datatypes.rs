//! Pieces as messages of the MPI's own datatypes, straight between the arrays.

use std::ffi::c_int;

use stridepack::internal::{MpiArgument, MpiLibrary, build_mpi_datatype};
use stridepack::{Combiner, Predefined};
use stridepack_host::{Address, Group, Handle, Host, address_of};

use crate::arrays::LocalArrays;
use crate::error::{Error, Result, mpi_call, mpi_failure};
use crate::pieces::Piece;

const TAG: c_int = 2;

/// One direction's messages between two ranks.
pub struct TypedMessages {
    pieces: Vec<(Piece, Handle)>,
    /// Those that have not ended, the earliest last.
    requests: Vec<Handle>,
    _types: OwnedTypes,
}

/// Builds types out of bytes, so that the two ends always match. It frees them when it is dropped.
struct OwnedTypes {
    host: &'static Host,
    handles: Vec<Handle>,
}

impl MpiLibrary for OwnedTypes {
    type Handle = Handle;
    type Error = Error;

    fn predefined(&mut self, element: Predefined) -> Result<Option<Handle>> {
        Ok((element == Predefined::Byte).then_some(self.host.packed))
    }

    /// A piece is small enough for its counts to fit an `int`.
    fn construct(
        &mut self,
        combiner: Combiner,
        arguments: &[MpiArgument],
        types: &[Handle],
    ) -> Result<Handle> {
        use MpiArgument::{Integer, List};
        let (mpi, mut made) = (&self.host.mpi, Handle::default());
        let mut listed = |mut lengths: Vec<c_int>, offsets: &[i64]| {
            let mut types = self.host.list_of(types.iter().copied().cycle().take(offsets.len()));
            let (count, offsets) = (offsets.len() as c_int, Address(offsets.as_ptr().cast_mut().cast()));
            // SAFETY: each list has `count` entries, and is only read.
            unsafe {
                (mpi.type_struct)(count, address_of(&mut lengths[..]), offsets, types.address(), &mut made)
            }
        };
        mpi_call(match (combiner, arguments) {
            (Combiner::Hindexed | Combiner::Struct, [List(lengths), List(offsets)]) => {
                listed(lengths.iter().map(|&length| length as c_int).collect(), offsets)
            }
            (Combiner::HindexedBlock, &[Integer(length), List(offsets)]) => {
                listed(vec![length as c_int; offsets.len()], offsets)
            }
            (Combiner::Contiguous, &[Integer(count)]) => {
                (mpi.type_contiguous)(count as c_int, types[0], &mut made)
            }
            (Combiner::Hvector, &[Integer(count), Integer(length), Integer(stride)]) => {
                (mpi.type_hvector)(count as c_int, length as c_int, stride, types[0], &mut made)
            }
            (Combiner::Resized, &[Integer(lb), Integer(extent)]) => {
                (mpi.type_resized)(types[0], lb, extent, &mut made)
            }
            _ => unreachable!("a piece of numbers has no {combiner:?}"),
        })?;
        self.handles.push(made);
        Ok(made)
    }

    fn bounds(&mut self, &handle: &Handle) -> Result<(i64, i64)> {
        let (mut lb, mut extent) = (0, 0);
        mpi_call((self.host.mpi.type_extent)(handle, &mut lb, &mut extent)).map(|()| (lb, extent))
    }
}

impl Drop for OwnedTypes {
    fn drop(&mut self) {
        if self.host.is_running() {
            self.handles.iter_mut().for_each(|handle| _ = (self.host.mpi.type_free)(handle));
        }
    }
}

impl TypedMessages {
    /// The most bytes in a piece.
    pub const CAPACITY: usize = 1 << 30;

    /// The pieces are of numbers.
    pub fn new(host: &'static Host, pieces: impl Iterator<Item = Piece>) -> Result<Self> {
        let mut types = OwnedTypes { host, handles: Vec::new() };
        let with_type = |piece: Piece| {
            let mut handle = build_mpi_datatype(piece.layout.datatype(), &mut types)?;
            mpi_call((host.mpi.type_commit)(&mut handle)).map(|()| (piece, handle))
        };
        Ok(Self {
            pieces: pieces.map(with_type).collect::<Result<_>>()?,
            requests: Vec::new(),
            _types: types,
        })
    }

    /// Starts to send or to receive them all.
    ///
    /// # Safety
    /// The arrays stay valid until they have all ended.
    pub unsafe fn post(
        &mut self,
        group: &Group,
        peer: usize,
        arrays: &LocalArrays,
        sends: bool,
    ) -> Result<()> {
        let call = if sends { group.host.mpi.isend } else { group.host.mpi.irecv };
        for (piece, datatype) in &self.pieces {
            let (origin, mut request) = (Address(piece.origin(arrays)), Handle::default());
            // SAFETY: the type names only elements of the piece's array.
            mpi_call(unsafe { call(origin, 1, *datatype, peer as c_int, TAG, group.comm, &mut request) })?;
            self.requests.push(request);
        }
        self.requests.reverse();
        Ok(())
    }

    pub fn have_ended(&mut self, host: &Host) -> Result<bool> {
        while let Some(request) = self.requests.last_mut()
            && host.test(request).map_err(mpi_failure)?
        {
            self.requests.pop();
        }
        Ok(self.requests.is_empty())
    }
}
