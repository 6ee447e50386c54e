//! What a point-to-point call does, and with whom.

use std::ffi::c_int;

use crate::arguments::{Address, Handle, SUCCESS};
use crate::cost::DataAccess;
use crate::host::{Host, Path};
use crate::requests::SendMode;

/// The other end of a message.
#[derive(Clone, Copy)]
pub enum Peer {
    /// A rank, a tag and a communicator.
    Rank(c_int, c_int, Handle),
    /// A pointer to the handle from a matched probe.
    Matched(Address),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Send,
    /// The send of `MPI_Sendrecv`. An error may be the receive's, and so does not show that nothing was sent.
    SendWithReceive,
    Receive,
    NonblockingReceive,
    Replace,
    PersistentSend(SendMode),
    PersistentReceive,
}

impl Kind {
    pub(super) fn receives(self) -> bool {
        !matches!(self, Self::Send | Self::SendWithReceive | Self::PersistentSend(_))
    }

    pub(super) fn sends(self) -> bool {
        !self.receives() || self == Self::Replace
    }

    pub(super) fn is_persistent(self) -> bool {
        matches!(self, Self::PersistentSend(_) | Self::PersistentReceive)
    }

    pub(super) fn data(self) -> DataAccess {
        match self {
            Self::Send | Self::SendWithReceive | Self::Replace => DataAccess::Readable,
            Self::Receive | Self::NonblockingReceive => DataAccess::Unreadable,
            Self::PersistentSend(_) | Self::PersistentReceive => DataAccess::Persistent,
        }
    }
}

impl Peer {
    /// Whether its communicator has one rank.
    pub(super) fn is_alone(self, host: &Host) -> bool {
        let mut ranks = 0;
        matches!(self, Self::Rank(_, _, comm) if (host.mpi.comm_size)(comm, &mut ranks) == SUCCESS && ranks == 1)
    }

    #[inline(always)]
    pub(super) fn path(self, host: &Host) -> Path {
        match self {
            Self::Rank(rank, _, comm) => host.path_to(comm, Some(rank)),
            Self::Matched(_) => host.path_to(host.comm_world, None),
        }
    }

    /// The communicator whose error handler applies, or `None` if no data will move.
    ///
    /// # Safety
    /// A matched message's pointer is null, or can be read.
    #[inline(always)]
    pub(super) unsafe fn comm(&self, host: &Host) -> Option<Handle> {
        match *self {
            Self::Rank(rank, _, comm) => {
                (rank != host.abi.proc_null && !host.is_null_comm(comm)).then_some(comm)
            }
            Self::Matched(Address::NULL) => None,
            Self::Matched(message) => {
                // SAFETY: guaranteed by the caller.
                let message = unsafe { host.handles(message).handle(0) };
                (!host.same(message, host.message_no_proc)).then_some(host.comm_self)
            }
        }
    }
}
