//! What each threshold means. Sizes and strides are in bytes.
//!
//! A threshold chooses between ways that are all correct. Limits that size a buffer or bound the memory in use are
//! not thresholds, and stand beside the code that they protect.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;

/// The thresholds for one family of CPU. There are a few static tables, so they are compared by address.
#[derive(Clone)]
pub(crate) struct Machine {
    pub family: &'static str,

    // The caches.
    /// A call that touches this many bytes of cache lines has left the core's own caches.
    pub spilled_from: u64,
    /// A call that writes this much would evict its own output from the last cache.
    pub streamed_from: u64,
    /// Addresses that are a multiple of this apart fall in a few sets of the first cache, and evict one another.
    pub few_sets_stride: i64,

    // Copying one run.
    /// From this length `memcpy` beats a loop of AVX2 or AVX-512 vectors.
    pub memcpy_from: u64,
    /// The same for baseline vectors, and for runs of mixed lengths.
    pub plain_memcpy_from: u64,
    /// A shorter run has too few whole cache lines for non-temporal stores, unless it is known to be aligned.
    pub least_streamed_run: u64,
    /// The finest unit that a masked store can skip, under AVX2 and under AVX-512. `None` where such stores are slow.
    pub avx2_mask_unit: Option<u8>,
    pub avx512_mask_unit: Option<u8>,

    // Reordering loops.
    /// A loop body of up to this many runs is a record, which reordering never splits.
    pub record_runs: u64,
    /// A loop with a short stride is worth reordering only if its body has more runs than this.
    pub unreordered_runs: u64,
    /// The most address streams that one tile, or one fused loop, may read or write side by side.
    pub most_streams: u64,
    /// How much of each row a tile of interleaved loops covers.
    pub tile_width: u64,
    /// Two loops over one index table are fused where they start less than this far apart.
    pub fused_table_distance: u64,

    // Loops over records, before code is generated for them.
    /// The memory covered by one batch of records, whose fields are then moved one after another.
    pub field_batch: u64,
    /// The stride used to size a batch is clamped to this. A side with an index table counts as half its end.
    pub field_batch_strides: RangeInclusive<u64>,

    // Long loops over short runs, which are worked at several places at once.
    /// A loop that moves less stays one stream.
    pub least_multi_stream: u64,
    /// A loop with a wider stride stays one stream.
    pub widest_multi_stream_stride: u64,
    /// At how many places.
    pub streams: usize,
    /// The memory that one stream covers before the next takes its turn.
    pub stream_turn: usize,

    // Transposes.
    /// A matrix of up to this size stays in the first cache, and is not cut into tiles.
    pub largest_single_tile: u64,
    /// The tilings that a trial compares. The estimate is the first that suits the matrix.
    pub tilings: &'static [Tiling],

    // Permutations.
    /// A smaller one stays in the core's own caches, where plain loops are quicker than tiles.
    pub least_permuted: u64,
    /// From this size one is tiled all the same, if its tiles are turned in registers and its loops are not.
    pub least_permuted_for_vectors: u64,
    /// A smaller one starts with plain loops, unless its strides fall in few cache sets. A trial still times the tiles.
    pub least_tiled_by_estimate: u64,
    /// So does a plain matrix of narrower elements, of any size.
    pub least_tiled_matrix_element: u64,
    /// One with a side of fewer elements, or of less than a cache line, is left to the shuffles of generated code.
    pub least_permuted_side: u64,
    /// Longer runs are as quick in any order. There is one limit for a result that the last cache holds, and one for
    /// a streamed result.
    pub longest_permuted_run: u64,
    pub longest_streamed_permuted_run: u64,
    /// A plain matrix of narrower elements stays with the `transpose` solver, unless it is streamed.
    pub least_permuted_matrix_element: u64,
    /// Axes are grouped to give the target runs of this length, before any go to lengthen the source's.
    pub long_target_run: u64,
    /// Columns that lie at most this far apart are written with ordinary stores, even if the result is streamed.
    pub widest_unstreamed_pitch: u64,
    /// So are narrower elements, where the columns start at different places in their cache lines.
    pub least_streamed_odd_element: u64,
    /// The blockings that a trial compares. The estimate is the first with the kind of store that suits the target, or the
    /// last if the target is combined or scaled.
    pub blockings: &'static [Blocking],
    /// The estimate for a plain copy within the core's own caches, where larger tiles only save overhead.
    pub cached_blocking: Blocking,

    // Pixels and planes.
    /// Less is moved by loops.
    pub least_interleaved: u64,
    /// The bytes that are shuffled into a buffer, and then streamed, at a time. They are at most 4 KiB.
    pub interleaving_turn: usize,

    // Moves in place.
    /// The bytes of a block that waits in a buffer while its place is written.
    pub block_in_place: u64,
    /// Runs of this length are shifted, or swapped, without that buffer.
    pub least_run_in_place: u64,

    // Casts.
    /// Runs of fewer elements are packed into a buffer first, so that the cast has whole vectors to work on.
    pub least_cast_run: u64,
    /// A shorter run of results is written with ordinary stores, even if the whole result is streamed.
    pub least_streamed_cast_run: u64,

    // Indices that are given with a call.
    /// Rows are prefetched if all of them, with their packed size, touch this many bytes of cache lines.
    pub least_prefetched_rows: u64,
    /// Short items that lie end to end are prefetched only from a table of this size.
    pub least_prefetched_table: u64,
    /// The most of one row that is prefetched. The hardware follows a longer one by itself.
    pub most_prefetched_of_row: u64,
    /// How many cache lines ahead that is.
    pub row_lines_ahead: u64,

    // Ranges, cursors and counts.
    /// A shorter piece of a run that a range cuts goes straight to `memcpy`.
    pub short_cut_run: u64,
    /// A cursor keeps its place in the plan for pieces up to this long. A longer one is planned as any range is.
    pub longest_bookmarked_piece: usize,
    /// The columns of a transposing type get a staging buffer if they are longer than the start of this, and that
    /// buffer is no longer than its end.
    pub column_buffer: RangeInclusive<usize>,
    /// How many different counts of a type's reordered loops get an executor each.
    pub exact_counts: usize,
    /// Any further count is moved in pieces of at least this many trips, which is a power of two.
    pub least_count_piece: usize,

    // Threads.
    /// The bytes of cache lines touched that repay starting a thread.
    pub thread_share: u64,
    /// Several parts for each thread, so that one that starts late holds nobody up.
    pub parts_per_thread: usize,

    // The tuner. Times are in nanoseconds.
    /// Code is generated once an executor has run for this long, which is about what generating it costs.
    pub generate_after: u64,
    /// What each block of a ragged list adds to that, since generated code needs new tables for it.
    pub generate_per_block: u64,
    /// An executor adds its time to the total for all types of its shape in steps of this.
    pub share_time_every: u64,
    /// A shorter call does not repay looking for code that was generated for its pattern of strides.
    pub least_call_by_pattern: u64,
    /// Rival kernels are timed once an executor has run for this long.
    pub trial_after: u64,
    /// A shorter call cannot be timed by itself.
    pub least_timed_call: u64,
    /// Each rival makes this many calls in a row. The first only warms the caches.
    pub trial_burst: usize,
    /// A call this long brings in its own data, so each counts, and a burst is one call.
    pub least_call_without_warming: u64,
    /// A rival leaves the trial once a burst of its calls takes this percentage of the best time.
    pub losing_percentage: u32,
    /// A trial ends after this many rounds, or after the round in which it reaches `longest_trial`.
    pub trial_rounds: usize,
    pub longest_trial: u64,
    /// A rival wins only if it takes less than this percentage of the estimated kernel's time.
    pub winning_percentage: u32,

    // Generated code.
    /// A longer run gains nothing over a precompiled vector loop.
    pub longest_generated_run: u64,
    /// A longer run repays aligning its stores, so it is not spelled out as plain moves.
    pub longest_unaligned_run: u64,
    /// The most moves in one straight-line block.
    pub block_moves: u64,
    /// The most moves in a routine, counting each loop as a full block. It bounds the time to generate one.
    pub routine_moves: u64,
    /// A ragged list is split by width of move if its blocks average at most this many moves.
    pub most_ragged_moves: u64,
    /// The moves in one pass of an unrolled loop: with strides of up to two cache lines, with wider ones, with ones
    /// that hit few cache sets, and with an index table.
    pub near_pass_moves: u64,
    pub far_pass_moves: u64,
    pub few_sets_pass_moves: u64,
    pub table_pass_moves: u64,
    /// The most trips in one pass of a loop with wide strides.
    pub far_pass_trips: u64,
    /// The most single moves that one pass may fold into shuffles.
    pub shuffled_pass_moves: u64,
    /// The vectors in one pass over a long run.
    pub run_pass_vectors: i64,
    /// Outside the core's caches, a loop over runs of a vector or more at these strides is not unrolled.
    pub rolled_strides: RangeInclusive<u64>,
    /// Runs of up to this length whose stores hit few cache sets take 16-byte moves.
    pub longest_narrow_run: i64,
    /// The strides at which a loop prefetches, and how many trips ahead; then the same distance for an index table.
    pub prefetched_strides: RangeInclusive<u64>,
    pub strides_ahead: i64,
    pub entries_ahead: i64,
    /// The costs by which moves are chosen, in loads: a store, a masked store, what a 64-byte store adds by often
    /// straddling two cache lines, and a loop's own instructions.
    pub store_cost: u32,
    pub masked_store_cost: u32,
    pub wide_store_cost: u32,
    pub loop_cost: u32,
}

/// How a large transpose is cut into tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tiling {
    /// The cache lines that a tile writes in each column, or [`WHOLE`](Self::WHOLE).
    pub lines_written: u32,
    /// The cache lines that it reads in each row, or [`NARROWEST`](Self::NARROWEST).
    pub lines_read: u32,
    pub store: TileStore,
}

impl Tiling {
    /// As few columns as can be turned. It suits odd pitches, such as 2ⁿ + 1 elements, where no tile has whole lines.
    pub const NARROWEST: u32 = 0;
    /// A tile as long as the matrix's side.
    pub const WHOLE: u32 = u32::MAX;
}

/// The size of tile that a permutation aims for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Blocking {
    /// A tile's column has this many bytes, as nearly as the fewest and the most `rows` allow. Each row is a stream for
    /// the hardware prefetcher to follow.
    pub column_bytes: u64,
    pub rows: [u64; 2],
    /// Columns of up to this many bytes are not cut, if each starts in the target where the last one ends.
    pub whole_column_bytes: u64,
    /// Its row has this many bytes, or this many columns if that is more.
    pub row_bytes: u64,
    pub least_columns: u64,
    /// How far on the tile is that is prefetched.
    pub tiles_ahead: usize,
    /// Rows of up to this many bytes end before the hardware prefetcher finds them. So they are prefetched whole, one
    /// after another, a band ahead.
    pub short_row_bytes: u64,
    /// All the rows of this many columns are moved before the next, so that the target's pages stay in the TLB.
    pub panel_columns: u64,
    pub store: TileStore,
}

/// How a tile reaches the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TileStore {
    Direct,
    /// Through a buffer, so that the lines of only one side crowd a cache set at a time.
    Buffered,
    /// Through a buffer, and then by non-temporal stores.
    Streamed,
}

impl PartialEq for Machine {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Machine {}

impl Hash for Machine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.family)
    }
}
