//! Point-to-point calls. A staged message travels as `MPI_PACKED`, which matches any type at the other end.

use std::ffi::c_int;

use super::admission::{Declined, Intent, decline, optional, pass_request};
use crate::arguments::{Address, Buffer, Code, Handle, SUCCESS};
use crate::buffers::Stage;
use crate::cost::{Data, Route};
use crate::host::{Host, Path, Scope, StatusRoom, gate};
use crate::profile::{Reason, Role};
use crate::requests::{self, Permit, Work};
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

    /// The communicator for errors, or `None` if no data will move.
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
                // SAFETY: the caller's duty.
                let message = unsafe { host.handles(message).handle(0) };
                (!host.same(message, host.message_no_proc)).then_some(host.comm_self)
            }
        }
    }
}

/// One end of a message, converted.
struct Staged {
    host: &'static Host,
    stage: Stage,
    /// A receive that has a request has one.
    permit: Option<Permit>,
}

impl Staged {
    /// Packs what is to be sent now.
    ///
    /// # Safety
    /// The arguments are as MPI requires, and the call has not yet reached the host.
    #[inline(always)]
    unsafe fn new(buffer: Buffer, peer: Peer, kind: Kind) -> Result<Self, Declined> {
        let host = Host::get().filter(|_| !gate::passes(buffer.datatype)).ok_or(Declined::Passed)?;
        let is_guarded = kind.receives() && host.overruns_receives;
        let mut intent = Intent {
            host,
            // SAFETY: the caller's duty.
            scope: Scope::Communicator(unsafe { peer.comm(host) }.ok_or(Declined::Passed)?),
            path: peer.path(host),
            role: if kind.receives() { Role::Receive } else { Role::Send },
            route: if is_guarded { Route::GuardedReceive } else { Route::Message },
            data: match kind {
                Kind::Send | Kind::Replace => Data::Readable,
                Kind::Receive | Kind::NonblockingReceive => Data::Unreadable,
                Kind::PersistentSend | Kind::PersistentReceive => Data::Later,
            },
            written: kind.receives(),
            sent: !kind.receives() || kind == Kind::Replace,
        };
        let mut blocks = [intent.items(buffer, buffer.count)?];
        // Only MPICH has a route of its own for such a message.
        if host.family.is_built_on_mpich() && peer.is_alone(host) {
            intent.route = Route::Local;
        }
        // SAFETY: the caller's duty.
        let (placement, _) = unsafe { intent.approve(&mut blocks) }.inspect_err(|declined| {
            if matches!(declined, Declined::Settled) && intent.route != Route::Local {
                gate::settle(buffer.datatype, buffer.count, kind.receives());
            }
        })?;
        let permit = match kind {
            Kind::NonblockingReceive | Kind::PersistentReceive => {
                Some(requests::receive_permit().ok_or_else(|| decline(&blocks, Reason::ManyReceives))?)
            }
            _ => None,
        };
        let make = if kind.receives() { Stage::to_receive } else { Stage::new };
        let mut stage =
            make(host, blocks[0].len, placement).ok_or_else(|| decline(&blocks, Reason::NoRoom))?;
        stage.add(blocks[0], 0);
        if kind == Kind::PersistentSend && SETTINGS.verify {
            stage.hold_type(host).ok_or_else(|| decline(&blocks, Reason::NoRoom))?;
        }
        // SAFETY: the caller's duty.
        unsafe {
            if !stage.is_usable() {
                return Err(decline(&blocks, Reason::GpuFailed));
            }
            match kind {
                Kind::Send | Kind::Replace => stage.pack(),
                Kind::Receive | Kind::NonblockingReceive => stage.set_canary(),
                Kind::PersistentSend | Kind::PersistentReceive => {}
            }
        }
        blocks[0].note_converted();
        Ok(Self { host, stage, permit })
    }

    #[inline(always)]
    fn buffer(&self) -> Buffer {
        self.stage.as_message(self.host)
    }
}

/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn send(buffer: Buffer, peer: Peer, call: &dyn Fn(Buffer) -> Code) -> Code {
    // SAFETY: the caller's duty.
    match optional(unsafe { Staged::new(buffer, peer, Kind::Send) }) {
        Ok(staged) => call(staged.as_ref().map_or(buffer, Staged::buffer)),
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
    // SAFETY: the caller's duty.
    let mut staged = match optional(unsafe { Staged::new(buffer, peer, kind) }) {
        Ok(Some(staged)) => staged,
        Ok(None) => return call(buffer, status),
        Err(code) => return code,
    };
    let (host, mut room) = (staged.host, StatusRoom::default());
    let status = host.status_or(status, &mut room);
    let code = call(staged.buffer(), status);
    if host.has_delivered(code) && status != Address::NULL {
        // SAFETY: the host has filled in the status, and the program is still waiting.
        unsafe { staged.stage.deliver(host.bytes_received(status, code)) };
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
    // SAFETY: the caller's duty.
    unsafe {
        // With nothing to send the buffer must not be read.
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
    // SAFETY: the caller's duty.
    let staged = match optional(unsafe { Staged::new(buffer, peer, kind) }) {
        Ok(Some(staged)) => staged,
        // SAFETY: the caller's duty.
        Ok(None) => return unsafe { pass_request(request, kind.is_persistent(), || call(buffer)) },
        Err(code) => return code,
    };
    // SAFETY: the caller's duty.
    let (code, request) = unsafe { staged.host.create_request(request, || call(staged.buffer())) };
    if let Some(request) = request {
        let Staged { host, stage, permit } = staged;
        let work = match (permit, kind.is_persistent()) {
            (None, false) => Work::Send(stage),
            (None, true) => Work::PersistentSend(stage),
            (Some(permit), false) => Work::Receive(stage, permit),
            (Some(permit), true) => Work::PersistentReceive { stage, permit, started: false },
        };
        requests::track(host, request, work);
    }
    code
}
