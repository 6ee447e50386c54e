//! What is known of a type that has not been read. It may be stale, or another handle's, so it only guides choices.

use std::sync::atomic::{AtomicI64, AtomicU32, AtomicUsize, Ordering::Relaxed};

use stridepack_host::{Code, ErrorScope, Handle, Host};

use crate::state::fast_path::{hash, slot};
use crate::sync::SharedF32;

pub struct UnreadType {
    key: AtomicUsize,
    size: AtomicI64,
    /// An upper bound on the nanoseconds that its calls so far would have saved by conversion.
    pub missed_gain: SharedF32,
    /// How many types of this slot have been read. While none has, looking for one would only waste time on a lock.
    pub(super) read: AtomicU32,
}

static SLOTS: [UnreadType; 4096] = [const {
    UnreadType {
        key: AtomicUsize::new(0),
        size: AtomicI64::new(0),
        missed_gain: SharedF32::zero(),
        read: AtomicU32::new(0),
    }
}; 4096];

impl UnreadType {
    #[inline(always)]
    pub(super) fn slot(key: usize) -> &'static Self {
        slot(&SLOTS, hash(key))
    }

    /// The record for an unread type, and the type's size. An error means that the host has rejected the type, and has
    /// called the error handler.
    #[inline(always)]
    pub fn of(host: &Host, datatype: Handle, scope: ErrorScope) -> Result<(&'static Self, i64), Code> {
        let unread = Self::slot(host.key(datatype));
        if unread.key.load(Relaxed) != host.key(datatype) {
            host.check_type(datatype, scope)?;
            unread.measure(host, datatype);
        }
        Ok((unread, unread.size.load(Relaxed)))
    }

    /// Resets the record of a newly committed type, which may have the handle of an earlier one.
    #[inline]
    pub fn note_commit(host: &Host, datatype: Handle) {
        let unread = Self::slot(host.key(datatype));
        unread.measure(host, datatype);
        unread.missed_gain.set(0.0);
    }

    #[inline]
    fn measure(&self, host: &Host, datatype: Handle) {
        self.size.store(host.size_of(datatype), Relaxed);
        self.key.store(host.key(datatype), Relaxed);
    }

    pub(super) fn forget(&self) {
        self.key.store(0, Relaxed);
        self.missed_gain.set(0.0);
    }
}
