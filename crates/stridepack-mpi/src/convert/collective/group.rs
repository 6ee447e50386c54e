//! Works out which of a collective's buffers are significant on this rank, and how many blocks each has.

use std::ffi::c_int;

use crate::arguments::{Code, Handle, address_of, check};
use crate::cost::Route;
use crate::host::Host;

#[derive(Clone, Copy)]
pub enum Pattern {
    Broadcast { root: c_int },
    Gather { root: c_int },
    Scatter { root: c_int },
    Allgather,
    Alltoall,
    NeighbourAllgather,
    NeighbourAlltoall,
}

/// The blocks of one buffer. The default is no blocks, for a buffer that is not significant on this rank, and whose
/// arguments may be garbage.
#[derive(Default)]
pub struct Blocks {
    pub count: usize,
    /// The indices of the blocks that the host does not touch, in ascending order.
    pub idle: Vec<usize>,
}

impl Blocks {
    fn all(count: c_int) -> Self {
        Self { count: count as usize, idle: Vec::new() }
    }

    fn of_ranks(host: &Host, ranks: &[c_int]) -> Self {
        Self {
            count: ranks.len(),
            idle: (0..ranks.len()).filter(|&i| ranks[i] == host.abi.proc_null).collect(),
        }
    }
}

fn ask(question: impl FnOnce(&mut c_int) -> Code) -> Result<c_int, Code> {
    let mut answer = 0;
    check(question(&mut answer)).map(|()| answer)
}

impl Pattern {
    /// A number below 7 for each pattern.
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

    pub fn has_root(self) -> bool {
        matches!(self, Self::Broadcast { .. } | Self::Gather { .. } | Self::Scatter { .. })
    }

    pub fn is_neighbourhood(self) -> bool {
        matches!(self, Self::NeighbourAllgather | Self::NeighbourAlltoall)
    }

    /// The routes of the send buffer and of the receive buffer, in a group of this size.
    pub fn routes(self, peers: usize) -> [Route; 2] {
        match self {
            _ if peers == 1 => [Route::Local; 2],
            Self::Allgather => [Route::AllgatherSend, Route::CollectiveReceive],
            _ => [Route::CollectiveSend, Route::CollectiveReceive],
        }
    }

    /// The blocks of the send and receive buffers, and the size of the group of peers: for an intercommunicator, the
    /// remote group.
    ///
    /// `in_place` says which of the two buffers are `MPI_IN_PLACE`.
    pub fn blocks(
        self,
        host: &Host,
        comm: Handle,
        in_place: [bool; 2],
    ) -> Result<([Blocks; 2], c_int), Code> {
        let (mpi, none, one) = (&host.mpi, Blocks::default, || Blocks::all(1));
        let is_inter = ask(|answer| (mpi.comm_is_inter)(comm, answer))? != 0;
        let peers = ask(|answer| if is_inter { mpi.comm_remote_size } else { mpi.comm_size }(comm, answer))?;
        let rank = ask(|answer| (mpi.comm_rank)(comm, answer))?;
        // The blocks of the root's buffer, and of the buffer that each rank has for its own block.
        let rooted = |root: c_int, own_in_place: bool| match is_inter {
            true if root == host.abi.root => [Blocks::all(peers), none()],
            true if root == host.abi.proc_null => [none(), none()],
            false if root == rank => [
                Blocks {
                    count: peers as usize,
                    idle: own_in_place.then_some(rank as usize).into_iter().collect(),
                },
                one(),
            ],
            _ => [none(), one()],
        };
        let neighbour_blocks =
            || neighbours(host, comm, rank).map(|lists| lists.map(|ranks| Blocks::of_ranks(host, &ranks)));
        let [sent, received] = match self {
            Self::Broadcast { root } => match rooted(root, false) {
                [at_root, _] if at_root.count > 0 => [one(), none()],
                [_, own] => [none(), own],
            },
            Self::Gather { root } => {
                let [at_root, own] = rooted(root, in_place[0]);
                [own, at_root]
            }
            Self::Scatter { root } => rooted(root, in_place[1]),
            Self::Allgather => [one(), Blocks::all(peers)],
            Self::Alltoall => [Blocks::all(peers), Blocks::all(peers)],
            Self::NeighbourAlltoall => neighbour_blocks()?,
            Self::NeighbourAllgather => {
                let [sent, received] = neighbour_blocks()?;
                [if sent.idle.len() < sent.count { one() } else { none() }, received]
            }
        };
        Ok(([if in_place[0] { none() } else { sent }, if in_place[1] { none() } else { received }], peers))
    }
}

/// The destinations and the sources of a neighbourhood collective.
pub fn neighbours(host: &Host, comm: Handle, rank: c_int) -> Result<[Vec<c_int>; 2], Code> {
    let (mpi, [cartesian, graph, distributed]) = (&host.mpi, host.abi.topologies);
    let topology = ask(|answer| (mpi.topology)(comm, answer))?;
    Ok(if topology == cartesian {
        let mut ranks = Vec::new();
        for dimension in 0..ask(|answer| (mpi.cart_dimensions)(comm, answer))? {
            let (mut before, mut after) = (0, 0);
            check((mpi.cart_shift)(comm, dimension, 1, &mut before, &mut after))?;
            ranks.extend([before, after]);
        }
        [ranks.clone(), ranks]
    } else if topology == graph {
        let degree = ask(|answer| (mpi.graph_degree)(comm, rank, answer))?;
        // The spare entry makes it allocated even for a degree of zero.
        let mut ranks = vec![0; degree as usize + 1];
        // SAFETY: the list has room for the degree.
        check(unsafe { (mpi.graph_neighbours)(comm, rank, degree, address_of(&mut ranks[..])) })?;
        ranks.pop();
        [ranks.clone(), ranks]
    } else if topology == distributed {
        let (mut ins, mut outs) = (0, 0);
        check((mpi.dist_graph_degrees)(comm, &mut ins, &mut outs, &mut 0))?;
        // Each list has a second half for the weights, and one spare entry so that it is allocated even for a degree of
        // zero.
        let mut lists = [outs, ins].map(|degree| vec![0 as c_int; 2 * degree as usize + 1]);
        let [[to, to_weights], [from, from_weights]] = lists.each_mut().map(|list| {
            let start = address_of(&mut list[..]);
            [start, start.offset((list.len() / 2 * size_of::<c_int>()) as i64)]
        });
        // SAFETY: each half has room for its degree.
        check(unsafe { (mpi.dist_graph_neighbours)(comm, ins, from, from_weights, outs, to, to_weights) })?;
        lists.iter_mut().for_each(|list| list.truncate(list.len() / 2));
        lists
    } else {
        Default::default()
    })
}
