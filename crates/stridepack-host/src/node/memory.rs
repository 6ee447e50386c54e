//! Memory that all the ranks of a node map.
//!
//! It is an anonymous file. So it takes no room in `/dev/shm`, which a container may keep small, and a crash leaves
//! nothing behind.

use std::fs::{File, Permissions};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, mmap_anonymous, munmap};
use rustix::param::page_size;
use rustix::process::{Resource, getrlimit};

use super::descriptor;
use crate::arguments::Address;
use crate::group::Group;

/// The largest page size of any supported system.
pub const LARGEST_PAGE: usize = 64 << 10;
/// The size of a huge page, on most systems.
pub const HUGE_PAGE: usize = 2 << 20;

/// A mapping that a node's ranks share. It starts as zeros, and its pages are allocated only as they are used.
pub struct SharedMemory {
    /// The start of the reserved address range. The file is mapped at the first huge-page boundary in it.
    reserved: Address,
    reserved_len: usize,
}

// SAFETY: a mapping belongs to the process, so any thread may use or unmap it.
unsafe impl Send for SharedMemory {}
// SAFETY: the methods that take `&self` only compute addresses or call `madvise`; none reads or changes the contents.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// All the members of `node` call this with the same length. All get `None` if any of them fails.
    pub fn new(node: &Group, len: usize) -> Option<Self> {
        let own = (node.rank == 0).then(|| anonymous_file(len as u64)).flatten();
        let memory = Self::map(&descriptor::broadcast(node, own.as_ref())?, len);
        node.all_agree(memory.is_ok()).then_some(memory.ok())?
    }

    fn map(file: &File, len: usize) -> Result<Self, Errno> {
        let reserved_len = len + HUGE_PAGE;
        // SAFETY: the first mapping is at an address that the kernel chooses. The `MAP_FIXED` one lies inside it, since
        // the extra `HUGE_PAGE` bytes cover the alignment.
        unsafe {
            let reserved =
                mmap_anonymous(std::ptr::null_mut(), reserved_len, ProtFlags::empty(), MapFlags::PRIVATE)?;
            let memory = Self { reserved: Address(reserved.cast()), reserved_len };
            let start = memory.start().0.cast();
            mmap(
                start,
                len,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::SHARED | MapFlags::FIXED,
                file,
                0,
            )?;
            // Otherwise every rank's core dump would hold all of it.
            _ = madvise(start, len, Advice::LinuxDontDump);
            Ok(memory)
        }
    }

    #[inline]
    pub fn start(&self) -> Address {
        Address(self.reserved.0.map_addr(|address| address.next_multiple_of(HUGE_PAGE)))
    }

    /// Allocates the pages of a byte range now. Returns false if there is no memory for them, in which case touching
    /// them would raise `SIGBUS`.
    pub fn populate(&self, bytes: Range<usize>) -> bool {
        let first = bytes.start / page_size() * page_size();
        // SAFETY: the advice changes the contents of no page.
        let outcome = unsafe {
            madvise(self.start().0.wrapping_add(first).cast(), bytes.end - first, Advice::LinuxPopulateWrite)
        };
        // Linux before 5.14 rejects `MADV_POPULATE_WRITE` with `EINVAL`. The pages are then allocated at first touch.
        matches!(outcome, Ok(()) | Err(Errno::INVAL))
    }

    /// As `populate`, with huge pages where the system has them. Few systems give those to shared memory unless asked.
    pub fn populate_with_huge_pages(&self, bytes: Range<usize>) -> bool {
        /// Since Linux 6.1.
        const MADV_COLLAPSE: i32 = 25;
        // SAFETY: the advice changes the contents of no page.
        let collapse = |start| unsafe {
            libc::madvise(self.start().0.wrapping_add(start).cast(), HUGE_PAGE, MADV_COLLAPSE)
        };
        for start in (bytes.start.div_ceil(HUGE_PAGE)..bytes.end / HUGE_PAGE).map(|page| page * HUGE_PAGE) {
            // `MADV_COLLAPSE` fails on a range with no pages, so populate one first.
            if !self.populate(start..start + 1) || collapse(start) != 0 {
                break;
            }
        }
        self.populate(bytes)
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: these are the addresses that `map` reserved.
        _ = unsafe { munmap(self.reserved.0.cast(), self.reserved_len) };
    }
}

fn anonymous_file(len: u64) -> Option<File> {
    // Growing a file beyond `RLIMIT_FSIZE` would raise `SIGXFSZ`.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < len) {
        return None;
    }
    let file = File::from(memfd_create(c"stridepack", MemfdFlags::CLOEXEC).ok()?);
    file.set_permissions(Permissions::from_mode(0o600)).and_then(|()| file.set_len(len)).ok()?;
    Some(file)
}
