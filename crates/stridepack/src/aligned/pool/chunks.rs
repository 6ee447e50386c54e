//! Allocates a pool's memory, and keeps it within the pool's limit.
//!
//! Large slots are carved out of huge pages. The kernel or the network card must pin a message's pages before it moves
//! them, and with small pages that takes a fifth of the transfer's time.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Arc;

use crate::sys::pages::{HUGE_PAGE, prefer_huge_pages};

/// Smaller slots gain nothing from huge pages: MPI copies such messages instead of pinning them.
const MIN_HUGE_PAGE_SLOT: usize = 8 << 10;
/// A pool with a smaller limit uses no huge pages, since partly used ones would waste too much of it.
const MIN_HUGE_PAGE_LIMIT: usize = 8 * HUGE_PAGE;

/// One allocation. Its slots share it through an `Arc`, and the last of them frees it.
pub(super) struct Chunk {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a chunk holds only the pointer and layout needed to free its allocation, which any thread may do.
unsafe impl Send for Chunk {}
// SAFETY: as above.
unsafe impl Sync for Chunk {}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: `allocate_chunk` made it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}

pub(super) struct ChunkAllocator {
    limit: usize,
    /// The bytes in all live chunks.
    pub held: usize,
    /// The chunk of huge pages that new slots are carved from, and how many of its bytes are taken.
    current: Option<(Arc<Chunk>, usize)>,
}

impl ChunkAllocator {
    pub const fn new(limit: usize) -> Self {
        Self { limit, held: 0, current: None }
    }

    /// Returns zeroed memory for a slot, or `None` if that would exceed the limit or the system has no memory.
    pub fn allocate_slot(&mut self, slot: Layout) -> Option<(NonNull<u8>, Arc<Chunk>)> {
        let is_huge = slot.size() >= MIN_HUGE_PAGE_SLOT && self.limit >= MIN_HUGE_PAGE_LIMIT;
        let of_huge_pages = if is_huge { self.allocate_in_huge_pages(slot) } else { None };
        // Near the limit, whole huge pages may not fit where the slot alone does.
        let (chunk, offset) = of_huge_pages.or_else(|| Some((self.allocate_chunk(slot)?, 0)))?;
        // SAFETY: these bytes lie in the chunk, and no other slot has them.
        unsafe {
            let start = chunk.start.add(offset);
            start.write_bytes(0, slot.size());
            Some((start, chunk))
        }
    }

    fn allocate_in_huge_pages(&mut self, slot: Layout) -> Option<(Arc<Chunk>, usize)> {
        if let Some((chunk, taken)) = &mut self.current
            && slot.size() <= chunk.layout.size() - *taken
        {
            *taken += slot.size();
            return Some((chunk.clone(), *taken - slot.size()));
        }
        self.release_current();
        let chunk = self.allocate_chunk(slot.align_to(HUGE_PAGE).ok()?.pad_to_align())?;
        self.current = Some((chunk.clone(), slot.size()));
        Some((chunk, 0))
    }

    fn allocate_chunk(&mut self, layout: Layout) -> Option<Arc<Chunk>> {
        let held = self.held.checked_add(layout.size()).filter(|&held| held <= self.limit)?;
        // SAFETY: the layout's size is not zero, since every slot includes its bookkeeping.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        prefer_huge_pages(start.as_ptr(), layout.size());
        self.held = held;
        Some(Arc::new(Chunk { start, layout }))
    }

    /// Drops one slot's reference to its chunk, and frees the chunk if that was the last.
    pub fn release(&mut self, chunk: Arc<Chunk>) {
        self.held -= Arc::into_inner(chunk).map_or(0, |chunk| chunk.layout.size());
        // Free the current chunk once it has no slots. Otherwise it could use up the limit, with no idle slot whose
        // eviction would make room.
        if self.current.as_ref().is_some_and(|(chunk, _)| Arc::strong_count(chunk) == 1) {
            self.release_current();
        }
    }

    fn release_current(&mut self) {
        if let Some((chunk, _)) = self.current.take() {
            self.release(chunk);
        }
    }

    /// Whether the slot would fit if the pool were empty.
    pub fn could_hold(&self, slot: Layout) -> bool {
        slot.size() <= self.limit
    }
}
