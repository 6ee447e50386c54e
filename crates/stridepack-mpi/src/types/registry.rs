//! Maps a datatype handle to its layout in constant time and, for a type that is in use, without a lock.
//!
//! The host reuses freed handles, and we may not see the `MPI_Type_free`. So each type gets an attribute, whose delete
//! callback removes its entry.

use std::ffi::c_int;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicPtr, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::cache;
use super::layout::Layout;
use super::owned::OwnedType;
use super::read::Description;
use crate::arguments::{Address, Code, Handle, SUCCESS};
use crate::host::{ErrorScope, Family, Host, do_not_copy, fast_path};
use crate::sync::{SharedF32, lock};

const SLOT_BITS: u32 = 12;

/// A slot of the lock-free, direct-mapped cache in front of `LAYOUTS`. The first type to take a slot keeps it until
/// that type is freed.
struct Slot {
    key: AtomicUsize,
    layout: AtomicPtr<Layout>,
    unread: UnreadType,
}

/// What is known of a type that has not been read. It may be stale, or another handle's, so it only guides choices.
pub struct UnreadType {
    key: AtomicUsize,
    size: AtomicI64,
    /// An upper bound on the nanoseconds that its calls so far would have saved by conversion.
    pub missed_gain: SharedF32,
}

static SLOTS: [Slot; 1 << SLOT_BITS] = [const {
    Slot {
        key: AtomicUsize::new(0),
        layout: AtomicPtr::new(std::ptr::null_mut()),
        unread: UnreadType {
            key: AtomicUsize::new(0),
            size: AtomicI64::new(0),
            missed_gain: SharedF32::zero(),
        },
    }
}; 1 << SLOT_BITS];
static LAYOUTS: LazyLock<Mutex<HashMap<usize, Arc<Layout>>>> = LazyLock::new(Mutex::default);
/// The last layout that [`unwatch`] removed for each handle.
static RETIRED: LazyLock<Mutex<HashMap<usize, Arc<Layout>>>> = LazyLock::new(Mutex::default);
static KEYVAL: OnceLock<Option<c_int>> = OnceLock::new();

#[inline(always)]
fn slot(key: usize) -> &'static Slot {
    &SLOTS[fast_path::hash(key) >> (usize::BITS - SLOT_BITS)]
}

/// A borrowed pointer to the layout of a call's datatype. It is valid only until that call reaches the host, since
/// another thread may then free the type, or else for as long as a reference count on the layout is held.
#[derive(Clone, Copy)]
pub struct LayoutRef(*const Layout);

impl Deref for LayoutRef {
    type Target = Layout;

    #[inline(always)]
    fn deref(&self) -> &Layout {
        // SAFETY: `LAYOUTS` or `RETIRED` holds the layout until the type is freed, and no `LayoutRef` is kept that long.
        unsafe { &*self.0 }
    }
}

impl LayoutRef {
    /// Takes a reference count, so that the layout can be used after the call has reached the host.
    #[inline]
    pub fn into_shared(self) -> Arc<Layout> {
        // SAFETY: the pointer came from an `Arc` that is alive, as above.
        unsafe {
            Arc::increment_strong_count(self.0);
            Arc::from_raw(self.0)
        }
    }
}

impl UnreadType {
    /// The record for an unread type, and the type's size. An error means that the host has rejected the type, and has
    /// called the error handler.
    #[inline(always)]
    pub fn of(host: &Host, datatype: Handle, scope: ErrorScope) -> Result<(&'static Self, i64), Code> {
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

/// Looks in the lock-free cache, which holds only types that were read in order to convert them.
#[inline(always)]
pub fn find(host: &Host, datatype: Handle) -> Option<LayoutRef> {
    let key = host.key(datatype);
    let slot = slot(key);
    (slot.key.load(Acquire) == key && key != 0).then(|| LayoutRef(slot.layout.load(Relaxed)))
}

/// Returns the layout of any type, and the time that reading it took, which is zero if it had been read before. A type
/// that is not `wanted` is read only for the report, and [`find`] will not return it.
///
/// An error means that the host has rejected the type, and has called the error handler.
#[inline(never)]
pub fn read(
    host: &'static Host,
    datatype: Handle,
    scope: ErrorScope,
    wanted: bool,
) -> Result<Option<(LayoutRef, Duration)>, Code> {
    let key = host.key(datatype);
    let enter = |layout: &Arc<Layout>| {
        if wanted && slot(key).key.load(Relaxed) == 0 {
            slot(key).layout.store(Arc::as_ptr(layout).cast_mut(), Relaxed);
            slot(key).key.store(key, Release);
        }
        LayoutRef(Arc::as_ptr(layout))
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
    // Only one thread may set the attribute: setting it again would run the delete callback.
    if is_first && host.is_derived(handle) && !watch(host, handle) {
        // Without the attribute we would not learn of the handle's reuse, so remove the entry. Leak the layout, since
        // another thread may have just found it.
        std::mem::forget(remove(key));
        return Ok(None);
    }
    Ok(Some((found, start.elapsed())))
}

/// Sets the attribute whose delete callback tells us that the type has been destroyed. Returns whether that worked.
fn watch(host: &Host, handle: Handle) -> bool {
    extern "C" fn forget(_: Handle, _: c_int, key: Address, _: Address) -> Code {
        remove(key.number());
        SUCCESS
    }

    let keyval = KEYVAL.get_or_init(|| {
        let mut keyval = 0;
        ((host.mpi.create_keyval)(do_not_copy, forget, &mut keyval, Address::NULL) == SUCCESS)
            .then_some(keyval)
    });
    let key = Address(std::ptr::without_provenance_mut(handle.0));
    keyval.is_some_and(|keyval| (host.mpi.set_attribute)(handle, keyval, key) == SUCCESS)
}

/// Deletes our attribute from a type that the program is about to free.
///
/// If a request still uses the type, MPICH would run the delete callback later, while it polls the network. It lets go of
/// its lock for that, and a second thread that then polls makes UCX abort.
pub(super) fn unwatch(host: &Host, datatype: Handle) {
    let Some(&Some(keyval)) = KEYVAL.get().filter(|_| host.family != Family::OpenMpi) else { return };
    let key = host.key(datatype);
    let Some(layout) = lock(&LAYOUTS).get(&key).cloned() else { return };
    if host.is_derived(Handle(key)) {
        // `MPI_Type_get_contents` hands out the same handle again, so another thread may have just found this layout.
        let _earlier = lock(&RETIRED).insert(key, layout);
        (host.mpi.delete_attribute)(Handle(key), keyval);
    }
}

fn remove(key: usize) -> Option<Arc<Layout>> {
    let (mut layouts, slot) = (lock(&LAYOUTS), slot(key));
    if slot.key.load(Relaxed) == key {
        slot.key.store(0, Relaxed);
    }
    slot.unread.key.store(0, Relaxed);
    slot.unread.missed_gain.set(0.0);
    fast_path::forget_passes(Handle(key));
    layouts.remove(&key)
}

/// Resets the record of a newly committed type, which may have the handle of an earlier one.
#[inline]
pub fn note_commit(host: &Host, datatype: Handle) {
    let unread = &slot(host.key(datatype)).unread;
    unread.measure(host, datatype);
    unread.missed_gain.set(0.0);
}

/// Frees our keyval and our datatypes before `MPI_Finalize`, or the host would report them as leaked.
pub fn forget_all(host: &Host) {
    let keys: Vec<usize> = lock(&LAYOUTS).keys().copied().collect();
    for key in keys {
        remove(key);
    }
    drop(std::mem::take(&mut *lock(&RETIRED)));
    if let Some(&Some(mut keyval)) = KEYVAL.get() {
        (host.mpi.free_keyval)(&mut keyval);
    }
    cache::clear();
    OwnedType::free_all(host);
}
