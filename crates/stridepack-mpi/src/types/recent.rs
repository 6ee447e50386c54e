//! Each thread's cache of the layouts that it has just used.
//!
//! A lock and a reference count would cost more than a small `MPI_Pack` takes. So a call moves its thread's reference out
//! of the cache, and moves it back when it is done.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::layout::TypeLayout;
use crate::state::fast_path::{hash, slot};

/// A larger description is not cached, since an idle thread would keep it after the program has freed its type.
const MAX_ENTRIES: u64 = 1 << 13;

/// It grows whenever any handle loses its layout, which voids every thread's cache.
static EPOCH: AtomicU64 = AtomicU64::new(1);

/// A handle, as `Host::key` gives it, and the epoch in which it was found to have a layout.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tag(usize, u64);

struct Slot(Cell<Tag>, Cell<Option<Arc<TypeLayout>>>);

thread_local! {
    static RECENT: [Slot; 32] = const { [const { Slot(Cell::new(Tag(0, 0)), Cell::new(None)) }; 32] };
}

/// A layout that stays valid even if the program frees its type.
pub struct HeldLayout {
    layout: ManuallyDrop<Arc<TypeLayout>>,
    tag: Tag,
}

impl Tag {
    /// It must be taken before the handle is looked up.
    #[inline(always)]
    pub fn now(key: usize) -> Self {
        Self(key, EPOCH.load(Acquire))
    }
}

/// Must be called after a handle has lost its layout, and before the host can reuse the handle.
pub(super) fn invalidate() {
    EPOCH.fetch_add(1, Release);
}

/// Empties this thread's cache.
pub(super) fn clear() {
    let _ = RECENT.try_with(|recent| recent.iter().for_each(|Slot(_, layout)| layout.set(None)));
}

impl HeldLayout {
    pub(super) fn new(layout: Arc<TypeLayout>, tag: Tag) -> Self {
        let tag = if layout.entries() <= MAX_ENTRIES { tag } else { Tag::default() };
        Self { layout: ManuallyDrop::new(layout), tag }
    }

    #[inline(always)]
    pub(super) fn recall(tag: Tag) -> Option<Self> {
        let take = |recent: &_| {
            let Slot(cached, layout) = slot(recent, hash(tag.0));
            if cached.get() == tag { layout.take() } else { None }
        };
        Some(Self { layout: ManuallyDrop::new(RECENT.try_with(take).ok()??), tag })
    }
}

impl Clone for HeldLayout {
    fn clone(&self) -> Self {
        Self { layout: self.layout.clone(), tag: Tag::default() }
    }
}

impl Deref for HeldLayout {
    type Target = TypeLayout;

    #[inline(always)]
    fn deref(&self) -> &TypeLayout {
        &self.layout
    }
}

impl Drop for HeldLayout {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let layout = unsafe { ManuallyDrop::take(&mut self.layout) };
        if self.tag != Tag::default() {
            let _ = RECENT.try_with(|recent| {
                let Slot(cached, kept) = slot(recent, hash(self.tag.0));
                cached.set(self.tag);
                kept.set(Some(layout));
            });
        }
    }
}
