//! The memory of a stage.

use std::ffi::c_int;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::{Advice, MmapMut};
use stridepack::{Packet, Pool};

use super::device::DeviceBuffer;
use super::free_memory;
use crate::arguments::Address;
use crate::host::Host;
use crate::settings::SETTINGS;

/// Every count and offset in a stage fits an `int`, which a packed length need not.
pub const LARGEST_STAGE: usize = c_int::MAX as usize;
/// Two cache lines, which CPUs fetch together, and what network and GPU engines move best.
const ALIGNMENT: usize = 128;
/// The buffers outside the pool may together take one part in this many of the rank's share of free memory.
const PARTS_OF_SHARE: u64 = 4;

type Staging = Pool<(), ALIGNMENT>;

static POOL: LazyLock<Staging> = LazyLock::new(|| Pool::new(SETTINGS.pool_bytes));
static BYTES_OUTSIDE_POOL: AtomicUsize = AtomicUsize::new(0);

/// Where a stage may lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Pool,
    /// If the pool cannot take it, the call is worth a buffer of its own.
    PoolOrOwn,
    Device(u32),
}

pub enum Room {
    Pooled(Packet<'static, (), ALIGNMENT>),
    Own(Box<OwnBuffer>),
    Device(Box<DeviceBuffer>),
}

/// Pages for one call, which go back to the system with it.
pub struct OwnBuffer {
    pages: MmapMut,
    start: Address,
}

impl OwnBuffer {
    #[cold]
    fn new(host: &Host, len: usize) -> Option<Self> {
        if SETTINGS.pool_is_limit {
            return None;
        }
        let allowed = (free_memory::share(host.ranks as u64) / PARTS_OF_SHARE) as usize;
        let mut pages = MmapMut::map_anon(len).ok()?;
        let add = |held: usize| held.checked_add(len).filter(|&held| held <= allowed);
        BYTES_OUTSIDE_POOL.fetch_update(Relaxed, Relaxed, add).ok()?;
        // Small pages would take several times as long to fault in. Without huge ones it still works.
        let _ = pages.advise(Advice::HugePage);
        Some(Self { start: Address(pages.as_mut_ptr()), pages })
    }
}

impl Drop for OwnBuffer {
    fn drop(&mut self) {
        BYTES_OUTSIDE_POOL.fetch_sub(self.pages.len(), Relaxed);
    }
}

impl Room {
    #[inline]
    pub fn new(host: &Host, len: usize, placement: Placement) -> Option<Self> {
        let pooled = || POOL.get((), len).ok().map(Self::Pooled);
        match placement {
            _ if len > LARGEST_STAGE => None,
            Placement::Pool => pooled(),
            Placement::PoolOrOwn => {
                pooled().or_else(|| Some(Self::Own(Box::new(OwnBuffer::new(host, len)?))))
            }
            Placement::Device(device) => Some(Self::Device(Box::new(DeviceBuffer::new(device, len)?))),
        }
    }

    /// Whether the pool could take so many bytes, were it empty.
    #[inline]
    pub fn fits_pool(len: usize) -> bool {
        Staging::slot_size(len).is_some_and(|size| size <= SETTINGS.pool_bytes)
    }

    #[inline]
    pub fn address(&self) -> Address {
        match self {
            Self::Pooled(packet) => Address(packet.raw_payload().as_ptr().cast()),
            Self::Own(own) => own.start,
            Self::Device(buffer) => buffer.address,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Pooled(packet) => packet.raw_payload().len(),
            Self::Own(own) => own.pages.len(),
            Self::Device(buffer) => buffer.len,
        }
    }

    #[inline]
    pub fn device(&self) -> Option<u32> {
        if let Self::Device(buffer) = self { Some(buffer.device) } else { None }
    }

    #[inline]
    pub fn read<const N: usize>(&self, at: usize) -> [u8; N] {
        assert!(at + N <= self.len());
        match self {
            Self::Device(buffer) => buffer.read(at),
            // SAFETY: the bytes lie in the room, which is initialised.
            _ => unsafe { self.address().0.add(at).cast::<[u8; N]>().read() },
        }
    }

    #[inline]
    pub fn write<const N: usize>(&mut self, at: usize, bytes: [u8; N]) {
        assert!(at + N <= self.len());
        match self {
            Self::Device(buffer) => buffer.write(at, &bytes),
            // SAFETY: the bytes lie in the room, which is ours.
            _ => unsafe { self.address().0.add(at).cast::<[u8; N]>().write(bytes) },
        }
    }
}
