//! Redirects the host's functions, and ScaLAPACK's, to our entry points as soon as they are loaded.

use std::ffi::{CStr, CString};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use stridepack_host::dynamic::objects::{self, Object};
use stridepack_host::dynamic::{Library, MPI_MARKER, after_us, first, fork};

use super::imports::{self, imports};
use super::intercept::{Entry, Intercept};
use super::patch::overwrite;

const FORTRAN_BINDINGS: [&str; 4] = ["libmpi_mpifh", "libmpi_usempif08", "libmpifort", "libmpichfort"];

/// Libraries such as COSTA define the routines that we serve, but only ScaLAPACK itself has this one too.
pub const SCALAPACK_MARKER: &CStr = c"numroc_";
const SERVED_ROUTINE: &CStr = c"pdgemr2d_";

static HAS_UNSEEN_ROUTE: AtomicBool = AtomicBool::new(false);

/// Whether every call of an intercepted function is sure to reach us.
#[inline]
pub fn sees_every_route() -> bool {
    !HAS_UNSEEN_ROUTE.load(Relaxed)
}

/// Whether a profiler, or the program, has its own definition of any of these functions.
pub fn is_any_wrapped<'a>(mut intercepts: impl Iterator<Item = &'a Intercept>) -> bool {
    intercepts.any(|intercept| intercept.is_wrapped.load(Relaxed))
}

/// A definition whose callers are to reach an entry point instead.
struct Redirection {
    name: &'static CStr,
    definition: usize,
    entry: &'static Entry,
}

/// Attaches to the first MPI, if there is one, to any Fortran bindings of it, and to the first ScaLAPACK. `is_in_time` says
/// that no code of the newly loaded objects has run yet, so that none can have copied the address of a host's function.
///
/// # Safety
/// The loader is initialising an object. It then holds its lock, and has relocated everything that it lists.
pub unsafe fn attach(
    intercepts: impl Iterator<Item = &'static Intercept> + Clone,
    routines: &[&'static Entry],
    is_in_time: bool,
) {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let generation = objects::generation();
    if SEEN.swap(generation, Relaxed) == generation || !imports::CAN_BE_LISTED {
        return;
    }
    let mpis = objects::collect(|object| object.export(MPI_MARKER).map(|_| object.span()));
    // The calls of a program that is linked statically with its MPI cannot be seen.
    let Some(host) = mpis.first().filter(|&host| *host != objects::program_addresses()) else { return };
    let ours = objects::span_around(sees_every_route as *const () as usize);
    if definition_in(host, c"PMPI_Finalize").is_none_or(|address| !ours.contains(&address)) {
        fork::register_handlers();
        let mut redirections = Vec::new();
        intercepts.clone().for_each(|intercept| plan(intercept, host, &ours, &mut redirections));
        redirections.sort_by_key(|redirection| redirection.name);
        let mut is_complete = is_in_time;
        objects::each(|object| {
            // SAFETY: the loader's lock keeps other threads out, and each entry has its function's signature.
            is_complete &= unsafe { redirect(&object, &redirections) };
            is_complete &= object.span() != *host || !has_sealed_fortran(&object);
            ControlFlow::Continue(())
        });
        HAS_UNSEEN_ROUTE.store(!is_complete, Relaxed);
    }
    objects::each(|object| {
        if Library::is_named(object.path(), &FORTRAN_BINDINGS) {
            // SAFETY: as above.
            unsafe { redirect_fortran(&object, intercepts.clone(), mpis.len() == 1) };
        }
        ControlFlow::Continue(())
    });
    // SAFETY: the caller runs while the loader initialises an object, so the loader's lock is held.
    unsafe { attach_to_scalapack(routines) };
}

/// The path of the ScaLAPACK whose routines lead to us.
pub fn scalapack_path() -> Option<CString> {
    let ours = objects::span_around(sees_every_route as *const () as usize);
    objects::find(|object| {
        ours.contains(&object.export(SERVED_ROUTINE)?.address).then(|| object.path().into())
    })
}

/// # Safety
/// As for [`attach`].
unsafe fn attach_to_scalapack(routines: &[&'static Entry]) {
    // A program calls its own functions directly.
    let is_library = |object: &Object| !object.path().is_empty() && object.export(SCALAPACK_MARKER).is_some();
    let library = objects::find(|object| {
        object.export(SERVED_ROUTINE).filter(|_| is_library(&object)).map(|_| object.span())
    });
    let Some(library) = library.filter(|_| scalapack_path().is_none()) else { return };
    let redirection = |&entry: &&'static Entry| {
        let definition = definition_in(&library, entry.name)?;
        entry.forward_to(definition);
        Some(Redirection { name: entry.name, definition, entry })
    };
    let mut redirections: Vec<_> = routines.iter().filter_map(redirection).collect();
    redirections.sort_by_key(|redirection| redirection.name);
    objects::each(|object| {
        // SAFETY: the loader's lock keeps other threads out, and each entry passes its arguments on.
        HAS_UNSEEN_ROUTE.fetch_or(!unsafe { redirect(&object, &redirections) }, Relaxed);
        ControlFlow::Continue(())
    });
}

fn definition_in(span: &Range<usize>, name: &CStr) -> Option<usize> {
    objects::find(|object| (object.span() == *span).then(|| object.export(name)))?
        .map(|export| export.address)
}

/// Gives a function's entry points their originals, and lists the definitions to redirect to them.
fn plan(intercept: &'static Intercept, host: &Range<usize>, ours: &Range<usize>, all: &mut Vec<Redirection>) {
    let Intercept { mpi, pmpi, .. } = intercept;
    let [own, own_pmpi] = [mpi, pmpi].map(|entry| definition_in(host, entry.name));
    if [own, own_pmpi].iter().flatten().any(|address| ours.contains(address)) {
        return;
    }
    let is_global = after_us(MPI_MARKER).is_some_and(|address| host.contains(&address));
    let is_foreign = |address: &usize| is_global && !host.contains(address);
    let profiler = after_us(mpi.name).filter(is_foreign).filter(|_| own.is_some());
    let is_wrapped = profiler.is_some()
        || [(mpi, own), (pmpi, own_pmpi)]
            .into_iter()
            .any(|(entry, own)| is_defined_elsewhere(entry.name, own));
    intercept.is_wrapped.store(is_wrapped, Relaxed);

    let mut add = |name, definition, entry| all.push(Redirection { name, definition, entry });
    if let Some(definition) = profiler.or(own) {
        mpi.forward_to(definition);
        add(mpi.name, definition, mpi);
    }
    if let Some(definition) = own_pmpi.filter(|_| intercept.takes_pmpi_name) {
        pmpi.forward_to(definition);
        add(pmpi.name, definition, pmpi);
        // A profiler may go on to the host by its `MPI_` name.
        profiler.and(own).into_iter().for_each(|own| add(mpi.name, own, pmpi));
    }
}

/// Whether the global scope defines this name other than by the host's `own`. A program's stub that only jumps to an
/// imported function does not count.
fn is_defined_elsewhere(name: &CStr, own: Option<usize>) -> bool {
    first(name).is_some_and(|found| {
        Some(found) != own && definition_in(&objects::span_around(found), name).is_some()
    })
}

/// Redirects an object's own definitions, and its imports that are already bound. Returns whether all of that worked.
///
/// # Safety
/// As for [`overwrite`]. The redirections are sorted by name.
unsafe fn redirect(object: &Object, redirections: &[Redirection]) -> bool {
    let span = object.span();
    let exports = redirections.iter().filter(|each| span.contains(&each.definition)).filter_map(|each| {
        Some((object.export(each.name)?.value_at, each.entry.address().wrapping_sub(object.base())))
    });
    let bound = imports(object).filter_map(|import| {
        let named = &redirections[redirections.partition_point(|each| each.name < import.name)..];
        let mut named = named.iter().take_while(|each| each.name == import.name);
        Some((import.slot, named.find(|each| each.definition == import.target)?.entry.address()))
    });
    // SAFETY: each word holds the address of a function, and gets that of one which does the same.
    exports.chain(bound).filter(|&(address, value)| !unsafe { overwrite(object, address, value) }).count()
        == 0
}

/// Whether the host's library holds Fortran bindings that call its C functions directly.
fn has_sealed_fortran(host: &Object) -> bool {
    host.export(c"mpi_wait_").is_some()
        && !imports(host).any(|import| import.name.to_bytes().ends_with(b"MPI_Wait"))
}

/// MPI's Fortran bindings call `PMPI_` names, which are never converted. So their imports are pointed at our `MPI_` entry
/// points. We then get Fortran's calls with their handles and special addresses already translated to C, whatever the
/// compiler. Only speed depends on this.
///
/// # Safety
/// As for [`overwrite`].
unsafe fn redirect_fortran(
    binding: &Object,
    intercepts: impl Iterator<Item = &'static Intercept> + Clone,
    is_only_mpi: bool,
) {
    for import in imports(binding) {
        let mut plain =
            intercepts.clone().filter(|each| !each.is_wrapped.load(Relaxed) && each.mpi.original() != 0);
        let Some(Intercept { mpi, pmpi, .. }) = plain.find(|each| each.pmpi.name == import.name) else {
            continue;
        };
        let will_bind_to_host = is_only_mpi && binding.span().contains(&import.target);
        if will_bind_to_host || [pmpi.address(), mpi.original()].contains(&import.target) {
            // SAFETY: with no profiler, the host's two names are the same function.
            unsafe { overwrite(binding, import.slot, mpi.address()) };
        }
    }
}
