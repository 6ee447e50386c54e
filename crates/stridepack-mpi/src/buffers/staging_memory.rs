//! Allocates the memory of staging buffers.

use std::ffi::c_int;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::{Advice, MmapMut};
use stridepack::{Packet, Pool};
use stridepack_host::{Address, Host};

use super::device::DeviceBuffer;
use super::free_memory::{self, pool_bytes};
use crate::settings::SETTINGS;

/// The limit on a staging buffer's size, so that every count and offset in it fits an `int`.
pub const MAX_STAGING_BYTES: usize = c_int::MAX as usize;
/// Two cache lines: CPUs fetch lines in pairs, and network and GPU copy engines are fastest at this alignment.
const ALIGNMENT: usize = 128;
/// Together, the buffers outside the pool may take the rank's share of free memory divided by this.
const FREE_MEMORY_DIVISOR: u64 = 4;

type StagingPool = Pool<(), ALIGNMENT>;

static POOL: LazyLock<StagingPool> = LazyLock::new(|| Pool::new(pool_bytes()));
static BYTES_OUTSIDE_POOL: AtomicUsize = AtomicUsize::new(0);

/// Where a staging buffer may be allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Pool,
    /// In the pool if it fits. Otherwise the call gains enough to pay for mapping a buffer.
    PoolOrMapped,
    Device(u32),
}

pub enum StagingMemory {
    Pooled(Packet<'static, (), ALIGNMENT>),
    Mapped(Box<MappedBuffer>),
    Device(Box<DeviceBuffer>),
}

/// Pages that are mapped for one call, and unmapped when it completes.
pub struct MappedBuffer {
    pages: MmapMut,
    start: Address,
}

impl MappedBuffer {
    #[cold]
    fn new(host: &Host, len: usize) -> Option<Self> {
        if SETTINGS.staging_limit.is_some() {
            return None;
        }
        let allowed = (free_memory::share(host.ranks as u64) / FREE_MEMORY_DIVISOR) as usize;
        let mut pages = MmapMut::map_anon(len).ok()?;
        let add = |held: usize| held.checked_add(len).filter(|&held| held <= allowed);
        BYTES_OUTSIDE_POOL.fetch_update(Relaxed, Relaxed, add).ok()?;
        // Small pages take several times as long to fault in. If huge pages are refused, the buffer still works.
        let _ = pages.advise(Advice::HugePage);
        Some(Self { start: Address(pages.as_mut_ptr()), pages })
    }
}

impl Drop for MappedBuffer {
    fn drop(&mut self) {
        BYTES_OUTSIDE_POOL.fetch_sub(self.pages.len(), Relaxed);
    }
}

impl StagingMemory {
    #[inline]
    pub fn new(host: &Host, len: usize, placement: Placement) -> Option<Self> {
        let pooled = || POOL.get((), len).ok().map(Self::Pooled);
        match placement {
            _ if len > MAX_STAGING_BYTES => None,
            Placement::Pool => pooled(),
            Placement::PoolOrMapped => {
                pooled().or_else(|| Some(Self::Mapped(Box::new(MappedBuffer::new(host, len)?))))
            }
            Placement::Device(device) => Some(Self::Device(Box::new(DeviceBuffer::new(device, len)?))),
        }
    }

    /// Whether `len` bytes would fit the pool if it were empty.
    #[inline]
    pub fn fits_pool(len: usize) -> bool {
        StagingPool::slot_size(len).is_some_and(|size| size <= pool_bytes())
    }

    #[inline]
    pub fn address(&self) -> Address {
        match self {
            Self::Pooled(packet) => Address(packet.raw_payload().as_ptr().cast()),
            Self::Mapped(mapped) => mapped.start,
            Self::Device(buffer) => buffer.address,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Pooled(packet) => packet.raw_payload().len(),
            Self::Mapped(mapped) => mapped.pages.len(),
            Self::Device(buffer) => buffer.len,
        }
    }

    #[inline]
    pub fn device(&self) -> Option<u32> {
        if let Self::Device(buffer) = self { Some(buffer.device) } else { None }
    }

    /// The bytes, unless they are on a GPU. The host must not be using them.
    #[inline]
    pub fn on_cpu(&mut self) -> Result<&mut [u8], &mut DeviceBuffer> {
        match self {
            Self::Pooled(packet) => Ok(packet.payload_mut()),
            Self::Mapped(mapped) => Ok(&mut mapped.pages),
            Self::Device(buffer) => Err(buffer),
        }
    }

    #[inline]
    pub fn read_start<const N: usize>(&mut self) -> [u8; N] {
        self.on_cpu()
            .map_or_else(|gpu| gpu.read_start(), |bytes| *bytes.first_chunk().expect("it is long enough"))
    }

    #[inline]
    pub fn write_start(&mut self, start: &[u8]) {
        self.on_cpu()
            .map_or_else(|gpu| gpu.write_start(start), |bytes| bytes[..start.len()].copy_from_slice(start));
    }
}
