//! Advice to the kernel about memory.

use crate::error::Result;
use crate::error::allocation::reserve;

pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// An empty vector with room for bytes that will all be written at once. On huge pages that takes far fewer faults.
pub(crate) fn reserve_to_fill(bytes: usize, purpose: &'static str) -> Result<Vec<u8>> {
    let mut room = reserve(bytes, purpose)?;
    prefer_huge_pages(room.as_mut_ptr(), bytes);
    Ok(room)
}

/// Asks for transparent huge pages for the part of a new allocation that whole, aligned huge pages cover.
pub fn prefer_huge_pages(start: *mut u8, len: usize) {
    let skipped = start.align_offset(HUGE_PAGE);
    let len = len.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if len > 0 {
        // SAFETY: the advice changes the contents of no page.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}
