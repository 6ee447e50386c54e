//! Lets the send of a notice stand in for a persistent request of the program's.
//!
//! A persistent request has a fixed buffer and length, but each start needs a new notice, and may find no room for one.
//! So a start that shares leaves the program's request inactive, and makes a nonblocking send. Until that ends, its handle
//! replaces the program's in each wait, test and cancel.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;

use crate::arguments::{Address, Code, Handle, Numbers};
use crate::host::Host;
use crate::serial::CallLock;

/// By the program's handle.
static STAND_INS: LazyLock<CallLock<HashMap<usize, Handle>>> =
    LazyLock::new(|| CallLock::new(HashMap::default()));
static IS_EMPTY: AtomicBool = AtomicBool::new(true);

pub(super) fn insert(host: &Host, persistent: Handle, notice: Handle) {
    let mut stand_ins = STAND_INS.lock();
    stand_ins.insert(host.key(persistent), notice);
    IS_EMPTY.store(false, Relaxed);
}

pub(super) fn remove(host: &Host, persistent: Handle) -> Option<Handle> {
    let mut stand_ins = STAND_INS.lock();
    let removed = stand_ins.remove(&host.key(persistent));
    IS_EMPTY.store(stand_ins.is_empty(), Relaxed);
    removed
}

/// Puts the program's handles back on drop, and forgets the stand-ins that have ended.
pub(super) struct Swapped {
    host: &'static Host,
    requests: Numbers,
    originals: Vec<(usize, Handle)>,
}

/// Replaces each of a call's requests that has a stand-in.
///
/// # Safety
/// `count` handles can be read and written in `requests`, until the result is dropped.
#[inline(always)]
pub(super) unsafe fn swap_in(host: &'static Host, requests: Numbers, count: usize) -> Option<Swapped> {
    if IS_EMPTY.load(Relaxed) || requests.is_null() {
        return None;
    }
    let stand_ins = STAND_INS.lock();
    // SAFETY: guaranteed by the caller.
    let swap = |position| unsafe {
        let original = requests.handle(position);
        requests.set(position, stand_ins.get(&host.key(original))?.0 as i64);
        Some((position, original))
    };
    Some(Swapped { host, requests, originals: (0..count).filter_map(swap).collect() })
}

impl Drop for Swapped {
    fn drop(&mut self) {
        for &(position, original) in &self.originals {
            // SAFETY: the caller of `swap_in` vouched for the array.
            unsafe {
                if self.host.same(self.requests.handle(position), self.host.request_null) {
                    remove(self.host, original);
                }
                self.requests.set(position, original.0 as i64);
            }
        }
    }
}

/// `MPI_Cancel`.
///
/// # Safety
/// `request` is null, or points to a handle that can be written.
pub unsafe fn cancel(request: Address, call: impl FnOnce() -> Code) -> Code {
    // SAFETY: guaranteed by the caller.
    let _swapped = Host::running().and_then(|host| unsafe { swap_in(host, host.handles(request), 1) });
    call()
}
