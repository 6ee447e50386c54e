//! Copies the elements of a strided array that a mask of the same shape chooses.

use super::in_place::each_place;
use crate::config::Isa;
use crate::cpu::{MaskedRow, masked_row_function};
use crate::nest::Pointers;

/// A length, and a stride in the source, in the target and in the mask.
pub(crate) type MaskedAxis = (u64, [i64; 3]);

/// # Safety
/// No axis is empty. All three arrays are valid from their first elements, and the target names no byte twice and none of
/// the others'.
pub(crate) unsafe fn run_masked(
    mut axes: Vec<MaskedAxis>,
    mut len: usize,
    pointers: Pointers,
    mask: *const u8,
    isa: Isa,
) {
    axes.retain(|&(count, _)| count > 1);
    axes.sort_by_key(|(_, strides)| strides[1].unsigned_abs());
    axes.dedup_by(|outer, inner| {
        let follows = inner.1.map(|stride| stride.wrapping_mul(inner.0 as i64)) == outer.1;
        inner.0 *= if follows { outer.0 } else { 1 };
        follows
    });
    // A run that shares one flag, such as a pixel, is one element.
    if axes.first().is_some_and(|&(_, strides)| strides == [len as i64, len as i64, 0]) {
        len *= axes.remove(0).0 as usize;
    }
    // Loop along the longer of the two densest axes, since the densest may be as short as a pixel's channels.
    if let [first, second, ..] = &mut axes[..]
        && first.0 < second.0.min(u64::from(u8::BITS))
    {
        std::mem::swap(first, second);
    }
    let (&(count, strides), outer) = axes.split_first().unwrap_or((&(1, [0; 3]), &[]));
    let (row, function) = (MaskedRow { count: count as usize, len, strides }, masked_row_function(len, isa));
    each_place(&outer.iter().map(|&(count, _)| count).collect::<Vec<_>>(), false, |place| {
        let offset =
            |side: usize| outer.iter().zip(place).map(|(axis, &index)| axis.1[side] * index as i64).sum();
        // SAFETY: this is a row of the caller's arrays.
        unsafe {
            function(pointers.offset(offset(0), offset(1)), mask.wrapping_offset(offset(2) as isize), &row)
        }
    });
}
