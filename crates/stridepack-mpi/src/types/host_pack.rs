//! Runs the host's own `MPI_Pack`, for calibration and verification.

use std::ffi::c_int;

use stridepack_stack::with_room_for;

use super::layout::Layout;
use super::owned::OwnedType;
use crate::arguments::{Address, Buffer, SUCCESS};

/// # Safety
/// The items can be read, `len` bytes can be written at `packed`, and the datatype is alive. A handle of the program's
/// is sure to be alive only until its call reaches the host, after which any thread may free it.
pub unsafe fn pack_by_host(layout: &Layout, items: Buffer, packed: Address, len: usize) -> Option<()> {
    let (host, levels) = (layout.host, layout.levels());
    let (count, len) = (c_int::try_from(items.count).ok()?, c_int::try_from(len).ok()?);
    // Always on the spare stack: MPICH's `MPI_Pack` needs over 64 KiB even for a flat vector.
    // SAFETY: guaranteed by the caller.
    let pack = |origin, count, datatype| unsafe {
        with_room_for(usize::MAX, || {
            (host.mpi.pack)(origin, count, datatype, packed, len, &mut 0, host.comm_self)
        })
    };
    let code = if items.address == Address::NULL {
        // MPICH 4.0 rejects `MPI_BOTTOM` here, so pack from a non-null address with a type that is shifted back.
        const SHIFT: i64 = 16;
        let shifted = OwnedType::structure(host, &[(count, -SHIFT, items.datatype)], levels)?.commit(host)?;
        pack(items.address.offset(SHIFT), 1, shifted.handle)
    } else {
        pack(items.address, count, items.datatype)
    };
    (code == SUCCESS).then_some(())
}
