//! A contiguous buffer that stands in for some of the program's data while the host moves it.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use smallvec::SmallVec;

use super::device;
use super::items::Items;
use super::room::{Placement, Room};
use crate::arguments::{Address, Buffer};
use crate::host::Host;
use crate::types::{Layout, Owned};

const CANARY: usize = size_of::<u64>();

/// The program has lent a stage its items until the operation completes. The methods that move data are `unsafe`,
/// since only their caller knows that it has not.
pub struct Stage {
    room: Room,
    /// Items, each with its offset in the room.
    blocks: SmallVec<[(Items<Arc<Layout>>, usize); 1]>,
    /// What the room starts with until the host writes to it.
    canary: Option<[u8; CANARY]>,
    /// The type of a stage whose last byte the host keeps one place further on.
    split: Option<Arc<Owned>>,
    /// Our own copy of the items' type, if the host is to pack them after the program may have freed that.
    held_type: Option<Owned>,
}

impl Stage {
    #[inline]
    pub fn new(host: &Host, len: usize, placement: Placement) -> Option<Self> {
        let room = Room::new(host, len, placement)?;
        Some(Self { room, blocks: SmallVec::new(), canary: None, split: None, held_type: None })
    }

    /// A host that would write a message that is too long past the end of a contiguous buffer truncates properly where
    /// the type has a gap, so it is given one.
    #[inline]
    pub fn to_receive(host: &Host, len: usize, placement: Placement) -> Option<Self> {
        if !host.overruns_receives || len < 2 {
            return Self::new(host, len, placement);
        }
        let mut stage = Self::new(host, len + 1, placement)?;
        stage.split = Some(Owned::split(host, len)?);
        Some(stage)
    }

    #[inline]
    pub fn add(&mut self, items: Items, offset: usize) {
        assert!(offset + items.len <= self.room.len());
        self.blocks.push((items.keep(), offset));
    }

    /// Lets later packs of its one block be verified, whatever becomes of the program's type.
    pub fn hold_type(&mut self, host: &Host) -> Option<()> {
        let (items, _) = &mut self.blocks[0];
        let copy = Owned::copy_of(host, items.datatype, items.layout.levels())?;
        items.datatype = self.held_type.insert(copy).handle;
        Some(())
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.room.address()
    }

    #[inline]
    pub fn as_message(&self, host: &Host) -> Buffer {
        match &self.split {
            Some(split) => Buffer::new(self.address(), 1, split.handle),
            None => Buffer::new(self.address(), self.room.len() as i64, host.packed),
        }
    }

    #[inline]
    fn blocks(&self) -> impl Iterator<Item = (&Items<Arc<Layout>>, Address)> {
        self.blocks.iter().map(|(items, offset)| (items, self.address().offset(*offset as i64)))
    }

    /// Between the host's form of a split stage and ours, either way.
    #[inline]
    fn swap_last_byte(&mut self) {
        if self.split.is_some() {
            let at = self.room.len() - 2;
            let [first, second] = self.room.read(at);
            self.room.write(at, [second, first]);
        }
    }

    /// Tries a GPU on types that are new to it, while the call can still be left to the host.
    ///
    /// # Safety
    /// The items are lent.
    #[inline]
    pub unsafe fn is_usable(&self) -> bool {
        let flags = || self.blocks().map(|(items, _)| &items.layout.runs_on_gpu);
        let Some(gpu) = self.room.device().filter(|_| !flags().all(|flag| flag.load(Relaxed))) else {
            return true;
        };
        // SAFETY: the caller's duty.
        unsafe { self.run_on_gpu(gpu, None) }
            .inspect(|()| flags().for_each(|flag| flag.store(true, Relaxed)))
            .is_ok()
    }

    /// Packs every block in one launch, or unpacks at most so many bytes of each.
    ///
    /// # Safety
    /// The items are lent.
    unsafe fn run_on_gpu(&self, gpu: u32, unpacked: Option<usize>) -> stridepack::Result<()> {
        let regions =
            self.blocks().map(|(items, packed)| items.region(packed, unpacked.map(|len| len.min(items.len))));
        // SAFETY: the caller's duty. MPI requires the blocks to be apart, and the room is ours.
        unsafe { device::run(gpu, &regions.collect::<Vec<_>>()) }
    }

    /// As [`run_on_gpu`](Self::run_on_gpu), for the report too.
    ///
    /// # Safety
    /// The items are lent.
    unsafe fn move_on_gpu(&self, gpu: u32, unpacked: Option<usize>) {
        let mut start = self.blocks().next().and_then(|(items, _)| items.start_clock());
        // SAFETY: the caller's duty.
        device::or_abort(unsafe { self.run_on_gpu(gpu, unpacked) });
        for (items, _) in self.blocks() {
            items.record(unpacked.unwrap_or(items.len).min(items.len), start);
            start = items.start_clock();
        }
    }

    /// # Safety
    /// The items are lent. If packs are verified, their call has not yet reached the host, or their type is held.
    #[inline]
    pub unsafe fn pack(&mut self) {
        // SAFETY: the caller's duty, and `add` checked the room.
        unsafe {
            match self.room.device() {
                Some(gpu) => self.move_on_gpu(gpu, None),
                None => self.blocks().for_each(|(items, packed)| items.pack(packed)),
            }
        }
        self.swap_last_byte();
    }

    /// Starts the stage as a copy of the data, so that whatever the host does not write goes back as it was.
    ///
    /// # Safety
    /// The items are lent, and all of them can be read.
    pub unsafe fn prefill(&self) {
        // SAFETY: the caller's duty, and `add` checked the room.
        unsafe {
            match self.room.device() {
                Some(gpu) => device::or_abort(self.run_on_gpu(gpu, None)),
                None => self.blocks().for_each(|(items, packed)| items.gather(packed)),
            }
        }
    }

    /// Marks a stage before a receive. After an error a host may count bytes that it never wrote, and what is here
    /// then is an earlier message. The mark is a number that no one else has seen.
    #[inline]
    pub fn set_canary(&mut self) {
        static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        let number = ISSUED.load(Relaxed);
        ISSUED.store(number + 1, Relaxed);
        let canary = SECRET.hash_one((number, self.address().number())).to_ne_bytes();
        // Clear of the gap in a split stage.
        self.canary = (self.room.len() > CANARY + 1).then(|| {
            self.room.write(0, canary);
            canary
        });
    }

    /// Unpacks at most `len` bytes of each block.
    ///
    /// # Safety
    /// The items are lent for writing, as far as `len` goes, and the host has finished with the stage.
    #[inline]
    pub unsafe fn deliver(&mut self, len: usize) {
        if len == 0 || (len >= CANARY && self.canary.is_some_and(|canary| self.room.read(0) == canary)) {
            return;
        }
        self.swap_last_byte();
        // SAFETY: the caller's duty, and `add` checked the room.
        unsafe {
            match self.room.device() {
                Some(gpu) => self.move_on_gpu(gpu, Some(len)),
                None => self.blocks().for_each(|(items, packed)| items.unpack(packed, len.min(items.len))),
            }
        }
    }
}
