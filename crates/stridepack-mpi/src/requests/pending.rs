//! What remains to be done for a request when it starts, and when it completes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::arguments::{Address, Code};
use crate::buffers::Stage;
use crate::host::Host;
use crate::profile::Bill;

/// The program may free any of them, and every call must then look at all that it has freed. This bounds that cost.
const MOST_STAGED_RECEIVES: usize = 1024;

static STAGED_RECEIVES: AtomicUsize = AtomicUsize::new(0);

/// Leave to stage one receive or read that has a request.
pub struct Permit(());

impl Permit {
    #[inline]
    pub(super) fn take() -> Option<Self> {
        let (before, permit) = (STAGED_RECEIVES.fetch_add(1, Relaxed), Self(()));
        (before < MOST_STAGED_RECEIVES).then_some(permit)
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        STAGED_RECEIVES.fetch_sub(1, Relaxed);
    }
}

/// The stages of a collective or of a file's read.
pub trait Delivery: Send {
    /// # Safety
    /// The operation has completed, and the program does not know yet. Its status can be read and written.
    unsafe fn deliver(&mut self, status: Address);
}

#[expect(dead_code, reason = "a send's stage and a permit are only held")]
pub enum Work {
    Send(Stage),
    Receive(Stage, Permit),
    PersistentSend(Stage),
    PersistentReceive {
        stage: Stage,
        permit: Permit,
        started: bool,
    },
    Read(Box<dyn Delivery>, Permit),
    Collective(Box<dyn Delivery>),
    /// The call was passed through, and only its time is wanted.
    Timed {
        persistent: bool,
    },
}

pub struct Pending {
    pub work: Work,
    pub bill: Option<Bill>,
}

impl Work {
    pub fn awaits_data(&self) -> bool {
        matches!(
            self,
            Self::Receive(..)
                | Self::PersistentReceive { started: true, .. }
                | Self::Read(..)
                | Self::Collective(_)
        )
    }

    pub fn is_persistent(&self) -> bool {
        matches!(
            self,
            Self::PersistentSend(_) | Self::PersistentReceive { .. } | Self::Timed { persistent: true }
        )
    }
}

impl Pending {
    pub fn charge(&self) {
        self.bill.iter().for_each(Bill::charge_again);
    }

    /// # Safety
    /// The program is starting the request, and so lends its items.
    pub unsafe fn start(&mut self) {
        self.charge();
        match &mut self.work {
            // SAFETY: the caller's duty. The stage holds its type if packs are verified.
            Work::PersistentSend(stage) => unsafe { stage.pack() },
            Work::PersistentReceive { stage, started: started @ false, .. } => {
                stage.set_canary();
                *started = true;
            }
            _ => {}
        }
    }

    /// Unpacks what came, once.
    ///
    /// # Safety
    /// The request has completed with `code`, and the program does not know yet. `status` is its status.
    #[inline]
    pub unsafe fn finish(&mut self, host: &Host, status: Address, code: Code) {
        self.charge();
        // SAFETY: the caller's duty.
        unsafe {
            match &mut self.work {
                Work::Receive(stage, _) => stage.deliver(host.bytes_received(status, code)),
                Work::PersistentReceive { stage, started: started @ true, .. } => {
                    stage.deliver(host.bytes_received(status, code));
                    *started = false;
                }
                Work::Read(delivery, _) | Work::Collective(delivery) => delivery.deliver(status),
                Work::Send(_)
                | Work::PersistentSend(_)
                | Work::PersistentReceive { .. }
                | Work::Timed { .. } => {}
            }
        }
    }
}
