//! What remains to be done for a request when it starts, and when it completes.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use stridepack_host::{Code, Handle, Host, SUCCESS, Status};

use crate::buffers::StagingBuffer;
use crate::profile::Attribution;
use crate::timing::clock::TimedRequest;

static STAGED_RECEIVES: AtomicUsize = AtomicUsize::new(0);

/// Counts a staged receive or file read that has a request.
pub struct ReceiveSlot(());

impl ReceiveSlot {
    #[inline]
    pub fn take() -> Self {
        STAGED_RECEIVES.fetch_add(1, Relaxed);
        Self(())
    }

    #[inline]
    pub(super) fn taken() -> usize {
        STAGED_RECEIVES.load(Relaxed)
    }
}

impl Drop for ReceiveSlot {
    #[inline]
    fn drop(&mut self) {
        STAGED_RECEIVES.fetch_sub(1, Relaxed);
    }
}

/// A collective or a file read that has data to unpack when it completes.
pub trait Delivery: Send {
    fn deliver(&mut self, status: Option<Status>);
}

/// What is at the other end of an operation. Handles are as `Host::key` gives them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counterpart {
    Rank {
        rank: c_int,
        tag: c_int,
        comm: usize,
    },
    /// A message from a matched probe.
    Matched,
    File(usize),
}

pub struct Receive<'a> {
    pub(super) staging: StagingBuffer<'a>,
    pub(super) is_persistent: bool,
    pub(super) is_active: bool,
    _slot: ReceiveSlot,
}

pub enum Work<'a> {
    /// A send, or a write to a file.
    Send {
        staging: StagingBuffer<'a>,
        is_persistent: bool,
    },
    Receive(Receive<'a>),
    Read(Box<dyn Delivery + 'a>, ReceiveSlot),
    Collective(Box<dyn Delivery + 'a>),
    /// The call was passed through, and only its time is wanted.
    Timed {
        is_persistent: bool,
    },
}

pub struct Pending {
    /// It is used only until the request completes, which is as long as MPI lets us use the program's buffers.
    pub work: Work<'static>,
    /// `None` for a collective, and once the program has freed the communicator.
    pub counterpart: Option<Counterpart>,
    pub is_freed: bool,
    pub attribution: Option<Attribution>,
    pub _timed: Option<TimedRequest>,
}

impl<'a> Receive<'a> {
    #[inline]
    pub fn new(staging: StagingBuffer<'a>, is_persistent: bool) -> Self {
        Self { staging, is_persistent, is_active: !is_persistent, _slot: ReceiveSlot::take() }
    }
}

impl Work<'_> {
    pub fn awaits_data(&self) -> bool {
        matches!(self, Self::Receive(Receive { is_active: true, .. }) | Self::Read(..) | Self::Collective(_))
    }

    pub fn is_persistent(&self) -> bool {
        match self {
            Self::Receive(receive) => receive.is_persistent,
            Self::Send { is_persistent, .. } | Self::Timed { is_persistent } => *is_persistent,
            Self::Read(..) | Self::Collective(_) => false,
        }
    }
}

impl Pending {
    pub fn attribute_time(&self) {
        self.attribution.iter().for_each(Attribution::add_to_current_call);
    }

    pub fn start(&mut self) {
        let staging = match &mut self.work {
            Work::Send { staging, is_persistent: true } => {
                staging.pack();
                staging
            }
            Work::Receive(Receive { staging, is_active: is_active @ false, .. }) => {
                staging.set_canary();
                *is_active = true;
                staging
            }
            _ => return self.attribute_time(),
        };
        // The call may start other requests too, and the wait is to be attributed to this one's buffer alone.
        self.attribution = Attribution::apart(|| staging.note_converted());
        self.attribute_time();
    }

    /// Unpacks the data of a request that has ended with `code`, if that has not been done already. An error is as for
    /// [`deliver_message`].
    #[inline]
    pub fn finish(&mut self, status: Status, code: Code) -> Result<(), c_int> {
        self.attribute_time();
        match &mut self.work {
            Work::Receive(Receive { staging, is_active: is_active @ true, .. }) => {
                *is_active = false;
                return deliver_message(staging, status, code);
            }
            Work::Read(delivery, _) | Work::Collective(delivery) => delivery.deliver(Some(status)),
            _ => {}
        }
        Ok(())
    }

    /// Whether it is a receive for which [`finish`](Self::finish) would give an error.
    pub fn would_fail(&self, status: Status, code: Code) -> bool {
        matches!(&self.work, Work::Receive(receive) if receive.is_active
            && cut_element(&receive.staging, status.bytes_received(code)).is_some())
    }
}

/// Unpacks a staged receive that has ended with `code`. An error is the class that the host would have raised, had it seen
/// the program's own type.
#[inline]
pub fn deliver_message(staging: &mut StagingBuffer, status: Status, code: Code) -> Result<(), c_int> {
    let len = status.bytes_received(code);
    let Some((class, whole_len)) = cut_element(staging, len).filter(|_| code == SUCCESS) else {
        staging.deliver(len);
        return Ok(());
    };
    staging.deliver(whole_len);
    status.set_bytes(whole_len);
    Err(class)
}

/// If a message of `len` bytes ends inside an element, and the host reports that: the error's class, and the length of the
/// whole elements.
#[inline]
fn cut_element(staging: &StagingBuffer, len: usize) -> Option<(c_int, usize)> {
    let (rule, items) = (staging.partial_elements?, staging.items().next()?);
    if len >= items.len
        || len > rule.up_to_bytes
        || items.is_dense()
        || !(rule.in_records || items.layout.is_uniform())
    {
        return None;
    }
    let whole_len =
        (0..=len).rfind(|&len| items.layout.committed().datatype().elements_in(len as u64).is_some())?;
    (whole_len < len).then_some((rule.error_class, whole_len))
}

/// Calls the error handler for an operation, and returns `class`.
#[cold]
pub fn raise(host: &Host, counterpart: Option<Counterpart>, class: c_int) -> Code {
    let comm =
        if let Some(Counterpart::Rank { comm, .. }) = counterpart { Handle(comm) } else { host.comm_world };
    (host.mpi.call_handler)(comm, class);
    class
}
