//! One rank's part of the shared memory: a header that describes its buffers, and then the buffers.
//!
//! Other processes read and write the header, so it consists of atomics. All zeros is its first state.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, AtomicUsize, fence};

use crate::arguments::Address;
use crate::sync::SharedF32;
use crate::types::SHORT_MESSAGE;

/// The most buffers that a rank shares at once.
pub const SLOTS: usize = 512;
/// The room for the header: a whole number of pages of any size.
pub const HEADER_BYTES: usize = size_of::<Header>().next_multiple_of(64 << 10);

pub type SlotIndex = u16;

/// A set of pairs of a short length and a tag. It may hold more than was inserted, as tags count modulo 64.
#[repr(C, align(128))]
pub struct LengthsByTag([AtomicU64; SHORT_MESSAGE]);

impl LengthsByTag {
    #[inline(always)]
    pub fn contains(&self, len: usize, tag: c_int) -> bool {
        self.0.get(len).is_some_and(|tags| tags.load(Acquire) >> (tag & 63) & 1 == 1)
    }

    /// Writes only if the pair is new, so that other cores keep the line in their caches.
    #[inline(always)]
    pub fn insert(&self, len: usize, tag: c_int) {
        if !self.contains(len, tag) {
            self.0[len].fetch_or(1 << (tag & 63), AcqRel);
        }
    }
}

#[repr(C)]
pub struct Header {
    /// The messages that this rank's program has ever sent.
    pub sent_by_program: LengthsByTag,
    /// The notices that have ever been sent to this rank.
    pub announced: LengthsByTag,
    /// While this is above zero, no notice is sent to this rank.
    pub refusals: AtomicUsize,
    /// No slot from this one on has been used.
    pub slots_used: AtomicUsize,
    pub slots: [Slot; SLOTS],
}

/// Describes one shared buffer. The fields after `offset` are for a message.
#[repr(C, align(128))]
pub struct Slot {
    /// The number of reads that are still to come. At zero, the owner may reuse the slot and its buffer.
    pub readers: AtomicU32,
    /// Where the buffer starts, from the end of the header.
    pub offset: AtomicUsize,
    /// The notice's key. Its first word is zero unless the notice is waiting to be received.
    key: [AtomicU64; 2],
    comm: AtomicU64,
    payload_len: AtomicUsize,
    len: AtomicU32,
    recipient: AtomicU32,
    source: AtomicI32,
    tag: AtomicI32,
    saving: SharedF32,
    may_be_spent: AtomicBool,
}

/// What a slot says of a notice that has not been received yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PostedNotice {
    pub key: [u64; 2],
    /// The identity of its communicator.
    pub comm: u64,
    pub payload_len: usize,
    /// The length of the notice itself.
    pub len: usize,
    /// The receiver's index on the node.
    pub recipient: usize,
    /// The sender's rank in the communicator.
    pub source: c_int,
    pub tag: c_int,
    /// For the receiver's profile: the nanoseconds saved for each byte.
    pub saving: f32,
    /// A truncated receive may have matched it, and kept too little to tell.
    pub may_be_spent: bool,
}

impl Slot {
    pub fn post(&self, notice: &PostedNotice) {
        // Whoever sees one of the new fields also sees that the slot's last key was cleared.
        fence(Release);
        self.comm.store(notice.comm, Relaxed);
        self.payload_len.store(notice.payload_len, Relaxed);
        self.len.store(notice.len as u32, Relaxed);
        self.recipient.store(notice.recipient as u32, Relaxed);
        self.source.store(notice.source, Relaxed);
        self.tag.store(notice.tag, Relaxed);
        self.saving.set(notice.saving);
        self.may_be_spent.store(notice.may_be_spent, Relaxed);
        self.key[1].store(notice.key[1], Relaxed);
        self.key[0].store(notice.key[0], Release);
    }

    /// The notice that is waiting here, if any. The slot may be reused meanwhile, so the key is read before and after
    /// the other fields.
    pub fn posted(&self) -> Option<PostedNotice> {
        let first_word = Some(self.key[0].load(Acquire)).filter(|&word| word != 0)?;
        let notice = PostedNotice {
            key: [first_word, self.key[1].load(Relaxed)],
            comm: self.comm.load(Relaxed),
            payload_len: self.payload_len.load(Relaxed),
            len: self.len.load(Relaxed) as usize,
            recipient: self.recipient.load(Relaxed) as usize,
            source: self.source.load(Relaxed),
            tag: self.tag.load(Relaxed),
            saving: self.saving.get(),
            may_be_spent: self.may_be_spent.load(Relaxed),
        };
        fence(Acquire);
        (self.key[0].load(Relaxed) == first_word).then_some(notice)
    }

    /// Takes the notice with this key, if it is still waiting. The caller must then [`release`](Self::release) the slot.
    pub fn take(&self, key: [u64; 2]) -> bool {
        self.key[0].compare_exchange(key[0], 0, AcqRel, Relaxed).is_ok()
    }

    pub fn mark_as_maybe_spent(&self) {
        self.may_be_spent.store(true, Relaxed);
    }

    /// Ends one read of the buffer.
    pub fn release(&self) {
        self.readers.fetch_sub(1, Release);
    }
}

#[derive(Clone, Copy)]
pub struct Segment {
    pub header: &'static Header,
    start: Address,
    /// The room for buffers, in bytes.
    pub capacity: usize,
}

// SAFETY: the header is atomics, and the pointer is only used for buffers that a slot has handed over.
unsafe impl Sync for Segment {}

impl Segment {
    /// # Safety
    /// `start` is aligned to a page, and `HEADER_BYTES + capacity` bytes stay mapped there while the segment is in use.
    pub unsafe fn at(start: Address, capacity: usize) -> Self {
        // SAFETY: guaranteed by the caller, and any bytes make a valid header.
        Self { header: unsafe { &*start.0.cast() }, start, capacity }
    }

    pub fn buffer(&self, slot: SlotIndex) -> Address {
        self.start.offset((HEADER_BYTES + self.slot(slot).offset.load(Relaxed)) as i64)
    }

    pub fn slot(&self, slot: SlotIndex) -> &'static Slot {
        &self.header.slots[usize::from(slot)]
    }

    /// Each of its notices that is waiting to be received by the rank with the index `recipient`.
    pub fn notices_to(&self, recipient: usize) -> impl Iterator<Item = (SlotIndex, PostedNotice)> {
        let used = self.header.slots.iter().take(self.header.slots_used.load(Acquire));
        let posted = used.zip(0..).filter_map(|(slot, index)| Some((index, slot.posted()?)));
        posted.filter(move |(_, notice)| notice.recipient == recipient)
    }

    /// Gives pages to a page-aligned range of bytes, counted from the header's start. Returns false if there is no memory
    /// for them, where touching them would have raised `SIGBUS`.
    pub fn populate(&self, bytes: Range<usize>) -> bool {
        const MADV_POPULATE_WRITE: c_int = 23;
        // SAFETY: this changes no contents, and the kernel checks the range.
        let code = unsafe {
            libc::madvise(self.start.offset(bytes.start as i64).0.cast(), bytes.len(), MADV_POPULATE_WRITE)
        };
        // Linux before 5.14 lacks the call, and gives pages when they are touched.
        code == 0 || std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
    }
}
