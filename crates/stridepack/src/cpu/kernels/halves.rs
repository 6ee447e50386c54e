//! Combines runs of `float16`, a block at a time in single precision.

use half::f16;

use super::arch::for_isa;
use super::arithmetic::{ConstOp, Operation};
use super::conversions::BLOCK;
use super::runs::{Runs, RunsCode};
use super::vector::Vector;
use crate::config::Isa;
use crate::element::{Action, Op};
use crate::nest::Pointers;

/// A shorter remainder is faster one number at a time than padded to a block.
const LEAST_PADDED: usize = 4;

trait HalfOperation: Operation<f16> + Operation<f32> {}

impl<O: Operation<f16> + Operation<f32>> HalfOperation for O {}

/// `op` is defined for real numbers.
pub(super) fn combining_halves(op: Op, isa: Isa) -> RunsCode {
    match op {
        Op::Sum => compile::<ConstOp<{ Op::Sum as u8 }>>(isa),
        Op::Product => compile::<ConstOp<{ Op::Product as u8 }>>(isa),
        Op::Min => compile::<ConstOp<{ Op::Min as u8 }>>(isa),
        _ => compile::<ConstOp<{ Op::Max as u8 }>>(isa),
    }
}

fn compile<O: HalfOperation>(isa: Isa) -> RunsCode {
    for_isa!(isa if true, "Rust" fn<V, O: HalfOperation>(pointers: Pointers, runs: &Runs, _: &Action) {
        let Runs { len, count, strides: [from, to] } = *runs;
        for run in 0..count as i64 {
            let Pointers { from, to } = pointers.offset(run * from, run * to);
            combine::<O, V>(from.cast(), to.cast(), len / size_of::<f16>());
        }
    })
}

/// # Safety
/// The CPU has `V`, and both ends are valid for `count` numbers.
#[inline(always)]
unsafe fn combine<O: HalfOperation, V: Vector>(from: *const u16, to: *mut u16, count: usize) {
    // SAFETY: each block, and the rest, lies among the caller's numbers.
    unsafe {
        for at in (0..count).step_by(BLOCK) {
            let (from, to, len) = (from.add(at), to.add(at), BLOCK.min(count - at));
            if len == BLOCK {
                let (from, to) = (from.cast::<[u16; BLOCK]>(), to.cast::<[u16; BLOCK]>());
                if let Some(results) = by_hardware::<O, V>(&from.read_unaligned(), &to.read_unaligned()) {
                    to.write_unaligned(results);
                    continue;
                }
            } else if len >= LEAST_PADDED {
                let ([mut incoming, mut present], bytes) = ([[0; BLOCK]; 2], len * size_of::<f16>());
                incoming.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(from.cast(), bytes);
                present.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(to.cast(), bytes);
                if let Some(results) = by_hardware::<O, V>(&incoming, &present) {
                    to.cast::<u8>().copy_from_nonoverlapping(results.as_ptr().cast(), bytes);
                    continue;
                }
            }
            for (from, to) in
                (0..len).map(|index| (from.cast::<f16>().add(index), to.cast::<f16>().add(index)))
            {
                to.write_unaligned(O::apply(from.read_unaligned(), to.read_unaligned()));
            }
        }
    }
}

/// `None` without instructions for it, or if the block has a NaN or an infinite result.
#[inline(always)]
unsafe fn by_hardware<O: HalfOperation, V: Vector>(
    incoming: &[u16; BLOCK],
    present: &[u16; BLOCK],
) -> Option<[u16; BLOCK]> {
    // SAFETY: the caller has checked that the CPU has `V`.
    unsafe {
        let (incoming, mut results) = (V::widen_halves(incoming)?, V::widen_halves(present)?);
        for (result, incoming) in results.iter_mut().zip(incoming) {
            *result = O::apply(f32::from_bits(incoming), f32::from_bits(*result)).to_bits();
        }
        V::narrow_to_halves(&results)
    }
}
