//! The sender's side of a shared message: packs the payload, and makes the notice that the host sends in its place.
//!
//! The notice and the payload lie in one buffer, which the receiver releases. By then the host has delivered the notice,
//! so the sender need not know when its own request completes.

use std::ffi::c_int;
use std::hash::{BuildHasher, RandomState};
use std::ops::Deref;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::allocator::{ALLOCATOR, NoticeLengths};
use super::communicators::{Communicator, CommunicatorId};
use super::lengths::{self, SHORTEST_NOTICE};
use super::node::Node;
use super::segment::{PostedNotice, SLOTS, Slot, SlotIndex};
use crate::arguments::{Address, Buffer};
use crate::buffers::TypedBuffer;
use crate::types::{Layout, SHORT_MESSAGE};

/// Where the payload starts in a message's buffer.
pub(super) const PAYLOAD_OFFSET: usize = SHORT_MESSAGE;

/// The start of a notice: its key, and where its slot is. The rest of the notice repeats these bytes.
#[derive(Clone, Copy)]
pub(super) struct NoticeStart {
    pub key: [u64; 2],
    /// The sender's index on the node.
    pub sender: usize,
    pub slot: SlotIndex,
}

impl NoticeStart {
    /// The place is mixed with the key, so that every byte is random.
    pub fn to_bytes(self) -> [u8; SHORTEST_NOTICE] {
        let place = (self.sender * SLOTS + usize::from(self.slot)) as u64 ^ self.key[1];
        let words = [self.key[0], self.key[1], place].map(u64::to_ne_bytes);
        words.as_flattened().try_into().expect("it has three words")
    }

    /// Any bytes give a result. They are a notice only if that slot holds that key.
    pub fn from_bytes(bytes: &[u8; SHORTEST_NOTICE]) -> Self {
        let word = |i: usize| u64::from_ne_bytes(bytes.as_chunks().0[i]);
        let place = (word(2) ^ word(1)) as usize;
        Self { key: [word(0), word(1)], sender: place / SLOTS, slot: (place % SLOTS) as SlotIndex }
    }
}

/// A rank on this node that a message is to go to.
#[derive(Clone, Copy)]
pub struct Recipient {
    node: &'static Node,
    index: usize,
    pub comm: CommunicatorId,
    source: c_int,
    pub rank: c_int,
    pub tag: c_int,
}

impl Recipient {
    /// `None` unless that rank shares memory with this one, and takes notices.
    #[inline]
    pub fn new(node: &'static Node, comm: &Communicator, rank: c_int, tag: c_int) -> Option<Self> {
        let (index, source) = (comm.index_on_node(node, rank)?, comm.group.rank as c_int);
        Some(Self { node, index, comm: comm.id, source, rank, tag })
            .filter(|to| tag >= 0 && to.takes_notices())
    }

    pub fn takes_notices(&self) -> bool {
        self.node.segment(self.index).header.refusals.load(Relaxed) == 0
    }
}

/// A notice whose payload is in shared memory.
pub struct Notice {
    slot: &'static Slot,
    key: [u64; 2],
    /// What to give the host to send.
    pub message: Buffer,
}

impl Notice {
    /// Packs `items` for `to`. `None` if there is no room, or if no length is free for the notice.
    ///
    /// # Safety
    /// The items are [accessible](TypedBuffer::is_accessible), and may be read now.
    pub unsafe fn post(items: &TypedBuffer<impl Deref<Target = Layout>>, to: &Recipient) -> Option<Self> {
        let Recipient { node, index: recipient, comm, source, tag, .. } = *to;
        let (segment, candidates) = (node.segment(node.index()), items.layout.short_lengths());
        let (lease, len) = {
            let mut allocator = ALLOCATOR.lock();
            allocator.reclaim(segment);
            let wanted = NoticeLengths { recipient, tag, notice: 0, payload: items.len };
            let lengths =
                lengths::choose(wanted, candidates, &node.own.sent_by_program, allocator.notices())?;
            (allocator.lease(segment, PAYLOAD_OFFSET + items.len, 1, Some(lengths))?, lengths.notice)
        };
        let (slot, key) = (segment.slot(lease.slot), new_key());
        let start = NoticeStart { key, sender: node.index(), slot: lease.slot }.to_bytes();
        // SAFETY: guaranteed by the caller. The buffer is ours until it is posted, and has room for both parts.
        unsafe {
            items.pack(lease.address.offset(PAYLOAD_OFFSET as i64));
            for piece in std::slice::from_raw_parts_mut(lease.address.0, len).chunks_mut(start.len()) {
                piece.copy_from_slice(&start[..piece.len()]);
            }
        }
        // Another thread may have sent a message of this length during the pack.
        if node.own.sent_by_program.contains(len, tag) {
            return None;
        }
        let (payload_len, saving) = (items.len, items.saving);
        slot.post(&PostedNotice {
            key,
            comm,
            payload_len,
            len,
            recipient,
            source,
            tag,
            saving,
            may_be_spent: false,
        });
        node.segment(recipient).header.announced.insert(len, tag);
        let message = Buffer::new(lease.address, len as i64, node.host.packed);
        lease.hand_over();
        Some(Self { slot, key, message })
    }

    /// Gives the buffer back. The notice must never arrive: its send has failed, or was cancelled.
    pub fn withdraw(&self) {
        if self.slot.take(self.key) {
            self.slot.release();
        }
    }

    /// # Safety
    /// The status can be read, and is that of the notice's send.
    pub unsafe fn withdraw_if_cancelled(&self, status: Address) {
        // SAFETY: guaranteed by the caller.
        if Node::get().is_some_and(|node| unsafe { node.host.was_cancelled(status) }) {
            self.withdraw();
        }
    }
}

/// 127 bits that the program's own data cannot be expected to equal. The first word is never zero.
fn new_key() -> [u64; 2] {
    static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    let number = ISSUED.fetch_add(2, Relaxed);
    [SECRET.hash_one(number) | 1 << 63, SECRET.hash_one(number + 1)]
}
