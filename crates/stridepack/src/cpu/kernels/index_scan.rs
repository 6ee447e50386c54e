//! Vector passes over indices that were given with a call: checking their range, and turning them into offsets.

use std::mem::MaybeUninit;

use super::arch::{for_isa, prefetch};
use crate::config::Isa;
use crate::memory::indices::{Indices, Outside, with_slice};
use crate::sys::hardware::CACHE_LINE;

pub(super) trait Index: Copy + Ord + 'static {
    const IS_SIGNED: bool;
    const GREATEST: u64;

    /// An unsigned index of 2⁶³ or more comes out negative.
    fn widened(self) -> i64;
}

macro_rules! index {
    ($($integer:ty),*) => {$(
        impl Index for $integer {
            const IS_SIGNED: bool = <$integer>::MIN != 0;
            const GREATEST: u64 = <$integer>::MAX as u64;

            #[inline(always)]
            fn widened(self) -> i64 {
                self as i64
            }
        }
    )*};
}

index!(i8, u8, i16, u16, i32, u32, i64, u64);

/// The position of the first index that names none of `count` items, which is below 2⁶³.
pub(crate) fn first_out_of_range(indices: Indices, count: u64, isa: Isa) -> Option<usize> {
    fn scanner<I: Index>(isa: Isa) -> unsafe fn(&[I], u64, u64) -> bool {
        for_isa!(isa if true, "Rust" fn<V, I: Index>(list: &[I], below: u64, count: u64) -> bool {
            if size_of::<I>() < 8 {
                let Some(&first) = list.first() else { return false };
                let (mut least, mut most) = (first, first);
                for &index in list {
                    least = if index < least { index } else { least };
                    most = if index > most { index } else { most };
                }
                return is_outside(least, below, count) | is_outside(most, below, count);
            }
            // AVX2 has no 64-bit minimum, so test signs: one of these two margins is negative if the index is out of
            // range.
            let margins = |index: i64| index.wrapping_add(below as i64) | (count as i64 - 1).wrapping_sub(index);
            list.iter().fold(0, |found, index| found | margins(index.widened())) < 0
        })
    }

    fn find<I: Index>(list: &[I], allows_negative: bool, count: u64, isa: Isa) -> Option<usize> {
        let below = if allows_negative && I::IS_SIGNED { count } else { 0 };
        if !I::IS_SIGNED && count > I::GREATEST {
            return None;
        }
        // SAFETY: settings only ever name an instruction set that the CPU has.
        if !unsafe { scanner(isa)(list, below, count) } {
            return None;
        }
        list.iter().position(|&index| is_outside(index, below, count))
    }

    if indices.outside == Outside::Clipped && count != 0 {
        return None;
    }
    with_slice!(indices.list, |list| find(list, indices.outside == Outside::CountsBack, count, isa))
}

/// Whether it is outside `-below..count`.
#[inline(always)]
fn is_outside<I: Index>(index: I, below: u64, count: u64) -> bool {
    (index.widened() as u64).wrapping_add(below) >= below + count
}

/// Fills `offsets` with those of the items that the indices from `first` on name, among `count` items that lie
/// `extent` apart. Past the end of the list it gives zeros.
///
/// Each index is clipped, even one that was checked. Another language's thread may have changed the list since, and that
/// must not lead outside the items.
pub(crate) fn list_offsets<'a>(
    indices: Indices,
    first: usize,
    (count, extent): (u64, i64),
    offsets: &'a mut [MaybeUninit<i64>],
    isa: Isa,
) -> &'a [i64] {
    type Lister<I> = unsafe fn(&[I], [i64; 3], &mut [MaybeUninit<i64>]);
    fn lister<I: Index>(isa: Isa) -> Lister<I> {
        for_isa!(isa if true, "Rust" fn<V, I: Index>(list: &[I], numbers: [i64; 3], offsets: &mut [MaybeUninit<i64>]) {
            let [added_to_negative, last, extent] = numbers;
            for (offset, index) in offsets.iter_mut().zip(list) {
                let index = index.widened();
                let item = if I::IS_SIGNED && index < 0 { (index + added_to_negative).max(0) } else { index };
                offset.write(((item as u64).min(last as u64) as i64).wrapping_mul(extent));
            }
            // Prefetch the indices by hand: the cache misses on the items would hide them from the hardware prefetcher.
            let next = list.as_ptr().wrapping_add(offsets.len()).cast::<u8>();
            (0..offsets.len() * size_of::<I>()).step_by(CACHE_LINE as usize).for_each(|at| prefetch(next.wrapping_add(at)));
        })
    }

    let numbers =
        [if indices.outside == Outside::Clipped { 0 } else { count as i64 }, count as i64 - 1, extent];
    // SAFETY: as in `first_out_of_range`.
    with_slice!(indices.list, |list| unsafe { lister(isa)(&list[first..], numbers, offsets) });
    let listed = offsets.len().min(indices.len() - first);
    offsets[listed..].fill(MaybeUninit::new(0));
    // SAFETY: every entry has now been written.
    unsafe { offsets.assume_init_ref() }
}
