//! Memory for a program's arrays that the node's other ranks can read.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use memmap2::{MmapMut, MmapRaw};
use stridepack_host::node::{HUGE_PAGE, LARGEST_PAGE, SharedMemory};

use crate::error::{ErrorKind, Result};
use crate::team::{Communicator, Team, node_number};

/// More than any machine has, yet small enough that a node's requests can be summed without overflow.
const MAX_BYTES: usize = 1 << 46;

/// One allocation of all the ranks of a node.
pub struct Region {
    /// The same on each of them. It is random and not zero.
    id: u64,
    memory: SharedMemory,
    len: usize,
}

static REGIONS: RwLock<Vec<Arc<Region>>> = RwLock::new(Vec::new());

/// A place in a region, as every rank of the node names it: the region's id, and an offset.
pub type Place = [u64; 2];

/// Zeroed bytes that start on a page.
pub struct SharedBytes {
    backing: Backing,
    offset: usize,
}

enum Backing {
    Shared(Arc<Region>),
    /// Where shared memory cannot be had.
    Private(MmapRaw),
}

impl SharedBytes {
    /// All the ranks of the communicator call this, each with its own length or its reason to fail.
    ///
    /// # Safety
    /// The communicator is null or valid.
    pub unsafe fn new(comm: Communicator, len: Result<usize>) -> Result<Self> {
        // SAFETY: the caller passes a null or valid communicator.
        let team = unsafe { Team::new(comm) }?;
        let no_memory =
            |len| ErrorKind::Memory.because(format!("could not allocate {len} bytes; ask for fewer"));
        let within_limit = |len| if len <= MAX_BYTES { Ok(len) } else { Err(no_memory(len)) };
        let (len, number) =
            team.agree(len.and_then(within_limit).and_then(|len| Ok((len, node_number()?))))?;
        let page = if len >= HUGE_PAGE { HUGE_PAGE } else { LARGEST_PAGE };
        let (node, room) = (team.node(number)?, len.max(1).next_multiple_of(page));
        // Try a private mapping first: the system refuses that at once if memory is short, whereas it kills a process
        // that overfills shared memory.
        let private = team.agree(MmapMut::map_anon(room).map_err(|_| no_memory(len)))?;
        let members = node.gather(&[[room as u64, RandomState::new().hash_one(room) | 1]])?;
        let total = |members: &[[u64; 2]]| members.iter().map(|&[room, _]| room as usize).sum::<usize>();
        let (offset, len) = (total(&members[..node.0.rank as usize]), total(&members));
        let memory = (members.len() > 1).then(|| SharedMemory::new(&node.0, len)).flatten();
        // Each rank touches its own pages first, which places them near its core.
        let Some(memory) =
            memory.filter(|memory| node.0.all_agree(memory.populate_with_huge_pages(offset..offset + room)))
        else {
            return Ok(Self { backing: Backing::Private(private.into()), offset: 0 });
        };
        let region = Arc::new(Region { id: members[0][1], memory, len });
        REGIONS.write().unwrap_or_else(PoisonError::into_inner).push(region.clone());
        Ok(Self { backing: Backing::Shared(region), offset })
    }

    /// Its first byte.
    pub fn start(&self) -> *mut u8 {
        match &self.backing {
            Backing::Shared(region) => region.at(self.offset as u64),
            Backing::Private(mapping) => mapping.as_mut_ptr(),
        }
    }
}

impl Drop for SharedBytes {
    fn drop(&mut self) {
        if let Backing::Shared(own) = &self.backing {
            REGIONS.write().unwrap_or_else(PoisonError::into_inner).retain(|region| region.id != own.id);
        }
    }
}

impl Region {
    /// `None` if this rank had no part in it, or has freed its part.
    pub fn named(id: u64) -> Option<Arc<Self>> {
        REGIONS.read().unwrap_or_else(PoisonError::into_inner).iter().find(|region| region.id == id).cloned()
    }

    pub fn at(&self, offset: u64) -> *mut u8 {
        self.memory.start().offset(offset as i64).0
    }
}

/// The place of an array's `first` element, if all of its `span` of addresses is in one region.
pub fn place_of(first: usize, span: Range<usize>) -> Option<Place> {
    REGIONS.read().unwrap_or_else(PoisonError::into_inner).iter().find_map(|region| {
        let start = region.memory.start().number();
        (start <= span.start && span.end <= start + region.len).then(|| [region.id, (first - start) as u64])
    })
}
