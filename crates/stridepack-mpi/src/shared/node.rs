//! The memory that this rank shares with its node: a directory, then a header for each rank, then each rank's buffers.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use stridepack_host::node::{LARGEST_PAGE, SharedMemory};
use stridepack_host::{Address, Group};

use super::ballots::BallotBox;
use super::directory::{Directory, MAX_COMMUNICATORS};

pub const PAGE: usize = LARGEST_PAGE;
const DIRECTORY_BYTES: usize = size_of::<Directory>().next_multiple_of(PAGE);
const HEADER_BYTES: usize = size_of::<Header>().next_multiple_of(PAGE);

#[repr(C)]
pub struct Header {
    /// The rank is in `MPI_Finalize`, and abstains from every vote.
    pub has_left: AtomicBool,
    /// By each communicator's number in the directory.
    pub ballots: [BallotBox; MAX_COMMUNICATORS],
}

pub struct Node {
    /// Our own communicator of the node's ranks. A rank's *index* is its rank there.
    pub ranks: Group,
    /// The room for buffers that each rank has, in bytes.
    pub capacity: usize,
    memory: SharedMemory,
}

/// The memory is never unmapped, so that a call from one of `MPI_Finalize`'s last callbacks can still abstain.
pub static NODE: OnceLock<Node> = OnceLock::new();

impl Node {
    /// All of `ranks` call this with the same capacity, a multiple of [`PAGE`]. All get `None` if any of them fails.
    pub fn new(ranks: Group, capacity: usize) -> Option<Self> {
        let memory =
            SharedMemory::new(&ranks, DIRECTORY_BYTES + ranks.size as usize * (HEADER_BYTES + capacity))?;
        let own_header = Self::header_offset(ranks.rank);
        let has_pages =
            memory.populate(0..DIRECTORY_BYTES) && memory.populate(own_header..own_header + HEADER_BYTES);
        ranks.all_agree(has_pages).then_some(Self { ranks, capacity, memory })
    }

    fn header_offset(index: c_int) -> usize {
        DIRECTORY_BYTES + index as usize * HEADER_BYTES
    }

    pub fn directory(&self) -> &Directory {
        // SAFETY: the memory starts with room for it, and it consists of atomics.
        unsafe { &*self.memory.start().0.cast() }
    }

    #[inline(always)]
    pub fn header(&self, index: c_int) -> &Header {
        assert!((0..self.ranks.size).contains(&index));
        // SAFETY: each rank has room for one at that offset, and it consists of atomics.
        unsafe { &*self.memory.start().0.add(Self::header_offset(index)).cast() }
    }

    fn buffers_offset(&self, index: c_int) -> usize {
        assert!((0..self.ranks.size).contains(&index));
        Self::header_offset(self.ranks.size) + index as usize * self.capacity
    }

    /// The start of a rank's room for buffers.
    pub fn buffers(&self, index: c_int) -> Address {
        self.memory.start().offset(self.buffers_offset(index) as i64)
    }

    /// Gives pages to part of this rank's room. Returns false if there is no memory for them.
    pub fn populate(&self, bytes: Range<usize>) -> bool {
        let start = self.buffers_offset(self.ranks.rank);
        self.memory.populate(start + bytes.start..start + bytes.end)
    }
}
