//! Counts the references to a type handle, and frees it after the last.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use crate::arguments::free_boxed;
use crate::handle::{FIRST_POINTER, spk_type};
use crate::integer_handles;
use crate::status::guard;

/// Adds a reference to a type. Release it with one more call of `spk_type_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_retain(r#type: *const spk_type) -> c_int {
    // SAFETY: the caller passes a constant or a live handle.
    guard(|| unsafe { spk_type::resolve(r#type) }.map(|object| _ = object.references.fetch_add(1, Relaxed)))
}

/// Releases a reference. Releasing the last one deletes the type's attributes and frees it; types and cursors made from
/// it stay valid. Null and predefined types are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_free(r#type: *mut spk_type) {
    // SAFETY: the caller gives up one reference to a live handle, and only the last of them frees it.
    guard(|| unsafe {
        if r#type.addr() >= FIRST_POINTER && (*r#type).references.fetch_sub(1, AcqRel) == 1 {
            // A delete callback may retain and free the handle that it is given. A huge count keeps that from freeing
            // it twice.
            (*r#type).references.store(usize::MAX / 2, Relaxed);
            (*r#type).attributes.clear(r#type);
            integer_handles::release(&*r#type);
            free_boxed(r#type);
        }
        Ok(())
    });
}
