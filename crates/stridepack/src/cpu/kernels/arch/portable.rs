//! A vector for any CPU, left to the compiler.

use std::mem::MaybeUninit;

use crate::cpu::kernels::vector::{LANE, Vector};

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Portable([MaybeUninit<u8>; LANE]);

impl Vector for Portable {
    const BYTES: usize = LANE;
    type Half = Self;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: `Vector` requires the caller to pass a whole vector of readable bytes.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn load_lanes(from: *const u8, _: isize) -> Self {
        // SAFETY: `Vector` requires the caller to pass a whole vector of readable bytes.
        unsafe { Self::load(from) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: `Vector` requires the caller to pass a whole vector of writable bytes.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        // SAFETY: `Vector` requires the caller to pass a whole vector of writable bytes.
        unsafe { self.store(to) }
    }

    unsafe fn fence() {}

    #[inline(always)]
    unsafe fn swap(self, unit: u8) -> Self {
        Self(std::array::from_fn(|i| self.0[(i ^ (usize::from(unit) - 1)) % LANE]))
    }

    #[inline(always)]
    unsafe fn zip<const E: usize>(self, other: Self) -> (Self, Self) {
        let half = |start: usize| {
            Self(std::array::from_fn(|i| [self, other][i / E % 2].0[start + i / (2 * E) * E + i % E]))
        };
        (half(0), half(LANE / 2))
    }
}
