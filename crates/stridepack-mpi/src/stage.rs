//! A pooled buffer that stands in for some of the program's data while the host moves it.

use std::ffi::c_int;
use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;
use stridepack::{Packet, Pool};

use crate::arguments::Address;
use crate::choice;
use crate::items::Items;
use crate::settings::SETTINGS;
use crate::types::Known;

/// Two cache lines, which CPUs fetch together, and what network and GPU engines move best.
const ALIGNMENT: usize = 128;

type Staging = Pool<Contents, ALIGNMENT>;

const _: () = assert!(Staging::PAYLOAD_OFFSET.is_multiple_of(ALIGNMENT));

static POOL: LazyLock<Staging> = LazyLock::new(|| Pool::new(SETTINGS.staging_bytes));

#[derive(Default)]
struct Contents {
    /// Items, each with its offset in the payload.
    blocks: SmallVec<[(Items<Arc<Known>>, usize); 1]>,
    /// A race is due, once it is known how much of the buffer can be read.
    race_on_delivery: bool,
}

pub struct Stage(Packet<'static, Contents, ALIGNMENT>);

impl Stage {
    /// Every count and offset in a stage fits an `int`, which a packed length need not.
    #[inline]
    pub fn with_room(len: usize) -> Option<Self> {
        c_int::try_from(len).ok()?;
        POOL.get(Contents::default(), len).ok().map(Self)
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
    pub fn len(&self) -> usize {
        self.0.raw_payload().len()
    }

    #[inline]
    fn blocks(&self) -> impl Iterator<Item = (&Items<Arc<Known>>, Address)> {
        self.0.header().blocks.iter().map(|(items, offset)| (items, self.address().offset(*offset as i64)))
    }

    #[inline]
    pub fn pack(&self) {
        self.blocks().for_each(|(items, packed)| items.pack(packed));
    }

    /// Starts the stage as a copy of the data, so that whatever the host does not write goes back as it was.
    pub fn prefill(&self) {
        self.blocks().for_each(|(items, packed)| items.gather(packed));
    }

    /// Unpacks at most `len` bytes of each block.
    #[inline]
    pub fn deliver(&self, len: usize) {
        for (items, packed) in self.blocks().filter(|_| len > 0) {
            items.unpack(packed, len.min(items.len));
            if self.0.header().race_on_delivery && len >= items.len {
                choice::race(items);
            }
        }
    }
}
