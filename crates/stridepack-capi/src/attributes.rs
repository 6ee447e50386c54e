//! Attributes on handles. Unlike the Rust ones, their callbacks are given the handle and may fail, as MPI's.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::arguments::{out, store_if_wanted};
use crate::handle::spk_type;
use crate::status::{Failure, Outcome, SPK_ERR_CALLBACK, guard};

/// Called by `spk_type_dup`. To give the new type the attribute, sets `*copy`, and `*keep` to 1. Returns 0 on success.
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

/// A kind of attribute.
pub struct spk_key {
    copy: spk_copy_attribute,
    delete: spk_delete_attribute,
    state: Opaque,
}

#[derive(Clone, Copy)]
struct Opaque(*mut c_void);

// SAFETY: the pointer is the user's, and is only ever handed back.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

type Attribute = (Arc<spk_key>, Opaque);

#[derive(Default)]
pub(crate) struct Attributes(Mutex<Vec<Attribute>>);

fn succeeded(which: &str, status: c_int) -> Outcome {
    if status == 0 {
        Ok(())
    } else {
        Err(Failure::new(SPK_ERR_CALLBACK, &format!("an attribute's {which} callback returned {status}")))
    }
}

unsafe fn delete(owner: *const spk_type, (key, value): &Attribute) -> Outcome {
    // SAFETY: the user gave this callback for such arguments.
    key.delete.map_or(Ok(()), |delete| succeeded("delete", unsafe { delete(owner, key.state.0, value.0) }))
}

impl Attributes {
    /// Callbacks are never run while this is held, so they may use the type.
    fn lock(&self) -> MutexGuard<'_, Vec<Attribute>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Puts a value, or none, in the place of the key's. If the old one cannot be deleted, it stays.
    unsafe fn replace(&self, owner: *const spk_type, key: Arc<spk_key>, value: Option<Opaque>) -> Outcome {
        let exchange = |new: Option<Opaque>| {
            let mut all = self.lock();
            let old = all.iter().position(|(known, _)| Arc::ptr_eq(known, &key)).map(|at| all.remove(at));
            all.extend(new.map(|value| (key.clone(), value)));
            old
        };
        // SAFETY: the owner is live.
        exchange(value)
            .map_or(Ok(()), |old| unsafe { delete(owner, &old) }.inspect_err(|_| _ = exchange(Some(old.1))))
    }

    /// Deletes every attribute, the latest first, whatever the callbacks return.
    pub unsafe fn clear(&self, owner: *const spk_type) {
        for attribute in std::iter::from_fn(|| self.lock().pop()) {
            // SAFETY: the owner is still live.
            let _ = unsafe { delete(owner, &attribute) };
        }
    }

    pub unsafe fn copy_to(&self, owner: *const spk_type, other: &Self) -> Outcome {
        let all = self.lock().clone();
        for (key, value) in all {
            let (Some(copy), mut copied, mut keep) = (key.copy, std::ptr::null_mut(), 0) else { continue };
            // SAFETY: the user gave this callback for such arguments.
            succeeded("copy", unsafe { copy(owner, key.state.0, value.0, &mut copied, &mut keep) })?;
            other.lock().extend((keep != 0).then_some((key, Opaque(copied))));
        }
        Ok(())
    }
}

unsafe fn shared(key: *const spk_key) -> Outcome<Arc<spk_key>> {
    if key.is_null() {
        return Err(Failure::null("key"));
    }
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
        // SAFETY: the caller vouches for the pointer.
        let place = unsafe { out(key, "key") }?;
        place.write(
            Arc::into_raw(Arc::new(spk_key { copy: on_copy, delete: on_delete, state: Opaque(state) }))
                .cast_mut(),
        );
        Ok(())
    })
}

/// Releases a key. Values that types still hold under it are copied and deleted as before. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_key_free(key: *mut spk_key) {
    if !key.is_null() {
        // SAFETY: the caller gives up the reference that `spk_key_create` gave.
        drop(unsafe { Arc::from_raw(key) });
    }
}

/// Attaches a value to a type, deleting the one that the key had.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_set_attribute(
    r#type: *const spk_type,
    key: *const spk_key,
    value: *mut c_void,
) -> c_int {
    // SAFETY: the caller vouches for the handles.
    guard(|| unsafe {
        spk_type::resolve(r#type)?.attributes.replace(r#type, shared(key)?, Some(Opaque(value)))
    })
}

/// Sets `*found` to 1 or 0, and, if there is a value and `value` is not null, `*value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_get_attribute(
    r#type: *const spk_type,
    key: *const spk_key,
    value: *mut *mut c_void,
    found: *mut c_int,
) -> c_int {
    // SAFETY: the caller vouches for the pointers.
    guard(|| unsafe {
        let (key, all) = (shared(key)?, spk_type::resolve(r#type)?.attributes.lock());
        let attribute = all.iter().find(|(known, _)| Arc::ptr_eq(known, &key));
        out(found, "found")?.write(attribute.is_some().into());
        attribute.inspect(|(_, stored)| store_if_wanted(value, stored.0));
        Ok(())
    })
}

/// Deletes the value under a key, if there is one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_delete_attribute(r#type: *const spk_type, key: *const spk_key) -> c_int {
    // SAFETY: the caller vouches for the handles.
    guard(|| unsafe { spk_type::resolve(r#type)?.attributes.replace(r#type, shared(key)?, None) })
}
