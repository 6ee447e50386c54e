//! A bounded pool of reusable packets, each a header and an aligned payload.

mod chunks;

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use self::chunks::{Chunk, ChunkAllocator};
use super::alignment::{Align, Alignment, Unit};
use crate::error::{Error, Result};
use crate::sys::fork_safe::ForkSafeMutex;

/// Size classes between one power of two and the next. With four, at most a fifth of a large slot is unused.
const CLASSES_PER_DOUBLING: usize = 4;
const CLASSES: usize = CLASSES_PER_DOUBLING * usize::BITS as usize;

/// The bookkeeping and the header at the start of a slot. The payload follows.
#[repr(C)]
struct Slot<H, U> {
    next_free: Option<NonNull<Self>>,
    chunk: Arc<Chunk>,
    capacity: usize,
    len: usize,
    header: MaybeUninit<H>,
    alignment: U,
}

struct PoolState<S> {
    chunks: ChunkAllocator,
    /// A linked list of idle slots for each size class.
    free_lists: [Option<NonNull<S>>; CLASSES],
}

/// Reusable packets, each a header `H` and a payload that starts on a multiple of `ALIGN` bytes.
///
/// The payload's offset and each slot's size are multiples of `ALIGN` whatever `H` is: the compiler pads the header.
///
/// ```
/// use stridepack::Pool;
///
/// static POOL: Pool<u32, 128> = Pool::new(1 << 20);
/// let mut packet = POOL.get(7, 1000)?;
/// packet.payload_mut().fill(1);
/// assert_eq!((*packet.header(), packet.payload().as_ptr().addr() % 128), (7, 0));
/// # Ok::<(), stridepack::Error>(())
/// ```
pub struct Pool<H, const ALIGN: usize>
where
    Align<ALIGN>: Alignment,
{
    state: ForkSafeMutex<PoolState<Slot<H, Unit<ALIGN>>>>,
}

/// A header and a payload, which go back to their [`Pool`] when dropped.
pub struct Packet<'a, H, const ALIGN: usize>
where
    Align<ALIGN>: Alignment,
{
    slot: NonNull<Slot<H, Unit<ALIGN>>>,
    pool: &'a Pool<H, ALIGN>,
    owns: PhantomData<H>,
}

impl<H, const ALIGN: usize> Pool<H, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    /// The bytes from the start of a slot to its payload.
    pub const PAYLOAD_OFFSET: usize = {
        assert!(align_of::<Slot<H, Unit<ALIGN>>>().is_multiple_of(ALIGN));
        assert!(size_of::<Slot<H, Unit<ALIGN>>>().is_multiple_of(ALIGN));
        size_of::<Slot<H, Unit<ALIGN>>>()
    };

    /// A pool that never holds more than `limit` bytes, in use and idle together.
    pub const fn new(limit: usize) -> Self {
        Self {
            state: ForkSafeMutex::new(PoolState {
                chunks: ChunkAllocator::new(limit),
                free_lists: [None; CLASSES],
            }),
        }
    }

    /// The bytes of the slot that holds a payload of `len` bytes, or `None` if none can.
    pub fn slot_size(len: usize) -> Option<usize> {
        Some(Self::layout(Self::capacity(len)?)?.size())
    }

    /// The bytes that the pool holds now, in use and idle together.
    pub fn held(&self) -> usize {
        self.state.lock().chunks.held
    }

    /// A packet whose payload has `len` bytes: zeros, or what an earlier packet left there.
    #[inline]
    pub fn get(&self, header: H, len: usize) -> Result<Packet<'_, H, ALIGN>> {
        let slot = Self::capacity(len).and_then(|capacity| {
            let idle = self.state.lock().pop(size_class(capacity));
            idle.or_else(|| self.grow(capacity))
        });
        let Some(slot) = slot else {
            return Err(Error::OutOfMemory { bytes: len, purpose: "add to the pool within its limit" });
        };
        // SAFETY: the slot is allocated, and on no free list, so it is ours alone.
        let fields = unsafe { &mut *slot.as_ptr() };
        fields.len = len;
        fields.header.write(header);
        Ok(Packet { slot, pool: self, owns: PhantomData })
    }

    /// Rounds a payload's length up to its size class.
    #[inline]
    fn capacity(len: usize) -> Option<usize> {
        let len = len.max(CLASSES_PER_DOUBLING * 16);
        let spare = ((1 << len.ilog2()) / CLASSES_PER_DOUBLING).max(ALIGN) - 1;
        Some(len.checked_add(spare)? & !spare)
    }

    fn layout(capacity: usize) -> Option<Layout> {
        let size = capacity.checked_add(Self::PAYLOAD_OFFSET)?;
        Some(Layout::from_size_align(size, align_of::<Slot<H, Unit<ALIGN>>>()).ok()?.pad_to_align())
    }

    /// Allocates a new slot, freeing idle ones as needed to stay within the limit.
    #[cold]
    fn grow(&self, capacity: usize) -> Option<NonNull<Slot<H, Unit<ALIGN>>>> {
        let layout = Self::layout(capacity)?;
        let mut state = self.state.lock();
        let (start, chunk) = loop {
            match state.chunks.allocate_slot(layout) {
                Some(memory) => break memory,
                None if state.chunks.could_hold(layout) && state.free_largest() => {}
                None => return None,
            }
        };
        let slot = start.cast::<Slot<H, Unit<ALIGN>>>().as_ptr();
        // Write each field in place: building a whole `Slot` would take `ALIGN` bytes of stack or more.
        // SAFETY: the memory is new, and has a slot's layout. The other fields need no value.
        unsafe {
            (&raw mut (*slot).next_free).write(None);
            (&raw mut (*slot).chunk).write(chunk);
            (&raw mut (*slot).capacity).write(capacity);
            (&raw mut (*slot).len).write(0);
        }
        Some(start.cast())
    }
}

/// The index of a capacity's free list. No two results of `Pool::capacity` share one.
#[inline]
fn size_class(capacity: usize) -> usize {
    let doubling = capacity.ilog2();
    doubling as usize * CLASSES_PER_DOUBLING
        + (capacity >> (doubling - CLASSES_PER_DOUBLING.ilog2())) % CLASSES_PER_DOUBLING
}

impl<H, U> PoolState<Slot<H, U>> {
    #[inline]
    fn pop(&mut self, class: usize) -> Option<NonNull<Slot<H, U>>> {
        let slot = self.free_lists[class]?;
        // SAFETY: an idle slot is allocated, and belongs to the free list.
        self.free_lists[class] = unsafe { slot.as_ref().next_free };
        Some(slot)
    }

    /// Frees the largest idle slot, and says whether there was one.
    fn free_largest(&mut self) -> bool {
        let Some(slot) = (0..CLASSES).rev().find_map(|class| self.pop(class)) else { return false };
        // SAFETY: the slot was idle, and is not used again.
        self.chunks.release(unsafe { (&raw const (*slot.as_ptr()).chunk).read() });
        true
    }
}

impl<H, const ALIGN: usize> Drop for Pool<H, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    fn drop(&mut self) {
        let mut state = self.state.lock();
        while state.free_largest() {}
    }
}

impl<H, const ALIGN: usize> Packet<'_, H, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    /// The header.
    #[inline]
    pub fn header(&self) -> &H {
        // SAFETY: `get` wrote it, and the packet owns the slot.
        unsafe { self.slot.as_ref().header.assume_init_ref() }
    }

    /// The header, mutably.
    #[inline]
    pub fn header_mut(&mut self) -> &mut H {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { self.slot.as_mut().header.assume_init_mut() }
    }

    /// The payload.
    #[inline]
    pub fn payload(&self) -> &[u8] {
        // SAFETY: the packet owns these bytes, and they were zeroed when allocated.
        unsafe { self.raw_payload().as_ref() }
    }

    /// The payload, mutably.
    #[inline]
    pub fn payload_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { self.raw_payload().as_mut() }
    }

    /// A raw pointer to the payload, for a library such as MPI that accesses it later. It stays valid until the packet
    /// is dropped, even if the packet is moved.
    #[inline]
    pub fn raw_payload(&self) -> NonNull<[u8]> {
        // SAFETY: the slot is allocated, with at least `len` bytes after `PAYLOAD_OFFSET`.
        unsafe {
            let start = self.slot.cast::<u8>().add(Pool::<H, ALIGN>::PAYLOAD_OFFSET);
            NonNull::slice_from_raw_parts(start, self.slot.as_ref().len)
        }
    }
}

impl<H, const ALIGN: usize> Drop for Packet<'_, H, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the packet owns the slot until it is on a free list.
        let slot = unsafe { self.slot.as_mut() };
        // SAFETY: `get` wrote the header, and nothing reads it after this.
        unsafe { slot.header.assume_init_drop() };
        let mut state = self.pool.state.lock();
        slot.next_free = state.free_lists[size_class(slot.capacity)].replace(self.slot);
    }
}

// SAFETY: a pool holds only idle slots, which have no header, and a lock guards them.
unsafe impl<H, const ALIGN: usize> Send for Pool<H, ALIGN> where Align<ALIGN>: Alignment {}
// SAFETY: as above.
unsafe impl<H, const ALIGN: usize> Sync for Pool<H, ALIGN> where Align<ALIGN>: Alignment {}
// SAFETY: a packet owns its header and its bytes.
unsafe impl<H: Send, const ALIGN: usize> Send for Packet<'_, H, ALIGN> where Align<ALIGN>: Alignment {}
// SAFETY: a shared packet lends only shared references.
unsafe impl<H: Sync, const ALIGN: usize> Sync for Packet<'_, H, ALIGN> where Align<ALIGN>: Alignment {}

impl<H, const ALIGN: usize> fmt::Debug for Pool<H, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("held", &self.held()).finish()
    }
}

impl<H: fmt::Debug, const ALIGN: usize> fmt::Debug for Packet<'_, H, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packet")
            .field("header", self.header())
            .field("len", &self.raw_payload().len())
            .finish()
    }
}
