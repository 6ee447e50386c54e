//! Symbol lookup through `dlsym`.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

fn look_up(scope: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the scope is a handle or one of the loader's pseudo-handles, and the name is a C string.
    let address = unsafe { libc::dlsym(scope, name.as_ptr()) };
    Some(address.expose_provenance()).filter(|&address| address != 0).or_else(clear_dlerror)
}

/// Clears the message of our own failed lookup, so that the program does not get it from `dlerror`.
fn clear_dlerror<T>() -> Option<T> {
    // SAFETY: this only clears a message.
    unsafe { libc::dlerror() };
    None
}

/// The first definition in the global scope.
pub fn first(name: &CStr) -> Option<usize> {
    look_up(libc::RTLD_DEFAULT, name)
}

/// The first definition in the global scope that comes after ours.
pub fn after_us(name: &CStr) -> Option<usize> {
    look_up(libc::RTLD_NEXT, name)
}

/// A reference to an object that was already loaded, which keeps it from being unloaded.
pub struct Library(NonNull<c_void>);

// SAFETY: any thread may use the loader's handles.
unsafe impl Send for Library {}
// SAFETY: a shared `Library` only calls `dlsym`, which is thread-safe.
unsafe impl Sync for Library {}

impl Library {
    /// Takes a reference to the object at `path`, or to the program if that is empty. It loads nothing, but waits for a
    /// load that is under way.
    pub fn hold(path: &CStr) -> Option<Self> {
        let path = if path.is_empty() { std::ptr::null() } else { path.as_ptr() };
        // SAFETY: the path is a C string or null, and no new code is loaded.
        let handle = unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        NonNull::new(handle).map(Self).or_else(clear_dlerror)
    }

    /// Looks up a symbol in the object and its dependencies.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        look_up(self.0.as_ptr(), name)
    }

    /// # Safety
    /// `F` is a function pointer with the symbol's signature, and is not called once the library has gone.
    pub unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the caller guarantees that `F` is a pointer to this function's type, and its size is asserted above.
        self.symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    pub fn file_name(path: &CStr) -> &[u8] {
        path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    pub fn is_named(path: &CStr, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| Self::file_name(path).starts_with(prefix.as_bytes()))
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle came from `dlopen`.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}
