//! One rank's part in a collective that moves data without combining it.

use std::ffi::c_int;

use stridepack_host::{Code, ErrorScope, Group, Handle};

use super::collective_buffer::CollectiveBuffer;
use super::eligibility::BufferUse;
use super::side::{Blocks, Peers, Side};
use crate::cost::{DataAccess, Route, Transfer};
use crate::profile::Role;
use crate::state::fast_path::{self, Fingerprint};
use crate::state::paths::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    Broadcast { root: c_int },
    Gather { root: c_int },
    Scatter { root: c_int },
    Allgather,
    Alltoall,
    NeighbourAllgather,
    NeighbourAlltoall,
}

impl Pattern {
    /// A number for the pattern, whatever its root.
    #[inline(always)]
    pub fn number(self) -> usize {
        match self {
            Self::Broadcast { .. } => 0,
            Self::Gather { .. } => 1,
            Self::Scatter { .. } => 2,
            Self::Allgather => 3,
            Self::Alltoall => 4,
            Self::NeighbourAllgather => 5,
            Self::NeighbourAlltoall => 6,
        }
    }

    #[inline(always)]
    pub fn root(self) -> Option<c_int> {
        match self {
            Self::Broadcast { root } | Self::Gather { root } | Self::Scatter { root } => Some(root),
            _ => None,
        }
    }

    pub fn is_neighbourhood(self) -> bool {
        matches!(self, Self::NeighbourAllgather | Self::NeighbourAlltoall)
    }

    /// The fingerprint of a call's arguments, excluding its arrays.
    #[inline(always)]
    pub fn fingerprint(
        self,
        [send, receive]: &[CollectiveBuffer; 2],
        comm: Handle,
        is_blocking: bool,
    ) -> Fingerprint {
        let kind = (self.root().unwrap_or(0) as usize) << 4 | self.number() << 1 | usize::from(is_blocking);
        receive.add_to(send.add_to(Fingerprint::new().with(fast_path::key(comm), kind)))
    }
}

pub struct Collective<'a> {
    pub pattern: Pattern,
    pub group: Group,
    pub sent: Side<'a>,
    pub received: Side<'a>,
    /// It is an allgather or an alltoall in place, so what it sends lies in the blocks of `received`.
    pub is_in_place: bool,
}

/// An error from these means that the host has rejected the communicator, and has called the error handler.
impl<'a> Collective<'a> {
    /// A broadcast gives its one buffer as both. A neighbourhood's ranks are not known until
    /// [`find_neighbours`](Self::find_neighbours).
    #[inline]
    pub fn new(
        pattern: Pattern,
        [send, receive]: [CollectiveBuffer<'a>; 2],
        group: Group,
    ) -> Result<Self, Code> {
        let Group { host, rank, size, is_inter, .. } = group;
        let in_place = [send, receive].map(|buffer| buffer.address.number() == host.abi.in_place);
        let each = |count, except| Peers { ranks: 0..count, except, ..Peers::default() };
        let all = |count, except| Peers { have_one_block: true, ..each(count, except) };
        // The peers of the root's buffer, and of the buffer that each rank has for its own block.
        let rooted = |root: c_int, is_own_in_place: bool| {
            let to_root = Peers { ranks: root..root.saturating_add(1), ..Peers::default() };
            match is_inter {
                true if root == host.abi.root => [each(size, None), Peers::default()],
                true if root == host.abi.proc_null => Default::default(),
                false if root == rank => [each(size, is_own_in_place.then_some(rank)), to_root],
                _ => [Peers::default(), to_root],
            }
        };
        let [sent, received] = match pattern {
            Pattern::Broadcast { root } => match rooted(root, !is_inter) {
                [at_root, _] if !at_root.ranks.is_empty() => [all(size, at_root.except), Peers::default()],
                [nobody, root] => [nobody, root],
            },
            Pattern::Gather { root } => {
                let [at_root, own] = rooted(root, in_place[0]);
                [own, at_root]
            }
            Pattern::Scatter { root } => rooted(root, in_place[1]),
            Pattern::Allgather => [all(size, None), each(size, None)],
            Pattern::Alltoall => [each(size, None), each(size, None)],
            Pattern::NeighbourAllgather => {
                group.degrees().map(|[outs, ins]| [all(outs, None), each(ins, None)])?
            }
            Pattern::NeighbourAlltoall => group.degrees()?.map(|degree| each(degree, None)),
        };
        let side = |buffer, peers, is_in_place| {
            Side::new(host, buffer, if is_in_place { Peers::default() } else { peers })
        };
        Ok(Self {
            pattern,
            group,
            sent: side(send, sent, in_place[0]),
            received: side(receive, received, in_place[1]),
            is_in_place: in_place[0] && matches!(pattern, Pattern::Allgather | Pattern::Alltoall),
        })
    }

    pub fn find_neighbours(&mut self) -> Result<(), Code> {
        if self.pattern.is_neighbourhood() {
            [self.sent.peers.listed, self.received.peers.listed] = self.group.neighbours()?.map(Some);
        }
        Ok(())
    }

    /// Adds the contents of its arrays to the [fingerprint](Pattern::fingerprint) of its other arguments.
    #[inline]
    pub fn add_arrays_to(&self, fingerprint: Fingerprint) -> Fingerprint {
        self.received.add_to(self.sent.add_to(fingerprint))
    }

    /// The routes of the send buffer and of the receive buffer.
    pub fn routes(&self) -> [Route; 2] {
        match self.pattern {
            _ if self.group.size == 1 => [Route::Local; 2],
            Pattern::Allgather => [Route::AllgatherSend, Route::CollectiveReceive],
            _ => [Route::CollectiveSend, Route::CollectiveReceive],
        }
    }

    /// What the call does with each.
    pub fn uses(&self) -> [BufferUse; 2] {
        let (Group { host, comm, .. }, routes) = (self.group, self.routes());
        let path = Path::to(host, comm, None);
        [(routes[0], false), (routes[1], true)].map(|(route, is_written)| {
            let transfer = Transfer { route, path, data: DataAccess::Readable, is_written };
            // Even a receive buffer may be sent, since the host may forward what it has received.
            BufferUse {
                is_sent: true,
                ..BufferUse::new(host, ErrorScope::Communicator(comm), Role::Collective, transfer)
            }
        })
    }

    /// Whether the two buffers are the same. MPICH reports that as an error, which converting would hide.
    pub fn has_aliased_buffers(&self) -> bool {
        let (sent, received) = (&self.sent, &self.received);
        sent.blocks > 0
            && received.blocks > 0
            && sent.buffer.address == received.buffer.address
            && !self.pattern.is_neighbourhood()
    }

    /// Likewise for the block that a root sends to itself.
    pub fn has_aliased_block(&self, sent: &Blocks, received: &Blocks) -> bool {
        let own = |side: &Side, blocks: &Blocks| {
            let (block, _) = side.transfers().find(|&(_, peer)| peer == self.group.rank)?;
            Some(blocks.get(block)?.origin())
        };
        self.pattern.root().is_some()
            && own(&self.sent, sent).is_some_and(|origin| own(&self.received, received) == Some(origin))
    }
}
