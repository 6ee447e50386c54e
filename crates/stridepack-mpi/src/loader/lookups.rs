//! What a program that looks for MPI by name is told.

use std::ffi::{CStr, c_void};

use super::census::Census;
use super::imports::is_mpi_name;
use super::library::{Library, after_us, first, look_up_aloud};
use super::objects::own_addresses;
use super::rebind::withdraw_from_new_objects;
use super::symbols::next;

pub enum Answer {
    /// The C library's own is right.
    Unchanged,
    /// Zero if there is none, and then `dlerror` says so.
    Address(usize),
}

/// For a call of `dlsym` that returns to `caller`. One of our entries is given only where it leads to what the
/// caller would have found without us.
pub fn answer_lookup(scope: *mut c_void, name: &CStr, caller: usize) -> Answer {
    let is_handle = scope != libc::RTLD_DEFAULT && scope != libc::RTLD_NEXT;
    if is_handle {
        // This is how a module is entered, so none of its functions has run yet.
        withdraw_from_new_objects();
    }
    if !is_mpi_name(name)
        || (is_handle && !Library::hold(c"").is_some_and(|program| program.has_handle(scope)))
    {
        return Answer::Unchanged;
    }
    let census = Census::now();
    let caller = census.position(caller).unwrap_or(0);
    let would_find_ours = if scope == libc::RTLD_NEXT {
        let us = census.position(own_addresses().start).filter(|&us| caller < us);
        us.and_then(|us| Library::hold(&census.members[us].path)?.symbol(name))
    } else {
        first(name)
    };
    if !would_find_ours.is_some_and(|address| own_addresses().contains(&address)) {
        return Answer::Unchanged;
    }
    let own_scope = census.scope_of(caller).filter(|_| scope == libc::RTLD_DEFAULT);
    let without_us = own_scope.map_or_else(|| after_us(name), |scope| scope.definition(name));
    match without_us {
        None => Answer::Address(look_up_aloud(libc::RTLD_NEXT, name)),
        Some(_) if without_us == next(name) => Answer::Unchanged,
        Some(address) => Answer::Address(address),
    }
}

/// If `address` is our entry of this name, the function that it stands for.
pub fn stands_for(address: usize, name: &CStr) -> Option<usize> {
    (own_addresses().contains(&address) && is_mpi_name(name)).then(|| next(name)).flatten()
}
