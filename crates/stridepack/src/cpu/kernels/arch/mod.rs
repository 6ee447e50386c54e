//! The vectors of each CPU, and the way to compile a function for each of them.

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod aarch64;
#[cfg(any(test, not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))))]
pub(super) mod portable;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use crate::config::Isa;

/// The vector of each instruction set that this target has.
pub(in crate::cpu) mod vectors {
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    pub(in crate::cpu) use super::aarch64::Neon as Baseline;
    #[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little"))))]
    pub(in crate::cpu) use super::portable::Portable as Baseline;
    #[cfg(target_arch = "x86_64")]
    pub(in crate::cpu) use super::x86_64::{Avx2, Avx512, Sse2 as Baseline};
}

/// Whether one instruction puts the bytes of a lane in any order. SSE2 has none.
pub(in crate::cpu) fn has_shuffles(isa: Isa) -> bool {
    isa >= Isa::Avx2 || cfg!(all(target_arch = "aarch64", target_endian = "little"))
}

/// Asks for a cache line to be brought into the first cache. It reads nothing, so any address will do. Only x86-64 has
/// been measured, so elsewhere it does nothing.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(in crate::cpu) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    }
}

/// Compiles a generic function's body once for each instruction set, with `V` as its vector, and returns the one for
/// `$isa`. Unless `$uses_vectors`, only the baseline's is compiled.
macro_rules! for_isa {
    (
        $isa:ident if $uses_vectors:expr,
        $abi:literal fn<$V:ident $(, $T:ident: $bound:ident)?> $parameters:tt $(-> $result:ty)? $body:block
    ) => {{
        macro_rules! with {
            ($attribute:meta, $vector:ident) => {{
                #[$attribute]
                #[allow(dead_code, unused_unsafe, reason = "a body may leave its vectors to the compiler")]
                unsafe extern $abi fn run<$($T: $bound)?> $parameters $(-> $result)? {
                    type $V = $crate::cpu::kernels::vectors::$vector;
                    // SAFETY: callers ask only for an instruction set that the CPU has, and meet the conditions of the
                    // function in `$body`.
                    unsafe { $body }
                }
                run::<$($T)?>
            }};
        }
        if const { $uses_vectors } {
            match $isa {
                #[cfg(target_arch = "x86_64")]
                Isa::Avx2 => return with!(target_feature(enable = "avx2,f16c"), Avx2),
                #[cfg(target_arch = "x86_64")]
                Isa::Avx512 => {
                    return with!(target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi"), Avx512);
                }
                _ => {}
            }
        }
        with!(inline(never), Baseline)
    }};
}

pub(in crate::cpu) use for_isa;
