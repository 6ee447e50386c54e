//! The choices that a user can make about how data is moved, and their defaults from the environment.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use crate::dump;
use crate::error::{Error, Result};
use crate::sys::environment::{named, variable};

/// Which code moves the data. Every back end gives the same bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Precompiled kernels at first, and generated code once a type is hot.
    #[default]
    Auto,
    /// A plain walk over the elements, against which the others are tested.
    Reference,
    /// Precompiled kernels only: no code is ever generated.
    Kernels,
    /// Generated code from the first call.
    Jit,
}

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// What every CPU of the target has: SSE2 on x86-64, NEON on AArch64, portable code elsewhere.
    Baseline,
    /// AVX2 and F16C.
    Avx2,
    /// AVX-512 F, BW, DQ, VL and VBMI, as on Ice Lake, Zen 4 and later CPUs. Earlier ones slow their clocks for it.
    Avx512,
}

/// How the fastest of several kernels is found. Either way gives the same bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tuning {
    /// Start from an estimate, and once a type is very hot, time the alternatives on its own calls.
    #[default]
    Measure,
    /// Time nothing, so that every run of a program chooses the same kernels.
    Estimate,
}

const TUNINGS: [(&str, Tuning); 2] = [("measure", Tuning::Measure), ("estimate", Tuning::Estimate)];
const BACKENDS: [(&str, Backend); 4] = [
    ("auto", Backend::Auto),
    ("reference", Backend::Reference),
    ("kernels", Backend::Kernels),
    ("jit", Backend::Jit),
];
const ISAS: [(&str, Isa); 3] = [("baseline", Isa::Baseline), ("avx2", Isa::Avx2), ("avx512", Isa::Avx512)];

/// How a committed type moves data. See [`Datatype::commit_with`](crate::Datatype::commit_with).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The back end: `STRIDEPACK_BACKEND`.
    pub backend: Backend,
    /// The most that may be used, if the CPU has it: `STRIDEPACK_ISA`.
    pub isa: Isa,
    /// The most threads for one large call, if the process has that many cores: `STRIDEPACK_THREADS`.
    pub threads: usize,
    /// Whether an access outside its buffer also prints the type to standard error: `STRIDEPACK_CHECK`.
    pub checked: bool,
    /// Whether kernels are timed against each other: `STRIDEPACK_TUNING`.
    pub tuning: Tuning,
}

impl Default for Options {
    fn default() -> Self {
        Self { backend: Backend::Auto, isa: Isa::Avx512, threads: 1, checked: false, tuning: Tuning::Measure }
    }
}

/// It is 0 until the environment has been read or the program has set it.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// Sets the most threads for one large call, in place of `STRIDEPACK_THREADS`, for the whole process.
///
/// It holds at once for every type, except one that was [committed with its own options](crate::Datatype::commit_with).
pub fn set_threads(threads: usize) -> Result<()> {
    if threads == 0 {
        return Err(Error::argument("threads", None, "is not positive; pass a number from 1 up".into()));
    }
    THREADS.store(threads, Relaxed);
    Ok(())
}

#[inline(always)]
pub(crate) fn process_threads() -> usize {
    THREADS.load(Relaxed)
}

impl Options {
    /// The defaults as the environment and [`set_threads`] change them. The variables are read once in a process.
    pub fn from_env() -> Result<Self> {
        static READ: OnceBox<Result<Options>> = OnceBox::new();
        let read = READ.get_or_init(|| {
            let record = |read: &Self| _ = THREADS.compare_exchange(0, read.threads, Relaxed, Relaxed);
            Box::new(Self::read_env().inspect(record))
        });
        read.clone().map(|read| Self { threads: process_threads(), ..read })
    }

    fn read_env() -> Result<Self> {
        dump::topics().clone()?;
        let default = Self::default();
        let backend =
            variable("STRIDEPACK_BACKEND", "auto, reference, kernels or jit", |text| named(&BACKENDS, text))?;
        let isa = variable("STRIDEPACK_ISA", "baseline, avx2 or avx512", |text| named(&ISAS, text))?;
        let threads = variable("STRIDEPACK_THREADS", "a number from 1 up", |text| {
            text.parse().ok().filter(|&threads| threads > 0)
        })?;
        let checked =
            variable("STRIDEPACK_CHECK", "0 or 1", |text| named(&[("0", false), ("1", true)], text))?;
        let tuning = variable("STRIDEPACK_TUNING", "measure or estimate", |text| named(&TUNINGS, text))?;
        Ok(Self {
            backend: backend.unwrap_or(default.backend),
            isa: isa.unwrap_or(default.isa),
            threads: threads.unwrap_or(default.threads),
            checked: checked.unwrap_or(default.checked),
            tuning: tuning.unwrap_or(default.tuning),
        })
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(BACKENDS[*self as usize].0)
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(ISAS[*self as usize].0)
    }
}
