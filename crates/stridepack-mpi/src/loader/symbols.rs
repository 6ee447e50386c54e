//! Finds MPI's symbols, whether or not its library was loaded into the global scope.

use std::ffi::CStr;
use std::ops::Range;

use once_cell::race::OnceBox;

use super::objects::{self, Library, look_up};

/// The first library that leads to an MPI. Under Python that is the only way to one.
fn local_scope() -> Option<&'static Library> {
    static FOUND: OnceBox<Library> = OnceBox::new();
    let search = || {
        let paths = objects::paths();
        let mut libraries =
            paths.iter().filter(|path| !path.is_empty()).filter_map(|path| Library::hold(path));
        libraries.find(|library| library.symbol(c"MPI_Comm_rank").is_some()).map(Box::new).ok_or(())
    };
    FOUND.get_or_try_init(search).ok()
}

pub(super) fn own_addresses() -> Range<usize> {
    objects::span_around(own_addresses as *const () as usize)
}

/// The definition that a caller would have reached without us: a profiler's, or the host's.
pub fn next(name: &CStr) -> Option<usize> {
    look_up(libc::RTLD_NEXT, name)
        .or_else(|| local_scope()?.symbol(name).filter(|address| !own_addresses().contains(address)))
}

/// # Safety
/// `F` is a function pointer with the symbol's signature.
pub unsafe fn function<F>(name: &CStr) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller's duty.
    next(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

/// The copy of a variable that is in use, which is the program's where it has one.
pub fn variable(name: &CStr) -> Option<usize> {
    look_up(libc::RTLD_DEFAULT, name).or_else(|| next(name))
}

/// An address in the MPI library.
pub fn mpi_library() -> Option<usize> {
    next(c"PMPI_Type_size_x")
}

/// The addresses of the program and of the MPI library. No derived type lies in either.
pub fn static_data() -> [Range<usize>; 2] {
    let program = objects::collect(|object| Some(object.span())).into_iter().next().unwrap_or_default();
    [program, mpi_library().map(objects::span_around).unwrap_or_default()]
}
