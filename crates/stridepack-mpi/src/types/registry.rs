//! Maps a datatype handle to its layout.
//!
//! The host reuses freed handles, and may free a type without a call that we see. So each type gets an attribute, whose
//! delete callback removes its entry.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use stridepack_host::functions::do_not_copy;
use stridepack_host::{Address, Code, ErrorScope, Handle, Host, SUCCESS};

use super::cache;
use super::layout::TypeLayout;
use super::owned::OwnedType;
use super::read::Description;
use super::recent::{self, HeldLayout, Tag};
use super::unread::UnreadType;
use crate::profile::places;
use crate::state::fast_path;
use crate::sync::lock;

enum Entry {
    /// A thread is setting or deleting the attribute. MPICH lets go of its own lock during that, so no other thread may
    /// touch the attribute meanwhile.
    Changing,
    Known {
        layout: Arc<TypeLayout>,
        /// If not, it was read only for the report.
        is_wanted: bool,
    },
}

static ENTRIES: LazyLock<Mutex<HashMap<usize, Entry>>> = LazyLock::new(Mutex::default);
static KEYVAL: OnceLock<Option<c_int>> = OnceLock::new();

/// The layout of a type that was read in order to convert it.
#[inline(always)]
pub fn find(host: &Host, datatype: Handle) -> Option<HeldLayout> {
    #[inline(never)]
    fn look_up(key: usize, tag: Tag) -> Option<HeldLayout> {
        let entries = lock(&ENTRIES);
        let Entry::Known { layout, is_wanted: true } = entries.get(&key)? else { return None };
        Some(HeldLayout::new(layout.clone(), tag))
    }
    let key = host.key(datatype);
    let tag = Tag::now(key);
    may_be_known(key).then(|| HeldLayout::recall(tag).or_else(|| look_up(key, tag)))?
}

#[inline(always)]
fn may_be_known(key: usize) -> bool {
    UnreadType::slot(key).read.load(Relaxed) > 0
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
) -> Result<(HeldLayout, Duration), Code> {
    let (key, start) = (host.key(datatype), Instant::now());
    let held = |layout| HeldLayout::new(layout, Tag::default());
    if let Some(Entry::Known { layout, is_wanted }) = lock(&ENTRIES).get_mut(&key) {
        *is_wanted |= wanted;
        return Ok((held(layout.clone()), Duration::ZERO));
    }
    host.check_type(Handle(key), scope)?;
    let layout = cache::layout_of(host, Description::of(host, Handle(key)));
    if let Some((stats, place)) = layout.stats.as_ref().zip(places::take(key)) {
        stats.committed_at(place);
    }
    let is_first = {
        let mut entries = lock(&ENTRIES);
        !entries.contains_key(&key) && entries.insert(key, Entry::Changing).is_none()
    };
    if is_first && (!host.is_derived(Handle(key)) || watch(host, key)) {
        UnreadType::slot(key).read.fetch_add(1, Relaxed);
        lock(&ENTRIES).insert(key, Entry::Known { layout: layout.clone(), is_wanted: wanted });
    } else if is_first {
        lock(&ENTRIES).remove(&key);
    }
    Ok((held(layout), start.elapsed()))
}

/// Sets the attribute whose delete callback tells us that the type has been destroyed. Returns whether that worked.
fn watch(host: &Host, key: usize) -> bool {
    extern "C" fn on_delete(_: Handle, _: c_int, key: Address, _: Address) -> Code {
        forget(key.number(), None);
        SUCCESS
    }

    let keyval = KEYVAL.get_or_init(|| {
        let mut keyval = 0;
        ((host.mpi.type_create_keyval)(do_not_copy, on_delete, &mut keyval, Address::NULL) == SUCCESS)
            .then_some(keyval)
    });
    keyval.is_some_and(|keyval| {
        (host.mpi.type_set_attribute)(Handle(key), keyval, Address::from_number(key)) == SUCCESS
    })
}

/// Removes a handle's layout, and leaves `replacement` as its entry. Returns whether it had one.
fn forget(key: usize, replacement: Option<Entry>) -> bool {
    let mut entries = lock(&ENTRIES);
    if !matches!(entries.get(&key), Some(Entry::Known { .. })) {
        return false;
    }
    let _dropped_after_unlocking = entries.remove(&key);
    entries.extend(replacement.map(|entry| (key, entry)));
    recent::invalidate();
    drop(entries);
    UnreadType::slot(key).read.fetch_sub(1, Relaxed);
    UnreadType::slot(key).forget();
    fast_path::forget_type(Handle(key));
    true
}

/// Forgets a type that the program is about to free, and deletes our attribute from it.
///
/// If a request still uses the type, MPICH would run the delete callback later, while it polls the network. It lets go of
/// its lock for that, and a second thread that then polls makes UCX abort.
#[inline]
pub fn before_free(host: &Host, datatype: Handle) {
    let key = host.key(datatype);
    places::take(key);
    if let Some(&Some(keyval)) = KEYVAL.get()
        && may_be_known(key)
        && !fast_path::passes(datatype)
        && forget(key, Some(Entry::Changing))
    {
        if host.is_derived(datatype) {
            (host.mpi.type_delete_attribute)(datatype, keyval);
        }
        lock(&ENTRIES).remove(&key);
        OwnedType::free_unused(host);
    }
}

/// Frees our keyval and our datatypes before the host ends, or it would report them as leaked.
pub fn forget_all(host: &Host) {
    let keys: Vec<usize> = lock(&ENTRIES).keys().copied().collect();
    for key in keys {
        forget(key, None);
    }
    if let Some(&Some(mut keyval)) = KEYVAL.get() {
        (host.mpi.type_free_keyval)(&mut keyval);
    }
    recent::clear();
    cache::clear();
    OwnedType::free_all(host);
}
