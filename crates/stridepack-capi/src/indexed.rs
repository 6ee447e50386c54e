//! Gathering and scattering by indices that are given with the call.

use std::ffi::{c_int, c_void};

use engine::{Class, Indices};

use crate::arguments::{array, packed_source, packed_target};
use crate::handle::spk_type;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, guard};
use crate::transfer::{SPK_REPLACE, operation};

pub(crate) unsafe fn index_list<'a>(
    index_type: *const spk_type,
    len: usize,
    start: *const c_void,
) -> Outcome<Indices<'a>> {
    // SAFETY: the caller passes a live handle, and `len` aligned integers of that type.
    unsafe {
        let datatype = spk_type::committed(index_type)?.inner.datatype();
        Ok(match datatype.as_predefined().map(|integer| (integer.class(), integer.size())) {
            Some((Class::Signed, 1)) => array::<i8>(start.cast(), len, "indices")?.into(),
            Some((Class::Unsigned, 1)) => array::<u8>(start.cast(), len, "indices")?.into(),
            Some((Class::Signed, 2)) => array::<i16>(start.cast(), len, "indices")?.into(),
            Some((Class::Unsigned, 2)) => array::<u16>(start.cast(), len, "indices")?.into(),
            Some((Class::Signed, 4)) => array::<i32>(start.cast(), len, "indices")?.into(),
            Some((Class::Signed, 8)) => array::<i64>(start.cast(), len, "indices")?.into(),
            Some((Class::Unsigned, 4)) => array::<u32>(start.cast(), len, "indices")?.into(),
            Some((Class::Unsigned, 8)) => array::<u64>(start.cast(), len, "indices")?.into(),
            _ => {
                let message =
                    format!("`index_type` is {datatype:.2}; use an integer of 8 to 64 bits, such as SPK_INT");
                return Err(Failure::new(SPK_ERR_ARGUMENT, &message));
            }
        })
    }
}

/// Packs the items at `indices`, out of the `count` items at `base`; item `i` is `i` extents from `base`. There are
/// `index_count` indices of `index_type`, a predefined integer of 8 to 64 bits. No datatype is built from them, so they
/// may change with each call. They must not overlap the bytes written. An index out of range is `SPK_ERR_INDEX`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_pack_at(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    index_type: *const spk_type,
    index_count: usize,
    indices: *const c_void,
    packed: *mut c_void,
    packed_len: usize,
) -> c_int {
    // SAFETY: the header requires live types, readable items, `index_count` aligned indices, and `packed_len` writable
    // bytes that overlap neither.
    guard(|| unsafe {
        let (committed, indices) =
            (spk_type::committed(r#type)?, index_list(index_type, index_count, indices)?);
        committed.inner.pack_at(
            count,
            committed.source(count, base)?,
            indices,
            packed_target(packed, packed_len)?,
        )?;
        Ok(())
    })
}

/// The reverse of `spk_pack_at`. If an index is repeated, the last item for it wins.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_unpack_at(
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    index_type: *const spk_type,
    index_count: usize,
    indices: *const c_void,
    base: *mut c_void,
) -> c_int {
    // SAFETY: `spk_accumulate_at` needs the valid types, buffers and indices that the header requires for this call.
    unsafe {
        spk_accumulate_at(
            SPK_REPLACE,
            r#type,
            count,
            packed,
            packed_len,
            index_type,
            index_count,
            indices,
            base,
        )
    }
}

/// As `spk_unpack_at`, but combines each element with the one in memory, in the order of the indices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_accumulate_at(
    op: c_int,
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    index_type: *const spk_type,
    index_count: usize,
    indices: *const c_void,
    base: *mut c_void,
) -> c_int {
    // SAFETY: the header requires live types, `packed_len` readable bytes, `index_count` aligned indices, and writable
    // items that overlap neither.
    guard(|| unsafe {
        let (committed, indices) =
            (spk_type::committed(r#type)?, index_list(index_type, index_count, indices)?);
        let (packed, items) = (packed_source(packed, packed_len)?, committed.target(count, base)?);
        committed.inner.accumulate_at(operation(op)?, count, packed, indices, items)?;
        Ok(())
    })
}
