//! Converts integers between two sizes, as external32 does with `long`. Each run is one integer.

use std::marker::PhantomData;

use super::arch::for_isa;
use super::caster::note_out_of_range;
use super::runs::{Runs, RunsCode};
use crate::config::Isa;
use crate::element::{Action, Architecture, Format, FormatKind};
use crate::nest::Pointers;

/// `None` unless they are integers of 4 and 8 bytes. One that does not fit is truncated, and noted as out of range.
pub(super) fn resizing(from: Format, to: Format, isa: Isa) -> Option<RunsCode> {
    Some(match (from.kind, from.size, to.size) {
        (FormatKind::Signed, 8, 4) => compile::<Resized<i64, i32>>(isa),
        (FormatKind::Signed, 4, 8) => compile::<Resized<i32, i64>>(isa),
        (FormatKind::Unsigned, 8, 4) => compile::<Resized<u64, u32>>(isa),
        (FormatKind::Unsigned, 4, 8) => compile::<Resized<u32, u64>>(isa),
        _ => return None,
    })
}

trait Resize {
    const SIZES: [i64; 2];

    /// Gives the bits that were lost.
    ///
    /// # Safety
    /// Each end is valid for one integer.
    unsafe fn one(pointers: Pointers, swaps: [bool; 2]) -> u64;
}

struct Resized<F, T>(PhantomData<(F, T)>);

macro_rules! resized {
    ($($from:ty => $to:ty),*) => {$(
        impl Resize for Resized<$from, $to> {
            const SIZES: [i64; 2] = [size_of::<$from>() as i64, size_of::<$to>() as i64];

            #[inline(always)]
            unsafe fn one(pointers: Pointers, swaps: [bool; 2]) -> u64 {
                // SAFETY: the caller vouches for one integer on each side.
                unsafe {
                    let stored = pointers.from.cast::<$from>().read_unaligned();
                    let value = if swaps[0] { stored.swap_bytes() } else { stored };
                    let result = value as $to;
                    pointers.to.cast::<$to>().write_unaligned(if swaps[1] { result.swap_bytes() } else { result });
                    (value ^ result as $from) as u64
                }
            }
        }
    )*};
}

resized!(i64 => i32, i32 => i64, u64 => u32, u32 => u64);

fn compile<R: Resize>(isa: Isa) -> RunsCode {
    for_isa!(isa if true, "Rust" fn<V, R: Resize>(pointers: Pointers, runs: &Runs, action: &Action) {
        let Action::Convert { from, to } = *action else { unreachable!("chosen for a conversion") };
        let swaps = [from, to].map(|format| format.order != Architecture::NATIVE.byte_order);
        // With constant strides and swaps, the compiler vectorises the loop.
        let lost = match swaps {
            [true, false] if runs.strides == R::SIZES => each::<R>(pointers, runs.count, R::SIZES, [true, false]),
            [false, true] if runs.strides == R::SIZES => each::<R>(pointers, runs.count, R::SIZES, [false, true]),
            [false, false] if runs.strides == R::SIZES => each::<R>(pointers, runs.count, R::SIZES, [false; 2]),
            _ => each::<R>(pointers, runs.count, runs.strides, swaps),
        };
        if lost != 0 {
            note_out_of_range();
        }
    })
}

#[inline(always)]
unsafe fn each<R: Resize>(pointers: Pointers, count: usize, [from, to]: [i64; 2], swaps: [bool; 2]) -> u64 {
    let mut lost = 0;
    for index in 0..count as i64 {
        // SAFETY: the caller vouches for each of the integers.
        lost |= unsafe { R::one(pointers.offset(index * from, index * to), swaps) };
    }
    lost
}
