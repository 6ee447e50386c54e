//! The attributes of one handle, and the running of their callbacks. `Owner` is the type that the handle points to.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use engine::internal::{ForkSafeGuard, ForkSafeMutex};

use crate::status::{Failure, Outcome, SPK_ERR_CALLBACK};

type CopyCallback<Owner> =
    unsafe extern "C" fn(*const Owner, *mut c_void, *mut c_void, *mut *mut c_void, *mut c_int) -> c_int;
type DeleteCallback<Owner> = unsafe extern "C" fn(*const Owner, *mut c_void, *mut c_void) -> c_int;

pub(crate) struct Key<Owner> {
    pub copy: Option<CopyCallback<Owner>>,
    pub delete: Option<DeleteCallback<Owner>>,
    pub state: UserPointer,
}

#[derive(Clone, Copy)]
pub(crate) struct UserPointer(pub *mut c_void);

// SAFETY: the pointer is the user's, and is only ever handed back.
unsafe impl Send for UserPointer {}
// SAFETY: as above.
unsafe impl Sync for UserPointer {}

type Attribute<Owner> = (Arc<Key<Owner>>, UserPointer);

pub(crate) struct Attributes<Owner>(ForkSafeMutex<Vec<Attribute<Owner>>>);

fn check_callback(which: &str, status: c_int) -> Outcome {
    if status == 0 {
        Ok(())
    } else {
        Err(Failure::new(SPK_ERR_CALLBACK, &format!("an attribute's {which} callback returned {status}")))
    }
}

unsafe fn delete<Owner>(owner: *const Owner, (key, value): &Attribute<Owner>) -> Outcome {
    // SAFETY: the user registered this callback with the key, and it gets back the user's own state and value. The
    // caller passes a live `owner`.
    key.delete
        .map_or(Ok(()), |delete| check_callback("delete", unsafe { delete(owner, key.state.0, value.0) }))
}

impl<Owner> Attributes<Owner> {
    pub fn new() -> Self {
        Self(ForkSafeMutex::new(Vec::new()))
    }

    /// Locks the list. Callbacks may use the type, so they must not run while the guard is held.
    fn lock(&self) -> ForkSafeGuard<'_, Vec<Attribute<Owner>>> {
        self.0.lock()
    }

    pub fn get(&self, key: &Arc<Key<Owner>>) -> Option<UserPointer> {
        self.lock().iter().find(|(known, _)| Arc::ptr_eq(known, key)).map(|&(_, value)| value)
    }

    /// Sets the key's value, or removes it for `None`. If the old value's delete callback fails, the old value is
    /// restored.
    pub unsafe fn replace(
        &self,
        owner: *const Owner,
        key: Arc<Key<Owner>>,
        value: Option<UserPointer>,
    ) -> Outcome {
        let exchange = |new: Option<UserPointer>| {
            let mut all = self.lock();
            let old = all.iter().position(|(known, _)| Arc::ptr_eq(known, &key)).map(|at| all.remove(at));
            all.extend(new.map(|value| (key.clone(), value)));
            old
        };
        // SAFETY: the caller passes a live `owner`, which the delete callback may use.
        exchange(value)
            .map_or(Ok(()), |old| unsafe { delete(owner, &old) }.inspect_err(|_| _ = exchange(Some(old.1))))
    }

    /// Deletes every attribute, the latest first, whatever the callbacks return.
    pub unsafe fn clear(&self, owner: *const Owner) {
        for attribute in std::iter::from_fn(|| self.lock().pop()) {
            // SAFETY: the owner is still live.
            let _ = unsafe { delete(owner, &attribute) };
        }
    }

    pub unsafe fn copy_to(&self, owner: *const Owner, other: &Self) -> Outcome {
        let all = self.lock().clone();
        for (key, value) in all {
            let (Some(copy), mut copied, mut keep) = (key.copy, std::ptr::null_mut(), 0) else { continue };
            // SAFETY: the user registered this callback with the key, and it gets back the user's own state and value.
            // The caller passes a live `owner`, and both outputs are locals.
            check_callback("copy", unsafe { copy(owner, key.state.0, value.0, &mut copied, &mut keep) })?;
            other.lock().extend((keep != 0).then_some((key, UserPointer(copied))));
        }
        Ok(())
    }
}
