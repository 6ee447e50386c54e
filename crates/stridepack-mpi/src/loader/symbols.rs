//! Finds the host's symbols, whether or not its library was loaded into the global scope.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::census::Census;
use super::library::{Library, after_us, first};
use super::objects::{self, own_addresses};

/// Every MPI has it. A serial library's stand-ins for MPI have no profiling names.
const MARK_OF_AN_MPI: &CStr = c"PMPI_Finalized";

/// The first MPI to be loaded.
struct HostLibrary {
    /// Of its [`MARK_OF_AN_MPI`].
    address: usize,
    /// `None` if the program itself is linked with it.
    held: Option<Library>,
}

fn host() -> Option<&'static HostLibrary> {
    static FOUND: OnceBox<HostLibrary> = OnceBox::new();
    static MISSED_AT: AtomicU64 = AtomicU64::new(0);
    FOUND.get().or_else(|| {
        let generation = objects::generation().number();
        if MISSED_AT.load(Relaxed) == generation {
            return None;
        }
        let found = FOUND.get_or_try_init(|| search().map(Box::new).ok_or(()));
        found.inspect_err(|()| MISSED_AT.store(generation, Relaxed)).ok()
    })
}

fn search() -> Option<HostLibrary> {
    let census = Census::now();
    // Under Python, the only way to an MPI is by a module that needs it.
    let in_a_scope =
        || census.importers().find_map(|(position, _)| census.scope_of(position)?.definition(MARK_OF_AN_MPI));
    let address = after_us(MARK_OF_AN_MPI).or_else(in_a_scope)?;
    let position = census.position(address)?;
    let is_linked = census.scope_of(position)?.is_global();
    Some(HostLibrary {
        address,
        held: if is_linked { None } else { Some(Library::hold(&census.members[position].path)?) },
    })
}

/// An address in the MPI library.
pub fn mpi_library() -> Option<usize> {
    Some(host()?.address)
}

/// Whether every object finds the host, as it does when the program is linked with it.
pub(super) fn host_is_global() -> bool {
    host().is_some_and(|host| after_us(MARK_OF_AN_MPI) == Some(host.address))
}

/// The definition that the host's callers would have reached without us: a profiler's, or the host's.
pub fn next(name: &CStr) -> Option<usize> {
    after_us(name)
        .or_else(|| host()?.held.as_ref()?.symbol(name).filter(|address| !own_addresses().contains(address)))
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
    first(name).or_else(|| next(name))
}

pub fn program_addresses() -> Range<usize> {
    objects::collect(|object| Some(object.span())).into_iter().next().unwrap_or_default()
}
