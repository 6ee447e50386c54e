//! The staging buffer: contiguous memory that the host sends, receives, writes or reads in place of the program's data.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use smallvec::SmallVec;

use super::device;
use super::staging_memory::{Placement, StagingMemory};
use super::typed_buffer::TypedBuffer;
use crate::arguments::{Address, Buffer};
use crate::host::Host;
use crate::types::{Layout, OwnedType};

const CANARY: usize = size_of::<u64>();

/// A staging buffer, and the blocks of the program's data that it holds in packed form.
///
/// MPI lets us use those blocks only until the operation completes. The methods that move data are `unsafe`, since only
/// their caller knows whether it has.
pub struct StagingBuffer {
    memory: StagingMemory,
    /// The program's blocks, each with its offset in `memory`.
    blocks: SmallVec<[(TypedBuffer<Arc<Layout>>, usize); 1]>,
    /// The marker at the start of `memory`, until the host overwrites it. See [`set_canary`](Self::set_canary).
    canary: Option<[u8; CANARY]>,
    /// The datatype to give the host, if the buffer has a one-byte gap before its last byte. See
    /// [`to_receive`](Self::to_receive).
    gapped: Option<Arc<OwnedType>>,
    /// Our own copy of the block's datatype, for `STRIDEPACK_VERIFY` to use after the program may have freed its own.
    held_type: Option<OwnedType>,
}

impl StagingBuffer {
    #[inline]
    pub fn new(host: &Host, len: usize, placement: Placement) -> Option<Self> {
        let memory = StagingMemory::new(host, len, placement)?;
        Some(Self { memory, blocks: SmallVec::new(), canary: None, gapped: None, held_type: None })
    }

    /// A staging buffer to receive `len` bytes.
    ///
    /// Some hosts write a message that is too long past the end of a contiguous buffer, but truncate it properly if the
    /// type has a gap. For them, the buffer gets a one-byte gap before its last byte.
    #[inline]
    pub fn to_receive(host: &Host, len: usize, placement: Placement) -> Option<Self> {
        if !host.overruns_receives || len < 2 {
            return Self::new(host, len, placement);
        }
        let mut staging = Self::new(host, len + 1, placement)?;
        staging.gapped = Some(OwnedType::gapped(host, len)?);
        Some(staging)
    }

    #[inline]
    pub fn add(&mut self, items: TypedBuffer, offset: usize) {
        assert!(offset + items.len <= self.memory.len());
        self.blocks.push((items.into_shared(), offset));
    }

    /// Copies the datatype of the only block, so that later packs can be verified even if the program frees its type.
    pub fn hold_type(&mut self, host: &Host) -> Option<()> {
        let (items, _) = &mut self.blocks[0];
        let copy = OwnedType::copy_of(host, items.datatype, items.layout.levels())?;
        items.datatype = self.held_type.insert(copy).handle;
        Some(())
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.memory.address()
    }

    #[inline]
    pub fn as_message(&self, host: &Host) -> Buffer {
        match &self.gapped {
            Some(gapped) => Buffer::new(self.address(), 1, gapped.handle),
            None => Buffer::new(self.address(), self.memory.len() as i64, host.packed),
        }
    }

    #[inline]
    fn blocks(&self) -> impl Iterator<Item = (&TypedBuffer<Arc<Layout>>, Address)> {
        self.blocks.iter().map(|(items, offset)| (items, self.address().offset(*offset as i64)))
    }

    /// Moves the last byte across the gap, if there is one. This converts between contiguous bytes and the gapped type,
    /// in either direction.
    #[inline]
    fn swap_last_byte(&mut self) {
        if self.gapped.is_some() {
            let at = self.memory.len() - 2;
            let [first, second] = self.memory.read(at);
            self.memory.write(at, [second, first]);
        }
    }

    /// Whether this buffer can be filled. A layout that no GPU has packed yet gets a trial pack now, while the call can
    /// still be passed through.
    ///
    /// # Safety
    /// The operation has not completed.
    #[inline]
    pub unsafe fn is_usable(&self) -> bool {
        let flags = || self.blocks().map(|(items, _)| &items.layout.runs_on_gpu);
        let Some(gpu) = self.memory.device().filter(|_| !flags().all(|flag| flag.load(Relaxed))) else {
            return true;
        };
        // SAFETY: guaranteed by the caller.
        unsafe { self.run_on_gpu(gpu, None) }
            .inspect(|()| flags().for_each(|flag| flag.store(true, Relaxed)))
            .is_ok()
    }

    /// In one launch, packs every block or, if `unpacked` is given, unpacks at most that many bytes of each.
    ///
    /// # Safety
    /// The operation has not completed.
    unsafe fn run_on_gpu(&self, gpu: u32, unpacked: Option<usize>) -> stridepack::Result<()> {
        let regions =
            self.blocks().map(|(items, packed)| items.region(packed, unpacked.map(|len| len.min(items.len))));
        // SAFETY: guaranteed by the caller. MPI requires the blocks to be disjoint, and the staging memory is ours.
        unsafe { device::run(gpu, &regions.collect::<Vec<_>>()) }
    }

    /// Like [`run_on_gpu`](Self::run_on_gpu), but records the move for the report, and aborts on an error.
    ///
    /// # Safety
    /// The operation has not completed.
    unsafe fn move_on_gpu(&self, gpu: u32, unpacked: Option<usize>) {
        let mut start = self.blocks().next().and_then(|(items, _)| items.start_clock());
        // SAFETY: guaranteed by the caller.
        device::or_abort(unsafe { self.run_on_gpu(gpu, unpacked) });
        for (items, _) in self.blocks() {
            items.record(unpacked.unwrap_or(items.len).min(items.len), start);
            start = items.start_clock();
        }
    }

    /// # Safety
    /// The operation has not completed. If packs are verified, its call has not yet reached the host, or
    /// [`hold_type`](Self::hold_type) was called.
    #[inline]
    pub unsafe fn pack(&mut self) {
        // SAFETY: guaranteed by the caller, and `add` checked that each block fits.
        unsafe {
            match self.memory.device() {
                Some(gpu) => self.move_on_gpu(gpu, None),
                None => self.blocks().for_each(|(items, packed)| items.pack(packed)),
            }
        }
        self.swap_last_byte();
    }

    /// Packs the receiving blocks into the buffer, so that any bytes which the host does not write are unpacked
    /// unchanged.
    ///
    /// # Safety
    /// The operation has not completed, and all of its blocks can be read.
    pub unsafe fn prefill(&self) {
        // SAFETY: guaranteed by the caller, and `add` checked that each block fits.
        unsafe {
            match self.memory.device() {
                Some(gpu) => device::or_abort(self.run_on_gpu(gpu, None)),
                None => self.blocks().for_each(|(items, packed)| items.pack_unrecorded(packed)),
            }
        }
    }

    /// Writes a random marker at the start of the buffer before a receive.
    ///
    /// After an error, a host may count bytes that it never wrote, and the buffer then holds an earlier message. If the
    /// marker is still there, [`deliver`](Self::deliver) unpacks nothing.
    #[inline]
    pub fn set_canary(&mut self) {
        static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        let number = ISSUED.load(Relaxed);
        ISSUED.store(number + 1, Relaxed);
        let canary = SECRET.hash_one((number, self.address().number())).to_ne_bytes();
        if self.has_room_for_canary() {
            self.memory.write(0, canary);
        } else {
            self.memory.write(0, [canary[0]]);
        }
        self.canary = Some(canary);
    }

    /// The marker must end before the gap, if there is one. A shorter buffer gets only its first byte.
    #[inline]
    fn has_room_for_canary(&self) -> bool {
        self.memory.len() > CANARY + 1
    }

    /// Whether the host has written nothing, although it counts `len` bytes. One byte of marker may also be the
    /// message's, so it is trusted only after truncation, when `len` is `usize::MAX`.
    #[inline]
    fn is_canary_intact(&self, len: usize) -> bool {
        self.canary.is_some_and(|canary| match self.has_room_for_canary() {
            true => len >= CANARY && self.memory.read(0) == canary,
            false => len == usize::MAX && self.memory.read(0) == [canary[0]],
        })
    }

    /// The only block of a message.
    pub fn items(&self) -> &TypedBuffer<Arc<Layout>> {
        &self.blocks[0].0
    }

    /// Fills `start` with the first bytes of the message that was received. It is no longer than the items.
    pub fn read_start(&self, start: &mut [u8]) {
        let after_gap = self.gapped.is_some().then(|| self.memory.len() - 2);
        for (at, byte) in start.iter_mut().enumerate() {
            [*byte] = self.memory.read(at + usize::from(Some(at) == after_gap));
        }
    }

    /// Unpacks at most `len` bytes of each block.
    ///
    /// # Safety
    /// The first `len` packed bytes of each block may be written, and the host has finished with this buffer.
    #[inline]
    pub unsafe fn deliver(&mut self, len: usize) {
        if len == 0 || self.is_canary_intact(len) {
            return;
        }
        self.swap_last_byte();
        // SAFETY: guaranteed by the caller, and `add` checked that each block fits.
        unsafe {
            match self.memory.device() {
                Some(gpu) => self.move_on_gpu(gpu, Some(len)),
                None => self.blocks().for_each(|(items, packed)| items.unpack(packed, len.min(items.len))),
            }
        }
    }
}
