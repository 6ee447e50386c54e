//! Pages of generated code, and what tools are told about them. They are written, then made executable, and never
//! both at once.

use std::fmt;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use memmap2::{Mmap, MmapMut};

use super::x86_64::{Assembly, Techniques};
use crate::cpu::kernel::Entry;
use crate::dump::{self, Topic};
use crate::nest::hash;
use crate::sys::hardware::PAGE;

/// Past this many pages of live code, further types stay on precompiled kernels.
const MOST_LIVE_PAGES: usize = 16 << 10;

static LIVE_PAGES: AtomicUsize = AtomicUsize::new(0);
static DENIED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    // The unwinder's functions for code that lies in no ELF file. Those of libgcc and of LLVM both accept the address
    // of a frame description entry that is followed by a terminator.
    fn __register_frame(description: *const u8);
    fn __deregister_frame(description: *const u8);
}

/// Whether this is the process that first registered a frame. The unwinder's list has a lock, which another thread
/// may hold during a `fork`, so a child leaves that list alone.
fn owns_unwinder() -> bool {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    OWNER.compare_exchange(0, process, Relaxed, Relaxed).map_or_else(|owner| owner == process, |_| true)
}

pub(super) struct Code {
    pages: ManuallyDrop<Mmap>,
    instructions: std::ops::Range<usize>,
    /// The offset of the unwind description that was registered for this code, if any.
    registered_frame: Option<usize>,
    techniques: Techniques,
    /// A hash of the code, used as its name in dumps and in `perf`.
    id: u32,
}

impl Code {
    /// Whether it is worth assembling anything.
    pub fn is_available() -> bool {
        !DENIED.load(Relaxed) && LIVE_PAGES.load(Relaxed) < MOST_LIVE_PAGES
    }

    pub fn new(assembly: Assembly) -> Option<Self> {
        let mut writable = MmapMut::map_anon(assembly.bytes.len()).ok()?;
        writable.copy_from_slice(&assembly.bytes);
        let denied = |error: &std::io::Error| {
            DENIED.store(error.kind() == std::io::ErrorKind::PermissionDenied, Relaxed)
        };
        let pages = writable.make_exec().inspect_err(denied).ok()?;
        LIVE_PAGES.fetch_add(pages.len().div_ceil(PAGE), Relaxed);
        let registered_frame = owns_unwinder().then(|| {
            // SAFETY: the assembler put a description and its terminator there, and `drop` deregisters it first.
            unsafe { __register_frame(pages[assembly.frame_offset..].as_ptr()) };
            assembly.frame_offset
        });
        let Assembly { bytes, instructions, techniques, listing, .. } = assembly;
        let (pages, id) = (ManuallyDrop::new(pages), hash(bytes) as u32);
        let code = Self { pages, instructions, registered_frame, techniques, id };
        dump::report(Topic::Code, || format!("{code}, at {:p}\n{listing}", code.entry()));
        if dump::is_wanted(Topic::Perf) {
            code.name_for_perf();
        }
        Some(code)
    }

    /// Appends a line to the file in which `perf report` looks up addresses that lie in no ELF file.
    #[cold]
    fn name_for_perf(&self) {
        use std::os::unix::fs::OpenOptionsExt;
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let line = format!("{:x} {:x} {}\n", self.entry() as usize, self.instructions.len(), self.symbol());
        let mut options = std::fs::File::options();
        // Anyone can write in that folder, so a link that is found there is not followed.
        options.append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        if let Err(error) = options.open(&path).and_then(|mut file| file.write_all(line.as_bytes())) {
            dump::print_error(&format!("stridepack: cannot write {path}: {error}\n"));
        }
    }

    fn symbol(&self) -> String {
        format!("stridepack_{:08x}", self.id)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.pages
    }

    /// Valid for as long as `self` lives.
    pub fn entry(&self) -> Entry {
        // SAFETY: `x86_64::assemble` put a function with this signature at this offset.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.pages[self.instructions.start..].as_ptr()) }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} bytes) with {}", self.symbol(), self.instructions.len(), self.techniques)
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(offset) = self.registered_frame {
            if !owns_unwinder() {
                // A child of `fork` cannot deregister these pages from the unwinder, so they stay mapped.
                return;
            }
            // SAFETY: this is the description that `new` registered.
            unsafe { __deregister_frame(self.pages[offset..].as_ptr()) };
        }
        LIVE_PAGES.fetch_sub(self.pages.len().div_ceil(PAGE), Relaxed);
        // SAFETY: the pages are not used again.
        unsafe { ManuallyDrop::drop(&mut self.pages) };
    }
}
