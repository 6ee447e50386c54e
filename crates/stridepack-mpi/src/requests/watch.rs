//! Receives that are passed through, but that may get a notice.
//!
//! Under `--all-ranks` that is every receive, even of one `int`. So their requests have a direct-mapped cache, which is
//! several times as quick as the request table. A watch whose slot is taken goes into that table instead.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::arguments::{Address, Buffer, Code, Handle, Numbers};
use crate::host::{Host, fast_path};
use crate::serial::CallLock;
use crate::sharing::{self, Delivered, Destination};
use crate::types::HeldType;

pub struct Watch {
    buffer: Buffer,
    _held: Option<HeldType>,
    is_status_reliable: bool,
}

impl Watch {
    /// It must be made before the receive reaches the host, since another thread may then free the type.
    #[inline(always)]
    pub fn new(host: &Host, buffer: Buffer, is_status_reliable: bool) -> Self {
        Self { buffer, _held: HeldType::new(host, buffer.datatype), is_status_reliable }
    }

    pub(super) fn destination(&self) -> Destination<'static> {
        Destination::Direct(self.buffer)
    }

    /// # Safety
    /// The receive has ended with `code`, and the program does not know yet. `status` is its status.
    #[inline(always)]
    pub unsafe fn finish(&self, status: Address, code: Code) -> Option<Delivered> {
        // SAFETY: guaranteed by the caller, and the type is held.
        unsafe { sharing::deliver_if_notice(self.destination(), status, self.is_status_reliable, code) }
    }
}

const SLOTS: usize = 512;
/// The end of a list of slots.
const END: usize = SLOTS;

struct Slot {
    watch: Option<Watch>,
    /// The request's handle. It is zero while a call has claimed the watch, since the host may reuse the handle before
    /// that call returns.
    key: usize,
    /// For a claimed watch: its request's position in the call's array, and the call's next slot.
    position: usize,
    next: usize,
}

static CACHE: CallLock<[Slot; SLOTS]> =
    CallLock::new([const { Slot { watch: None, key: 0, position: 0, next: 0 } }; SLOTS]);
/// The number of watches that no call has claimed. It changes only under the cache's lock.
static UNCLAIMED: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
fn slot_of(key: usize) -> usize {
    fast_path::hash(key) >> (usize::BITS - SLOTS.ilog2())
}

#[inline(always)]
fn add_unclaimed(change: isize) {
    UNCLAIMED.store(UNCLAIMED.load(Relaxed).wrapping_add_signed(change), Relaxed);
}

#[inline(always)]
pub(super) fn is_empty() -> bool {
    UNCLAIMED.load(Relaxed) == 0
}

/// Gives the watch back if its slot is taken.
#[inline(always)]
pub(super) fn insert(host: &Host, request: Handle, watch: Watch) -> Option<Watch> {
    let (mut cache, key) = (CACHE.lock(), host.key(request));
    let slot = &mut cache[slot_of(key)];
    if slot.watch.is_some() {
        return Some(watch);
    }
    (slot.watch, slot.key) = (Some(watch), key);
    add_unclaimed(1);
    None
}

/// Calls `visit` with the buffer of every watch that is not claimed, under the cache's lock.
pub(super) fn for_each(visit: impl FnMut(Destination)) {
    let cache = CACHE.lock();
    let watches = cache.iter().filter(|slot| slot.key != 0).flat_map(|slot| &slot.watch);
    watches.map(Watch::destination).for_each(visit);
}

/// The watches of one call's requests, as a list through their slots. Each must be popped or settled.
pub(super) struct ClaimedWatches {
    first: usize,
}

/// What a call that has succeeded did with a watched request.
pub(super) enum Progress {
    /// The request, which has this handle, has not ended.
    Pending(Handle),
    GotNoNotice,
    MayHaveNotice,
}

impl ClaimedWatches {
    pub const NONE: Self = Self { first: END };

    /// # Safety
    /// `count` handles can be read in `requests`.
    #[inline(always)]
    pub unsafe fn of(host: &Host, requests: Numbers, count: usize) -> Self {
        let mut claimed = Self::NONE;
        if is_empty() {
            return claimed;
        }
        let mut cache = CACHE.lock();
        for position in 0..count {
            // SAFETY: guaranteed by the caller.
            let key = host.key(unsafe { requests.handle(position) });
            let slot = &mut cache[slot_of(key)];
            if slot.key == key && key != 0 {
                (slot.key, slot.position, slot.next) = (0, position, claimed.first);
                claimed.first = slot_of(key);
                add_unclaimed(-1);
            }
        }
        claimed
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first == END
    }

    /// Takes a watch out of the cache, and gives it with its request's position.
    pub fn pop(&mut self) -> Option<(usize, Watch)> {
        let mut cache = (!self.is_empty()).then(|| CACHE.lock())?;
        let slot = &mut cache[self.first];
        self.first = slot.next;
        Some((slot.position, slot.watch.take()?))
    }

    /// The quick way to end watches that need nothing done. It stops at the first one that may have a notice.
    /// `progress` takes a position. It runs under the cache's lock, so it must not call the host.
    #[inline(always)]
    pub fn settle(&mut self, host: &Host, progress: impl Fn(usize) -> Progress) {
        let mut cache = CACHE.lock();
        while let Some(slot) = cache.get_mut(self.first) {
            match progress(slot.position) {
                Progress::Pending(request) => {
                    slot.key = host.key(request);
                    add_unclaimed(1);
                }
                Progress::GotNoNotice
                    if slot.watch.as_ref().is_some_and(|watch| watch.is_status_reliable) =>
                {
                    slot.watch = None
                }
                _ => return,
            }
            self.first = slot.next;
        }
    }
}
