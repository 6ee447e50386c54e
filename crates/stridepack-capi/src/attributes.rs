//! Attributes on type handles. They are separate from the Rust library's because, as in MPI, their callbacks receive
//! the handle and may fail.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use crate::arguments::{out, store_if_wanted};
use crate::attribute_list::{Key, UserPointer};
use crate::handle::spk_type;
use crate::status::{Failure, Outcome, guard};

/// Called by `spk_type_dup`. To give the new type the attribute, store its value in `*copy` and set `*keep` to 1.
/// Return 0 on success.
pub type spk_copy_attribute = Option<
    unsafe extern "C" fn(
        original: *const spk_type,
        state: *mut c_void,
        value: *mut c_void,
        copy: *mut *mut c_void,
        keep: *mut c_int,
    ) -> c_int,
>;

/// Called when a value is replaced or deleted, or its type is freed. Returns 0 on success.
pub type spk_delete_attribute =
    Option<unsafe extern "C" fn(r#type: *const spk_type, state: *mut c_void, value: *mut c_void) -> c_int>;

/// Identifies one attribute and holds its callbacks, like an MPI keyval.
// Opaque: a pointer to it is really an `Arc<Key<spk_type>>`.
pub struct spk_key {
    _opaque: [u8; 0],
}

unsafe fn retain_key(key: *const spk_key) -> Outcome<Arc<Key<spk_type>>> {
    if key.is_null() {
        return Err(Failure::null("key"));
    }
    let key = key.cast::<Key<spk_type>>();
    // SAFETY: the caller passes a key that `spk_key_create` made and that is not yet freed.
    unsafe {
        Arc::increment_strong_count(key);
        Ok(Arc::from_raw(key))
    }
}

/// Makes a key. Either callback may be null; `state` is passed to both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_key_create(
    on_copy: spk_copy_attribute,
    on_delete: spk_delete_attribute,
    state: *mut c_void,
    key: *mut *mut spk_key,
) -> c_int {
    guard(|| {
        // SAFETY: the C caller passes null or a place for the new handle, and null is refused before anything is
        // written.
        let place = unsafe { out(key, "key") }?;
        let new = Arc::new(Key { copy: on_copy, delete: on_delete, state: UserPointer(state) });
        place.write(Arc::into_raw(new).cast_mut().cast());
        Ok(())
    })
}

/// Releases a key. Attributes already set with it remain, and their callbacks still run. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_key_free(key: *mut spk_key) {
    if !key.is_null() {
        // SAFETY: the caller gives up the reference that `spk_key_create` gave.
        drop(unsafe { Arc::from_raw(key.cast::<Key<spk_type>>()) });
    }
}

/// Attaches a value to a type, deleting any earlier value under the same key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_set_attribute(
    r#type: *const spk_type,
    key: *const spk_key,
    value: *mut c_void,
) -> c_int {
    // SAFETY: the C caller passes a live type and a live key.
    guard(|| unsafe {
        spk_type::resolve(r#type)?.attributes.replace(r#type, retain_key(key)?, Some(UserPointer(value)))
    })
}

/// Looks up an attribute. Sets `*found` to 1 or 0, and stores the attribute in `*value` if it is found and `value` is
/// not null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_get_attribute(
    r#type: *const spk_type,
    key: *const spk_key,
    value: *mut *mut c_void,
    found: *mut c_int,
) -> c_int {
    // SAFETY: the C caller passes a live type and key, and outputs that are null or writable.
    guard(|| unsafe {
        let key = retain_key(key)?;
        let stored = spk_type::resolve(r#type)?.attributes.get(&key);
        out(found, "found")?.write(stored.is_some().into());
        stored.inspect(|stored| store_if_wanted(value, stored.0));
        Ok(())
    })
}

/// Deletes the value under a key, if there is one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_delete_attribute(r#type: *const spk_type, key: *const spk_key) -> c_int {
    // SAFETY: the C caller passes a live type and a live key.
    guard(|| unsafe { spk_type::resolve(r#type)?.attributes.replace(r#type, retain_key(key)?, None) })
}
