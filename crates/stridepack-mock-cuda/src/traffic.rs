//! Counts what bounds a kernel's speed: the sectors and the banks that each warp's requests touch.
//!
//! A request is one load or store, as the 32 threads of a warp execute it together.

use foldhash::{HashMap, HashSet};

const WARP: u64 = 32;
/// Global memory is served in sectors of this many bytes.
const SECTOR: u64 = 32;
/// Shared memory has this many banks, and each serves one 4-byte word in a cycle.
const BANKS: u64 = 32;

/// Totals over the blocks that have run. Loads from index tables are left out.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Counts {
    /// In the grid, and those of them that have run.
    pub blocks: u64,
    pub blocks_run: u64,
    pub instructions: u64,
    /// Loaded from global memory, and stored to it.
    pub bytes: u64,
    /// Accesses to global memory that threads made, and that they skipped as lying outside the data.
    pub active_lanes: u64,
    pub idle_lanes: u64,
    /// Distinct sectors within each request, each block and the whole launch, summed. The last is the fewest possible.
    pub request_sectors: u64,
    pub block_sectors: u64,
    pub launch_sectors: u64,
    /// The cycles that requests to shared memory took, and the fewest that their bytes need.
    pub shared_cycles: u64,
    pub fewest_shared_cycles: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Request {
    warp: u64,
    instruction: usize,
    is_shared: bool,
    len: u64,
}

pub struct Traffic {
    /// About this many blocks of each launch are run, and the rest skipped.
    sample: u64,
    pub counts: Counts,
    /// The addresses of the current block's requests. No kernel moves data in a loop, so each is made once.
    requests: HashMap<Request, Vec<u64>>,
    sectors: HashSet<u64>,
}

impl Traffic {
    pub fn new(sample: u64) -> Self {
        Self { sample, counts: Counts::default(), requests: HashMap::default(), sectors: HashSet::default() }
    }

    /// Blocks are chosen by a hash, since a fixed step could fall in step with the edges of the tiles.
    pub fn is_sampled(&self, block: u64, blocks: u64) -> bool {
        ((block.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * blocks) >> 32 < self.sample
    }

    pub fn access(&mut self, thread: u64, instruction: usize, is_shared: bool, address: u64, len: u64) {
        self.requests
            .entry(Request { warp: thread / WARP, instruction, is_shared, len })
            .or_default()
            .push(address);
    }

    pub fn end_block(&mut self) {
        let (counts, mut of_block) = (&mut self.counts, HashSet::default());
        for (Request { is_shared, len, .. }, addresses) in self.requests.drain() {
            let pieces = |size: u64| -> HashSet<u64> {
                addresses.iter().flat_map(|address| address / size..=(address + len - 1) / size).collect()
            };
            if is_shared {
                let (words, mut loads) = (pieces(4), [0; BANKS as usize]);
                words.iter().for_each(|word| loads[(word % BANKS) as usize] += 1);
                counts.shared_cycles += loads.into_iter().max().unwrap_or(0);
                counts.fewest_shared_cycles += (words.len() as u64).div_ceil(BANKS);
            } else {
                let sectors = pieces(SECTOR);
                counts.request_sectors += sectors.len() as u64;
                counts.active_lanes += addresses.len() as u64;
                counts.bytes += addresses.len() as u64 * len;
                of_block.extend(sectors);
            }
        }
        counts.blocks_run += 1;
        counts.block_sectors += of_block.len() as u64;
        self.sectors.extend(of_block);
        counts.launch_sectors = self.sectors.len() as u64;
    }
}
