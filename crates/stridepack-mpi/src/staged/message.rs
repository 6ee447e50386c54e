//! Point-to-point calls. A staged message travels as `MPI_PACKED`, which matches any type at the other end.

use std::ffi::c_int;

use stridepack_host::{Buffer, Code, ErrorScope, Handle, Handles, Host, SUCCESS, StatusStorage, Statuses};

use super::requests::{self, Counterpart, Receive, Work, deliver_message};
use crate::buffers::StagingBuffer;
use crate::cost::{DataAccess, Route, Transfer};
use crate::described::{BufferUse, Declined, optional};
use crate::profile::{Reason, Role};
use crate::settings::SETTINGS;
use crate::state::paths::Path;
use crate::state::{self, fast_path};

/// The other end of a message.
#[derive(Clone, Copy)]
pub enum Peer<'a> {
    /// A rank, a tag and a communicator.
    Rank(c_int, c_int, Handle),
    /// The handle from a matched probe.
    Matched(Handles<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Send,
    Receive,
    Replace,
    NonblockingSend,
    NonblockingReceive,
    PersistentSend,
    PersistentReceive,
}

impl Kind {
    fn receives(self) -> bool {
        !matches!(self, Self::Send | Self::NonblockingSend | Self::PersistentSend)
    }

    fn has_request(self) -> bool {
        !matches!(self, Self::Send | Self::Receive | Self::Replace)
    }

    fn data(self) -> DataAccess {
        match self {
            Self::Send | Self::NonblockingSend | Self::Replace => DataAccess::Readable,
            Self::Receive | Self::NonblockingReceive => DataAccess::Unreadable,
            Self::PersistentSend | Self::PersistentReceive => DataAccess::Persistent,
        }
    }
}

impl Peer<'_> {
    /// Whether no data will move, or the host is to reject the call.
    #[inline(always)]
    fn is_nobody(self, host: &Host) -> bool {
        match self {
            Self::Rank(rank, _, comm) => rank == host.abi.proc_null || host.is_null_comm(comm),
            Self::Matched(message) => {
                host.handle_in(message).is_none_or(|message| host.same(message, host.message_no_proc))
            }
        }
    }

    /// Whether its communicator has one rank.
    fn is_alone(self, host: &Host) -> bool {
        let mut ranks = 0;
        matches!(self, Self::Rank(_, _, comm) if (host.mpi.comm_size)(comm, &mut ranks) == SUCCESS && ranks == 1)
    }

    fn counterpart(self, host: &Host) -> Counterpart {
        match self {
            Self::Rank(rank, tag, comm) => Counterpart::Rank { rank, tag, comm: host.key(comm) },
            Self::Matched(_) => Counterpart::Matched,
        }
    }
}

/// Decides whether to stage, and packs any data that is to be sent now. `None` means to pass the call through.
#[inline(always)]
fn convert<'a>(
    kind: Kind,
    buffer: Buffer<'a>,
    peer: Peer,
) -> Result<Option<(&'static Host, StagingBuffer<'a>)>, Code> {
    let passes = fast_path::passes_message(buffer.datatype(), buffer.count(), kind.receives());
    let Some(host) = state::converting().filter(|host| !passes && !peer.is_nobody(host)) else {
        return Ok(None);
    };
    Ok(optional(stage(host, kind, buffer, peer))?.map(|staging| (host, staging)))
}

#[inline(never)]
fn stage<'a>(
    host: &'static Host,
    kind: Kind,
    buffer: Buffer<'a>,
    peer: Peer,
) -> Result<StagingBuffer<'a>, Declined> {
    let (comm, path) = match peer {
        Peer::Rank(rank, _, comm) => (comm, Path::to(host, comm, Some(rank))),
        Peer::Matched(_) => (host.comm_self, Path::to(host, host.comm_world, None)),
    };
    let is_guarded = kind.receives() && host.quirks.overruns_receives;
    let route = if is_guarded { Route::GuardedReceive } else { Route::Message };
    let transfer = Transfer { route, path, data: kind.data(), is_written: kind.receives() };
    let role = if kind.receives() { Role::Receive } else { Role::Send };
    let mut usage = BufferUse::new(host, ErrorScope::Communicator(comm), role, transfer);
    usage.is_sent = !kind.receives() || kind == Kind::Replace;
    usage.obstacle = if kind.has_request() { requests::obstacle(host, kind.receives()) } else { None };
    let mut blocks = [usage.only_items(buffer)?];
    if host.quirks.copies_local_messages && peer.is_alone(host) {
        usage.transfer.route = Route::Local;
    }
    let (placement, _) = usage.approve(&mut blocks).inspect_err(|&declined| {
        if declined == Declined::AlwaysPassed && usage.transfer.route != Route::Local {
            fast_path::remember_message(buffer.datatype(), buffer.count(), kind.receives());
        }
    })?;
    let [items] = blocks;
    let mut staging = StagingBuffer::new(host, items.len, placement, [(items, 0)]).ok_or(Declined::Passed)?;
    staging.partial_elements = host.quirks.partial_elements.map(|rules| rules[path as usize]);
    let holds_type = kind == Kind::PersistentSend && SETTINGS.verify;
    if (is_guarded && staging.guard().is_none()) || (holds_type && staging.hold_type().is_none()) {
        staging.note_passed(Reason::NoRoom);
        return Err(Declined::Passed);
    }
    match kind.data() {
        DataAccess::Readable => staging.pack(),
        DataAccess::Unreadable => staging.set_canary(),
        // A persistent request packs or unpacks at each start, and each start counts as a converted call.
        DataAccess::Persistent => return Ok(staging),
    }
    staging.note_converted();
    Ok(staging)
}

/// A blocking send.
pub fn send(buffer: Buffer, peer: Peer, call: &dyn Fn(Buffer) -> Code) -> Code {
    match convert(Kind::Send, buffer, peer) {
        Ok(Some((_, staging))) => call(staging.as_message()),
        Ok(None) => call(buffer),
        Err(code) => code,
    }
}

type ReceiveCall<'a> = &'a dyn Fn(Buffer, Statuses) -> Code;

/// A blocking receive.
pub fn receive(buffer: Buffer, from: Peer, status: Statuses, call: ReceiveCall) -> Code {
    receive_as(Kind::Receive, buffer, from, status, call)
}

/// `MPI_Sendrecv_replace`.
pub fn replace(buffer: Buffer, [to, from]: [Peer; 2], status: Statuses, call: ReceiveCall) -> Code {
    // If the destination is `MPI_PROC_NULL`, the buffer must not be read.
    match state::running().is_some_and(|host| to.is_nobody(host)) {
        true => receive_as(Kind::Receive, buffer, from, status, call),
        false => receive_as(Kind::Replace, buffer, to, status, call),
    }
}

fn receive_as(kind: Kind, buffer: Buffer, peer: Peer, status: Statuses, call: ReceiveCall) -> Code {
    let (host, mut staging) = match convert(kind, buffer, peer) {
        Ok(Some(staged)) => staged,
        Ok(None) => return call(buffer, status),
        Err(code) => return code,
    };
    let mut storage = [StatusStorage::default()];
    let status = status.or(host, &mut storage);
    let code = call(staging.as_message(), status);
    let Some(status) = status.get(host, 0).filter(|_| host.has_delivered(code)) else { return code };
    match deliver_message(&mut staging, status, code) {
        Ok(()) => code,
        Err(class) => requests::raise(host, Some(peer.counterpart(host)), class),
    }
}

/// A call that makes a request, nonblocking or persistent.
pub fn begin(
    kind: Kind,
    buffer: Buffer,
    peer: Peer,
    request: Handles,
    call: &dyn Fn(Buffer) -> Code,
) -> Code {
    let is_persistent = kind.data() == DataAccess::Persistent;
    let (host, staging) = match convert(kind, buffer, peer) {
        Ok(Some(staged)) => staged,
        Ok(None) => return requests::pass(request, is_persistent, || call(buffer)),
        Err(code) => return code,
    };
    let (code, request) = host.create_request(request, || call(staging.as_message()));
    if let Some(request) = request {
        let work = match kind.receives() {
            true => Work::Receive(Receive::new(staging, is_persistent)),
            false => Work::Send { staging, is_persistent },
        };
        requests::track(host, request, work, Some(peer.counterpart(host)));
    }
    code
}
