//! Point-to-point calls. A converted message travels as `MPI_PACKED`, which matches any type at the other end.

use std::ffi::c_int;

use super::eligibility::{BufferUse, Declined, decline, optional, pass_request};
use crate::arguments::{Address, Buffer, Code, Handle, SUCCESS};
use crate::buffers::StagingBuffer;
use crate::cost::{DataAccess, Route};
use crate::host::{ErrorScope, Host, Path, StatusStorage, fast_path};
use crate::profile::{Reason, Role};
use crate::requests::{self, ReceiveSlot, Work};
use crate::settings::SETTINGS;

/// The other end of a message.
#[derive(Clone, Copy)]
pub enum Peer {
    Rank(c_int, Handle),
    /// A pointer to the handle from a matched probe.
    Matched(Address),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Send,
    Receive,
    NonblockingReceive,
    Replace,
    PersistentSend,
    PersistentReceive,
}

impl Kind {
    fn receives(self) -> bool {
        !matches!(self, Self::Send | Self::PersistentSend)
    }

    fn is_persistent(self) -> bool {
        matches!(self, Self::PersistentSend | Self::PersistentReceive)
    }
}

impl Peer {
    /// Whether its communicator has one rank.
    fn is_alone(self, host: &Host) -> bool {
        let mut ranks = 0;
        matches!(self, Self::Rank(_, comm) if (host.mpi.comm_size)(comm, &mut ranks) == SUCCESS && ranks == 1)
    }

    #[inline(always)]
    fn path(self, host: &Host) -> Path {
        match self {
            Self::Rank(rank, comm) => host.path_to(comm, Some(rank)),
            Self::Matched(_) => host.path_to(host.comm_world, None),
        }
    }

    /// The communicator whose error handler applies, or `None` if no data will move.
    ///
    /// # Safety
    /// A matched message's pointer is null, or can be read.
    #[inline]
    unsafe fn comm(self, host: &Host) -> Option<Handle> {
        match self {
            Self::Rank(rank, comm) => {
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

/// One end of a message, converted.
struct ConvertedMessage {
    host: &'static Host,
    staging: StagingBuffer,
    /// Held by a nonblocking or persistent receive.
    slot: Option<ReceiveSlot>,
}

impl ConvertedMessage {
    /// Decides whether to convert, allocates the staging buffer, and packs any data that is to be sent now.
    ///
    /// # Safety
    /// The arguments are as MPI requires, and the call has not yet reached the host.
    #[inline(always)]
    unsafe fn new(buffer: Buffer, peer: Peer, kind: Kind) -> Result<Self, Declined> {
        let host = Host::get().filter(|_| !fast_path::passes(buffer.datatype)).ok_or(Declined::Passed)?;
        let is_guarded = kind.receives() && host.overruns_receives;
        let mut usage = BufferUse {
            host,
            // SAFETY: guaranteed by the caller.
            scope: ErrorScope::Communicator(unsafe { peer.comm(host) }.ok_or(Declined::Passed)?),
            path: peer.path(host),
            role: if kind.receives() { Role::Receive } else { Role::Send },
            route: if is_guarded { Route::GuardedReceive } else { Route::Message },
            data: match kind {
                Kind::Send | Kind::Replace => DataAccess::Readable,
                Kind::Receive | Kind::NonblockingReceive => DataAccess::Unreadable,
                Kind::PersistentSend | Kind::PersistentReceive => DataAccess::Persistent,
            },
            written: kind.receives(),
            sent: !kind.receives() || kind == Kind::Replace,
        };
        let mut blocks = [usage.items(buffer, buffer.count)?];
        // Only MPICH and its derivatives copy a message directly when the communicator has one rank.
        if host.family.is_built_on_mpich() && peer.is_alone(host) {
            usage.route = Route::Local;
        }
        // SAFETY: guaranteed by the caller.
        let (placement, _) = unsafe { usage.approve(&mut blocks) }.inspect_err(|declined| {
            if matches!(declined, Declined::AlwaysPassed) && usage.route != Route::Local {
                fast_path::remember_pass(buffer.datatype, buffer.count, kind.receives());
            }
        })?;
        let slot = match kind {
            Kind::NonblockingReceive | Kind::PersistentReceive => {
                Some(requests::reserve_receive_slot().ok_or_else(|| decline(&blocks, Reason::ManyReceives))?)
            }
            _ => None,
        };
        let make = if kind.receives() { StagingBuffer::to_receive } else { StagingBuffer::new };
        let mut staging =
            make(host, blocks[0].len, placement).ok_or_else(|| decline(&blocks, Reason::NoRoom))?;
        staging.add(blocks[0], 0);
        if kind == Kind::PersistentSend && SETTINGS.verify {
            staging.hold_type(host).ok_or_else(|| decline(&blocks, Reason::NoRoom))?;
        }
        // SAFETY: guaranteed by the caller.
        unsafe {
            if !staging.is_usable() {
                return Err(decline(&blocks, Reason::GpuFailed));
            }
            match kind {
                Kind::Send | Kind::Replace => staging.pack(),
                Kind::Receive | Kind::NonblockingReceive => staging.set_canary(),
                Kind::PersistentSend | Kind::PersistentReceive => {}
            }
        }
        blocks[0].note_converted();
        Ok(Self { host, staging, slot })
    }

    #[inline(always)]
    fn buffer(&self) -> Buffer {
        self.staging.as_message(self.host)
    }
}

/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn send(buffer: Buffer, peer: Peer, call: &dyn Fn(Buffer) -> Code) -> Code {
    // SAFETY: guaranteed by the caller.
    match optional(unsafe { ConvertedMessage::new(buffer, peer, Kind::Send) }) {
        Ok(converted) => call(converted.as_ref().map_or(buffer, ConvertedMessage::buffer)),
        Err(code) => code,
    }
}

/// A blocking call that writes the buffer: `kind` is `Receive` or `Replace`.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn receive(
    kind: Kind,
    buffer: Buffer,
    peer: Peer,
    status: Address,
    call: &dyn Fn(Buffer, Address) -> Code,
) -> Code {
    // SAFETY: guaranteed by the caller.
    let mut converted = match optional(unsafe { ConvertedMessage::new(buffer, peer, kind) }) {
        Ok(Some(converted)) => converted,
        Ok(None) => return call(buffer, status),
        Err(code) => return code,
    };
    let (host, mut storage) = (converted.host, StatusStorage::default());
    let status = host.status_or(status, &mut storage);
    let code = call(converted.buffer(), status);
    if host.has_delivered(code) && status != Address::NULL {
        // SAFETY: the host has filled in the status, and the program's call has not returned yet.
        unsafe { converted.staging.deliver(host.bytes_received(status, code)) };
    }
    code
}

/// `MPI_Sendrecv_replace`.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn replace(
    buffer: Buffer,
    [to, from]: [Peer; 2],
    status: Address,
    call: &dyn Fn(Buffer, Address) -> Code,
) -> Code {
    // SAFETY: guaranteed by the caller.
    unsafe {
        // If the destination is `MPI_PROC_NULL`, the buffer must not be read.
        match Host::get().and_then(|host| to.comm(host)) {
            Some(_) => receive(Kind::Replace, buffer, to, status, call),
            None => receive(Kind::Receive, buffer, from, status, call),
        }
    }
}

/// A call that makes a request, nonblocking or persistent.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn begin(
    kind: Kind,
    buffer: Buffer,
    peer: Peer,
    request: Address,
    call: &dyn Fn(Buffer) -> Code,
) -> Code {
    // SAFETY: guaranteed by the caller.
    let converted = match optional(unsafe { ConvertedMessage::new(buffer, peer, kind) }) {
        Ok(Some(converted)) => converted,
        // SAFETY: guaranteed by the caller.
        Ok(None) => return unsafe { pass_request(request, kind.is_persistent(), || call(buffer)) },
        Err(code) => return code,
    };
    // SAFETY: guaranteed by the caller.
    let (code, request) = unsafe { converted.host.create_request(request, || call(converted.buffer())) };
    if let Some(request) = request {
        let ConvertedMessage { host, staging, slot } = converted;
        let work = match (slot, kind.is_persistent()) {
            (None, false) => Work::Send(staging),
            (None, true) => Work::PersistentSend(staging),
            (Some(slot), false) => Work::Receive(staging, slot),
            (Some(slot), true) => Work::PersistentReceive { staging, slot, started: false },
        };
        requests::track(host, request, work);
    }
    code
}
