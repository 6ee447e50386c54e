//! The exported functions.

mod collective;
mod completion;
mod counted;
mod entry;
mod file;
mod lifecycle;
mod point_to_point;
mod synchronising;

use std::ffi::CStr;

use crate::loader;

/// Runs as the library is loaded: a Fortran program may make no call that we would otherwise see.
#[cfg_attr(not(test), used, unsafe(link_section = ".init_array"))]
#[cfg_attr(test, expect(dead_code, reason = "a test has no MPI to take over"))]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        loader::redirect_bindings_to(beneath);
        loader::refresh();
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
        lifecycle::ENTRIES,
        point_to_point::PACKS,
        point_to_point::MESSAGES,
        synchronising::ENTRIES,
    ];
    tables.into_iter().flatten().find_map(|entry| entry.beneath_if_named(name))
}
