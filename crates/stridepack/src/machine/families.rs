//! The table of each family of CPU. A family lists where it differs from the one that it borrows from.
//!
//! "Set by" names the benchmark on which a value was tuned. "Shown by" marks a value that was chosen by reasoning,
//! and names the benchmark to run before changing it. A plain name is a workload (`scripts/bench pack --only NAME`), a
//! sweep is `scripts/bench pack --sweep NAME`, and a `.rs` file is in this crate's `benches/`.

use super::detect::{Cpu, Vendor};
use super::table::{Blocking, Machine, TileStore, Tiling};
use crate::config::Isa;
use crate::sys::hardware::CACHE_LINE;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

pub(super) fn table_for(cpu: &Cpu) -> Machine {
    match cpu.vendor {
        Vendor::Amd if cpu.isa == Isa::Avx512 => amd_zen_avx512(cpu),
        Vendor::Amd => amd_zen(cpu),
        Vendor::Intel if cpu.is_skylake_server => intel_skylake_server(cpu),
        Vendor::Intel => intel(cpu),
        Vendor::Other => generic(cpu),
    }
}

/// A tile, with each way to store it.
const fn stored_each_way(tile: Blocking) -> [Blocking; 3] {
    [
        Blocking { store: TileStore::Streamed, ..tile },
        Blocking { store: TileStore::Direct, ..tile },
        Blocking { store: TileStore::Buffered, ..tile },
    ]
}

/// Set by `scripts/bench permutations`. A wider tile is a third slower on Zen 3, as its prefetches no longer arrive in time.
const ZEN_TILE: Blocking = Blocking {
    column_bytes: 256,
    rows: [16, 32],
    whole_column_bytes: 0,
    row_bytes: 64,
    least_columns: 4,
    tiles_ahead: 1,
    short_row_bytes: 0,
    panel_columns: 2048,
    store: TileStore::Direct,
};

/// Set by `scripts/bench permutations`.
const INTEL_TILE: Blocking = Blocking { row_bytes: 128, least_columns: 8, ..ZEN_TILE };

/// Tuned on Zen 3 and Zen 5.
fn amd_zen(cpu: &Cpu) -> Machine {
    Machine {
        family: "AMD Zen",

        // Shown by the `faces` sweep.
        spilled_from: cpu.private_cache / 2,
        // Shown by `interior` and the `large` sweep. One core never has the whole of a server's last cache to itself.
        streamed_from: cpu.last_cache.min(64 * MIB) / 2,
        // Set by `pencil`.
        few_sets_stride: 1024,

        // Set by the `rows` sweep: a vector loop beats `rep movsb` for as long as the data is in some cache.
        memcpy_from: 4 * MIB,
        // Shown by `triangle`, and by the `rows` sweep under `STRIDEPACK_ISA=baseline`.
        plain_memcpy_from: 4 * KIB,
        // Shown by `interior` and `scripts/bench cliffs`.
        least_streamed_run: 512,
        // Shown by unpacking `records` and the `strides` sweep. `vpmaskmovd` stores run from microcode.
        avx2_mask_unit: None,
        avx512_mask_unit: Some(1),

        // Shown by `aos_to_soa`, `fft_columns` and `lammps`.
        record_runs: 16,
        unreordered_runs: 4,
        most_streams: 16,
        tile_width: 2 * CACHE_LINE,
        fused_table_distance: 4 * CACHE_LINE,

        // Shown by `particles` and `migrants` under `STRIDEPACK_BACKEND=kernels`.
        field_batch: 8 * KIB,
        field_batch_strides: 32..=512,

        // Set by the `large` sweep. At a few times this turn, the streams no longer overlap in time.
        least_multi_stream: 32 * KIB,
        widest_multi_stream_stride: 128,
        streams: 4,
        stream_turn: 512,

        // Set by the `transposes` sweep, for some row of which each tiling was the best.
        largest_single_tile: 12 * KIB,
        tilings: &[
            Tiling { lines_written: 4, lines_read: 4, store: TileStore::Direct },
            Tiling { lines_written: 4, lines_read: 1, store: TileStore::Direct },
            Tiling { lines_written: 8, lines_read: 2, store: TileStore::Buffered },
            Tiling { lines_written: 1, lines_read: Tiling::WHOLE, store: TileStore::Direct },
            Tiling { lines_written: Tiling::WHOLE, lines_read: 2, store: TileStore::Direct },
            Tiling { lines_written: 4, lines_read: 2, store: TileStore::Direct },
            Tiling { lines_written: 8, lines_read: 8, store: TileStore::Direct },
            Tiling { lines_written: 32, lines_read: Tiling::NARROWEST, store: TileStore::Direct },
            Tiling { lines_written: 2, lines_read: 2, store: TileStore::Streamed },
        ],

        // Set by `scripts/bench permutations`.
        least_permuted: cpu.private_cache,
        least_permuted_for_vectors: 4 * KIB,
        least_tiled_by_estimate: cpu.last_cache.min(32 * MIB) / 3,
        least_tiled_matrix_element: 1,
        least_permuted_side: 4,
        longest_permuted_run: 2 * CACHE_LINE,
        longest_streamed_permuted_run: 4 * KIB,
        least_permuted_matrix_element: u64::MAX,
        long_target_run: 2 * KIB,
        widest_unstreamed_pitch: 0,
        least_streamed_odd_element: 1,
        blockings: &const {
            let [streamed, direct, buffered] = stored_each_way(ZEN_TILE);
            // Set by `scripts/bench hptt`. A target that is read gains 40% from long columns, if there are only eight.
            let tall =
                Blocking { column_bytes: KIB, rows: [16, 256], row_bytes: 32, least_columns: 8, ..buffered };
            [streamed, direct, buffered, tall]
        },

        // Set by `everything`.
        cached_blocking: Blocking { column_bytes: KIB, rows: [16, 256], row_bytes: 128, ..ZEN_TILE },
        least_interleaved: 256,
        interleaving_turn: 1024,
        block_in_place: 64 * KIB,
        least_run_in_place: 256,

        // Set by `scripts/bench arrays`.
        least_cast_run: 32,
        least_streamed_cast_run: 16 * KIB,
        least_prefetched_rows: 2 * cpu.private_cache,
        least_prefetched_table: cpu.last_cache.min(32 * MIB) / 4,
        most_prefetched_of_row: 4 * KIB,
        row_lines_ahead: 48,

        // Shown by `scripts/bench operations`. Below this cut `memcpy` uses plain vector moves. A band of columns that spills out
        // of the second cache is still faster than one too narrow to use its cache lines.
        short_cut_run: 2 * KIB,
        longest_bookmarked_piece: 64 << 10,
        column_buffer: 4 << 10..=4 << 20,
        // Shown by `counts.rs`.
        exact_counts: 16,
        least_count_piece: 64,

        // Shown by `threads.rs`.
        thread_share: 8 * MIB,
        parts_per_thread: 4,

        // Shown by `costs.rs` and `scripts/bench mpi-once`.
        generate_after: 100_000,
        generate_per_block: 40,
        share_time_every: 4_000,
        least_call_by_pattern: 1_000,
        // Shown by `scripts/bench pack` under each `STRIDEPACK_TUNING`. A trial costs a few hundred microseconds of calls.
        trial_after: 1_000_000,
        least_timed_call: 400,
        trial_burst: 3,
        least_call_without_warming: 2_000_000,
        losing_percentage: 130,
        trial_rounds: 4,
        longest_trial: 100_000_000,
        winning_percentage: 98,

        // Set by the `blocks` and `rows` sweeps.
        longest_generated_run: 4 * KIB,
        longest_unaligned_run: 320,
        // Shown by `costs.rs`.
        block_moves: 64,
        routine_moves: 768,
        // Shown by the `lists` sweep.
        most_ragged_moves: 4,
        // Shown by the `strides`, `faces`, `lists` and `rows` sweeps.
        near_pass_moves: 16,
        far_pass_moves: 32,
        few_sets_pass_moves: 4,
        table_pass_moves: 32,
        far_pass_trips: 16,
        shuffled_pass_moves: 384,
        run_pass_vectors: 8,
        // Set by `scripts/bench cliffs`: unrolling at these strides costs up to a third.
        rolled_strides: CACHE_LINE..=4 * CACHE_LINE,
        // Set by `pencil`.
        longest_narrow_run: 128,
        // Set by `wrf_x`, `lammps` and `specfem_cm`, which gain up to a tenth, and the `faces` sweep, whose wider
        // strides lose.
        prefetched_strides: 2 * CACHE_LINE + 1..=511,
        strides_ahead: 16,
        entries_ahead: 32,
        // Shown by `records` and the `strides` sweep. Stores dominate, as they have the fewest ports.
        store_cost: 4,
        masked_store_cost: 6,
        wide_store_cost: 2,
        loop_cost: 4,
    }
}

/// Zen 4 and later. Permutations are tuned on Zen 4.
fn amd_zen_avx512(cpu: &Cpu) -> Machine {
    Machine {
        family: "AMD Zen with AVX-512",
        // Set by `scripts/bench hptt`. Streaming gains an eighth from reading only 16 rows at once. A sum must read its
        // target too, and gains a tenth from long columns.
        blockings: &[
            Blocking {
                store: TileStore::Streamed,
                rows: [16, 16],
                whole_column_bytes: 160,
                short_row_bytes: 512,
                row_bytes: 128,
                ..ZEN_TILE
            },
            ZEN_TILE,
            Blocking {
                store: TileStore::Buffered,
                column_bytes: 512,
                rows: [16, 128],
                row_bytes: 32,
                ..ZEN_TILE
            },
        ],
        // Set by `scripts/bench permutations`.
        least_tiled_matrix_element: 2,
        long_target_run: KIB,
        ..amd_zen(cpu)
    }
}

/// Permutations are tuned on Ice Lake. The other values follow from what the instructions are known to cost.
fn intel(cpu: &Cpu) -> Machine {
    Machine {
        family: "Intel",
        // Shown by the `rows` sweep. `rep movsb` is fast from about a page up.
        memcpy_from: 4 * KIB,
        // Shown by `everything`. The last cache is further from a core than on Zen.
        least_prefetched_table: cpu.private_cache,
        // Shown by unpacking `records` under `STRIDEPACK_ISA=avx2`.
        avx2_mask_unit: Some(4),
        // Set by `scripts/bench permutations`.
        least_tiled_by_estimate: 0,
        least_permuted_matrix_element: 1,
        blockings: &const { stored_each_way(INTEL_TILE) },
        ..amd_zen(cpu)
    }
}

/// Skylake, Cascade Lake and Cooper Lake Xeons. One core of theirs writes no faster with non-temporal stores.
fn intel_skylake_server(cpu: &Cpu) -> Machine {
    Machine {
        family: "Intel Skylake server",
        // Set by `scripts/bench permutations`.
        widest_unstreamed_pitch: 2 * KIB,
        least_streamed_odd_element: 8,
        ..intel(cpu)
    }
}

/// Any other CPU, such as Arm's. None has been measured.
fn generic(cpu: &Cpu) -> Machine {
    Machine { family: "generic", ..amd_zen(cpu) }
}
