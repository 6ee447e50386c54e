//! The C library. `include/stridepack.h` declares it, and states each function's duties.

#![allow(
    non_camel_case_types,
    clippy::missing_safety_doc,
    reason = "the names and the duties are the header's"
)]

mod status;

use std::ffi::{CStr, c_char, c_int, c_void};

use engine::{Committed, Datatype, Source, Target};

use crate::status::{Failure, Outcome, SPK_ERR_NOTATION, guard};

/// A datatype.
pub struct spk_type(Committed);

/// Reads a type from its notation. The result is committed; release it with `spk_type_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_parse(notation: *const c_char, out: *mut *mut spk_type) -> c_int {
    guard(|| {
        if notation.is_null() || out.is_null() {
            return Err(Failure::null(if out.is_null() { "out" } else { "notation" }));
        }
        // SAFETY: the caller passes a terminated string.
        let text = unsafe { CStr::from_ptr(notation) }.to_str();
        let text = text.map_err(|error| {
            Failure::new(SPK_ERR_NOTATION, &format!("the notation is not UTF-8: {error}"))
        })?;
        let handle = Box::new(spk_type(Datatype::parse(text)?.commit()?));
        // SAFETY: the caller passes a place for the handle.
        unsafe { out.write(Box::into_raw(handle)) };
        Ok(())
    })
}

/// Releases a type. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_free(r#type: *mut spk_type) {
    if !r#type.is_null() {
        // SAFETY: the caller gives up a handle that `spk_type_parse` made.
        drop(unsafe { Box::from_raw(r#type) });
    }
}

#[inline(always)]
unsafe fn committed<'a>(
    handle: *const spk_type,
    packed: *const c_void,
    len: usize,
) -> Outcome<&'a Committed> {
    if packed.is_null() && len > 0 {
        return Err(Failure::null("packed"));
    }
    // SAFETY: the caller passes null or a live handle.
    unsafe { handle.as_ref() }.map(|handle| &handle.0).ok_or_else(|| Failure::null("type"))
}

/// Gathers `count` items, whose origin is `base`, into `packed`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_pack(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    packed: *mut c_void,
    packed_len: usize,
) -> c_int {
    // SAFETY: the caller vouches for the handle, the items and the buffer.
    guard(|| unsafe {
        committed(r#type, packed, packed_len)?.pack(
            count,
            Source::from_raw(base.cast()),
            Target::from_raw_parts(packed.cast(), packed_len),
        )?;
        Ok(())
    })
}

/// Scatters `count` items from `packed` to the origin `base`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_unpack(
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    base: *mut c_void,
) -> c_int {
    // SAFETY: the caller vouches for the handle, the items and the buffer.
    guard(|| unsafe {
        committed(r#type, packed, packed_len)?.unpack(
            count,
            Source::from_raw_parts(packed.cast(), packed_len),
            Target::from_raw(base.cast()),
        )?;
        Ok(())
    })
}
