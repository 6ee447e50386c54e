//! What remains to be done for a request when it starts, and when it completes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::persistent_shared::PersistentShared;
use super::watch::Watch;
use crate::arguments::{Address, Code};
use crate::buffers::StagingBuffer;
use crate::host::Host;
use crate::profile::Attribution;
use crate::sharing::{self, Delivered, Destination, Notice};

/// The limit on pending converted receives. The program may free them all, and every synchronising call must then test
/// each one.
const MAX_CONVERTED_RECEIVES: usize = 1024;

static CONVERTED_RECEIVES: AtomicUsize = AtomicUsize::new(0);

/// One of the [`MAX_CONVERTED_RECEIVES`] slots, held by a converted receive or file read that has a request.
pub struct ReceiveSlot(());

impl ReceiveSlot {
    #[inline]
    pub(super) fn take() -> Option<Self> {
        let (before, slot) = (CONVERTED_RECEIVES.fetch_add(1, Relaxed), Self(()));
        (before < MAX_CONVERTED_RECEIVES).then_some(slot)
    }
}

impl Drop for ReceiveSlot {
    #[inline]
    fn drop(&mut self) {
        CONVERTED_RECEIVES.fetch_sub(1, Relaxed);
    }
}

/// A collective or a file read that has data to unpack when it completes.
pub trait Delivery: Send {
    /// # Safety
    /// The operation has completed, and the program has not been told yet. Its status can be read and written.
    unsafe fn deliver(&mut self, status: Address);
}

#[expect(dead_code, reason = "a send's staging buffer and a receive's slot are only held")]
pub enum Work {
    Send(StagingBuffer),
    Receive(StagingBuffer, ReceiveSlot),
    PersistentSend(StagingBuffer),
    PersistentReceive {
        staging: StagingBuffer,
        slot: ReceiveSlot,
        started: bool,
    },
    /// The send of a notice. If it is cancelled, the payload's buffer is given back.
    Notice(Notice),
    PersistentShared(Box<PersistentShared>),
    Watch(Watch),
    PersistentWatch {
        watch: Watch,
        started: bool,
    },
    /// A receive whose payload was unpacked by a query of its status. The wait that ends it needs the same corrections.
    Delivered,
    Read(Box<dyn Delivery>, ReceiveSlot),
    Collective(Box<dyn Delivery>),
    /// The call was passed through, and only its time is wanted.
    Timed {
        persistent: bool,
    },
}

pub struct Pending {
    pub work: Work,
    pub attribution: Option<Attribution>,
    /// Set from the query that unpacked a shared payload until the wait or test that ends the request.
    pub delivered: Option<Delivered>,
}

impl Work {
    pub fn awaits_data(&self) -> bool {
        self.receive().is_some() || matches!(self, Self::Delivered | Self::Read(..) | Self::Collective(_))
    }

    /// The buffer of an active receive.
    pub fn receive(&self) -> Option<Destination<'_>> {
        match self {
            Self::Receive(staging, _) | Self::PersistentReceive { staging, started: true, .. } => {
                Some(Destination::Staged(staging))
            }
            Self::Watch(watch) | Self::PersistentWatch { watch, started: true } => Some(watch.destination()),
            _ => None,
        }
    }

    pub fn is_persistent(&self) -> bool {
        matches!(
            self,
            Self::PersistentSend(_)
                | Self::PersistentShared(_)
                | Self::PersistentReceive { .. }
                | Self::PersistentWatch { .. }
                | Self::Timed { persistent: true }
        )
    }
}

/// Unpacks a staged receive: from shared memory if it got a notice, and otherwise from its staging buffer.
///
/// # Safety
/// The receive has ended with `code`, and the program does not know yet. `status` is its status.
#[inline]
pub unsafe fn deliver_staged(
    host: &Host,
    staging: &mut StagingBuffer,
    status: Address,
    code: Code,
) -> Option<Delivered> {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let delivered = sharing::deliver_if_notice(Destination::Staged(staging), status, true, code);
        if delivered.is_none() {
            staging.deliver(host.bytes_received(status, code));
        }
        delivered
    }
}

impl Pending {
    pub fn attribute_time(&self) {
        self.attribution.iter().for_each(Attribution::add_to_current_call);
    }

    /// # Safety
    /// The program is starting the request, so its buffer may be used.
    pub unsafe fn start(&mut self) {
        self.attribute_time();
        match &mut self.work {
            // SAFETY: guaranteed by the caller. If packs are verified, the staging buffer has its own copy of the type.
            Work::PersistentSend(staging) => unsafe { staging.pack() },
            Work::PersistentReceive { staging, started: started @ false, .. } => {
                staging.set_canary();
                *started = true;
            }
            Work::PersistentWatch { started, .. } => *started = true,
            _ => {}
        }
    }

    /// Unpacks the data that has arrived, if that has not been done already. If it was a shared payload, the caller must
    /// apply the result to the status.
    ///
    /// # Safety
    /// The request has completed with `code`, and the program does not know yet. `status` is its status.
    #[inline]
    pub unsafe fn finish(&mut self, host: &Host, status: Address, code: Code) -> Option<Delivered> {
        self.attribute_time();
        // SAFETY: guaranteed by the caller.
        unsafe {
            match &mut self.work {
                Work::Receive(staging, _) => return deliver_staged(host, staging, status, code),
                Work::PersistentReceive { staging, started: started @ true, .. } => {
                    *started = false;
                    return deliver_staged(host, staging, status, code);
                }
                Work::Watch(watch) => return watch.finish(status, code),
                Work::PersistentWatch { watch, started: started @ true } => {
                    *started = false;
                    return watch.finish(status, code);
                }
                Work::Notice(notice) => notice.withdraw_if_cancelled(status),
                Work::Read(delivery, _) | Work::Collective(delivery) => delivery.deliver(status),
                _ => {}
            }
        }
        self.delivered.take()
    }
}
