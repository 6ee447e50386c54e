//! Memory that all the ranks of a node map.
//!
//! It is an anonymous file. So it takes no room in `/dev/shm`, which a container may keep small, and a crash leaves
//! nothing behind.

use std::fs::{File, Permissions};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;

use memmap2::{Advice, MmapRaw};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use super::descriptor;
use crate::arguments::Address;
use crate::group::Group;

/// It starts as zeros, and takes pages only as they are used.
pub struct SharedMemory(MmapRaw);

impl SharedMemory {
    /// All the members of `node` call this with the same length. All get `None` if any of them fails.
    pub fn new(node: &Group, len: usize) -> Option<Self> {
        let own = (node.rank == 0).then(|| anonymous_file(len as u64)).flatten();
        let mapping = MmapRaw::map_raw(&descriptor::broadcast(node, own.as_ref())?).ok();
        let mapping = node.all_agree(mapping.is_some()).then_some(mapping)??;
        // Otherwise every rank's core dump would hold all of it.
        let _ = mapping.advise(Advice::DontDump);
        Some(Self(mapping))
    }

    pub fn start(&self) -> Address {
        Address(self.0.as_mut_ptr())
    }

    /// Gives pages to a range of bytes. Returns false if there is no memory for them, where touching them would have
    /// raised `SIGBUS`.
    pub fn populate(&self, bytes: Range<usize>) -> bool {
        let outcome = self.0.advise_range(Advice::PopulateWrite, bytes.start, bytes.len());
        // Linux before 5.14 lacks the call, and gives pages when they are touched.
        outcome.err().is_none_or(|error| Errno::from_io_error(&error) == Some(Errno::INVAL))
    }
}

fn anonymous_file(len: u64) -> Option<File> {
    // Passing this limit raises a signal.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < len) {
        return None;
    }
    let file = File::from(memfd_create(c"stridepack", MemfdFlags::CLOEXEC).ok()?);
    file.set_permissions(Permissions::from_mode(0o600)).and_then(|()| file.set_len(len)).ok()?;
    Some(file)
}
