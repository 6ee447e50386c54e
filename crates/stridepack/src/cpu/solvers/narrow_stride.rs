//! Packs every second, third or fourth element with NEON's de-interleaving loads.
//!
//! On x86-64, generated code shuffles such strides instead.

use std::arch::aarch64::{uint8x16_t, vst1q_u8};
use std::arch::asm;
use std::fmt;

use crate::config::Isa;
use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{Copier, Exact, Vector};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::element::Action;
use crate::nest::{Addressing, NestKind, Pointers};

pub(super) const SOLVER: Solver = Solver { name: "narrow stride", solve };

fn solve(task: &Task, _: &mut Search) -> Option<Runnable> {
    let NestKind::Loop(each) = &task.nest.shape else { return None };
    let is_gather =
        each.body.run_action()? == Action::Copy && each.to == Addressing::Stride(each.body.size as i64);
    let stride = each.from.stride().filter(|_| is_gather)?;
    match each.body.size {
        1 => kernel::<1>(stride),
        2 => kernel::<2>(stride),
        4 => kernel::<4>(stride),
        8 => kernel::<8>(stride),
        _ => None,
    }
}

fn kernel<const E: usize>(stride: i64) -> Option<Runnable> {
    match (stride / E as i64, stride % E as i64) {
        (2, 0) => Some(Runnable::new(NarrowStride::<E, 2>, Isa::Baseline)),
        (3, 0) => Some(Runnable::new(NarrowStride::<E, 3>, Isa::Baseline)),
        (4, 0) => Some(Runnable::new(NarrowStride::<E, 4>, Isa::Baseline)),
        _ => None,
    }
}

/// Gathers elements of `E` bytes that lie `K` elements apart.
struct NarrowStride<const E: usize, const K: usize>;

impl<const E: usize, const K: usize> Kernel for NarrowStride<E, K> {}

impl<const E: usize, const K: usize> Precompiled for NarrowStride<E, K> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        let per_vector = size_of::<uint8x16_t>() / E;
        // A load ends with the gap after its last element, so another element must follow.
        let picked = trips.count.saturating_sub(1) / per_vector * per_vector;
        let at = |trip: usize| pointers.offset((trip * K * E) as i64, (trip * E) as i64);
        // SAFETY: each load lies between two of the caller's elements, with no gap as long as a page.
        unsafe {
            (0..picked)
                .step_by(per_vector)
                .map(at)
                .for_each(|place| vst1q_u8(place.to, Self::pick(place.from)));
            (picked..trips.count).for_each(|trip| Exact::<E>.copy::<V>(at(trip), E));
        }
    }
}

impl<const E: usize, const K: usize> NarrowStride<E, K> {
    /// The gaps may be uninitialised or another thread's, so only assembly may load them.
    #[inline(always)]
    unsafe fn pick(from: *const u8) -> uint8x16_t {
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
        first
    }
}

impl<const E: usize, const K: usize> fmt::Display for NarrowStride<E, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "one element in {K} is wanted; picked out of whole vectors")
    }
}
