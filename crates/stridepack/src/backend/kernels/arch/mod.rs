//! The vectors of each CPU, and the entry points that compile a kernel for them.

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod aarch64;
#[cfg(any(test, not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))))]
pub(super) mod portable;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
pub(super) use self::aarch64::picker;
use super::transform::{Elementwise, Runs};
use super::transpose::{Batch, Compiled, Operation};
use super::{Body, Call, Entry, Kernel};
use crate::backend::context::Ends;
use crate::config::Isa;
use crate::element::Leaf;

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
type Baseline = aarch64::Neon;
#[cfg(target_arch = "x86_64")]
type Baseline = x86_64::Sse2;
#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little"))))]
type Baseline = portable::Portable;

/// Compiles a function's body for each instruction set, as `V`, and gives the one for `$isa` if `$wide`.
macro_rules! for_isa {
    ($isa:ident if $wide:expr, $abi:literal fn<$T:ident: $bound:ident, $V:ident> $parameters:tt $body:block) => {{
        macro_rules! with {
            ($attribute:meta, $vector:ty) => {{
                #[$attribute]
                unsafe extern $abi fn run<$T: $bound> $parameters {
                    type $V = $vector;
                    // SAFETY: only an instruction set that the CPU has is asked for; the rest is the caller's duty.
                    unsafe { $body }
                }
                run::<$T>
            }};
        }
        if const { $wide } {
            match $isa {
                #[cfg(target_arch = "x86_64")]
                Isa::Avx2 => return with!(target_feature(enable = "avx2"), x86_64::Avx2),
                #[cfg(target_arch = "x86_64")]
                Isa::Avx512 => return with!(target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi"), x86_64::Avx512),
                _ => {}
            }
        }
        with!(inline(never), Baseline)
    }};
}

pub(super) fn entry<B: Body>(isa: Isa) -> Entry {
    for_isa!(isa if B::USES_VECTORS,
        "C-unwind" fn<B: Body, V>(from: *const u8, to: *mut u8, trips: usize, first: usize, kernel: &Kernel) {
            B::run::<V>(Call { ends: Ends { from, to }, trips, first, kernel })
        }
    )
}

pub(super) fn compiled<O: Operation>(isa: Isa) -> Compiled {
    for_isa!(isa if true, "Rust" fn<O: Operation, V>(ends: Ends, batch: &Batch) { O::run::<V>(ends, batch) })
}

/// On x86-64, narrow strides are shuffled by generated code.
#[cfg(not(all(target_arch = "aarch64", target_endian = "little")))]
pub(super) fn picker(_element: u64, _stride: i64) -> Option<Entry> {
    None
}

/// The function for runs of `E`, vectorised for AVX2 where the instruction set has it.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn transformer<E: Elementwise>(isa: Isa) -> unsafe fn(Ends, &Runs, &Leaf) {
    #[cfg(target_arch = "x86_64")]
    if isa >= Isa::Avx2 {
        #[target_feature(enable = "avx2")]
        unsafe fn avx2<E: Elementwise>(ends: Ends, runs: &Runs, leaf: &Leaf) {
            // SAFETY: the caller's duties are the same.
            unsafe { E::runs(ends, runs, leaf) }
        }
        return avx2::<E>;
    }
    E::runs
}
