//! Collectives that move data without combining it.
//!
//! Each rank chooses for itself whether to stage a buffer. That is safe because the host sees the same counts, item
//! sizes and signatures either way: only addresses, displacements and extents change.

mod group;
mod side;

pub use self::group::Pattern;
pub use self::side::Side;
use self::side::StandIn;
use crate::arguments::{Address, Code, Handle, address_of};
use crate::host::{Host, StatusRoom};
use crate::items::optional;
use crate::requests::{self, Pending};

/// What a call has staged, for as long as the host may use it.
pub struct Staged {
    sent: Option<StandIn>,
    received: Option<StandIn>,
}

impl Staged {
    pub fn deliver(&mut self) {
        self.received.iter_mut().for_each(|received| received.stage.deliver(usize::MAX));
    }
}

/// A broadcast gives its one buffer as both sides. `request` is where a nonblocking form puts its handle.
pub fn run(
    pattern: Pattern,
    sides: [Side; 2],
    comm: Handle,
    request: Option<Address>,
    call: &dyn Fn(Side, Side) -> Code,
) -> Code {
    try_run(pattern, sides, comm, request, call).unwrap_or_else(|code| code)
}

fn try_run(
    pattern: Pattern,
    [mut send, mut receive]: [Side; 2],
    comm: Handle,
    request: Option<Address>,
    call: &dyn Fn(Side, Side) -> Code,
) -> Result<Code, Code> {
    let is_broadcast = matches!(pattern, Pattern::Broadcast { .. });
    // One address for both is an error that MPICH reports, and that a stage would hide.
    let is_aliased = send.address == receive.address && !is_broadcast && !pattern.is_neighbourhood();
    let Some(host) = Host::get().filter(|host| !host.is_null_comm(comm)) else {
        return Ok(call(send, receive));
    };
    let in_place = [send, receive].map(|side| side.address.number() == host.abi.in_place);
    let [outgoing, incoming] = pattern.blocks(host, comm, in_place)?;
    if is_aliased && outgoing.count > 0 && incoming.count > 0 {
        return Ok(call(send, receive));
    }
    let mut staged = Staged {
        sent: optional(send.stage(host, &outgoing, comm, false))?,
        received: optional(receive.stage(host, &incoming, comm, true))?,
    };
    staged.sent.iter_mut().for_each(|sent| sent.stage.pack());
    // No status says how much came. This also serves `MPI_IN_PLACE`, where the host reads the buffer.
    staged.received.iter().for_each(|received| received.stage.prefill());
    let call = || call(if is_broadcast && staged.received.is_some() { receive } else { send }, receive);
    let (code, request) = match request {
        Some(request) if staged.sent.is_some() || staged.received.is_some() => {
            host.create_request(request, call)
        }
        _ => (call(), None),
    };
    match request.filter(|&request| !has_finished(host, request)) {
        Some(request) => requests::track(host, request, Pending::Collective(Box::new(staged))),
        None => staged.deliver(),
    }
    Ok(code)
}

/// An operation that finishes at once may share its handle with others, so it cannot be tracked by it.
fn has_finished(host: &Host, request: Handle) -> bool {
    let mut done = 0;
    (host.mpi.request_status)(request, &mut done, address_of(&mut StatusRoom::default()));
    done != 0
}
