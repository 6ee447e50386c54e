//! Decides what `dlsym` and `dladdr` return for MPI's functions.

use std::ffi::{CStr, c_void};

use super::imports::is_mpi_name;
use super::library::{Library, after_us, first, look_up_keeping_error};
use super::link_map::LinkMap;
use super::objects::own_addresses;
use super::rebind::withdraw_from_new_objects;
use super::symbols::next;

pub enum Answer {
    /// The real `dlsym` gives the right answer.
    Unchanged,
    /// Return this address. If it is zero, `dlerror` has the message.
    Address(usize),
}

/// Answers a call of `dlsym` whose return address is `caller`. One of our entry points is returned only if it forwards
/// to the function that the caller would have found without us.
pub fn answer_lookup(scope: *mut c_void, name: &CStr, caller: usize) -> Answer {
    let is_handle = scope != libc::RTLD_DEFAULT && scope != libc::RTLD_NEXT;
    if is_handle {
        // A program calls `dlsym` on a new module's handle before it can run any of the module's functions, so this is
        // the time to withdraw its weak imports.
        withdraw_from_new_objects();
    }
    if !is_mpi_name(name)
        || (is_handle && !Library::hold(c"").is_some_and(|program| program.has_handle(scope)))
    {
        return Answer::Unchanged;
    }
    let link_map = LinkMap::now();
    let caller = link_map.position(caller).unwrap_or(0);
    let would_find_ours = if scope == libc::RTLD_NEXT {
        let us = link_map.position(own_addresses().start).filter(|&us| caller < us);
        us.and_then(|us| Library::hold(&link_map.objects[us].path)?.symbol(name))
    } else {
        first(name)
    };
    if !would_find_ours.is_some_and(|address| own_addresses().contains(&address)) {
        return Answer::Unchanged;
    }
    let own_scope = link_map.scope_of(caller).filter(|_| scope == libc::RTLD_DEFAULT);
    let without_us = own_scope.map_or_else(|| after_us(name), |scope| scope.definition(name));
    match without_us {
        None => Answer::Address(look_up_keeping_error(libc::RTLD_NEXT, name)),
        Some(_) if without_us == next(name) => Answer::Unchanged,
        Some(address) => Answer::Address(address),
    }
}

/// If `address` is our entry point called `name`, the function that it forwards to.
pub fn forwarding_target(address: usize, name: &CStr) -> Option<usize> {
    (own_addresses().contains(&address) && is_mpi_name(name)).then(|| next(name)).flatten()
}
