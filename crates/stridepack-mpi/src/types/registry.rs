//! From a handle to what is known of it, in constant time and, for a type in use, without a lock.
//!
//! A freed handle is reused, and the free may go unseen. The notice that we trust is an attribute's delete callback.

use std::ffi::c_int;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Instant;

use foldhash::HashMap;

use super::contents::Envelope;
use super::{Known, Owned, patience};
use crate::arguments::{Address, Code, Handle, SUCCESS};
use crate::host::{Host, gate};
use crate::lock;
use crate::settings::{Mode, SETTINGS};

const SLOT_BITS: u32 = 12;

/// A short way into `KNOWN`. The first type to come keeps the slot until it is freed.
struct Slot {
    key: AtomicUsize,
    known: AtomicPtr<Known>,
    /// The calls on types of this slot since one was last committed.
    calls: AtomicU32,
}

static SLOTS: [Slot; 1 << SLOT_BITS] = [const {
    Slot { key: AtomicUsize::new(0), known: AtomicPtr::new(std::ptr::null_mut()), calls: AtomicU32::new(0) }
}; 1 << SLOT_BITS];
static KNOWN: LazyLock<Mutex<HashMap<usize, Arc<Known>>>> = LazyLock::new(Mutex::default);
static KEYVAL: OnceLock<Option<c_int>> = OnceLock::new();

#[inline(always)]
fn slot(key: usize) -> &'static Slot {
    &SLOTS[gate::hash(key) >> (usize::BITS - SLOT_BITS)]
}

/// A known type, for the length of a call that names it.
#[derive(Clone, Copy)]
pub struct Found(*const Known);

impl Deref for Found {
    type Target = Known;

    #[inline(always)]
    fn deref(&self) -> &Known {
        // SAFETY: `KNOWN` holds it until the host destroys the type, which cannot happen while a call names it.
        unsafe { &*self.0 }
    }
}

impl Found {
    /// For use after the call has returned.
    #[inline]
    pub fn keep(self) -> Arc<Known> {
        // SAFETY: the pointer came from an `Arc` that is alive, as above.
        unsafe {
            Arc::increment_strong_count(self.0);
            Arc::from_raw(self.0)
        }
    }
}

/// What is known of a type, which is read now if it has waited long enough or is `urgent`.
///
/// An error means that the host has refused the type or `comm`, and has called the error handler.
#[inline(always)]
pub fn find(
    host: &'static Host,
    datatype: Handle,
    comm: Handle,
    urgent: bool,
) -> Result<Option<Found>, Code> {
    let key = host.key(datatype);
    let slot = slot(key);
    if key == 0 {
        Ok(None)
    } else if slot.key.load(Acquire) == key {
        Ok(Some(Found(slot.known.load(Relaxed))))
    } else if urgent || patience::has_waited(&slot.calls) || SETTINGS.report || SETTINGS.mode == Mode::Force {
        find_or_read(host, key, comm)
    } else {
        Ok(None)
    }
}

#[inline(never)]
fn find_or_read(host: &'static Host, key: usize, comm: Handle) -> Result<Option<Found>, Code> {
    if let Some(known) = lock(&KNOWN).get(&key) {
        return Ok(Some(Found(Arc::as_ptr(known))));
    }
    let (handle, start) = (Handle(key), Instant::now());
    host.judge_type(handle, comm)?;
    let known = Arc::new(Known::read(host, handle));
    known.account.spend(start.elapsed());

    let found = Found(Arc::as_ptr(&known));
    {
        let mut all = lock(&KNOWN);
        if let Some(rival) = all.get(&key) {
            return Ok(Some(Found(Arc::as_ptr(rival))));
        }
        all.insert(key, known);
        if slot(key).key.load(Relaxed) == 0 {
            slot(key).known.store(found.0.cast_mut(), Relaxed);
            slot(key).key.store(key, Release);
        }
    }
    // Only one thread gets here for a type: setting the attribute twice would run the callback.
    if !is_permanent(host, handle) && !watch(host, handle) {
        // Nothing would tell us that the handle had been reused. Another thread may have just found the entry.
        std::mem::forget(remove(key));
        return Ok(None);
    }
    Ok(Some(found))
}

fn is_permanent(host: &Host, handle: Handle) -> bool {
    Envelope::of(host, handle).is_some_and(|envelope| envelope.combiner.is_some() && !envelope.is_derived())
}

fn watch(host: &Host, handle: Handle) -> bool {
    extern "C" fn leave_behind(
        _: Handle,
        _: c_int,
        _: Address,
        _: Address,
        _: Address,
        copied: &mut c_int,
    ) -> Code {
        *copied = 0;
        SUCCESS
    }

    extern "C" fn forget(_: Handle, _: c_int, key: Address, _: Address) -> Code {
        if let Some(known) = remove(key.number()) {
            known.account.settle();
        }
        SUCCESS
    }

    let keyval = KEYVAL.get_or_init(|| {
        let mut keyval = 0;
        ((host.mpi.create_keyval)(leave_behind, forget, &mut keyval, Address::NULL) == SUCCESS)
            .then_some(keyval)
    });
    let key = Address(std::ptr::without_provenance_mut(handle.0));
    keyval.is_some_and(|keyval| (host.mpi.set_attribute)(handle, keyval, key) == SUCCESS)
}

fn remove(key: usize) -> Option<Arc<Known>> {
    let (mut all, slot) = (lock(&KNOWN), slot(key));
    if slot.key.load(Relaxed) == key {
        slot.key.store(0, Relaxed);
    }
    slot.calls.store(0, Relaxed);
    gate::unsettle(Handle(key));
    all.remove(&key).inspect(|known| known.freed.store(true, Relaxed))
}

/// A new type may have the handle of an old one, whose calls are not its own.
#[inline]
pub fn note_commit(host: &Host, datatype: Handle) {
    slot(host.key(datatype)).calls.store(0, Relaxed);
}

/// Gives back all that we hold of the host's, which would otherwise report it as leaked.
pub fn forget_all(host: &Host) {
    let keys: Vec<usize> = lock(&KNOWN).keys().copied().collect();
    for key in keys {
        remove(key);
    }
    if let Some(&Some(mut keyval)) = KEYVAL.get() {
        (host.mpi.free_keyval)(&mut keyval);
    }
    Owned::free_all(host);
}
