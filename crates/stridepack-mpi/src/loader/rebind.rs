//! Changes where other objects' imports of MPI functions lead, as they are loaded.
//!
//! - **Withdrawn.** A weak import, as mpi4py makes of `MPI_Send_c`, asks whether MPI has a function. Where only we
//!   have it, the answer is put back to no.
//! - **Diverted.** An object may have MPI functions of its own, such as a serial solver's stand-ins. Its imports are
//!   put back to those.
//! - **Redirected.** MPI's Fortran bindings call `PMPI_*`, which a preloaded library does not see. Pointed at our
//!   entries, they hand us calls whose handles and special addresses they have already converted, whatever the
//!   compiler. Only speed depends on this: completions are seen in any case.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::census::{Census, Member, Scope};
use super::fork::{self, ForkGuard};
use super::library::{Library, first};
use super::objects::{self, own_addresses};
use super::symbols::next;
use crate::settings::{Mode, SETTINGS};

const FORTRAN_BINDINGS: [&str; 4] = ["libmpi_mpifh", "libmpi_usempif08", "libmpifort", "libmpichfort"];

/// A few microseconds. Loading any library takes longer. A look takes the loader's lock, and costs more than a small
/// pack.
const CYCLES_BETWEEN_LOOKS: u64 = 8192;

/// Gives our entry for callers of a `PMPI_` function, if we have one.
type FindEntry = fn(&CStr) -> Option<usize>;

static FIND_ENTRY: OnceLock<FindEntry> = OnceLock::new();
/// The generation that has been rebound.
static REBOUND: AtomicU64 = AtomicU64::new(0);

/// Rebinds what the program has started with. `find_entry` says where the Fortran bindings' calls are to lead.
pub fn start(find_entry: FindEntry) {
    fork::register_handlers();
    rebind(Some(find_entry));
    FIND_ENTRY.get_or_init(|| find_entry);
}

/// Rebinds whatever has been loaded since the last call. Gives a number that changes with each load or unload.
#[inline]
pub fn refresh() -> u64 {
    let generation = objects::generation().number();
    if generation != REBOUND.load(Acquire) {
        rebind(FIND_ENTRY.get().copied());
        REBOUND.store(generation, Release);
    }
    generation
}

/// As [`refresh`], unless the last look was too recent for anything to have been loaded since.
#[inline]
pub fn refresh_if_due() -> u64 {
    static LAST_LOOK: AtomicU64 = AtomicU64::new(0);
    let now = cycles();
    if now.is_some_and(|now| now.wrapping_sub(LAST_LOOK.load(Acquire)) <= CYCLES_BETWEEN_LOOKS) {
        return REBOUND.load(Acquire);
    }
    let generation = refresh();
    LAST_LOOK.store(now.unwrap_or(0), Release);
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
    let census = Census::now();
    for (position, member) in census.importers() {
        let is_binding = Library::is_named(&member.path, &FORTRAN_BINDINGS);
        // Another library's constructor may call MPI before ours has run, so a binding is seen again until then.
        let is_new = member.diverted.get().is_none() || (is_binding && FIND_ENTRY.get().is_none());
        let Some(scope) = is_new.then(|| census.scope_of(position)).flatten() else { continue };
        withdraw(member, &scope);
        if let Some(find_entry) = find_entry.filter(|_| is_binding && SETTINGS.mode != Mode::Off) {
            redirect(member, &scope, find_entry);
        }
        let diverted = strays(member, &scope);
        // It is recorded first, for the sake of a call that is already on its way to us.
        let diverted = {
            let _guard = ForkGuard::new();
            member.diverted.get_or_init(|| diverted)
        };
        for import in &member.imports {
            if let Some(&(_, target)) = diverted.iter().find(|(name, _)| *name == import.name) {
                // SAFETY: the scope holds the object, and the target has the import's name.
                unsafe { import.point_at(target) };
            }
        }
    }
}

/// Only withdraws, which needs no search for the host, and so runs no library's constructor before its turn.
pub(super) fn withdraw_from_new_objects() {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let generation = objects::generation().number();
    // Until we have started, the caller may be a `malloc` that is looking for the real one.
    if FIND_ENTRY.get().is_none() || SEEN.swap(generation, Relaxed) == generation {
        return;
    }
    let census = Census::now();
    let is_new =
        |member: &Member| member.withdrawn.get().is_none() && member.imports.iter().any(|each| each.is_weak);
    for (position, member) in census.importers().filter(|(_, member)| is_new(member)) {
        census.scope_of(position).iter().for_each(|scope| withdraw(member, scope));
    }
}

fn withdraw(member: &Member, scope: &Scope) {
    for import in member.imports.iter().filter(|import| import.is_weak && member.withdrawn.get().is_none()) {
        // SAFETY: the scope holds the object, and the import is weak.
        unsafe {
            if own_addresses().contains(&import.target()) && scope.definition(&import.name).is_none() {
                import.point_at(0);
            }
        }
    }
    let _guard = ForkGuard::new();
    member.withdrawn.get_or_init(|| ());
}

fn redirect(binding: &Member, scope: &Scope, find_entry: FindEntry) {
    for import in binding.imports.iter().filter(|import| !import.is_weak) {
        if let Some(entry) = find_entry(&import.name)
            && scope.definition(&import.name).is_some_and(|own| Some(own) == next(&import.name))
        {
            // SAFETY: the scope holds the object, and the entry stands for the import's name.
            unsafe { import.point_at(entry) };
        }
    }
}

/// The imports that come to us, and that we would pass on to another function than the object's own choice.
fn strays(member: &Member, scope: &Scope) -> Vec<(CString, usize)> {
    let comes_to_us = |name: &CStr, target: usize| {
        // One that is bound lazily leads into its own object until its first call.
        let is_unbound =
            || member.span.contains(&target) && first(name).is_some_and(|at| own_addresses().contains(&at));
        own_addresses().contains(&target) || is_unbound()
    };
    let imports = member.imports.iter().filter(|_| !scope.is_global());
    // SAFETY: the scope holds the object.
    let ours = imports.filter(|import| comes_to_us(&import.name, unsafe { import.target() }));
    let own_choices = ours.filter_map(|import| Some((import.name.clone(), scope.definition(&import.name)?)));
    own_choices.filter(|(name, own)| next(name) != Some(*own)).collect()
}
