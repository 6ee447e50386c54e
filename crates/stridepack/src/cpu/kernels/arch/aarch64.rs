//! NEON, which every AArch64 CPU has.

use std::arch::aarch64::*;

use crate::cpu::kernels::vector::{LANE, Vector};

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Neon(uint8x16_t);

impl Vector for Neon {
    const BYTES: usize = LANE;
    type Half = Self;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: `Vector` requires the caller to pass a whole vector of readable bytes.
        Self(unsafe { vld1q_u8(from) })
    }

    #[inline(always)]
    unsafe fn load_lanes(from: *const u8, _: isize) -> Self {
        // SAFETY: `Vector` requires the caller to pass a whole vector of readable bytes.
        unsafe { Self::load(from) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: `Vector` requires the caller to pass a whole vector of writable bytes.
        unsafe { vst1q_u8(to, self.0) }
    }

    /// A plain store: AArch64 CPUs detect writes of whole cache lines and skip the fetch themselves.
    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        // SAFETY: `Vector` requires the caller to pass a whole vector of writable bytes.
        unsafe { self.store(to) }
    }

    unsafe fn fence() {}

    #[inline(always)]
    unsafe fn swap(self, unit: u8) -> Self {
        const PLACES: [u8; LANE] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        // SAFETY: the table is a whole vector.
        Self(unsafe { vqtbl1q_u8(self.0, veorq_u8(vld1q_u8(PLACES.as_ptr()), vdupq_n_u8(unit - 1))) })
    }

    #[inline(always)]
    unsafe fn shuffle(self, control: Self) -> Self {
        // SAFETY: the CPU has NEON.
        Self(unsafe { vqtbl1q_u8(self.0, control.0) })
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: the CPU has NEON.
        Self(unsafe { vorrq_u8(self.0, other.0) })
    }

    #[inline(always)]
    unsafe fn zip<const E: usize>(self, other: Self) -> (Self, Self) {
        macro_rules! zip {
            ($low:ident $high:ident, $into:ident $back:ident) => {{
                let (a, b) = ($into(self.0), $into(other.0));
                (Self($back($low(a, b))), Self($back($high(a, b))))
            }};
        }
        // SAFETY: the CPU has NEON.
        unsafe {
            match E {
                1 => (Self(vzip1q_u8(self.0, other.0)), Self(vzip2q_u8(self.0, other.0))),
                2 => zip!(vzip1q_u16 vzip2q_u16, vreinterpretq_u16_u8 vreinterpretq_u8_u16),
                4 => zip!(vzip1q_u32 vzip2q_u32, vreinterpretq_u32_u8 vreinterpretq_u8_u32),
                _ => zip!(vzip1q_u64 vzip2q_u64, vreinterpretq_u64_u8 vreinterpretq_u8_u64),
            }
        }
    }
}
