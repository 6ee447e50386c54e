//! The vectors of each CPU, and the entry points that compile a kernel for them.

#[cfg(any(test, not(target_arch = "x86_64")))]
pub(super) mod portable;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use super::{Body, Call, Entry, Kernel};
use crate::backend::mover::Ends;
use crate::config::Isa;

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
    entry_point!(plain, portable::Portable);
    plain::<B>
}
