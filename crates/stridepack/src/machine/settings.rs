//! The user's options, narrowed to what this machine has, together with its table.

use once_cell::race::OnceBox;

use super::detect::Cpu;
use super::families::table_for;
use super::table::Machine;
use crate::config::{Backend, Isa, Options, Tuning, process_threads};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Settings {
    pub machine: &'static Machine,
    pub backend: Backend,
    pub isa: Isa,
    pub tuning: Tuning,
    pub style: CodeStyle,
    /// The most for one call, or 0 to follow the process's setting.
    pub threads: usize,
    /// If the type is one piece of a larger job, the bytes that the whole job reads and writes; otherwise 0.
    pub whole_bytes: u64,
}

impl Settings {
    pub fn new(options: Options) -> Self {
        static DETECTED: OnceBox<(Isa, Machine)> = OnceBox::new();
        let (isa, machine) = DETECTED.get_or_init(|| {
            let cpu = Cpu::detect();
            Box::new((cpu.isa, table_for(&cpu)))
        });
        Self {
            machine,
            backend: options.backend,
            isa: options.isa.min(*isa),
            tuning: options.tuning,
            style: CodeStyle::Usual,
            threads: options.threads.max(1),
            whole_bytes: 0,
        }
    }

    /// Those that the environment gives.
    pub fn from_env() -> Result<Self> {
        Options::from_env().map(|options| Self { threads: 0, ..Self::new(options) })
    }

    #[inline(always)]
    pub fn most_threads(&self) -> usize {
        if self.threads == 0 { process_threads() } else { self.threads }
    }

    /// The length from which `memcpy` beats a loop of this instruction set's vectors.
    pub fn memcpy_from(&self) -> u64 {
        if self.isa == Isa::Baseline { self.machine.plain_memcpy_from } else { self.machine.memcpy_from }
    }

    /// The finest unit, in bytes, that a masked store can skip, where such stores are fast.
    pub fn mask_unit(&self) -> Option<u8> {
        match self.isa {
            Isa::Baseline => None,
            Isa::Avx2 => self.machine.avx2_mask_unit,
            Isa::Avx512 => self.machine.avx512_mask_unit,
        }
    }

    /// The bytes in the widest vector that generated code uses.
    pub fn vector_width(&self) -> i64 {
        match self.isa {
            Isa::Baseline => 16,
            Isa::Avx512 if self.style != CodeStyle::HalfVectors => 64,
            _ => 32,
        }
    }
}

/// How much memory a call passes through, compared with the caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum WorkingSet {
    /// It fits in the core's own caches, where a prefetch is a wasted instruction.
    Cached,
    /// It spills out of them.
    Spilled,
    /// What is written would not even stay in the last cache, so it takes non-temporal (streaming) stores.
    Streamed,
}

impl WorkingSet {
    /// `footprint` is the bytes of all the cache lines that the call touches.
    #[inline]
    pub fn of(written: u64, footprint: u64, machine: &Machine) -> Self {
        match (written >= machine.streamed_from, footprint >= machine.spilled_from) {
            (true, _) => Self::Streamed,
            (_, true) => Self::Spilled,
            _ => Self::Cached,
        }
    }
}

/// A departure from the usual way of generating a loop. A trial times each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CodeStyle {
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
    /// Loads only at multiples of the vector's size, even where fewer loads would do.
    AlignedLoads,
    /// A trip or two in each pass.
    Rolled,
    /// Twice the usual trips in each pass.
    Unrolled,
}

impl CodeStyle {
    pub const ALL: [Self; 10] = [
        Self::Usual,
        Self::OtherWidth,
        Self::HalfVectors,
        Self::OtherPrefetch,
        Self::OtherInserts,
        Self::Gathers,
        Self::NoShuffles,
        Self::AlignedLoads,
        Self::Rolled,
        Self::Unrolled,
    ];

    /// How far this style unrolls a loop that is usually unrolled `usual` times.
    pub fn unrolling(self, usual: u64) -> u64 {
        match self {
            Self::Rolled => usual.div_ceil(8),
            Self::Unrolled => 2 * usual,
            _ => usual,
        }
    }
}
