//! Symbol lookup through the C library's real `dlsym`, which the one that we export hides.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The C library's `dlsym`. It is found by symbol version, since a lookup by name alone would find ours.
#[cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn dlsym() -> Dlsym {
    const FIRST_VERSION: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
    static FOUND: AtomicUsize = AtomicUsize::new(0);
    if FOUND.load(Relaxed) == 0 {
        // SAFETY: the two are C strings.
        let address = unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), FIRST_VERSION.as_ptr()) };
        assert!(!address.is_null(), "every glibc has it");
        FOUND.store(address.expose_provenance(), Relaxed);
    }
    // SAFETY: the address is that of glibc's `dlsym`, which has this signature.
    unsafe { std::mem::transmute::<usize, Dlsym>(FOUND.load(Relaxed)) }
}

#[cfg(not(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn dlsym() -> Dlsym {
    libc::dlsym
}

/// Calls the real `dlsym`, and leaves the message of a failure for `dlerror` to return.
pub(super) fn look_up_keeping_error(scope: *mut c_void, name: &CStr) -> usize {
    // SAFETY: the scope is a handle or one of the loader's pseudo-handles, and the name is a C string.
    let address = unsafe { dlsym()(scope, name.as_ptr()) };
    // `dlsym` identifies its caller by the return address, so this must not become a tail call.
    std::hint::black_box(address).expose_provenance()
}

fn look_up(scope: *mut c_void, name: &CStr) -> Option<usize> {
    Some(look_up_keeping_error(scope, name)).filter(|&address| address != 0).or_else(clear_dlerror)
}

/// Clears the message of our own failed lookup, so that the program does not get it from `dlerror`.
fn clear_dlerror<T>() -> Option<T> {
    // SAFETY: this only clears a message.
    unsafe { libc::dlerror() };
    None
}

/// The first definition in the global scope, which may be ours.
pub(super) fn first(name: &CStr) -> Option<usize> {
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
// SAFETY: as above.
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

    pub(super) fn has_handle(&self, handle: *mut c_void) -> bool {
        self.0.as_ptr() == handle
    }

    /// A symbol of the object or of one that it needs.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        look_up(self.0.as_ptr(), name)
    }

    /// # Safety
    /// `F` is a function pointer with the symbol's signature, and is not called once the library has gone.
    pub unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: guaranteed by the caller.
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
