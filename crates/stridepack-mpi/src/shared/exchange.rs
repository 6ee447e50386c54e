//! Moves a collective's data through shared memory.
//!
//! Each rank packs the blocks that others need into one buffer, after a table of where each rank's block starts. Each rank
//! then unpacks its blocks from the others' buffers. A block that stays on its rank is copied directly.

use std::ffi::c_int;

use super::allocator::{self, Lease, UNIT};
use super::node::Node;
use crate::buffers::{RuntimeSnapshot, TypedBuffer};
use crate::described::{Blocks, Collective, Pattern};
use crate::profile::Role;
use crate::state::fast_path::hash;

const BLOCK_ALIGNMENT: usize = 64;
const TABLE_ENTRY: usize = size_of::<usize>();

pub struct Exchange<'c, 'a> {
    collective: &'c Collective<'a>,
    pub sent: Blocks<'a>,
    pub received: Blocks<'a>,
}

impl<'c, 'a> Exchange<'c, 'a> {
    /// `None` if two edges of a neighbourhood alltoall join the same ranks, as on a periodic grid of two. Hosts differ on
    /// how they pair those blocks.
    pub fn new(collective: &'c Collective<'a>, sent: &Blocks<'a>, received: &Blocks<'a>) -> Option<Self> {
        let sent = match collective.pattern {
            Pattern::Allgather if collective.is_in_place => received.only(collective.group.rank as usize),
            _ if collective.is_in_place => received.clone(),
            _ => sent.clone(),
        };
        let mut exchange = Self { collective, sent, received: received.clone() };
        for items in exchange.sent.items.iter_mut().chain(&mut exchange.received.items) {
            items.role = Role::SharedCollective;
        }
        let repeats_a_rank = || {
            let mut ranks: Vec<_> = exchange.outgoing().map(|(_, rank)| rank).collect();
            ranks.sort_unstable();
            ranks.windows(2).any(|pair| pair[0] == pair[1])
        };
        (collective.pattern != Pattern::NeighbourAlltoall || !repeats_a_rank()).then_some(exchange)
    }

    /// Each block that is sent, as its index in `sent`, with its destination.
    fn outgoing(&self) -> impl Iterator<Item = (usize, c_int)> + Clone {
        let Collective { pattern, group, sent, received, is_in_place } = self.collective;
        let is_own_block = *is_in_place && *pattern == Pattern::Allgather;
        let transfers = if *is_in_place { received } else { sent }.transfers();
        let transfers = transfers.filter(move |&(_, rank)| !(*is_in_place && rank == group.rank));
        transfers.map(move |(block, rank)| (if is_own_block { group.rank as usize } else { block }, rank))
    }

    /// Each block that is received, as its index in `received`, with its source.
    fn incoming(&self) -> impl Iterator<Item = (usize, c_int)> + Clone {
        let Collective { group, received, is_in_place, .. } = self.collective;
        received.transfers().filter(move |&(_, rank)| !(*is_in_place && rank == group.rank))
    }

    /// See `Ballot::balance`.
    pub fn balance(&self) -> u32 {
        let (own, kind) = (self.collective.group.rank, self.collective.pattern.number());
        let term = |from: c_int, to: c_int, len: usize| {
            let mixed =
                hash(hash((from as usize) << 32 | to as usize).rotate_left(32) ^ hash(len << 3 | kind));
            (mixed >> 32) as u32
        };
        let sent = self.outgoing().map(|(block, to)| term(own, to, self.sent.len_of(block)));
        let expected =
            self.incoming().map(|(block, from)| term(from, own, self.received.len_of(block)).wrapping_neg());
        sent.chain(expected).fold(0, u32::wrapping_add)
    }

    /// Each block with data that another rank reads: its index, that rank, and its offset in the shared buffer. A block for
    /// several ranks is stored once.
    fn places(&self) -> impl Iterator<Item = (usize, c_int, usize)> {
        let group = &self.collective.group;
        let read = self.outgoing().filter(|&(block, rank)| rank != group.rank && self.sent.len_of(block) > 0);
        read.scan((None, 0, group.size as usize * TABLE_ENTRY), |(last, start, end), (block, rank)| {
            if last.replace(block) != Some(block) {
                *start = end.checked_next_multiple_of(BLOCK_ALIGNMENT).unwrap_or(usize::MAX);
                *end = start.saturating_add(self.sent.len_of(block));
            }
            Some((block, rank, *start))
        })
    }

    fn shared_len(&self) -> usize {
        self.places().last().map_or(0, |(block, _, start)| start.saturating_add(self.sent.len_of(block)))
    }

    /// Whether its buffer would fit in `room` bytes.
    pub fn fits(&self, room: usize) -> bool {
        self.shared_len().saturating_add(UNIT) <= room
    }

    /// Checks every block, and packs those that other ranks read. The outer `None` means that this rank cannot share, and
    /// the inner one that it has nothing for the others.
    pub fn pack(&mut self, node: &'static Node) -> Option<Option<Lease>> {
        let memory = RuntimeSnapshot::now();
        self.sent.items.iter_mut().try_for_each(|items| items.check_on_cpu(memory, false)).ok()?;
        self.received.items.iter_mut().try_for_each(|items| items.check_on_cpu(memory, true)).ok()?;
        let readers = self.places().count();
        if readers == 0 {
            return Some(None);
        }
        let (mut lease, mut last) = (Lease::new(node, self.shared_len(), readers)?, None);
        let bytes = lease.bytes();
        for (block, rank, start) in self.places() {
            bytes.as_chunks_mut::<TABLE_ENTRY>().0[rank as usize] = start.to_ne_bytes();
            if last.replace(block) != Some(block) {
                let items = self.sent.get(block).expect("it has data");
                items.pack(&mut bytes[start..][..items.len]);
            }
        }
        Some(Some(lease))
    }

    /// Fills the received blocks, and releases the other ranks' buffers. `buffer_of` gives a rank's index on the node, and
    /// the number of its buffer.
    ///
    /// # Safety
    /// Every rank has [packed](Self::pack) for this call and handed its buffer over, and their balances add up to zero.
    pub unsafe fn unpack(&self, node: &Node, buffer_of: impl Fn(c_int) -> (c_int, Option<u32>)) {
        self.sent.items.iter().chain(&self.received.items).for_each(TypedBuffer::note_converted);
        // Each rank starts with its own block, so that they do not all read one rank's buffer at once.
        let own = self.collective.group.rank;
        let later = self.incoming().filter(|&(_, source)| source >= own);
        for (block, source) in later.chain(self.incoming().filter(|&(_, source)| source < own)) {
            let Some(target) = self.received.get(block) else { continue };
            if source == own {
                let sent = self
                    .outgoing()
                    .find(|&(_, rank)| rank == own)
                    .and_then(|(block, _)| self.sent.get(block));
                sent.expect("the lengths agree").copy_into(&target);
                continue;
            }
            let unpack = |bytes: &[u8]| {
                let start = usize::from_ne_bytes(bytes.as_chunks().0[own as usize]);
                target.unpack(&bytes[start..][..target.len]);
            };
            let (owner, number) = buffer_of(source);
            // SAFETY: the source has a block of this length for this rank, and has counted one read for it.
            unsafe { allocator::read_and_release(node, owner, number.expect("the lengths agree"), unpack) };
        }
    }
}
