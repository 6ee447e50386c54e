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
}

pub struct Stage(Packet<'static, Contents, ALIGNMENT>);

impl Stage {
    /// Every count and offset in a stage fits an `int`, which a packed length need not.
    #[inline]
    pub fn with_room(len: usize) -> Option<Self> {
        c_int::try_from(len).ok()?;
        POOL.get(Contents::default(), len).ok().map(Self)
    }

    /// Open MPI copies the whole of a message that is too long into a contiguous buffer, past its end. It truncates
    /// properly where the type has a gap, so it is given one.
    #[inline]
    pub fn to_receive(host: &Host, len: usize) -> Option<Self> {
        if host.family == Family::Mpich || len < 2 {
            return Self::with_room(len);
        }
        let mut stage = Self::with_room(len + 1)?;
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
            let len = self.len();
            self.0.payload_mut().swap(len - 2, len - 1);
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
        Address(self.0.raw_payload().as_ptr().cast())
    }

    #[inline]
    fn len(&self) -> usize {
        self.0.raw_payload().len()
    }

    #[inline]
    fn blocks(&self) -> impl Iterator<Item = (&Items<Arc<Known>>, Address)> {
        self.0.header().blocks.iter().map(|(items, offset)| (items, self.address().offset(*offset as i64)))
    }

    #[inline]
    pub fn pack(&mut self) {
        self.blocks().for_each(|(items, packed)| items.pack(packed));
        self.swap_last_byte();
    }

    /// Starts the stage as a copy of the data, so that whatever the host does not write goes back as it was.
    pub fn prefill(&self) {
        self.blocks().for_each(|(items, packed)| items.gather(packed));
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
        let start = self.0.payload_mut().first_chunk_mut().filter(|_| is_long);
        self.0.header_mut().seal = start.map(|start| *start = seal).and(Some(seal));
    }

    /// Unpacks at most `len` bytes of each block.
    #[inline]
    pub fn deliver(&mut self, len: usize) {
        if len >= SEAL && self.0.header().seal.is_some_and(|seal| self.0.payload().starts_with(&seal)) {
            return;
        }
        self.swap_last_byte();
        for (items, packed) in self.blocks().filter(|_| len > 0) {
            items.unpack(packed, len.min(items.len));
            if self.0.header().race_on_delivery {
                choice::race_on_part(items, len.min(items.len));
            }
        }
    }
}
