//! Keeps a datatype of the program's alive while a pending receive may still need its handle.
//!
//! MPI lets a program free a type as soon as the receive is posted. Copying the type would cost more than a short
//! message does, so `MPI_Type_free` is put off instead.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stridepack::limits::MAX_NESTING;
use stridepack_stack::with_room_for;

use super::registry::unwatch;
use crate::arguments::{Address, Code, Handle, SUCCESS};
use crate::host::{Host, fast_path};
use crate::serial::CallCounter;
use crate::sync::lock;

/// The number of holders, by the hash of a handle. A collision only puts off a free that could have been made.
static HOLDERS: [CallCounter; 4096] = [const { CallCounter::zero() }; 4096];
/// The types that the program has freed while they were held.
static DEFERRED: Mutex<VecDeque<Handle>> = Mutex::new(VecDeque::new());
static ANY_DEFERRED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn holders(host: &Host, datatype: Handle) -> &'static CallCounter {
    &HOLDERS[fast_path::hash(host.key(datatype)) >> (usize::BITS - HOLDERS.len().ilog2())]
}

pub struct HeldType(&'static CallCounter);

impl HeldType {
    /// `None` for a predefined type, which is never freed.
    #[inline(always)]
    pub fn new(host: &Host, datatype: Handle) -> Option<Self> {
        let holders = (!fast_path::passes(datatype)).then(|| holders(host, datatype))?;
        holders.add(1);
        Some(Self(holders))
    }
}

impl Drop for HeldType {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.add(-1);
    }
}

/// `MPI_Type_free`.
///
/// # Safety
/// `place` is null, or points to a handle that can be written.
pub unsafe fn free_or_defer(place: Address, call: impl FnOnce() -> Code) -> Code {
    let Some(host) = Host::get().filter(|_| place != Address::NULL) else { return call() };
    // SAFETY: guaranteed by the caller.
    let datatype = Handle(host.key(unsafe { host.handles(place).handle(0) }));
    if holders(host, datatype).is_zero() || fast_path::passes(datatype) || !host.is_derived(datatype) {
        unwatch(host, datatype);
        return call();
    }
    let mut deferred = lock(&DEFERRED);
    deferred.push_back(datatype);
    ANY_DEFERRED.store(true, Relaxed);
    // SAFETY: guaranteed by the caller.
    unsafe { host.handles(place).set(0, host.datatype_null.0 as i64) };
    SUCCESS
}

/// Frees the deferred types that are no longer held, looking at no more than `most` of them.
#[inline(always)]
pub fn free_released(host: &Host, most: usize) {
    #[cold]
    fn free(host: &Host, most: usize) {
        let mut released = Vec::new();
        let mut deferred = lock(&DEFERRED);
        for _ in 0..most.min(deferred.len()) {
            match deferred.pop_front().expect("the loop is no longer than the queue") {
                datatype if holders(host, datatype).is_zero() => released.push(datatype),
                datatype => deferred.push_back(datatype),
            }
        }
        ANY_DEFERRED.store(!deferred.is_empty(), Relaxed);
        // Freeing a type runs the program's attribute callbacks, which may call MPI.
        drop(deferred);
        for mut datatype in released {
            unwatch(host, datatype);
            with_room_for(MAX_NESTING, || (host.mpi.type_free)(&mut datatype));
        }
    }
    if ANY_DEFERRED.load(Relaxed) {
        free(host, most);
    }
}
