//! What differs from one CPU to another, and the thresholds that choose between strategies.
//!
//! The workloads and sweeps that comments name are those of `bench/run.py`; they were run on AMD Zen 3 and Zen 5.

use std::num::NonZero;

use once_cell::race::{OnceBox, OnceNonZeroUsize};

use crate::config::{Backend, Isa, Options};

pub(crate) const CACHE_LINE: u64 = 64;

/// A body of up to this many runs is one record: it is never split by a reordering of loops.
pub(crate) const RECORD_RUNS: u64 = 16;

/// Too few of the cache lines of a shorter run are whole, unless it is known to be aligned.
const LEAST_STREAMED_RUN: u64 = 512;

/// On AMD a vector loop beats `rep movsb` for as long as the data is in cache (the `rows` sweep).
pub(crate) const LATE_MEMCPY: u64 = 4 << 20;

/// Generating code costs about this many nanoseconds, so it waits until that much could have been saved.
pub(crate) const HOT_NANOSECONDS: u64 = 100_000;

/// A trial of styles costs about as much as a few hundred microseconds of calls, and gains about a tenth.
pub(crate) const TRIAL_NANOSECONDS: u64 = 1_000_000;

/// Shorter calls cannot be timed one at a time.
pub(crate) const LEAST_TIMED_NANOSECONDS: u64 = 400;

/// Addresses a multiple of this apart fall in at most four sets of the first cache, and evict one another.
pub(crate) const FEW_SETS_STRIDE: i64 = 1024;

/// How much memory a call passes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scale {
    /// It fits in the core's own caches, where a prefetch is a wasted instruction.
    Cached,
    /// It does not.
    Spilled,
    /// What is written would push itself out of the last cache, so it may as well go around it.
    Streamed,
}

impl Scale {
    pub const COUNT: usize = 3;

    #[inline]
    pub fn of(written: u64, footprint: u64, tuning: &Tuning) -> Self {
        match (written >= tuning.streamed_from, footprint >= tuning.spilled_from) {
            (true, _) => Self::Streamed,
            (_, true) => Self::Spilled,
            _ => Self::Cached,
        }
    }
}

/// A departure from the usual way of generating a loop. A very hot kernel times each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Style {
    Usual,
    /// Moves of 16 bytes where whole vectors are usual, and the reverse.
    OtherWidth,
    /// Vectors of 32 bytes where the CPU has 64.
    HalfVectors,
    /// Prefetching where there usually is none, and the reverse.
    OtherPrefetch,
    /// Stores of single elements where they are usually inserted into vectors, and the reverse.
    OtherInserts,
    /// Hardware gathers through a table, which are fast on some CPUs and very slow on others.
    Gathers,
    /// Neither shuffles nor masked stores.
    NoShuffles,
    /// Whole vectors loaded on a grid and then blended, even where fewer loads would do.
    Gridded,
    /// A trip or two in each pass.
    Rolled,
    /// Twice the usual trips in each pass.
    Unrolled,
}

impl Style {
    pub const ALL: [Self; 10] = [
        Self::Usual,
        Self::OtherWidth,
        Self::HalfVectors,
        Self::OtherPrefetch,
        Self::OtherInserts,
        Self::Gathers,
        Self::NoShuffles,
        Self::Gridded,
        Self::Rolled,
        Self::Unrolled,
    ];

    /// What becomes of a usual amount of unrolling.
    pub fn unrolling(self, usual: u64) -> u64 {
        match self {
            Self::Rolled => usual.div_ceil(8),
            Self::Unrolled => 2 * usual,
            _ => usual,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tuning {
    pub style: Style,
    /// Whether a very hot kernel tries the other styles.
    pub tries_styles: bool,
    pub backend: Backend,
    pub isa: Isa,
    /// The finest unit, in bytes, that a masked store can skip, where such stores are fast.
    pub mask_unit: Option<u8>,
    /// From this length `memcpy`, which knows when `rep movsb` pays, beats a vector loop.
    pub memcpy_from: u64,
    /// The bytes of cache lines touched from which a call is [`Scale::Spilled`].
    pub spilled_from: u64,
    /// The bytes written from which a call is [`Scale::Streamed`].
    pub streamed_from: u64,
    /// Shorter runs are never streamed.
    pub least_streamed_run: u64,
    /// A loop that moves fewer bytes is never worked at several places at once.
    pub least_braided: u64,
    pub threads: usize,
    /// The bytes of cache lines touched that repay starting a thread.
    pub thread_share: u64,
}

impl Tuning {
    pub fn new(options: Options) -> Self {
        static CPU: OnceBox<Cpu> = OnceBox::new();
        let cpu = CPU.get_or_init(|| Box::new(Cpu::detect()));
        let isa = options.isa.min(cpu.isa);
        Self {
            style: Style::Usual,
            tries_styles: options.tuning == crate::config::Tuning::Measure,
            backend: options.backend,
            isa,
            mask_unit: match isa {
                Isa::Avx512 => Some(1),
                // AMD runs `vpmaskmovd` stores from microcode.
                Isa::Avx2 if cpu.intel => Some(4),
                _ => None,
            },
            memcpy_from: if cpu.intel || isa == Isa::Baseline { 4096 } else { LATE_MEMCPY },
            spilled_from: cpu.private_cache / 2,
            streamed_from: cpu.last_cache / 2,
            least_streamed_run: LEAST_STREAMED_RUN,
            least_braided: 32 << 10,
            threads: if options.threads > 1 { options.threads.min(usable_cores()) } else { 1 },
            thread_share: 8 << 20,
        }
    }

    /// The bytes in the widest vector that generated code uses.
    pub fn vector_width(&self) -> i64 {
        match self.isa {
            Isa::Baseline => 16,
            Isa::Avx512 if self.style != Style::HalfVectors => 64,
            _ => 32,
        }
    }
}

/// The cores that this process may run on. More threads than that would only take turns.
fn usable_cores() -> usize {
    static CORES: OnceNonZeroUsize = OnceNonZeroUsize::new();
    CORES.get_or_init(|| std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN)).get()
}

struct Cpu {
    isa: Isa,
    intel: bool,
    private_cache: u64,
    last_cache: u64,
}

impl Cpu {
    const TYPICAL: Self =
        Self { isa: Isa::Baseline, intel: false, private_cache: 1 << 20, last_cache: 32 << 20 };

    #[cfg(not(target_arch = "x86_64"))]
    fn detect() -> Self {
        Self::TYPICAL
    }

    #[cfg(target_arch = "x86_64")]
    fn detect() -> Self {
        let avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi");
        let isa = match is_x86_feature_detected!("avx2") {
            true if avx512 => Isa::Avx512,
            true => Isa::Avx2,
            false => Isa::Baseline,
        };
        let id = raw_cpuid::CpuId::new();
        let cache = |level: u8| {
            let cache = id.get_cache_parameters()?.find(|cache| cache.level() == level)?;
            Some(
                (cache.associativity()
                    * cache.physical_line_partitions()
                    * cache.coherency_line_size()
                    * cache.sets()) as u64,
            )
        };
        Self {
            isa,
            intel: id.get_vendor_info().is_some_and(|vendor| vendor.as_str() == "GenuineIntel"),
            private_cache: cache(2).unwrap_or(Self::TYPICAL.private_cache),
            // One core never has the whole of a server's last cache to itself.
            last_cache: cache(3).unwrap_or(Self::TYPICAL.last_cache).min(64 << 20),
        }
    }
}
