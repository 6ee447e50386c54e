//! Copies that change the type of their numbers.

use std::ffi::{c_int, c_void};

use engine::{Architecture, ByteOrder};

use crate::handle::spk_type;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, guard};

/// This machine's byte order.
pub const SPK_NATIVE_ENDIAN: c_int = 0;
/// The least significant byte comes first.
pub const SPK_LITTLE_ENDIAN: c_int = 1;
/// The most significant byte comes first.
pub const SPK_BIG_ENDIAN: c_int = 2;

fn byte_order(order: c_int) -> Outcome<ByteOrder> {
    match order {
        SPK_NATIVE_ENDIAN => Ok(Architecture::NATIVE.byte_order),
        SPK_LITTLE_ENDIAN => Ok(ByteOrder::Little),
        SPK_BIG_ENDIAN => Ok(ByteOrder::Big),
        _ => Err(Failure::new(
            SPK_ERR_ARGUMENT,
            &format!("{order} is not a byte order; use a constant such as SPK_BIG_ENDIAN"),
        )),
    }
}

/// As `spk_copy`, but converts each number to the kind that `to_type` holds, in the same pass. Each type holds one
/// kind: an integer, a one-byte bool, or a real or complex number of up to double precision. Any other type is
/// `SPK_ERR_SIGNATURE`. Integers wrap and reals round to the nearest. A real is truncated to an integer, saturating,
/// and a NaN gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cast(
    from_type: *const spk_type,
    from_count: usize,
    from: *const c_void,
    to_type: *const spk_type,
    to_count: usize,
    to: *mut c_void,
) -> c_int {
    // SAFETY: `spk_cast_in_orders` needs the live types and valid items that the header requires for this call.
    unsafe {
        spk_cast_in_orders(
            SPK_NATIVE_ENDIAN,
            SPK_NATIVE_ENDIAN,
            from_type,
            from_count,
            from,
            to_type,
            to_count,
            to,
        )
    }
}

/// As `spk_cast`, with each side's numbers in the byte order given for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cast_in_orders(
    from_order: c_int,
    to_order: c_int,
    from_type: *const spk_type,
    from_count: usize,
    from: *const c_void,
    to_type: *const spk_type,
    to_count: usize,
    to: *mut c_void,
) -> c_int {
    // SAFETY: the header requires live types, readable items at `from` and writable items at `to`. The cast itself
    // checks that they do not overlap.
    guard(|| unsafe {
        let orders = [byte_order(from_order)?, byte_order(to_order)?];
        let (reader, writer) = (spk_type::committed(from_type)?, spk_type::committed(to_type)?);
        let (source, target) = (reader.source(from_count, from)?, writer.target(to_count, to)?);
        reader.inner.cast_in_orders(orders, from_count, source, &writer.inner, to_count, target)?;
        Ok(())
    })
}
