//! Pages of generated code. They are written, then made executable, and never both at once.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use memmap2::{Mmap, MmapMut};

use super::x86_64::Assembly;
use crate::backend::kernels::Entry;

/// Past this many pages of live code, further types stay on precompiled kernels.
const MOST_LIVE_PAGES: usize = 16 << 10;
const PAGE: usize = 4096;

static LIVE_PAGES: AtomicUsize = AtomicUsize::new(0);
static DENIED: AtomicBool = AtomicBool::new(false);

pub(super) struct Code {
    pages: Mmap,
    entry_offset: usize,
}

impl Code {
    /// Whether it is worth assembling anything.
    pub fn is_available() -> bool {
        !DENIED.load(Relaxed) && LIVE_PAGES.load(Relaxed) < MOST_LIVE_PAGES
    }

    pub fn new(assembly: &Assembly) -> Option<Self> {
        let mut writable = MmapMut::map_anon(assembly.bytes.len()).ok()?;
        writable.copy_from_slice(&assembly.bytes);
        let denied = |error: &std::io::Error| {
            DENIED.store(error.kind() == std::io::ErrorKind::PermissionDenied, Relaxed)
        };
        let pages = writable.make_exec().inspect_err(denied).ok()?;
        LIVE_PAGES.fetch_add(pages.len().div_ceil(PAGE), Relaxed);
        Some(Self { pages, entry_offset: assembly.entry_offset })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.pages
    }

    /// Valid for as long as `self` lives.
    pub fn entry(&self) -> Entry {
        // SAFETY: `x86_64::assemble` put a function with this signature at this offset.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.pages[self.entry_offset..].as_ptr()) }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        LIVE_PAGES.fetch_sub(self.pages.len().div_ceil(PAGE), Relaxed);
    }
}
