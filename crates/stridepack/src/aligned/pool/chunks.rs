//! Where a pool's memory comes from.
//!
//! Large slots are cut from huge pages. A kernel or a network card that moves a message must first pin its pages,
//! and with small ones that is a fifth of the cost.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Arc;

use crate::pages::{HUGE_PAGE, prefer_huge_pages};

/// Smaller messages are copied, not pinned.
const LEAST_PINNED: usize = 8 << 10;
/// A pool that could hold only a few huge pages would waste too much of them.
const LEAST_LIMIT: usize = 8 * HUGE_PAGE;

/// One allocation, which lasts until none of its slots does.
pub(super) struct Chunk {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a chunk only owns its allocation.
unsafe impl Send for Chunk {}
// SAFETY: as above.
unsafe impl Sync for Chunk {}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: `allocate` made it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}

pub(super) struct Chunks {
    limit: usize,
    pub held: usize,
    /// The huge pages being cut, and how many of their bytes are taken.
    open: Option<(Arc<Chunk>, usize)>,
}

impl Chunks {
    pub const fn new(limit: usize) -> Self {
        Self { limit, held: 0, open: None }
    }

    /// Zeroed memory for a slot, or `None` if that would pass the limit or the system has none.
    pub fn cut(&mut self, slot: Layout) -> Option<(NonNull<u8>, Arc<Chunk>)> {
        let is_huge = slot.size() >= LEAST_PINNED && self.limit >= LEAST_LIMIT;
        let of_huge_pages = if is_huge { self.cut_huge(slot) } else { None };
        // Near the limit, whole huge pages may not fit where the slot alone does.
        let (chunk, offset) = of_huge_pages.or_else(|| Some((self.allocate(slot)?, 0)))?;
        // SAFETY: these bytes lie in the chunk, and no other slot has them.
        unsafe {
            let start = chunk.start.add(offset);
            start.write_bytes(0, slot.size());
            Some((start, chunk))
        }
    }

    fn cut_huge(&mut self, slot: Layout) -> Option<(Arc<Chunk>, usize)> {
        if let Some((chunk, taken)) = &mut self.open
            && slot.size() <= chunk.layout.size() - *taken
        {
            *taken += slot.size();
            return Some((chunk.clone(), *taken - slot.size()));
        }
        self.close();
        let chunk = self.allocate(slot.align_to(HUGE_PAGE).ok()?.pad_to_align())?;
        self.open = Some((chunk.clone(), slot.size()));
        Some((chunk, 0))
    }

    fn allocate(&mut self, layout: Layout) -> Option<Arc<Chunk>> {
        let held = self.held.checked_add(layout.size()).filter(|&held| held <= self.limit)?;
        // SAFETY: a slot is never empty.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        prefer_huge_pages(start.as_ptr(), layout.size());
        self.held = held;
        Some(Arc::new(Chunk { start, layout }))
    }

    pub fn give_back(&mut self, chunk: Arc<Chunk>) {
        self.held -= Arc::into_inner(chunk).map_or(0, |chunk| chunk.layout.size());
        // The pages being cut are not kept for their own sake, or they could fill the limit with no slot to free.
        if self.open.as_ref().is_some_and(|(open, _)| Arc::strong_count(open) == 1) {
            self.close();
        }
    }

    fn close(&mut self) {
        if let Some((chunk, _)) = self.open.take() {
            self.give_back(chunk);
        }
    }

    /// Whether a slot could be had from an empty pool.
    pub fn could_hold(&self, slot: Layout) -> bool {
        slot.size() <= self.limit
    }
}
