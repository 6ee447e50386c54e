//! The exported functions.

mod bypassing;
mod collective;
mod communicators;
mod completion;
mod counted;
mod entry;
mod file;
mod lifecycle;
#[cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod lookups;
mod point_to_point;
mod synchronising;
mod watched;

use std::ffi::{CStr, c_int};

use crate::loader;
use crate::profile::forcing;

/// Runs when this library is loaded. Rebinding cannot wait for the first call: until it is done, a Fortran program may
/// make no call that reaches us.
#[cfg_attr(not(test), used, unsafe(link_section = ".init_array"))]
#[cfg_attr(test, expect(dead_code, reason = "a test has no MPI to take over"))]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        loader::start(pmpi_entry);
    }
    at_load
};

/// Turns forced conversion on or off, for `examples/mpi/check.c`. Returns how many buffers were converted while it was
/// on.
#[unsafe(no_mangle)]
extern "C" fn stridepack_mpi_force(is_on: c_int) -> c_int {
    forcing::set_by_program(is_on != 0)
}

/// The address of our entry point for callers of the `PMPI_` function `name`, if we have one.
fn pmpi_entry(name: &CStr) -> Option<usize> {
    let tables = [
        collective::ENTRIES,
        communicators::ENTRIES,
        completion::ENTRIES,
        counted::ENTRIES,
        file::ACCESSES,
        file::ENDS,
        lifecycle::OTHERS,
        lifecycle::SESSION_START,
        lifecycle::START_AND_END,
        lifecycle::TYPE_FREE,
        point_to_point::PACKS,
        point_to_point::MESSAGES,
        synchronising::ENTRIES,
        watched::ENTRIES,
    ];
    tables.into_iter().flatten().find_map(|entry| entry.pmpi_entry_if_named(name))
}
