//! NEON, which every AArch64 CPU has: its vector, and its loads that pick every second, third or fourth element.

use std::arch::aarch64::*;
use std::arch::asm;

use super::entry;
use crate::backend::kernels::run::{Copier, Exact};
use crate::backend::kernels::vector::{LANE, Vector};
use crate::backend::kernels::{Body, Call, Entry};
use crate::config::Isa;

#[derive(Clone, Copy)]
pub(super) struct Neon(uint8x16_t);

impl Vector for Neon {
    const BYTES: usize = LANE;
    type Half = Self;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller vouches for the bytes.
        Self(unsafe { vld1q_u8(from) })
    }

    #[inline(always)]
    unsafe fn load_lanes(from: *const u8, _: isize) -> Self {
        // SAFETY: as above.
        unsafe { Self::load(from) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: as above.
        unsafe { vst1q_u8(to, self.0) }
    }

    /// These CPUs notice for themselves that whole lines are being written.
    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        // SAFETY: as above.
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

/// Gathers elements of `E` bytes that lie `K` apart into consecutive places.
struct Picked<const E: usize, const K: usize>;

impl<const E: usize, const K: usize> Body for Picked<E, K> {
    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        // A load ends with the gap after its last element, so another element must follow.
        let picked = call.trips.saturating_sub(1) / (LANE / E) * (LANE / E);
        let at = |trip: usize| call.ends.offset((trip * K * E) as i64, (trip * E) as i64);
        // SAFETY: each load lies between two of the caller's elements, with no gap as long as a page.
        unsafe {
            (0..picked).step_by(LANE / E).map(at).for_each(|ends| Self::pick(ends.from).store(ends.to));
            (picked..call.trips).for_each(|trip| Exact::<E>::copy::<V>(at(trip), E));
        }
    }
}

impl<const E: usize, const K: usize> Picked<E, K> {
    /// The gaps may be uninitialised or another thread's, so only assembly may load them.
    #[inline(always)]
    unsafe fn pick(from: *const u8) -> Neon {
        let first;
        macro_rules! load {
            ($lanes:literal) => {
                match K {
                    2 => load!("ld2 {{v0.", $lanes, ", v1.", $lanes),
                    3 => load!("ld3 {{v0.", $lanes, ", v1.", $lanes, ", v2.", $lanes),
                    _ => load!("ld4 {{v0.", $lanes, ", v1.", $lanes, ", v2.", $lanes, ", v3.", $lanes),
                }
            };
            ($($text:literal),+) => {
                asm!(
                    concat!($($text),+, "}}, [{from}]"),
                    from = in(reg) from, out("v0") first, out("v1") _, out("v2") _, out("v3") _,
                    options(nostack, readonly, preserves_flags),
                )
            };
        }
        // SAFETY: the caller vouches for `K` vectors of bytes.
        unsafe {
            match E {
                1 => load!("16b"),
                2 => load!("8h"),
                4 => load!("4s"),
                _ => load!("2d"),
            }
        }
        Neon(first)
    }
}

/// The kernel that packs elements at a narrow stride, if there is one.
pub(in crate::backend::kernels) fn picker(element: u64, stride: i64) -> Option<Entry> {
    fn of<const E: usize>(stride: i64) -> Option<Entry> {
        let entries = [entry::<Picked<E, 2>>, entry::<Picked<E, 3>>, entry::<Picked<E, 4>>];
        entries
            .into_iter()
            .zip(2..)
            .find(|(_, apart)| stride == apart * E as i64)
            .map(|(entry, _)| entry(Isa::Baseline))
    }
    match element {
        1 => of::<1>(stride),
        2 => of::<2>(stride),
        4 => of::<4>(stride),
        8 => of::<8>(stride),
        _ => None,
    }
}
