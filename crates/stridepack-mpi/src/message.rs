//! Point-to-point calls. A staged message travels as `MPI_PACKED`, which matches any type at the other end.

use std::ffi::c_int;

use crate::arguments::{Address, Buffer, Code, Handle, SUCCESS, address_of};
use crate::choice::{self, Choice};
use crate::gpu::Memory;
use crate::host::{Host, StatusRoom, gate};
use crate::items::{Declined, Intent, Items, optional};
use crate::report::{Reason, Role};
use crate::requests::{self, Pending};
use crate::settings::{Gpu, SETTINGS};
use crate::stage::Stage;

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
    Replace,
    PersistentSend,
    PersistentReceive,
}

impl Kind {
    fn receives(self) -> bool {
        !matches!(self, Self::Send | Self::PersistentSend)
    }
}

impl Peer {
    fn is_own(self, host: &Host) -> bool {
        let mut own = 0;
        matches!(self, Self::Rank(rank, comm) if (host.mpi.comm_rank)(comm, &mut own) == SUCCESS && own == rank)
    }

    /// The communicator for errors, or `None` if no data will move.
    #[inline]
    fn comm(self, host: &Host) -> Option<Handle> {
        match self {
            Self::Rank(rank, comm) => (rank != host.abi.proc_null).then_some(comm),
            Self::Matched(Address::NULL) => None,
            Self::Matched(message) => {
                (!host.same(host.handles(message).handle(0), host.message_no_proc)).then_some(host.comm_self)
            }
        }
    }
}

/// A buffer as the host will see it.
struct Side {
    buffer: Buffer,
    stage: Option<(&'static Host, Stage)>,
}

impl Side {
    /// Packs what is to be sent now.
    #[inline(always)]
    fn new(buffer: Buffer, peer: Peer, kind: Kind) -> Result<Self, Code> {
        let Some((host, mut stage)) = optional(stage(buffer, peer, kind))? else {
            return Ok(Self { buffer, stage: None });
        };
        match kind {
            Kind::Send | Kind::Replace => stage.pack(),
            Kind::Receive => stage.seal(),
            Kind::PersistentSend | Kind::PersistentReceive => {}
        }
        Ok(Self { buffer: stage.as_message(host), stage: Some((host, stage)) })
    }

    /// Makes a call that receives into this side, and unpacks what came.
    fn receive(self, status: Address, call: impl FnOnce(Buffer, Address) -> Code) -> Code {
        let Some((host, mut stage)) = self.stage else { return call(self.buffer, status) };
        let mut room = StatusRoom::default();
        let status = if host.is_ignored(status) { address_of(&mut room) } else { status };
        let code = call(self.buffer, status);
        if host.has_delivered(code) {
            stage.deliver(host.bytes_received(status, code));
        }
        code
    }
}

#[inline(always)]
fn stage(buffer: Buffer, peer: Peer, kind: Kind) -> Result<(&'static Host, Stage), Declined> {
    let host = Host::get().filter(|_| !gate::passes(buffer.datatype)).ok_or(Declined::Passed)?;
    let role = if kind.receives() { Role::Receive } else { Role::Send };
    let urgent = matches!(kind, Kind::PersistentSend | Kind::PersistentReceive);
    let intent = Intent {
        role,
        written: role == Role::Receive,
        sent: role == Role::Send || kind == Kind::Replace,
        urgent,
    };
    let items = Items::admit(host, buffer, peer.comm(host).ok_or(Declined::Passed)?, intent)?;
    if let Some(device) = items.device().filter(|_| !items.is_dense()) {
        return fill_stage(items, kind, Some(device)).map(|stage| (host, stage));
    }
    let choice = choice::choose(&items, || peer.is_own(host));
    if let Choice::Pass(reason) = choice {
        // The next buffer of this type may be a GPU's.
        let is_for_good = choice::is_final(&items) && (SETTINGS.gpu == Gpu::Off || items.is_dense());
        if items.known.account.is_repaid() && items.known.row.is_none() && is_for_good {
            gate::settle(buffer.datatype, buffer.count);
        }
        return Err(items.decline(reason));
    }
    make_stage(items, kind, matches!(choice, Choice::Race)).map(|stage| (host, stage))
}

fn make_stage(items: Items, kind: Kind, race_is_due: bool) -> Result<Stage, Declined> {
    items.check_on_host(Memory::now())?;
    // A receive may name more memory than there is, so it is timed once a message has filled it.
    let wins = match kind {
        Kind::Send | Kind::Replace if race_is_due => choice::race(&items),
        Kind::PersistentSend | Kind::PersistentReceive if race_is_due => choice::race_without_data(&items),
        _ => true,
    };
    if !wins {
        return Err(items.decline(Reason::HostIsFast));
    }
    let mut stage = fill_stage(items, kind, None)?;
    if race_is_due && kind == Kind::Receive {
        stage.race_on_delivery();
    }
    Ok(stage)
}

#[inline]
fn fill_stage(items: Items, kind: Kind, device: Option<u32>) -> Result<Stage, Declined> {
    let stage = match kind.receives() {
        true => Stage::to_receive(items.known.host, items.len, device),
        false => Stage::with_room(items.len, device),
    };
    let mut stage = stage.ok_or_else(|| items.decline(Reason::NoRoom))?;
    stage.add(items, 0);
    if stage.is_usable() { Ok(stage) } else { Err(items.decline(Reason::GpuFailed)) }
}

pub fn send(buffer: Buffer, peer: Peer, call: &dyn Fn(Buffer) -> Code) -> Code {
    Side::new(buffer, peer, Kind::Send).map_or_else(|code| code, |side| call(side.buffer))
}

pub fn receive(buffer: Buffer, peer: Peer, status: Address, call: &dyn Fn(Buffer, Address) -> Code) -> Code {
    Side::new(buffer, peer, Kind::Receive).map_or_else(|code| code, |side| side.receive(status, call))
}

pub fn send_and_receive(
    out: (Buffer, Peer),
    back: (Buffer, Peer),
    status: Address,
    call: &dyn Fn(Buffer, Buffer, Address) -> Code,
) -> Code {
    send(out.0, out.1, &|sent| {
        receive(back.0, back.1, status, &|received, status| call(sent, received, status))
    })
}

pub fn replace(
    buffer: Buffer,
    [to, from]: [Peer; 2],
    status: Address,
    call: &dyn Fn(Buffer, Address) -> Code,
) -> Code {
    // With nothing to send the buffer must not be read.
    let side = match Host::get().and_then(|host| to.comm(host)) {
        Some(_) => Side::new(buffer, to, Kind::Replace),
        None => Side::new(buffer, from, Kind::Receive),
    };
    side.map_or_else(|code| code, |side| side.receive(status, call))
}

/// A call that makes a request, nonblocking or persistent.
pub fn begin(
    kind: Kind,
    buffer: Buffer,
    peer: Peer,
    request: Address,
    call: &dyn Fn(Buffer) -> Code,
) -> Code {
    let side = match Side::new(buffer, peer, kind) {
        Ok(side) => side,
        Err(code) => return code,
    };
    let Some((host, stage)) = side.stage else { return call(side.buffer) };
    let (code, request) = host.create_request(request, || call(side.buffer));
    if let Some(request) = request {
        let pending = match kind {
            Kind::Send => Pending::Send(stage),
            Kind::Receive | Kind::Replace => Pending::Receive(stage),
            Kind::PersistentSend => Pending::PersistentSend(stage),
            Kind::PersistentReceive => Pending::PersistentReceive { stage, started: false },
        };
        requests::track(host, request, pending);
    }
    code
}
