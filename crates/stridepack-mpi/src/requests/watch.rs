//! Receives that are passed through, but that may get a notice.
//!
//! Under `--all-ranks` that is every receive, even of one `int`. So their requests have a map of their own, which is
//! several times as quick as the request table. A wait takes its watches out before it reaches the host, and so needs no
//! claim.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::arguments::{Address, Buffer, Code, Handle, Numbers};
use crate::host::Host;
use crate::sharing::{self, Delivered, Destination};
use crate::sync::lock;
use crate::types::HeldType;

pub struct Watch {
    buffer: Buffer,
    _held: Option<HeldType>,
    is_status_reliable: bool,
}

/// Watches, each with the position of its request in a call's array.
pub(super) type TakenWatches = SmallVec<[(usize, Watch); 8]>;

static WATCHES: LazyLock<Mutex<HashMap<usize, Watch>>> = LazyLock::new(Mutex::default);
static IS_EMPTY: AtomicBool = AtomicBool::new(true);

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

#[inline(always)]
pub(super) fn is_empty() -> bool {
    IS_EMPTY.load(Relaxed)
}

#[inline(always)]
pub fn track(host: &Host, request: Handle, watch: Watch) {
    let mut watches = lock(&WATCHES);
    watches.insert(host.key(request), watch);
    IS_EMPTY.store(false, Relaxed);
}

/// # Safety
/// `count` handles can be read in `requests`.
#[inline(always)]
pub(super) unsafe fn take(host: &Host, requests: Numbers, count: usize, taken: &mut TakenWatches) {
    if is_empty() {
        return;
    }
    let mut watches = lock(&WATCHES);
    for position in 0..count {
        // SAFETY: guaranteed by the caller.
        if let Some(watch) = watches.remove(&host.key(unsafe { requests.handle(position) })) {
            taken.push((position, watch));
        }
    }
    IS_EMPTY.store(watches.is_empty(), Relaxed);
}

/// Calls `visit` with the buffer of every watch, under the map's lock.
pub(super) fn for_each(visit: impl FnMut(Destination)) {
    lock(&WATCHES).values().map(Watch::destination).for_each(visit);
}
