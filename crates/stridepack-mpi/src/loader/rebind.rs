//! Rewrites other objects' imports of MPI functions as those objects are loaded. An import may be:
//!
//! - **Withdrawn.** A program tests a weak import to learn whether its MPI has a function, as mpi4py does with
//!   `MPI_Send_c`. If only we define the function, the import is reset to null.
//! - **Diverted.** An object may have MPI functions of its own, such as a serial solver's stubs. Its imports are
//!   pointed back at those.
//! - **Redirected.** MPI's Fortran bindings call `PMPI_*`, which a preloaded library does not see. Those imports are
//!   pointed at our entry points. We then get Fortran's calls with their handles and special addresses already
//!   translated to C, whatever the compiler. Only speed depends on this, since completions are seen in any case.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::fork::{self, ForkGuard};
use super::library::Library;
use super::link_map::{LinkMap, LoadedObject, LookupScope};
use super::objects::{self, own_addresses};
use super::symbols::{comes_to_us_first, next};
use crate::settings::{Mode, SETTINGS};

const FORTRAN_BINDINGS: [&str; 4] = ["libmpi_mpifh", "libmpi_usempif08", "libmpifort", "libmpichfort"];

/// The least time between two checks for new libraries: a few microseconds, which is less than loading any library
/// takes. A check takes the loader's lock, and costs more than a small pack.
const CYCLES_BETWEEN_CHECKS: u64 = 8192;

/// Returns our entry point for callers of a `PMPI_` function, if we have one.
type FindEntry = fn(&CStr) -> Option<usize>;

static FIND_ENTRY: OnceLock<FindEntry> = OnceLock::new();
/// The loader's generation at the last rebinding.
static REBOUND: AtomicU64 = AtomicU64::new(0);

/// Rebinds the objects that were loaded at startup. `find_entry` gives the targets for the Fortran bindings' imports.
pub fn start(find_entry: FindEntry) {
    fork::register_handlers();
    rebind(Some(find_entry));
    FIND_ENTRY.get_or_init(|| find_entry);
}

/// Rebinds whatever has been loaded since the last call. Returns a number that changes with each load or unload.
#[inline]
pub fn refresh() -> u64 {
    let generation = objects::generation().number();
    if generation != REBOUND.load(Acquire) {
        rebind(FIND_ENTRY.get().copied());
        REBOUND.store(generation, Release);
    }
    generation
}

/// Like [`refresh`], but does nothing if the last check was too recent for a library to have been loaded since.
#[inline]
pub fn refresh_if_due() -> u64 {
    static LAST_CHECK: AtomicU64 = AtomicU64::new(0);
    let now = cycles();
    if now.is_some_and(|now| now.wrapping_sub(LAST_CHECK.load(Acquire)) <= CYCLES_BETWEEN_CHECKS) {
        return REBOUND.load(Acquire);
    }
    let generation = refresh();
    LAST_CHECK.store(now.unwrap_or(0), Release);
    generation
}

#[inline(always)]
fn cycles() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the counter.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}

#[cold]
fn rebind(find_entry: Option<FindEntry>) {
    let link_map = LinkMap::now();
    for (position, object) in link_map.importers() {
        let is_binding = Library::is_named(&object.path, &FORTRAN_BINDINGS);
        // Another library's constructor may call MPI before ours has supplied `find_entry`. Until then, Fortran
        // bindings count as new each time.
        let is_new = object.diverted.get().is_none() || (is_binding && FIND_ENTRY.get().is_none());
        let Some(scope) = is_new.then(|| link_map.scope_of(position)).flatten() else { continue };
        withdraw(object, &scope);
        if let Some(find_entry) = find_entry.filter(|_| is_binding && SETTINGS.mode != Mode::Off) {
            redirect(object, &scope, find_entry);
        }
        let diverted = imports_to_divert(object, &scope);
        // Record the targets before rewriting the slots, so that a call that is already on its way to us can find them.
        let diverted = {
            let _guard = ForkGuard::new();
            object.diverted.get_or_init(|| diverted)
        };
        for import in &object.imports {
            if let Some(&(_, target)) = diverted.iter().find(|(name, _)| *name == import.name) {
                // SAFETY: the scope holds the object, and the target has the import's name.
                unsafe { import.point_at(target) };
            }
        }
    }
}

/// Withdraws the weak imports of new objects, and does no other rebinding. That needs no search for the host, which
/// could run a library's constructor too early.
pub(super) fn withdraw_from_new_objects() {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let generation = objects::generation().number();
    // Before our constructor has run, the caller may be a `malloc` wrapper that is looking for the real one, so do not
    // allocate.
    if FIND_ENTRY.get().is_none() || SEEN.swap(generation, Relaxed) == generation {
        return;
    }
    let link_map = LinkMap::now();
    let is_new = |object: &LoadedObject| {
        object.withdrawn.get().is_none() && object.imports.iter().any(|each| each.is_weak)
    };
    for (position, object) in link_map.importers().filter(|(_, object)| is_new(object)) {
        link_map.scope_of(position).iter().for_each(|scope| withdraw(object, scope));
    }
}

fn withdraw(object: &LoadedObject, scope: &LookupScope) {
    for import in object.imports.iter().filter(|import| import.is_weak && object.withdrawn.get().is_none()) {
        // SAFETY: the scope holds the object, and the import is weak.
        unsafe {
            if own_addresses().contains(&import.target()) && scope.definition(&import.name).is_none() {
                import.point_at(0);
            }
        }
    }
    let _guard = ForkGuard::new();
    object.withdrawn.get_or_init(|| ());
}

fn redirect(binding: &LoadedObject, scope: &LookupScope, find_entry: FindEntry) {
    for import in binding.imports.iter().filter(|import| !import.is_weak) {
        if let Some(entry) = find_entry(&import.name)
            && scope.definition(&import.name).is_some_and(|own| Some(own) == next(&import.name))
        {
            // SAFETY: the scope holds the object, and the entry stands for the import's name.
            unsafe { import.point_at(entry) };
        }
    }
}

/// The imports that are bound to us, but that without us would be bound to something other than the host. Each comes
/// with that definition.
fn imports_to_divert(object: &LoadedObject, scope: &LookupScope) -> Vec<(CString, usize)> {
    let comes_to_us = |name: &CStr, target: usize| {
        // Until its first call, a lazily bound import points into its own object's PLT.
        let is_unbound = || object.span.contains(&target) && comes_to_us_first(name);
        own_addresses().contains(&target) || is_unbound()
    };
    let imports = object.imports.iter().filter(|_| !scope.is_global());
    // SAFETY: the scope holds the object.
    let ours = imports.filter(|import| comes_to_us(&import.name, unsafe { import.target() }));
    let own_choices = ours.filter_map(|import| Some((import.name.clone(), scope.definition(&import.name)?)));
    own_choices.filter(|(name, own)| next(name) != Some(*own)).collect()
}
