//! Parcels through a node's shared memory.
//!
//! Each rank has a ring of slots for each of its peers, which it fills in turn. A counter in each slot says that it is
//! full, and one for the ring says how many the peer has emptied. Each has a cache line of its own, so there is no lock and
//! no barrier.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use stridepack_host::node::{LARGEST_PAGE, SharedMemory};

use super::buffers::Buffers;
use crate::error::Result;
use crate::geometry::Flow;
use crate::team::Team;

/// CPUs fetch cache lines in pairs.
const LINE_PAIR: usize = 128;

/// Written by the receiver. It comes before a ring's slots.
#[repr(C)]
struct Receipts {
    emptied: AtomicU64,
    /// The number of the last slot whose offer was declined.
    declined: AtomicU64,
}

/// What a slot holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label {
    pub flow: Flow,
    /// The slot holds no data, only the places from which the receiver may read the data directly.
    pub is_offer: bool,
}

/// What the receiver did with an offer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Read,
    Declined,
}

/// This rank's ring for a peer, and that peer's for this rank. Slots are numbered from 1, and never start again.
pub struct Ring {
    memory: Arc<SharedMemory>,
    /// The offsets of the two rings.
    ours: usize,
    theirs: usize,
    slot_size: usize,
    slots: usize,
    filled: u64,
    emptied: u64,
    /// How many of our slots the peer was last seen to have emptied. Looking again costs a cache miss.
    known_emptied: u64,
}

/// Rings for some ranks of a `node`, each given as its rank there and its slots. All the node's ranks call this, and
/// all get `None` if the memory cannot be had.
pub fn connect_rings(node: &Team, peers: &[(usize, Buffers)]) -> Result<Option<Vec<Ring>>> {
    let slot_size = |capacity: usize| LINE_PAIR + capacity.next_multiple_of(LINE_PAIR);
    // Each rank's memory starts with the offset of its ring for each other rank.
    let mut room = (node.0.size as usize * size_of::<u64>()).next_multiple_of(LINE_PAIR);
    let mut offsets = Vec::new();
    for (_, slots) in peers {
        offsets.push(room);
        room += LINE_PAIR + slots.count * slot_size(slots.capacity);
    }
    let rooms = node.gather(&[if peers.is_empty() { 0 } else { room.next_multiple_of(LARGEST_PAGE) }])?;
    let (rank, start_of) = (node.0.rank as usize, |rank: usize| rooms[..rank].iter().sum::<usize>());
    let Some(memory) =
        Some(start_of(rooms.len())).filter(|&len| len > 0).and_then(|len| SharedMemory::new(&node.0, len))
    else {
        return Ok(None);
    };
    let (memory, start) = (Arc::new(memory), start_of(rank));
    let has_pages = peers.is_empty() || memory.populate(start..start + room);
    // SAFETY: each rank that has peers has a word there for each rank, and the memory outlives the uses below.
    let entry =
        |owner, peer| unsafe { &*memory.start().0.add(start_of(owner)).cast::<AtomicU64>().add(peer) };
    for (&(peer, _), offset) in peers.iter().zip(&offsets).filter(|_| has_pages) {
        entry(rank, peer).store((start + offset) as u64, Release);
    }
    let ring = |(&(peer, slots), offset): (&(usize, Buffers), &usize)| Ring {
        memory: memory.clone(),
        ours: start + offset,
        theirs: entry(peer, rank).load(Acquire) as usize,
        slot_size: slot_size(slots.capacity),
        slots: slots.count,
        filled: 0,
        emptied: 0,
        known_emptied: 0,
    };
    Ok(node.0.all_agree(has_pages).then(|| peers.iter().zip(&offsets).map(ring).collect()))
}

impl Label {
    const BITS: u32 = 2;

    fn stamped(self, number: u64) -> u64 {
        number << Self::BITS | u64::from(self.flow == Flow::Backwards) << 1 | u64::from(self.is_offer)
    }
}

impl Ring {
    #[inline]
    fn receipts(&self, ring: usize) -> &Receipts {
        // SAFETY: a ring starts with room for them, and they are atomics.
        unsafe { &*self.memory.start().0.add(ring).cast() }
    }

    /// A slot's stamp, and its data.
    #[inline]
    fn slot(&self, ring: usize, number: u64) -> (&AtomicU64, *mut u8) {
        // SAFETY: the ring has that many slots, each of which starts with its stamp.
        unsafe {
            let start =
                self.memory.start().0.add(ring + LINE_PAIR + number as usize % self.slots * self.slot_size);
            (&*start.cast(), start.add(LINE_PAIR))
        }
    }

    /// The next slot to fill, if the peer has emptied it.
    #[inline]
    pub fn room(&mut self) -> Option<*mut u8> {
        let is_full = |ring: &Self| ring.filled - ring.known_emptied == ring.slots as u64;
        if is_full(self) {
            self.known_emptied = self.receipts(self.ours).emptied.load(Acquire);
        }
        (!is_full(self)).then(|| self.slot(self.ours, self.filled + 1).1)
    }

    /// Hands over the slot that `room` gave.
    #[inline]
    pub fn send(&mut self, label: Label) {
        self.filled += 1;
        self.slot(self.ours, self.filled).0.store(label.stamped(self.filled), Release);
    }

    /// The answer to the offer in the last slot that was sent, once there is one.
    #[inline]
    pub fn answer(&mut self) -> Option<Answer> {
        self.known_emptied = self.receipts(self.ours).emptied.load(Acquire);
        let was_declined = self.receipts(self.ours).declined.load(Relaxed) == self.filled;
        (self.known_emptied == self.filled).then_some(if was_declined {
            Answer::Declined
        } else {
            Answer::Read
        })
    }

    /// The peer's next slot, if it is full.
    #[inline]
    pub fn arrival(&self) -> Option<(Label, *mut u8)> {
        let (stamp, data) = self.slot(self.theirs, self.emptied + 1);
        let stamp = stamp.load(Acquire);
        let flow = if stamp & 2 == 0 { Flow::Forwards } else { Flow::Backwards };
        (stamp >> Label::BITS == self.emptied + 1).then_some((Label { flow, is_offer: stamp & 1 == 1 }, data))
    }

    /// Gives back the slot of the last `arrival`.
    #[inline]
    pub fn release(&mut self, answer: Answer) {
        self.emptied += 1;
        if answer == Answer::Declined {
            self.receipts(self.theirs).declined.store(self.emptied, Relaxed);
        }
        self.receipts(self.theirs).emptied.store(self.emptied, Release);
    }
}
