//! Finds the host's symbols, whether or not its library was loaded into the global scope.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::library::{Library, after_us, first};
use super::link_map::LinkMap;
use super::objects::{self, own_addresses};

/// The symbol by which a real MPI is recognised. A serial library's MPI stubs have no `PMPI_` names.
const MPI_MARKER_SYMBOL: &CStr = c"PMPI_Finalized";

/// The first MPI to be loaded.
struct HostLibrary {
    /// The address of its [`MPI_MARKER_SYMBOL`].
    address: usize,
    /// Keeps it loaded. `None` if the program itself is linked with it.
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
    let link_map = LinkMap::now();
    // Under Python the MPI is not in the global scope, so look in the scope of each module that imports MPI functions.
    let in_a_scope = || {
        link_map
            .importers()
            .find_map(|(position, _)| link_map.scope_of(position)?.definition(MPI_MARKER_SYMBOL))
    };
    let address = after_us(MPI_MARKER_SYMBOL).or_else(in_a_scope)?;
    let position = link_map.position(address)?;
    let is_linked = link_map.scope_of(position)?.is_global();
    Some(HostLibrary {
        address,
        held: if is_linked { None } else { Some(Library::hold(&link_map.objects[position].path)?) },
    })
}

/// An address in the MPI library.
pub fn mpi_library() -> Option<usize> {
    Some(host()?.address)
}

/// Whether every object finds the host, as it does when the program is linked with it.
pub(super) fn host_is_global() -> bool {
    host().is_some_and(|host| after_us(MPI_MARKER_SYMBOL) == Some(host.address))
}

/// The definition that the host's callers would have reached without us: a profiler's, or the host's.
pub fn next(name: &CStr) -> Option<usize> {
    after_us(name)
        .or_else(|| host()?.held.as_ref()?.symbol(name).filter(|address| !own_addresses().contains(address)))
}

/// Whether ours is the first definition of a function in the global scope.
pub fn comes_to_us_first(name: &CStr) -> bool {
    first(name).is_some_and(|address| own_addresses().contains(&address))
}

/// # Safety
/// `F` is a function pointer with the symbol's signature.
pub unsafe fn function<F>(name: &CStr) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: guaranteed by the caller.
    next(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

/// The address of a variable. If the program has a copy relocation for it, that copy is the one in use.
pub fn variable(name: &CStr) -> Option<usize> {
    first(name).or_else(|| next(name))
}

pub fn program_addresses() -> Range<usize> {
    objects::collect(|object| Some(object.span())).into_iter().next().unwrap_or_default()
}
