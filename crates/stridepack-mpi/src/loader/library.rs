//! The C library's own ways to find a symbol, which the `dlsym` that we export hides.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The C library's `dlsym`, which only a lookup by version tells from ours.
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
    // SAFETY: it is that function.
    unsafe { std::mem::transmute::<usize, Dlsym>(FOUND.load(Relaxed)) }
}

#[cfg(not(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn dlsym() -> Dlsym {
    libc::dlsym
}

/// Leaves the reason for a failure in `dlerror`.
pub(super) fn look_up_aloud(scope: *mut c_void, name: &CStr) -> usize {
    // SAFETY: the scope is a handle or one of the loader's pseudo-handles, and the name is a C string.
    let address = unsafe { dlsym()(scope, name.as_ptr()) };
    // `dlsym` takes its caller from its return address, so this must not become a jump.
    std::hint::black_box(address).expose_provenance()
}

fn look_up(scope: *mut c_void, name: &CStr) -> Option<usize> {
    Some(look_up_aloud(scope, name)).filter(|&address| address != 0).or_else(forget_failure)
}

/// It is not the program's to find in `dlerror`.
fn forget_failure<T>() -> Option<T> {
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

/// An object that was already loaded, held so that it stays.
pub struct Library(NonNull<c_void>);

// SAFETY: any thread may use the loader's handles.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads nothing, but waits for a load that is under way. The program's path is empty.
    pub fn hold(path: &CStr) -> Option<Self> {
        let path = if path.is_empty() { std::ptr::null() } else { path.as_ptr() };
        // SAFETY: the path is a C string or null, and no new code is loaded.
        let handle = unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        NonNull::new(handle).map(Self).or_else(forget_failure)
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
        // SAFETY: the caller's duty.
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
