//! Finds the host's symbols, whether or not its library was loaded into the global scope.

use std::ffi::CStr;
use std::sync::OnceLock;

use once_cell::race::OnceBox;

use super::library::{Library, after_us, first};
use super::objects;

/// The symbol by which a real MPI is recognised. A serial library's MPI stubs have no `PMPI_` names.
pub const MPI_MARKER: &CStr = c"PMPI_Finalized";

/// The first MPI to be loaded.
struct HostLibrary {
    /// The address of its [`MPI_MARKER`].
    address: usize,
    library: Library,
    is_global: bool,
}

static ORIGINAL_OF: OnceLock<fn(usize) -> Option<usize>> = OnceLock::new();

/// Lets [`next`] see past our own redirection of the host's symbols. `original_of` maps the address of one of our entry
/// points to the function that it replaced.
pub fn look_through(original_of: fn(usize) -> Option<usize>) {
    ORIGINAL_OF.get_or_init(|| original_of);
}

fn host() -> Option<&'static HostLibrary> {
    static FOUND: OnceBox<HostLibrary> = OnceBox::new();
    let search = || {
        let (address, path) =
            objects::find(|object| Some((object.export(MPI_MARKER)?.address, object.path().to_owned())))?;
        let is_global = after_us(MPI_MARKER) == Some(address);
        Some(Box::new(HostLibrary { address, library: Library::hold(&path)?, is_global }))
    };
    FOUND.get_or_try_init(|| search().ok_or(())).ok()
}

/// An address in the MPI library, if one is loaded. Finding the library also keeps it from being unloaded.
pub fn mpi_library() -> Option<usize> {
    Some(host()?.address)
}

/// The host's definition of a symbol, or that of a profiler that is interposed between us and the host.
pub fn next(name: &CStr) -> Option<usize> {
    let host = host()?;
    let found = host.is_global.then(|| after_us(name)).flatten().or_else(|| host.library.symbol(name))?;
    Some(ORIGINAL_OF.get().and_then(|original_of| original_of(found)).unwrap_or(found))
}

/// # Safety
/// `F` is a function pointer with the symbol's signature.
pub unsafe fn function<F>(name: &CStr) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller guarantees that `F` is a pointer to this function's type, and its size is asserted above.
    // `host` keeps the MPI library loaded.
    next(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

/// The address of a variable. If the program has a copy relocation for it, that copy is the one in use.
pub fn variable(name: &CStr) -> Option<usize> {
    first(name).or_else(|| next(name))
}
