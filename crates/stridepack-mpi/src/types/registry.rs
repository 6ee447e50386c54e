//! From a handle to its layout, in constant time and, for a type in use, without a lock.
//!
//! A freed handle is reused, and the free may go unseen. The notice that we trust is an attribute's delete callback.

use std::ffi::c_int;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicPtr, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::cache;
use super::layout::Layout;
use super::owned::Owned;
use super::read::Description;
use crate::arguments::{Address, Code, Handle, SUCCESS};
use crate::host::{Host, Scope, gate};
use crate::sync::{Statistic, lock};

const SLOT_BITS: u32 = 12;

/// A short way into `LAYOUTS`. The first type to come keeps the slot until it is freed.
struct Slot {
    key: AtomicUsize,
    layout: AtomicPtr<Layout>,
    unread: Unread,
}

/// What is known of a type that has not been read. It may be stale, or another handle's, so it only guides choices.
pub struct Unread {
    key: AtomicUsize,
    size: AtomicI64,
    /// The most nanoseconds that its calls so far could have gained.
    pub forgone: Statistic,
}

static SLOTS: [Slot; 1 << SLOT_BITS] = [const {
    Slot {
        key: AtomicUsize::new(0),
        layout: AtomicPtr::new(std::ptr::null_mut()),
        unread: Unread { key: AtomicUsize::new(0), size: AtomicI64::new(0), forgone: Statistic::zero() },
    }
}; 1 << SLOT_BITS];
static LAYOUTS: LazyLock<Mutex<HashMap<usize, Arc<Layout>>>> = LazyLock::new(Mutex::default);
static KEYVAL: OnceLock<Option<c_int>> = OnceLock::new();

#[inline(always)]
fn slot(key: usize) -> &'static Slot {
    &SLOTS[gate::hash(key) >> (usize::BITS - SLOT_BITS)]
}

/// The layout of a type that a call names. It holds only until that call reaches the host, as another thread may
/// then free the type.
#[derive(Clone, Copy)]
pub struct Found(*const Layout);

impl Deref for Found {
    type Target = Layout;

    #[inline(always)]
    fn deref(&self) -> &Layout {
        // SAFETY: `LAYOUTS` holds it until the host destroys the type, and no `Found` is kept that long.
        unsafe { &*self.0 }
    }
}

impl Found {
    /// For use once the call has reached the host.
    #[inline]
    pub fn keep(self) -> Arc<Layout> {
        // SAFETY: the pointer came from an `Arc` that is alive, as above.
        unsafe {
            Arc::increment_strong_count(self.0);
            Arc::from_raw(self.0)
        }
    }
}

impl Unread {
    /// With the type's size. An error means that the host has refused the type, and has called the error handler.
    #[inline(always)]
    pub fn of(host: &Host, datatype: Handle, scope: Scope) -> Result<(&'static Self, i64), Code> {
        let unread = &slot(host.key(datatype)).unread;
        if unread.key.load(Relaxed) != host.key(datatype) {
            host.check_type(datatype, scope)?;
            unread.measure(host, datatype);
        }
        Ok((unread, unread.size.load(Relaxed)))
    }

    #[inline]
    fn measure(&self, host: &Host, datatype: Handle) {
        let mut size = 0;
        (host.mpi.type_size)(datatype, &mut size);
        self.size.store(size, Relaxed);
        self.key.store(host.key(datatype), Relaxed);
    }
}

/// The layout of a type that was read because that was expected to pay.
#[inline(always)]
pub fn find(host: &Host, datatype: Handle) -> Option<Found> {
    let key = host.key(datatype);
    let slot = slot(key);
    (slot.key.load(Acquire) == key && key != 0).then(|| Found(slot.layout.load(Relaxed)))
}

/// The layout of any type, and the time that it took to read if that had to be done. Unless it is `wanted`, and not
/// only read for the report, [`find`] will not have it.
///
/// An error means that the host has refused the type, and has called the error handler.
#[inline(never)]
pub fn read(
    host: &'static Host,
    datatype: Handle,
    scope: Scope,
    wanted: bool,
) -> Result<Option<(Found, Duration)>, Code> {
    let key = host.key(datatype);
    let enter = |layout: &Arc<Layout>| {
        if wanted && slot(key).key.load(Relaxed) == 0 {
            slot(key).layout.store(Arc::as_ptr(layout).cast_mut(), Relaxed);
            slot(key).key.store(key, Release);
        }
        Found(Arc::as_ptr(layout))
    };
    if let Some(layout) = lock(&LAYOUTS).get(&key) {
        return Ok(Some((enter(layout), Duration::ZERO)));
    }
    let (handle, start) = (Handle(key), Instant::now());
    host.check_type(handle, scope)?;
    let layout = cache::layout_of(host, Description::of(host, handle));
    let (found, is_first) = {
        let mut layouts = lock(&LAYOUTS);
        let is_first = !layouts.contains_key(&key);
        (enter(layouts.entry(key).or_insert(layout)), is_first)
    };
    // Only one thread may set the attribute: a second would run the callback.
    if is_first && host.is_derived(handle) && !watch(host, handle) {
        // Nothing would tell us that the handle had been reused. Another thread may have just found the entry.
        std::mem::forget(remove(key));
        return Ok(None);
    }
    Ok(Some((found, start.elapsed())))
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
        remove(key.number());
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

fn remove(key: usize) -> Option<Arc<Layout>> {
    let (mut layouts, slot) = (lock(&LAYOUTS), slot(key));
    if slot.key.load(Relaxed) == key {
        slot.key.store(0, Relaxed);
    }
    slot.unread.key.store(0, Relaxed);
    slot.unread.forgone.set(0.0);
    gate::unsettle(Handle(key));
    layouts.remove(&key)
}

/// A new type may have the handle of an old one, whose calls are not its own.
#[inline]
pub fn note_commit(host: &Host, datatype: Handle) {
    let unread = &slot(host.key(datatype)).unread;
    unread.measure(host, datatype);
    unread.forgone.set(0.0);
}

/// Gives back all that we hold of the host's, which would otherwise report it as leaked.
pub fn forget_all(host: &Host) {
    let keys: Vec<usize> = lock(&LAYOUTS).keys().copied().collect();
    for key in keys {
        remove(key);
    }
    if let Some(&Some(mut keyval)) = KEYVAL.get() {
        (host.mpi.free_keyval)(&mut keyval);
    }
    cache::clear();
    Owned::free_all(host);
}
