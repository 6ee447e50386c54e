//! The exported functions.

mod collective;
mod completion;
mod counted;
mod entry;
mod file;
mod lifecycle;
#[cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod lookups;
mod point_to_point;
mod synchronising;

use std::ffi::CStr;

use crate::loader;

/// Runs as the library is loaded: a Fortran program may make no call that we would otherwise see.
#[cfg_attr(not(test), used, unsafe(link_section = ".init_array"))]
#[cfg_attr(test, expect(dead_code, reason = "a test has no MPI to take over"))]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        loader::start(beneath);
    }
    at_load
};

/// Our entry for callers of a `PMPI_` function, if we have one.
fn beneath(name: &CStr) -> Option<usize> {
    let tables = [
        collective::ENTRIES,
        completion::ENTRIES,
        counted::ENTRIES,
        file::ACCESSES,
        file::ENDS,
        lifecycle::OTHERS,
        lifecycle::START_AND_END,
        point_to_point::PACKS,
        point_to_point::MESSAGES,
        synchronising::ENTRIES,
    ];
    tables.into_iter().flatten().find_map(|entry| entry.beneath_if_named(name))
}
