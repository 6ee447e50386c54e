//! A function that we intercept.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// One of our entry points, and the function that it stands in for.
pub struct Entry {
    pub name: &'static CStr,
    function: *const (),
    /// It is set before any caller can find the entry point.
    original: AtomicUsize,
}

// SAFETY: the pointer is a function's, and never changes.
unsafe impl Sync for Entry {}

pub struct Intercept {
    /// Forwards to the next `MPI_X`, which is a profiler's if one was preloaded after us.
    pub mpi: Entry,
    /// Forwards to the host's `PMPI_X`.
    pub pmpi: Entry,
    /// If not, `PMPI_X` stays the host's own.
    pub(super) takes_pmpi_name: bool,
    /// Some other library, or the program, has its own definition of either name.
    pub(super) is_wrapped: AtomicBool,
}

impl Entry {
    /// `name` is terminated by a NUL.
    pub const fn new(name: &'static [u8], function: *const ()) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name) else { panic!("a name ends with a zero") };
        Self { name, function, original: AtomicUsize::new(0) }
    }

    pub fn address(&self) -> usize {
        self.function.expose_provenance()
    }

    #[inline(always)]
    pub fn original(&self) -> usize {
        self.original.load(Relaxed)
    }

    pub(super) fn forward_to(&self, original: usize) {
        self.original.store(original, Relaxed);
    }
}

impl Intercept {
    /// `name` is the function's `PMPI_` name, terminated by a NUL.
    pub const fn new(name: &'static str, [mpi, pmpi]: [*const (); 2], takes_pmpi_name: bool) -> Self {
        Self {
            mpi: Entry::new(name.as_bytes().split_at(1).1, mpi),
            pmpi: Entry::new(name.as_bytes(), pmpi),
            takes_pmpi_name,
            is_wrapped: AtomicBool::new(false),
        }
    }
}
