//! The staging buffer: contiguous memory that the host sends, receives, writes or reads in place of the program's data.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use smallvec::SmallVec;
use stridepack_host::{Address, Buffer, Handle, Host, PartialElements};

use super::device;
use super::staging_memory::{Placement, StagingMemory};
use super::typed_buffer::TypedBuffer;
use crate::profile::Reason;
use crate::types::OwnedType;

const CANARY: usize = size_of::<u64>();

/// A staging buffer, and the blocks of the program's data that it holds in packed form.
pub struct StagingBuffer<'a> {
    host: &'static Host,
    memory: StagingMemory,
    /// The program's blocks, each with its offset in `memory`.
    blocks: SmallVec<[(TypedBuffer<'a>, usize); 1]>,
    /// The marker at the start of `memory`, until the host overwrites it. See [`set_canary`](Self::set_canary).
    canary: Option<[u8; CANARY]>,
    /// The datatype to give the host for a message, in place of `MPI_PACKED`.
    guarded: Option<Arc<OwnedType>>,
    /// Our own copy of the block's datatype, for `STRIDEPACK_VERIFY` to use after the program may have freed its own.
    held_type: Option<OwnedType>,
    /// For a receive: where the host would report a message that ends inside one of the program's elements.
    pub partial_elements: Option<PartialElements>,
}

impl<'a> StagingBuffer<'a> {
    /// `len` bytes that hold `blocks`, each at its offset. They must have been approved for this placement. `None`
    /// means that the call must be passed through, and the report then has the reason.
    ///
    /// A layout that no GPU has packed yet gets a trial pack now, while the call can still be passed through.
    #[inline]
    pub fn new(
        host: &'static Host,
        len: usize,
        placement: Placement,
        blocks: impl IntoIterator<Item = (TypedBuffer<'a>, usize)>,
    ) -> Option<Self> {
        let blocks: SmallVec<[_; 1]> = blocks.into_iter().collect();
        assert!(blocks.iter().all(|(items, offset)| offset + items.len <= len));
        let Some(memory) = StagingMemory::new(host, len, placement) else {
            blocks.iter().for_each(|(items, _)| items.note_passed(Reason::NoRoom));
            return None;
        };
        let staging = Self {
            host,
            memory,
            blocks,
            canary: None,
            guarded: None,
            held_type: None,
            partial_elements: None,
        };
        if staging.memory.device().is_some_and(|gpu| !staging.runs_on(gpu)) {
            staging.note_passed(Reason::GpuFailed);
            return None;
        }
        Some(staging)
    }

    #[inline]
    pub fn note_converted(&self) {
        self.items().for_each(TypedBuffer::note_converted);
    }

    pub fn note_passed(&self, reason: Reason) {
        self.items().for_each(|items| items.note_passed(reason));
    }

    #[cold]
    fn runs_on(&self, gpu: u32) -> bool {
        let flags = || self.items().map(|items| &items.layout.runs_on_gpu);
        let runs = flags().all(|flag| flag.load(Relaxed)) || self.run_on_gpu(gpu, None).is_ok();
        flags().for_each(|flag| _ = flag.fetch_or(runs, Relaxed));
        runs
    }

    /// Keeps the host from writing a message that is too long past the end of this buffer.
    #[inline]
    pub fn guard(&mut self) -> Option<()> {
        self.guarded = Some(OwnedType::guarded_bytes(self.host, self.memory.len())?);
        Some(())
    }

    /// Copies the datatype of the only block, so that later packs can be verified even if the program frees its type.
    pub fn hold_type(&mut self) -> Option<()> {
        self.held_type = Some(self.blocks[0].0.copy_type()?);
        Some(())
    }

    pub fn items(&self) -> impl Iterator<Item = &TypedBuffer<'a>> {
        self.blocks.iter().map(|(items, _)| items)
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.memory.address()
    }

    /// The arguments that describe it as a message.
    #[inline]
    pub fn as_message(&self) -> Buffer<'_> {
        let (count, datatype) = self
            .guarded
            .as_ref()
            .map_or((self.memory.len() as i64, self.host.packed), |guarded| (1, guarded.handle));
        // SAFETY: either type covers exactly the memory.
        unsafe { Buffer::new(self.address(), count, datatype) }
    }

    /// The arguments that describe its only block by that block's `dense_type`.
    pub fn as_dense(&self, dense_type: Handle) -> Buffer<'_> {
        let (items, _) = &self.blocks[0];
        assert!(self.host.size_of(dense_type) == items.layout.sizes.size);
        // SAFETY: that many items of a type with no gaps cover the block's packed size.
        unsafe { Buffer::new(self.address(), items.count() as i64, dense_type) }
    }

    /// In one launch, packs every block or, if `unpacked` is given, unpacks at most that many bytes of each.
    fn run_on_gpu(&self, gpu: u32, unpacked: Option<usize>) -> stridepack::Result<()> {
        let regions = self.blocks.iter().map(|(items, offset)| {
            items.region(self.address().offset(*offset as i64), unpacked.map(|len| len.min(items.len)))
        });
        // SAFETY: the operation may use its blocks during `'a`, MPI requires them to be disjoint, and `new` checked that
        // each fits the staging memory.
        unsafe { device::run(gpu, &regions.collect::<Vec<_>>()) }
    }

    /// Like [`run_on_gpu`](Self::run_on_gpu), but records the move for the report, and aborts on an error.
    fn move_on_gpu(&self, gpu: u32, unpacked: Option<usize>) {
        let mut start = self.items().next().and_then(TypedBuffer::start_clock);
        device::or_abort(self.run_on_gpu(gpu, unpacked));
        for items in self.items() {
            items.record(unpacked.unwrap_or(items.len).min(items.len), start);
            start = items.start_clock();
        }
    }

    /// Calls `work` with each block and its part of the staging memory. If that memory is on a GPU, returns the GPU
    /// instead.
    #[inline(always)]
    fn each_on_cpu(&mut self, work: impl Fn(&TypedBuffer, &mut [u8])) -> Option<u32> {
        match self.memory.on_cpu() {
            Ok(bytes) => {
                self.blocks.iter().for_each(|(items, offset)| work(items, &mut bytes[*offset..][..items.len]))
            }
            Err(buffer) => return Some(buffer.device),
        }
        None
    }

    #[inline]
    pub fn pack(&mut self) {
        if let Some(gpu) = self.each_on_cpu(|items, packed| items.pack(packed)) {
            self.move_on_gpu(gpu, None);
        }
    }

    /// Packs the receiving blocks, so that any bytes which the host does not write are unpacked unchanged.
    pub fn prefill(&mut self) {
        if let Some(gpu) = self.each_on_cpu(|items, packed| items.pack_unrecorded(packed)) {
            device::or_abort(self.run_on_gpu(gpu, None));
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
        self.memory.write_start(&canary[..if self.memory.len() < CANARY { 1 } else { CANARY }]);
        self.canary = Some(canary);
    }

    /// Whether the host has written nothing, although it reports `len` bytes. A short buffer's marker is one byte,
    /// which the message could match by chance, so it is trusted only after truncation, when `len` is `usize::MAX`.
    #[inline]
    fn is_canary_intact(&mut self, len: usize) -> bool {
        self.canary.is_some_and(|canary| match self.memory.len() < CANARY {
            true => len == usize::MAX && self.memory.read_start() == [canary[0]],
            false => len >= CANARY && self.memory.read_start() == canary,
        })
    }

    /// Unpacks at most `len` bytes of each block, once the host has finished with this buffer.
    #[inline]
    pub fn deliver(&mut self, len: usize) {
        if len > 0
            && !self.is_canary_intact(len)
            && let Some(gpu) = self.each_on_cpu(|items, packed| items.unpack(&packed[..len.min(items.len)]))
        {
            self.move_on_gpu(gpu, Some(len));
        }
    }
}
