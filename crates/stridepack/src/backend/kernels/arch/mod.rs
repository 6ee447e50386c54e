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
use super::{Body, Call, Entry, Kernel};
use crate::backend::context::Ends;
use crate::config::Isa;
use crate::element::Leaf;

macro_rules! entry_point {
    ($(#[$attribute:meta])* $name:ident, $vector:ty) => {
        $(#[$attribute])*
        unsafe extern "C-unwind" fn $name<B: Body>(from: *const u8, to: *mut u8, trips: usize, first: usize, kernel: &Kernel) {
            // SAFETY: `entry` is asked only for an instruction set that the CPU has; the rest is the caller's duty.
            unsafe { B::run::<$vector>(Call { ends: Ends { from, to }, trips, first, kernel }) }
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub(super) fn entry<B: Body>(isa: Isa) -> Entry {
    entry_point!(sse2, x86_64::Sse2);
    entry_point!(
        #[target_feature(enable = "avx2")]
        avx2,
        x86_64::Avx2
    );
    entry_point!(
        #[target_feature(enable = "avx512f,avx512bw,avx512vl")]
        avx512,
        x86_64::Avx512
    );
    if const { !B::USES_VECTORS } {
        sse2::<B>
    } else {
        match isa {
            Isa::Baseline => sse2::<B>,
            Isa::Avx2 => avx2::<B>,
            Isa::Avx512 => avx512::<B>,
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn entry<B: Body>(_: Isa) -> Entry {
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    entry_point!(plain, aarch64::Neon);
    #[cfg(not(all(target_arch = "aarch64", target_endian = "little")))]
    entry_point!(plain, portable::Portable);
    plain::<B>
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
