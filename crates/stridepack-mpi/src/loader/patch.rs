//! Overwrites a word of a loaded object, even one that the loader has made read-only.

use std::sync::atomic::{AtomicUsize, Ordering::Release};

use rustix::mm::{MprotectFlags, mprotect};
use stridepack_host::dynamic::objects::Object;

/// Returns false if the system does not allow it.
///
/// # Safety
/// The object still works with that word changed, and no other thread is changing its pages' protection.
pub unsafe fn overwrite(object: &Object, address: usize, value: usize) -> bool {
    let page_size = rustix::param::page_size();
    let Some(access) =
        protection(object, address, page_size).filter(|_| address.is_multiple_of(align_of::<usize>()))
    else {
        return false;
    };
    let page = std::ptr::with_exposed_provenance_mut(address - address % page_size);
    let protect = |wanted| {
        // SAFETY: the page never loses a right that it had, and ends as the loader left it.
        access.contains(MprotectFlags::WRITE) || unsafe { mprotect(page, page_size, wanted) }.is_ok()
    };
    if !protect(access | MprotectFlags::WRITE) {
        return false;
    }
    // SAFETY: the word is aligned, and its page is now writable.
    unsafe { AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(address)) }.store(value, Release);
    protect(access);
    true
}

/// How the loader has left the page at `address`.
fn protection(object: &Object, address: usize, page_size: usize) -> Option<MprotectFlags> {
    let (_, flags) = object.segments(libc::PT_LOAD).find(|(range, _)| range.contains(&address))?;
    let is_relro = object
        .segments(libc::PT_GNU_RELRO)
        .any(|(range, _)| (range.start / page_size..range.end / page_size).contains(&(address / page_size)));
    let mut access = MprotectFlags::READ;
    access.set(MprotectFlags::WRITE, flags & libc::PF_W != 0 && !is_relro);
    access.set(MprotectFlags::EXEC, flags & libc::PF_X != 0);
    Some(access)
}
