//! A pooled buffer that stands in for some of the program's data while the host moves it.

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use smallvec::SmallVec;
use stridepack::{Packet, Pool};

use crate::arguments::{Address, Buffer};
use crate::choice;
use crate::device::{self, Room};
use crate::host::{Family, Host};
use crate::items::Items;
use crate::settings::SETTINGS;
use crate::types::{Known, Owned};

/// Two cache lines, which CPUs fetch together, and what network and GPU engines move best.
const ALIGNMENT: usize = 128;

const SEAL: usize = size_of::<u64>();

type Staging = Pool<Contents, ALIGNMENT>;

const _: () = assert!(Staging::PAYLOAD_OFFSET.is_multiple_of(ALIGNMENT));

static POOL: LazyLock<Staging> = LazyLock::new(|| Pool::new(SETTINGS.staging_bytes));

#[derive(Default)]
struct Contents {
    /// Items, each with its offset in the payload.
    blocks: SmallVec<[(Items<Arc<Known>>, usize); 1]>,
    /// A race is due, once it is known how much of the buffer can be read.
    race_on_delivery: bool,
    /// What the payload starts with until the host writes to it.
    seal: Option<[u8; SEAL]>,
    /// The type of a stage whose last byte the host keeps one place further on.
    split: Option<Arc<Owned>>,
    /// Takes the place of the payload, for data in a GPU's memory.
    room: Option<Box<Room>>,
}

pub struct Stage(Packet<'static, Contents, ALIGNMENT>);

impl Stage {
    /// Every count and offset in a stage fits an `int`, which a packed length need not.
    #[inline]
    pub fn with_room(len: usize, device: Option<u32>) -> Option<Self> {
        c_int::try_from(len).ok()?;
        let Some(device) = device else { return POOL.get(Contents::default(), len).ok().map(Self) };
        let room = Some(Box::new(Room::new(device, len)?));
        POOL.get(Contents { room, ..Contents::default() }, 0).ok().map(Self)
    }

    /// Open MPI copies the whole of a message that is too long into a contiguous buffer, past its end. It truncates
    /// properly where the type has a gap, so it is given one.
    #[inline]
    pub fn to_receive(host: &Host, len: usize, device: Option<u32>) -> Option<Self> {
        if host.family == Family::Mpich || len < 2 {
            return Self::with_room(len, device);
        }
        let mut stage = Self::with_room(len + 1, device)?;
        stage.0.header_mut().split = Some(Owned::split(host, len)?);
        Some(stage)
    }

    #[inline]
    pub fn as_message(&self, host: &Host) -> Buffer {
        match &self.0.header().split {
            Some(split) => Buffer::new(self.address(), 1, split.0),
            None => Buffer::new(self.address(), self.len() as i64, host.packed),
        }
    }

    /// Between the host's form of a split stage and ours, either way.
    #[inline]
    fn swap_last_byte(&mut self) {
        if self.0.header().split.is_some() {
            let at = self.len() - 2;
            let [first, second] = self.read(at);
            self.write(at, [second, first]);
        }
    }

    #[inline]
    fn read<const N: usize>(&self, at: usize) -> [u8; N] {
        match self.room() {
            Some(room) => room.read(at),
            None => *self.0.payload()[at..].first_chunk().expect("the bytes lie in the stage"),
        }
    }

    #[inline]
    fn write<const N: usize>(&mut self, at: usize, bytes: [u8; N]) {
        match &mut self.0.header_mut().room {
            Some(room) => room.write(at, &bytes),
            None => self.0.payload_mut()[at..at + N].copy_from_slice(&bytes),
        }
    }

    #[inline]
    fn room(&self) -> Option<&Room> {
        self.0.header().room.as_deref()
    }

    /// Tries a GPU on types that are new to it, while the call can still be left to the host.
    #[inline]
    pub fn is_usable(&self) -> bool {
        let flags = || self.blocks().map(|(items, _)| &items.known.runs_on_gpu);
        let Some(room) = self.room().filter(|_| !flags().all(|flag| flag.load(Relaxed))) else { return true };
        self.run_on_gpu(room, None).inspect(|()| flags().for_each(|flag| flag.store(true, Relaxed))).is_ok()
    }

    /// Packs every block in one launch, or unpacks at most so many bytes of each.
    fn run_on_gpu(&self, room: &Room, unpacked: Option<usize>) -> stridepack::Result<()> {
        let regions =
            self.blocks().map(|(items, packed)| items.region(packed, unpacked.map(|len| len.min(items.len))));
        // SAFETY: the program has lent its items, whose blocks MPI requires to be apart, and the room is ours.
        unsafe { device::run(room.device, &regions.collect::<Vec<_>>()) }
    }

    /// As [`run_on_gpu`](Self::run_on_gpu), for the report too.
    fn move_on_gpu(&self, room: &Room, unpacked: Option<usize>) {
        let mut start = self.blocks().next().and_then(|(items, _)| items.start_clock());
        device::or_abort(self.run_on_gpu(room, unpacked));
        for (items, _) in self.blocks() {
            items.record(unpacked.unwrap_or(items.len).min(items.len), start);
            start = items.start_clock();
        }
    }

    #[inline]
    pub fn add(&mut self, items: Items, offset: usize) {
        assert!(offset + items.len <= self.len());
        self.0.header_mut().blocks.push((items.keep(), offset));
    }

    pub fn race_on_delivery(&mut self) {
        self.0.header_mut().race_on_delivery = true;
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.room().map_or(Address(self.0.raw_payload().as_ptr().cast()), |room| room.address)
    }

    #[inline]
    fn len(&self) -> usize {
        self.room().map_or(self.0.raw_payload().len(), |room| room.len)
    }

    #[inline]
    fn blocks(&self) -> impl Iterator<Item = (&Items<Arc<Known>>, Address)> {
        self.0.header().blocks.iter().map(|(items, offset)| (items, self.address().offset(*offset as i64)))
    }

    #[inline]
    pub fn pack(&mut self) {
        match self.room() {
            Some(room) => self.move_on_gpu(room, None),
            None => self.blocks().for_each(|(items, packed)| items.pack(packed)),
        }
        self.swap_last_byte();
    }

    /// Starts the stage as a copy of the data, so that whatever the host does not write goes back as it was.
    pub fn prefill(&self) {
        match self.room() {
            Some(room) => device::or_abort(self.run_on_gpu(room, None)),
            None => self.blocks().for_each(|(items, packed)| items.gather(packed)),
        }
    }

    /// Marks a stage before a receive. After an error MPICH may count bytes that it never wrote, and what is here
    /// then is an earlier message. The mark is a number that no one else has seen.
    #[inline]
    pub fn seal(&mut self) {
        static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        static SEALS: AtomicU64 = AtomicU64::new(0);
        let number = SEALS.load(Relaxed);
        SEALS.store(number + 1, Relaxed);
        let seal = SECRET.hash_one((number, self.address().number())).to_ne_bytes();
        // Clear of the gap in a split stage.
        let is_long = self.len() > SEAL + 1;
        if is_long {
            self.write(0, seal);
        }
        self.0.header_mut().seal = is_long.then_some(seal);
    }

    /// Unpacks at most `len` bytes of each block.
    #[inline]
    pub fn deliver(&mut self, len: usize) {
        if len == 0 || (len >= SEAL && self.0.header().seal.is_some_and(|seal| self.read(0) == seal)) {
            return;
        }
        self.swap_last_byte();
        if let Some(room) = self.room() {
            return self.move_on_gpu(room, Some(len));
        }
        for (items, packed) in self.blocks() {
            items.unpack(packed, len.min(items.len));
            if self.0.header().race_on_delivery {
                choice::race_on_part(items, len.min(items.len));
            }
        }
    }
}
