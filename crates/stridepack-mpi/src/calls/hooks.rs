//! Everything that this library exports.

use std::ffi::{c_char, c_int, c_void};

use once_cell::race::OnceNonZeroUsize;
use stridepack_host::dynamic;

use super::{
    collective, communicators, completion, counted, file, lifecycle, point_to_point, scalapack, synchronising,
};
use crate::loader::{self, Entry, Intercept};
use crate::state::forcing;

const TABLES: [&[&Intercept]; 14] = [
    collective::BLOCKING,
    collective::OTHERS,
    communicators::CONSTRUCTORS,
    communicators::DESTRUCTORS,
    completion::ENTRIES,
    counted::ENTRIES,
    file::ACCESSES,
    file::ENDS,
    lifecycle::COMMIT,
    lifecycle::START_AND_END,
    lifecycle::TYPE_FREE,
    point_to_point::PACKS,
    point_to_point::MESSAGES,
    synchronising::ENTRIES,
];

fn intercepts() -> impl Iterator<Item = &'static Intercept> + Clone {
    TABLES.into_iter().flatten().copied()
}

fn entry_at(address: usize) -> Option<&'static Entry> {
    intercepts()
        .flat_map(|each| [&each.mpi, &each.pmpi])
        .chain(scalapack::ENTRIES.iter().copied())
        .find(|entry| entry.address() == address)
}

/// # Safety
/// The loader is initialising an object.
unsafe fn attach(is_in_time: bool) {
    unsafe extern "C" {
        static environ: *const *const c_char;
    }
    // SAFETY: only the C library's own initialiser, or `setenv`, writes it.
    let has_libc_started = !unsafe { environ }.is_null();
    if has_libc_started && !cfg!(test) {
        dynamic::look_through(|address| entry_at(address).map(Entry::original));
        // SAFETY: the caller runs while the loader initialises an object, so the loader's lock is held.
        unsafe { loader::attach(intercepts(), scalapack::ENTRIES, is_in_time) };
    }
}

/// The start-up code of every shared library calls this function, if there is one, before that library's constructors. It
/// was meant for `gprof`. For us it is the moment at which a newly loaded MPI has been bound, but not yet used.
#[unsafe(no_mangle)]
unsafe extern "C" fn __gmon_start__() {
    // SAFETY: only a library's start-up code calls this, while the loader initialises that library.
    unsafe { attach(true) }
}

/// A program that was built for `gprof` has its own `__gmon_start__`. Other libraries' constructors have then run already.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: unsafe extern "C" fn() = {
    unsafe extern "C" fn at_load() {
        // SAFETY: the loader runs this.
        unsafe { attach(false) }
    }
    at_load
};

/// Turns off AddressSanitizer's check that it is the first library. That check guards against another library replacing
/// `malloc`, which we do not do.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// Describes one of our entry points as the host's function. Programs ask which library has `MPI_Init` in order to find
/// the rest of their MPI there.
#[unsafe(no_mangle)]
unsafe extern "C" fn dladdr(address: *const c_void, info: *mut libc::Dl_info) -> c_int {
    type Dladdr = unsafe extern "C" fn(*const c_void, *mut libc::Dl_info) -> c_int;
    static NEXT: OnceNonZeroUsize = OnceNonZeroUsize::new();
    let next = NEXT.get_or_init(|| {
        dynamic::after_us(c"dladdr").and_then(|found| found.try_into().ok()).expect("libc has it")
    });
    // SAFETY: this is the signature of `dladdr`, and the program passes a valid `info`.
    unsafe {
        let dladdr = std::mem::transmute::<usize, Dladdr>(next.get());
        let Some(entry) = entry_at(address.addr()) else { return dladdr(address, info) };
        let is_found = dladdr(std::ptr::with_exposed_provenance(entry.original()), info);
        ((*info).dli_sname, (*info).dli_saddr) = (entry.name.as_ptr(), address.cast_mut());
        is_found
    }
}

/// Turns forced conversion on or off, for `examples/mpi/check.c`. Returns how many buffers were converted while it was on.
#[unsafe(no_mangle)]
extern "C" fn stridepack_mpi_force(is_on: c_int) -> c_int {
    forcing::set_by_program(is_on != 0)
}
