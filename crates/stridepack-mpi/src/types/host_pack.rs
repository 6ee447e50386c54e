//! Runs the host's own `MPI_Pack`, for calibration and verification.

use std::ffi::c_int;

use stridepack_host::{Address, Buffer, SUCCESS, address_of};
use stridepack_stack::with_room_for;

use super::layout::TypeLayout;
use super::owned::OwnedType;

/// The datatype must be alive, which a handle of the program's is sure to be only until its call reaches the host.
pub fn pack_by_host(layout: &TypeLayout, items: Buffer, packed: &mut [u8]) -> Option<()> {
    let (host, levels) = (layout.host, layout.levels());
    let (count, len) = (c_int::try_from(items.count()).ok()?, c_int::try_from(packed.len()).ok()?);
    let packed = address_of(packed);
    // Always on the spare stack: MPICH's `MPI_Pack` needs over 64 KiB even for a flat vector.
    // SAFETY: the items are a `Buffer`'s, and `len` is the length of the slice.
    let pack = |origin, count, datatype| unsafe {
        with_room_for(usize::MAX, || {
            (host.mpi.pack)(origin, count, datatype, packed, len, &mut 0, host.comm_self)
        })
    };
    let code = if items.address() == Address::NULL {
        // MPICH 4.0 rejects `MPI_BOTTOM` here, so pack from a non-null address with a type that is shifted back.
        const SHIFT: i64 = 16;
        let shifted =
            OwnedType::structure(host, &[(count, -SHIFT, items.datatype())], levels)?.commit(host)?;
        pack(items.address().offset(SHIFT), 1, shifted.handle)
    } else {
        pack(items.address(), count, items.datatype())
    };
    (code == SUCCESS).then_some(())
}
