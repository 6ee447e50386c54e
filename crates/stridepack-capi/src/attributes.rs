//! Attributes on type handles. They are separate from the Rust library's because, as in MPI, their callbacks receive
//! the handle and may fail.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use engine::internal::{ForkSafeGuard, ForkSafeMutex};

use crate::arguments::{out, store_if_wanted};
use crate::handle::spk_type;
use crate::status::{Failure, Outcome, SPK_ERR_CALLBACK, guard};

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
pub struct spk_key {
    copy: spk_copy_attribute,
    delete: spk_delete_attribute,
    state: UserPointer,
}

#[derive(Clone, Copy)]
struct UserPointer(*mut c_void);

// SAFETY: the pointer is the user's, and is only ever handed back.
unsafe impl Send for UserPointer {}
// SAFETY: as above.
unsafe impl Sync for UserPointer {}

type Attribute = (Arc<spk_key>, UserPointer);

#[derive(Default)]
pub(crate) struct Attributes(ForkSafeMutex<Vec<Attribute>>);

fn check_callback(which: &str, status: c_int) -> Outcome {
    if status == 0 {
        Ok(())
    } else {
        Err(Failure::new(SPK_ERR_CALLBACK, &format!("an attribute's {which} callback returned {status}")))
    }
}

unsafe fn delete(owner: *const spk_type, (key, value): &Attribute) -> Outcome {
    // SAFETY: the user gave this callback for such arguments.
    key.delete
        .map_or(Ok(()), |delete| check_callback("delete", unsafe { delete(owner, key.state.0, value.0) }))
}

impl Attributes {
    /// Locks the list. Callbacks may use the type, so they must not run while the guard is held.
    fn lock(&self) -> ForkSafeGuard<'_, Vec<Attribute>> {
        self.0.lock()
    }

    fn get(&self, key: &Arc<spk_key>) -> Option<UserPointer> {
        self.lock().iter().find(|(known, _)| Arc::ptr_eq(known, key)).map(|&(_, value)| value)
    }

    /// Sets the key's value, or removes it for `None`. If the old value's delete callback fails, the old value is
    /// restored.
    unsafe fn replace(
        &self,
        owner: *const spk_type,
        key: Arc<spk_key>,
        value: Option<UserPointer>,
    ) -> Outcome {
        let exchange = |new: Option<UserPointer>| {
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
            check_callback("copy", unsafe { copy(owner, key.state.0, value.0, &mut copied, &mut keep) })?;
            other.lock().extend((keep != 0).then_some((key, UserPointer(copied))));
        }
        Ok(())
    }
}

unsafe fn retain_key(key: *const spk_key) -> Outcome<Arc<spk_key>> {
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
            Arc::into_raw(Arc::new(spk_key { copy: on_copy, delete: on_delete, state: UserPointer(state) }))
                .cast_mut(),
        );
        Ok(())
    })
}

/// Releases a key. Attributes that types still hold under it stay, and their callbacks still run. Null is ignored.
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
    // SAFETY: the caller vouches for the pointers.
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
    // SAFETY: the caller vouches for the handles.
    guard(|| unsafe { spk_type::resolve(r#type)?.attributes.replace(r#type, retain_key(key)?, None) })
}
