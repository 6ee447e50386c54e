//! Moves a collective's data through shared memory.
//!
//! Each rank packs the blocks that others need into one shared buffer, after a table of where each lies. Each rank then
//! unpacks its blocks from the others' buffers. A block that stays on its rank is copied directly.

use std::ffi::c_int;

use super::group::neighbours;
use super::transfers::Transfers;
use crate::arguments::address_of;
use crate::buffers::{RuntimeSnapshot, TypedBuffer};
use crate::host::LargeNeighbourCounts;
use crate::sharing::{Communicator, Group, Lease, Node, SlotIndex};

const BLOCK_ALIGNMENT: usize = 64;

/// An entry of the table at the start of a shared buffer.
#[derive(Clone, Copy)]
#[repr(C)]
struct BlockPlace {
    offset: usize,
    len: usize,
}

/// Each sent block's place in the shared buffer, with the block if other ranks read it.
fn places(transfers: &Transfers) -> impl Iterator<Item = (BlockPlace, Option<&TypedBuffer>)> {
    let table_len = transfers.sent.len() * size_of::<BlockPlace>();
    transfers.sent.iter().zip(&transfers.readers).scan(table_len, |end, (block, &readers)| {
        let block = block.as_ref().filter(|_| readers > 0);
        let offset = end.checked_next_multiple_of(BLOCK_ALIGNMENT).unwrap_or(usize::MAX);
        let len = block.map_or(0, |items| items.len);
        *end = offset.saturating_add(len);
        Some((BlockPlace { offset, len }, block))
    })
}

pub fn shared_len(transfers: &Transfers) -> usize {
    places(transfers).last().map_or(0, |(place, _)| place.offset.saturating_add(place.len))
}

/// Checks every block, and packs those that other ranks read. The outer `None` means that this rank cannot share, and
/// the inner one that it has nothing for the others.
///
/// # Safety
/// The call has not yet reached the host, and its blocks are as MPI requires.
pub unsafe fn pack(node: &'static Node, transfers: &Transfers) -> Option<Option<Lease>> {
    let memory = RuntimeSnapshot::now();
    let are_accessible = |blocks: &[Option<TypedBuffer>], written| {
        blocks.iter().flatten().all(|items| items.is_accessible(memory, written))
    };
    (are_accessible(&transfers.sent, false) && are_accessible(&transfers.received, true)).then_some(())?;
    if places(transfers).all(|(_, block)| block.is_none()) {
        return Some(None);
    }
    let lease = Lease::new(node, shared_len(transfers), transfers.readers.iter().sum())?;
    for (entry, (place, block)) in places(transfers).enumerate() {
        // SAFETY: guaranteed by the caller. The buffer is aligned, and has room for the table and for every place.
        unsafe {
            lease.address.0.cast::<BlockPlace>().add(entry).write(place);
            block.iter().for_each(|items| items.pack(lease.address.offset(place.offset as i64)));
        }
    }
    Some(Some(lease))
}

/// Fills the received blocks, and releases the other ranks' buffers. Returns false if some block was too short.
///
/// `slots` has each rank's buffer. `block_of_source` gives, for a received block, its index among its source's blocks.
///
/// # Safety
/// Every rank has [packed](pack) for this call, which has not returned yet.
pub unsafe fn unpack(
    node: &Node,
    comm: &Communicator,
    transfers: &Transfers,
    slots: &[Option<SlotIndex>],
    block_of_source: impl Fn(usize) -> usize,
) -> bool {
    let (me, count, mut is_whole) = (comm.group.rank, transfers.sources.len(), true);
    transfers.blocks().for_each(TypedBuffer::note_converted);
    // Each rank starts at a different block, so that they do not all read one rank's buffer at once.
    for block in (0..count).map(|i| (i + me) % count).filter(|&block| transfers.sources[block] >= 0) {
        let (source, target) = (transfers.sources[block], transfers.received[block].as_ref());
        let (index, room) = (block_of_source(block), target.map_or(0, |items| items.len));
        if source as usize == me {
            let Some(own) = transfers.sent.get(index).and_then(Option::as_ref) else { continue };
            // SAFETY: guaranteed by the caller.
            target.iter().for_each(|target| unsafe { own.copy_into(target) });
            is_whole &= own.len <= room;
        } else if let Some(slot) = slots[source as usize] {
            let segment =
                node.segment(comm.index_on_node(node, source).expect("the communicator is within the node"));
            // SAFETY: guaranteed by the caller. The source has an entry at `index`, and keeps its buffer until the release.
            unsafe {
                let place = segment.buffer(slot).0.cast::<BlockPlace>().add(index).read();
                if let Some(target) = target.filter(|_| place.len > 0) {
                    target.unpack(segment.buffer(slot).offset(place.offset as i64), place.len.min(room));
                }
                is_whole &= place.len <= room;
            }
            segment.slot(slot).release();
        }
    }
    is_whole
}

/// For each receive block of a neighbourhood alltoall, the index of the block that it gets from its source. `form` says
/// which of the plain, `v` and `w` calls is meant. The first use is collective.
///
/// Where two edges join the same ranks, as on a periodic grid of two, hosts differ on how they pair the blocks. So the
/// host is asked, by a call of the same form in which each block holds its own index.
pub fn paired_blocks(comm: &Communicator, form: usize) -> &[c_int] {
    let Group { host, mpi, comm: handle, rank, .. } = comm.group;
    comm.neighbour_blocks[form].get_or_init(|| {
        const LEN: c_int = size_of::<c_int>() as c_int;
        let lists = neighbours(host, handle, rank as c_int).unwrap_or_default();
        // The spare entry makes each list allocated even for a degree of zero.
        let degree = 0..=lists[0].len().max(lists[1].len()) as c_int;
        let each = |value: fn(c_int) -> c_int| degree.clone().map(value).collect::<Vec<_>>();
        let (mut own, mut paired, mut lens, mut offsets) =
            (each(|i| i), each(|_| 0), each(|_| LEN), each(|i| i * LEN));
        let widen = |list: &[c_int]| list.iter().map(|&number| number.into()).collect::<Vec<i64>>();
        let (mut wide_lens, mut wide_offsets) = (widen(&lens), widen(&offsets));
        let mut types = host.list_of(degree.clone().map(|_| host.packed));
        let [own, output, lens, offsets] =
            [&mut own, &mut paired, &mut lens, &mut offsets].map(|list| address_of(&mut list[..]));
        let [wide_lens, wide_offsets] =
            [&mut wide_lens, &mut wide_offsets].map(|list| address_of(&mut list[..]));
        let (types, bytes) = (types.numbers().start, host.packed);
        // SAFETY: every list has an entry for each neighbour.
        unsafe {
            match form {
                0 => (mpi.neighbour_alltoall)(own, LEN, bytes, output, LEN, bytes, handle),
                1 => {
                    (mpi.neighbour_alltoallv)(own, lens, offsets, bytes, output, lens, offsets, bytes, handle)
                }
                _ => {
                    let (alltoallw, lens) = LargeNeighbourCounts::find()
                        .map_or((mpi.neighbour_alltoallw, lens), |large| (large.alltoallw, wide_lens));
                    alltoallw(own, lens, wide_offsets, types, output, lens, wide_offsets, types, handle)
                }
            }
        };
        paired
    })
}
