//! Point-to-point calls. A staged message or a notice travels as `MPI_PACKED`, which matches any type at the other end.

use std::ffi::c_int;

use super::eligibility::{BufferUse, Declined, decline, optional, pass_request};
use super::envelope::{Kind, Peer};
use super::probe;
use super::shared_send::{self, Sharing};
use super::watching::{self, Posting};
use crate::arguments::{Address, Buffer, Code, SUCCESS};
use crate::buffers::{StagingBuffer, TypedBuffer};
use crate::cost::{DataAccess, Route};
use crate::host::{ErrorScope, Host, fast_path};
use crate::profile::{Reason, Role};
use crate::requests::{self, PersistentShared, ReceiveSlot, Work};
use crate::settings::SETTINGS;
use crate::sharing::{self, Node, Notice};

/// How one end of a message is converted.
enum Way {
    Staged(StagedMessage),
    Shared(Notice),
    SharedAtEachStart(Box<PersistentShared>),
}

struct StagedMessage {
    staging: StagingBuffer,
    /// Held by a nonblocking or persistent receive.
    slot: Option<ReceiveSlot>,
}

/// Does what sharing needs of every message, and tells whether this one is known to have nothing to gain.
///
/// # Safety
/// The arguments are as MPI requires, and the call has not yet reached the host.
#[inline(always)]
unsafe fn passes_at_once(kind: Kind, buffer: Buffer, peer: &Peer) -> bool {
    match *peer {
        Peer::Rank(_, tag, _) if kind.sends() => sharing::note_program_send(buffer, tag),
        // SAFETY: guaranteed by the caller.
        Peer::Matched(message) => unsafe { probe::before_matched_receive(message) },
        Peer::Rank(..) => {}
    }
    // That a receive has nothing to gain says nothing of sharing the send of `MPI_Sendrecv_replace`.
    let as_receive = kind.receives() && !(kind.sends() && sharing::is_on());
    fast_path::passes_message(buffer.datatype, buffer.count, as_receive)
}

/// Decides whether and how to convert, and packs any data that is to be sent now. `None` means to pass the call through.
///
/// # Safety
/// The arguments are as MPI requires, and the call has not yet reached the host.
#[inline(always)]
unsafe fn convert(kind: Kind, buffer: Buffer, peer: Peer) -> Result<Option<(&'static Host, Way)>, Code> {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let Some(host) = Host::get() else { return Ok(None) };
        Ok(optional(choose_way(host, kind, buffer, peer))?.map(|way| (host, way)))
    }
}

/// # Safety
/// As for [`convert`].
#[inline(never)]
unsafe fn choose_way(host: &'static Host, kind: Kind, buffer: Buffer, peer: Peer) -> Result<Way, Declined> {
    let is_guarded = kind.receives() && host.overruns_receives;
    let mut usage = BufferUse {
        host,
        // SAFETY: guaranteed by the caller.
        scope: ErrorScope::Communicator(unsafe { peer.comm(host) }.ok_or(Declined::Passed)?),
        path: peer.path(host),
        role: if kind.receives() { Role::Receive } else { Role::Send },
        route: if is_guarded { Route::GuardedReceive } else { Route::Message },
        data: kind.data(),
        written: kind.receives(),
        sent: kind.sends(),
        ends_that_could_share: if kind.sends() { 2 } else { 0 },
    };
    let items = usage.items(buffer, buffer.count)?;
    // Only MPICH and its derivatives copy a message directly when the communicator has one rank.
    if host.family.is_built_on_mpich() && peer.is_alone(host) {
        usage.route = Route::Local;
    }
    // SAFETY: guaranteed by the caller.
    unsafe {
        let sharing = match peer {
            Peer::Rank(rank, tag, comm) if kind.sends() => {
                shared_send::consider(&usage, items, rank, tag, comm)
            }
            _ => Sharing::Never,
        };
        match (&sharing, kind, peer) {
            (&Sharing::To(to, items), Kind::PersistentSend(mode), Peer::Rank(_, _, comm)) => {
                items.note_converted();
                return Ok(Way::SharedAtEachStart(Box::new(PersistentShared::new(items, to, comm, mode))));
            }
            (Sharing::To(to, items), ..) => {
                if let Some(notice) = Notice::post(items, to) {
                    items.note_converted();
                    return Ok(Way::Shared(notice));
                }
            }
            _ => {}
        }
        let staged = StagedMessage::new(kind, &usage, items);
        let may_share = !matches!(sharing, Sharing::Never);
        if matches!(staged, Err(Declined::AlwaysPassed)) && usage.route != Route::Local && !may_share {
            fast_path::remember_pass(buffer.datatype, buffer.count, kind.receives());
        }
        staged.map(Way::Staged)
    }
}

impl StagedMessage {
    /// Decides whether to stage, allocates the staging buffer, and packs any data that is to be sent now.
    ///
    /// # Safety
    /// As for [`convert`].
    #[inline(always)]
    unsafe fn new(kind: Kind, usage: &BufferUse, items: TypedBuffer) -> Result<Self, Declined> {
        let (host, mut blocks) = (usage.host, [items]);
        // SAFETY: guaranteed by the caller.
        let (placement, _) = unsafe { usage.approve(&mut blocks) }?;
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
        if matches!(kind, Kind::PersistentSend(_)) && SETTINGS.verify {
            staging.hold_type(host).ok_or_else(|| decline(&blocks, Reason::NoRoom))?;
        }
        // SAFETY: guaranteed by the caller.
        unsafe {
            if !staging.is_usable() {
                return Err(decline(&blocks, Reason::GpuFailed));
            }
            match kind.data() {
                DataAccess::Readable => staging.pack(),
                DataAccess::Unreadable => staging.set_canary(),
                DataAccess::Persistent => {}
            }
        }
        blocks[0].note_converted();
        Ok(Self { staging, slot })
    }

    /// Makes a blocking call that receives into the staging buffer, and unpacks what arrives.
    ///
    /// # Safety
    /// The arguments are as MPI requires.
    unsafe fn receive(
        mut self,
        host: &Host,
        status: Address,
        call: &dyn Fn(Buffer, Address) -> Code,
    ) -> Code {
        let message = self.staging.as_message(host);
        // SAFETY: guaranteed by the caller, and the program's call has not returned yet.
        unsafe {
            let deliver = |status, code| requests::deliver_staged(host, &mut self.staging, status, code);
            watching::receive_and_deliver(host, status, |status| call(message, status), deliver)
        }
    }
}

/// A blocking send: `kind` is `Send` or `SendWithReceive`.
///
/// # Safety
/// The arguments are as MPI requires.
#[inline(always)]
pub unsafe fn send(kind: Kind, buffer: Buffer, peer: Peer, call: &dyn Fn(Buffer) -> Code) -> Code {
    // SAFETY: guaranteed by the caller.
    unsafe {
        if passes_at_once(kind, buffer, &peer) {
            call(buffer)
        } else {
            convert_send(kind, buffer, peer, call)
        }
    }
}

/// # Safety
/// As for [`send`].
#[inline(never)]
unsafe fn convert_send(kind: Kind, buffer: Buffer, peer: Peer, call: &dyn Fn(Buffer) -> Code) -> Code {
    // SAFETY: guaranteed by the caller.
    match unsafe { convert(kind, buffer, peer) } {
        Ok(Some((host, Way::Staged(staged)))) => call(staged.staging.as_message(host)),
        Ok(Some((_, Way::Shared(notice)))) => {
            let code = call(notice.message);
            if code != SUCCESS && kind == Kind::Send {
                notice.withdraw();
            }
            code
        }
        Ok(_) => call(buffer),
        Err(code) => code,
    }
}

/// A blocking receive.
///
/// # Safety
/// The arguments are as MPI requires.
#[inline(always)]
pub unsafe fn receive(
    buffer: Buffer,
    peer: Peer,
    status: Address,
    call: &dyn Fn(Buffer, Address) -> Code,
) -> Code {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match passes_at_once(Kind::Receive, buffer, &peer) {
            true => watching::receive(buffer, status, |status| call(buffer, status)),
            false => convert_receive(buffer, peer, status, call),
        }
    }
}

/// # Safety
/// As for [`receive`].
#[inline(never)]
unsafe fn convert_receive(
    buffer: Buffer,
    peer: Peer,
    status: Address,
    call: &dyn Fn(Buffer, Address) -> Code,
) -> Code {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match convert(Kind::Receive, buffer, peer) {
            Ok(Some((host, Way::Staged(staged)))) => staged.receive(host, status, call),
            Ok(_) => watching::receive(buffer, status, |status| call(buffer, status)),
            Err(code) => code,
        }
    }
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
        if Host::running().is_some_and(|host| to.comm(host).is_none()) {
            return receive(buffer, from, status, call);
        } else if passes_at_once(Kind::Replace, buffer, &to) {
            return watching::receive(buffer, status, |status| call(buffer, status));
        }
        match (convert(Kind::Replace, buffer, to), Node::get(), to, from) {
            (Ok(Some((host, Way::Staged(staged)))), ..) => staged.receive(host, status, call),
            // The data is packed, so the receive is free to overwrite it.
            (
                Ok(Some((_, Way::Shared(notice)))),
                Some(node),
                Peer::Rank(to, out_tag, comm),
                Peer::Rank(from, tag, _),
            ) => {
                let (out, len, count) =
                    (notice.message, notice.message.count as c_int, buffer.count as c_int);
                watching::receive(buffer, status, |status| {
                    let Buffer { address, datatype, .. } = buffer;
                    (node.mpi.sendrecv)(
                        out.address,
                        len,
                        out.datatype,
                        to,
                        out_tag,
                        address,
                        count,
                        datatype,
                        from,
                        tag,
                        comm,
                        status,
                    )
                })
            }
            (Ok(_), ..) => watching::receive(buffer, status, |status| call(buffer, status)),
            (Err(code), ..) => code,
        }
    }
}

/// A call that makes a request, nonblocking or persistent.
///
/// # Safety
/// The arguments are as MPI requires.
#[inline(always)]
pub unsafe fn begin(
    kind: Kind,
    buffer: Buffer,
    peer: Peer,
    request: Address,
    call: &dyn Fn(Buffer) -> Code,
) -> Code {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match passes_at_once(kind, buffer, &peer) {
            true => begin_passed(kind, buffer, &peer, request, || call(buffer)),
            false => convert_and_begin(kind, buffer, peer, request, call),
        }
    }
}

/// # Safety
/// As for [`begin`].
#[inline(always)]
unsafe fn begin_passed(
    kind: Kind,
    buffer: Buffer,
    peer: &Peer,
    request: Address,
    call: impl FnOnce() -> Code,
) -> Code {
    let posting = if kind.is_persistent() { Posting::Persistent } else { Posting::Nonblocking };
    // SAFETY: guaranteed by the caller.
    unsafe {
        match kind.receives() {
            true => watching::begin(buffer, peer, posting, request, call),
            false => pass_request(request, kind.is_persistent(), call),
        }
    }
}

/// # Safety
/// As for [`begin`].
#[inline(never)]
unsafe fn convert_and_begin(
    kind: Kind,
    buffer: Buffer,
    peer: Peer,
    request: Address,
    call: &dyn Fn(Buffer) -> Code,
) -> Code {
    // SAFETY: guaranteed by the caller.
    let (host, way) = unsafe {
        match convert(kind, buffer, peer) {
            Ok(Some(converted)) => converted,
            Ok(None) => return begin_passed(kind, buffer, &peer, request, || call(buffer)),
            Err(code) => return code,
        }
    };
    let message = match &way {
        Way::Staged(staged) => staged.staging.as_message(host),
        Way::Shared(notice) => notice.message,
        // The program's request sends the data itself, at any start that cannot share.
        Way::SharedAtEachStart(_) => buffer,
    };
    // SAFETY: guaranteed by the caller.
    let (code, request) = unsafe { host.create_request(request, || call(message)) };
    let Some(request) = request else {
        if let Way::Shared(notice) = way {
            notice.withdraw();
        }
        return code;
    };
    let work = match way {
        Way::Shared(notice) => Work::Notice(notice),
        Way::SharedAtEachStart(send) => Work::PersistentShared(send),
        Way::Staged(StagedMessage { staging, slot }) => match (slot, kind.is_persistent()) {
            (None, false) => Work::Send(staging),
            (None, true) => Work::PersistentSend(staging),
            (Some(slot), false) => Work::Receive(staging, slot),
            (Some(slot), true) => Work::PersistentReceive { staging, slot, started: false },
        },
    };
    requests::track(host, request, work);
    code
}
