//! Describes one rank's part in a collective as blocks that it gives to other ranks and blocks that it takes from them.

use std::ffi::c_int;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::buffer::{CollectiveBuffer, Form};
use super::group::{Pattern, neighbours};
use crate::arguments::{Address, Buffer, Code, Handle};
use crate::buffers::TypedBuffer;
use crate::cost::{self, Route};
use crate::host::{ErrorScope, Path, fast_path};
use crate::profile::{Role, forcing};
use crate::sharing::Communicator;
use crate::types::{self, Layout, LayoutRef};

/// The blocks of a buffer. One that holds no data, or that the call does not touch, is `None`.
pub type Blocks = SmallVec<[Option<TypedBuffer>; 8]>;

pub struct Transfers {
    pub sent: Blocks,
    /// For each of `sent`, how many times other ranks read it.
    pub readers: SmallVec<[u32; 8]>,
    pub received: Blocks,
    /// For each of `received`, the rank that it comes from, or a negative number if nothing comes.
    pub sources: SmallVec<[c_int; 8]>,
    /// This keeps the blocks' layouts alive. Once the ranks have voted, another thread may free their types.
    _layouts: SmallVec<[Arc<Layout>; 2]>,
}

/// Why a rank cannot share: a block is erroneous, or has a type that is not worth reading. An error code means that the
/// host has called the error handler for a bad type.
pub struct Unusable(pub Option<Code>);

/// The ranks that get one block.
struct Destinations {
    others: u32,
    has_this_rank: bool,
}

/// One block for all of `ranks`. A negative rank is `MPI_PROC_NULL`.
fn to_all(ranks: impl IntoIterator<Item = c_int>, me: c_int) -> Destinations {
    let add = |to: Destinations, rank| Destinations {
        others: to.others + u32::from(rank >= 0 && rank != me),
        has_this_rank: to.has_this_rank || rank == me,
    };
    ranks.into_iter().fold(Destinations { others: 0, has_this_rank: false }, add)
}

/// A block for each of `ranks`.
fn to_each(ranks: impl IntoIterator<Item = c_int>, me: c_int) -> SmallVec<[Destinations; 8]> {
    ranks.into_iter().map(|rank| to_all([rank], me)).collect()
}

impl Transfers {
    pub fn blocks(&self) -> impl Iterator<Item = &TypedBuffer> {
        self.sent.iter().chain(&self.received).flatten()
    }

    /// # Safety
    /// The arguments are as MPI requires, and the call has not yet reached the host.
    pub unsafe fn of(
        pattern: Pattern,
        [send, receive]: &[CollectiveBuffer; 2],
        comm: &Communicator,
    ) -> Result<Self, Unusable> {
        let (host, me, size) = (comm.group.host, comm.group.rank as c_int, comm.group.size as c_int);
        let in_place = [send, receive].map(|buffer| buffer.address.number() == host.abi.in_place);
        let everyone = || 0..size;
        // Where each sent block goes, and where each received block comes from.
        let (destinations, mut sources): (SmallVec<[Destinations; 8]>, SmallVec<_>) = match pattern {
            Pattern::Broadcast { root } | Pattern::Gather { root } | Pattern::Scatter { root }
                if !everyone().contains(&root) =>
            {
                return Err(Unusable(None));
            }
            Pattern::Broadcast { root } if root == me => {
                (smallvec![to_all(everyone().filter(|&rank| rank != me), me)], smallvec![])
            }
            Pattern::Gather { root } if root == me => (smallvec![to_all([me], me)], everyone().collect()),
            Pattern::Scatter { root } if root == me => (to_each(everyone(), me), smallvec![me]),
            Pattern::Broadcast { root } | Pattern::Scatter { root } => (smallvec![], smallvec![root]),
            Pattern::Gather { root } => (smallvec![to_all([root], me)], smallvec![]),
            Pattern::Allgather => (smallvec![to_all(everyone(), me)], everyone().collect()),
            Pattern::Alltoall => (to_each(everyone(), me), everyone().collect()),
            Pattern::NeighbourAllgather | Pattern::NeighbourAlltoall => {
                let [to, from] =
                    neighbours(host, comm.group.comm, me).map_err(|code| Unusable(Some(code)))?;
                let is_one_block = matches!(pattern, Pattern::NeighbourAllgather);
                (if is_one_block { smallvec![to_all(to, me)] } else { to_each(to, me) }, from.into())
            }
        };
        let readers: SmallVec<_> = destinations.iter().map(|to| to.others).collect();
        let keeps_own_block = match pattern {
            Pattern::Gather { root } => root == me && in_place[0],
            Pattern::Scatter { root } => root == me && in_place[1],
            Pattern::Allgather | Pattern::Alltoall => in_place[0],
            _ => false,
        };
        if keeps_own_block {
            sources.iter_mut().filter(|source| **source == me).for_each(|source| *source = -1);
        }
        // MPICH reports aliased buffers as an error.
        let are_both_used = !readers.is_empty() && !sources.is_empty() && !pattern.is_neighbourhood();
        if are_both_used && send.address == receive.address && send.address != Address::NULL {
            return Err(Unusable(None));
        }

        let [send_route, receive_route] = pattern.routes(size as usize);
        let mut reader = BlockReader { comm, layouts: SmallVec::new() };
        let is_sent =
            |block: usize| readers[block] > 0 || (destinations[block].has_this_rank && !keeps_own_block);
        // SAFETY: guaranteed by the caller.
        unsafe {
            let sent = match pattern {
                Pattern::Allgather if keeps_own_block => {
                    let own = reader
                        .blocks(receive, size as usize, send_route, |block| block == me as usize)?
                        [me as usize];
                    smallvec![own]
                }
                _ => reader.blocks(
                    if keeps_own_block && in_place[0] { receive } else { send },
                    readers.len(),
                    send_route,
                    is_sent,
                )?,
            };
            let received =
                reader.blocks(receive, sources.len(), receive_route, |block| sources[block] >= 0)?;
            Ok(Self { sent, readers, received, sources, _layouts: reader.layouts })
        }
    }
}

struct BlockReader<'a> {
    comm: &'a Communicator,
    layouts: SmallVec<[Arc<Layout>; 2]>,
}

impl BlockReader<'_> {
    /// The first `count` blocks of a buffer, of which only those that are `used` are looked at.
    ///
    /// # Safety
    /// The buffer's arguments are as MPI requires for those blocks.
    unsafe fn blocks(
        &mut self,
        buffer: &CollectiveBuffer,
        count: usize,
        route: Route,
        used: impl Fn(usize) -> bool,
    ) -> Result<Blocks, Unusable> {
        let (host, mut blocks) = (self.comm.group.host, smallvec![None; count]);
        let (datatypes, displacements) = (host.handles(buffer.datatypes), buffer.displacements);
        let mut last: Option<(Handle, LayoutRef)> = None;
        for block in (0..count).filter(|&block| used(block)) {
            // SAFETY: guaranteed by the caller, and no array is null.
            let (items, datatype, displacement) = unsafe {
                match buffer.form {
                    Form::Even { count } => (count, buffer.datatype, count.wrapping_mul(block as i64)),
                    Form::Varying { counts } if !counts.is_null() && !displacements.is_null() => {
                        (counts.get(block), buffer.datatype, displacements.get(block))
                    }
                    Form::Typed { counts }
                        if [counts, displacements, datatypes].iter().all(|list| !list.is_null()) =>
                    {
                        (counts.get(block), datatypes.handle(block), displacements.get(block))
                    }
                    _ => return Err(Unusable(None)),
                }
            };
            if items < 0 || buffer.address.number() == host.abi.in_place {
                return Err(Unusable(None));
            } else if items == 0 {
                continue;
            }
            let layout = match last.filter(|&(other, _)| host.same(other, datatype)) {
                Some((_, layout)) => layout,
                None => {
                    last.insert((datatype, self.layout(datatype, items.saturating_mul(count as i64), route)?))
                        .1
                }
            };
            let unit = if matches!(buffer.form, Form::Typed { .. }) { 1 } else { layout.sizes.extent };
            let origin = buffer.address.offset(displacement.wrapping_mul(unit));
            let items =
                TypedBuffer::new(layout, Buffer::new(origin, items, datatype), Role::SharedCollective);
            if layout.sizes.size > 0 && (items.len == 0 || items.is_null()) {
                return Err(Unusable(None));
            }
            blocks[block] = Some(items).filter(|items| items.len > 0);
        }
        Ok(blocks)
    }

    /// Finds or reads a layout, for a buffer of about `items` items.
    fn layout(&mut self, datatype: Handle, items: i64, route: Route) -> Result<LayoutRef, Unusable> {
        let (host, scope) = (self.comm.group.host, ErrorScope::Communicator(self.comm.group.comm));
        let read = || {
            let unread = std::iter::once((datatype, items));
            let is_wanted = fast_path::passes(datatype)
                || forcing::is_forced()
                || cost::is_worth_reading(host, unread, route, Path::SharedMemory, scope)?;
            let read = if is_wanted { types::read(host, datatype, scope, true)? } else { None };
            Ok(read.inspect(|(layout, time)| cost::spend_on_reading(layout, *time)).map(|(layout, _)| layout))
        };
        let layout = match types::find(host, datatype) {
            None if host.key(datatype) != 0 => read().map_err(|code| Unusable(Some(code)))?,
            found => found,
        };
        let layout = layout.filter(|layout| layout.is_readable()).ok_or(Unusable(None))?;
        self.layouts.push(layout.into_shared());
        Ok(layout)
    }
}
