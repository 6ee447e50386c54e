//! Copies the elements of a row that a mask chooses.
//!
//! The others may be another thread's, so they are never stored, not even with their own value.

use super::arch::vectors::Baseline;
use super::arch::{for_isa, prefetch};
use super::copiers::{ByLength, Copier, Exact, Pair};
use super::vector::Vector;
use crate::config::Isa;
use crate::nest::Pointers;

/// The elements whose flags make one word of bits.
const GROUP: usize = u64::BITS as usize;

/// The elements whose positions fit a byte.
const STRETCH: usize = 256;

pub(crate) struct MaskedRow {
    pub count: usize,
    /// The bytes in an element.
    pub len: usize,
    /// From one element to the next in the source, in the target and in the mask.
    pub strides: [i64; 3],
}

/// # Safety
/// The function was made for the row's elements. The row is valid in the mask and on both sides, which are all apart.
pub(crate) type MaskedRowFunction = unsafe fn(Pointers, *const u8, &MaskedRow);

pub(crate) fn masked_row_function(len: usize, isa: Isa) -> MaskedRowFunction {
    let compiled = match len {
        1 => compile::<Exact<1>>,
        2 => compile::<Exact<2>>,
        3 => compile::<Pair<2>>,
        4 => compile::<Exact<4>>,
        5..8 => compile::<Pair<4>>,
        8 => compile::<Exact<8>>,
        9..=16 => compile::<Pair<8>>,
        _ => compile::<AnyLength>,
    };
    compiled(isa)
}

fn compile<C: Chooser>(isa: Isa) -> MaskedRowFunction {
    for_isa!(isa if true, "Rust" fn<V, C: Chooser>(pointers: Pointers, mask: *const u8, row: &MaskedRow) {
        let MaskedRow { count, len, strides: [from, to, along_mask] } = *row;
        let is_dense = [from, to] == [len as i64; 2];
        let done = if is_dense && along_mask == 1 { dense_groups::<V, C>(pointers, mask, row) } else { 0 };
        for start in (done..count).step_by(STRETCH) {
            let stretch = pointers.offset(start as i64 * from, start as i64 * to);
            let mut chosen = Positions { list: [0; STRETCH + 8], len: 0 };
            for first in (0..STRETCH.min(count - start)).step_by(GROUP) {
                let flags = mask.wrapping_offset((start + first) as isize * along_mask as isize);
                let (group, count) = (stretch.offset(first as i64 * from, first as i64 * to), GROUP.min(count - start - first));
                let is_usual = along_mask == 1 && count == GROUP;
                match if is_usual { bits_of::<V>(flags, 1, GROUP) } else { bits_of::<Baseline>(flags, along_mask as isize, count) } {
                    0 => {}
                    u64::MAX if is_dense => ByLength::SHORT.copy::<V>(group, GROUP * len),
                    bits if is_dense && count == GROUP && C::by_masked_stores::<V>(group, bits) => {}
                    bits => chosen.append(first as u8, bits),
                }
            }
            match C::LEN.filter(|_| is_dense) {
                Some(len) => chosen.each(|at| C::one::<V>(stretch.offset(at * len, at * len), len as usize)),
                None => chosen.each(|at| C::one::<V>(stretch.offset(at * from, at * to), len)),
            }
        }
    })
}

/// Moves the row's whole groups, if the CPU has masked stores for them, and returns the elements done. For single bytes
/// this loop is several times as fast as the general one.
///
/// # Safety
/// As for a [`MaskedRowFunction`], and neither the row nor its mask has gaps.
#[inline(always)]
unsafe fn dense_groups<V: Vector, C: Chooser>(pointers: Pointers, mask: *const u8, row: &MaskedRow) -> usize {
    let (count, len) = (row.count / GROUP * GROUP, row.len as i64);
    for first in (0..count).step_by(GROUP) {
        let group = pointers.offset(first as i64 * len, first as i64 * len);
        // SAFETY: the group lies within the row.
        unsafe {
            let bits = bits_of::<V>(mask.add(first), 1, GROUP);
            if bits != 0 && !C::by_masked_stores::<V>(group, bits) {
                return first;
            }
        }
    }
    count
}

/// The chosen elements of a stretch. Listing them first leaves one branch to mispredict for all of them.
struct Positions {
    list: [u8; STRETCH + 8],
    len: usize,
}

impl Positions {
    /// For each byte, the positions of its bits that are set, and how many those are.
    const OF_BYTE: &[(u64, usize); 256] = &{
        let (mut table, mut byte) = ([(0, 0); 256], 1);
        while byte < 256 {
            let (higher, count) = table[byte & (byte - 1)];
            table[byte] = (higher << 8 | byte.trailing_zeros() as u64, count + 1);
            byte += 1;
        }
        table
    };

    #[inline(always)]
    fn append(&mut self, first: u8, bits: u64) {
        let (entries, mut len) = (bits.to_le_bytes().map(|byte| Self::OF_BYTE[usize::from(byte)]), self.len);
        for (index, (positions, count)) in (0..).zip(entries) {
            let positions = positions + u64::from_ne_bytes([first + 8 * index; 8]);
            self.list[len..][..8].copy_from_slice(&positions.to_le_bytes());
            len += count;
        }
        self.len = len;
    }

    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(i64)) {
        let (groups, rest) = self.list[..self.len].as_chunks::<16>();
        for &group in groups {
            // Load all the positions first, so that none of those loads waits on a store.
            let positions = u128::from_le_bytes(group);
            (0..16).for_each(|index| visit(i64::from((positions >> (8 * index)) as u8)));
        }
        rest.iter().for_each(|&position| visit(position.into()))
    }
}

/// A bit for each flag that is not zero, the first lowest.
#[inline(always)]
unsafe fn bits_of<V: Vector>(flags: *const u8, stride: isize, count: usize) -> u64 {
    let (vectors, mut bits) = (if stride == 1 { count / V::BYTES } else { 0 }, 0);
    // SAFETY: the caller vouches for `V` and the flags.
    unsafe {
        for at in (0..vectors).map(|vector| vector * V::BYTES) {
            bits |= V::load(flags.add(at)).nonzero_bytes() << at;
        }
        for index in V::BYTES * vectors..count {
            bits |= u64::from(flags.offset(index as isize * stride).read() != 0) << index;
        }
    }
    bits
}

/// Each method needs a CPU that has `V`, a length that the chooser is for, and elements that are valid on both sides.
trait Chooser {
    /// The length, if it is for only one.
    const LEN: Option<i64> = None;

    unsafe fn one<V: Vector>(pointers: Pointers, len: usize);

    /// Moves a whole group with no gaps, and returns true, if there is an instruction for that.
    #[inline(always)]
    unsafe fn by_masked_stores<V: Vector>(_: Pointers, _bits: u64) -> bool {
        false
    }
}

impl<const N: usize> Chooser for Exact<N> {
    const LEN: Option<i64> = Some(N as i64);

    #[inline(always)]
    unsafe fn one<V: Vector>(pointers: Pointers, len: usize) {
        // SAFETY: the caller guarantees that the CPU has `V`, that `len` suits this copier, and that both ends are
        // valid and apart.
        unsafe { Self.copy::<V>(pointers, len) }
    }

    #[inline(always)]
    unsafe fn by_masked_stores<V: Vector>(pointers: Pointers, bits: u64) -> bool {
        for at in (0..GROUP * N).step_by(V::BYTES) {
            // On Zen 5, a masked store that misses the caches is slow unless its line is prefetched.
            prefetch(pointers.to.wrapping_add(at));
            // SAFETY: the vector lies within the group.
            if !unsafe {
                V::load(pointers.from.add(at)).store_chosen::<N>(pointers.to.add(at), bits >> (at / N))
            } {
                return false;
            }
        }
        true
    }
}

impl<const N: usize> Chooser for Pair<N> {
    #[inline(always)]
    unsafe fn one<V: Vector>(pointers: Pointers, len: usize) {
        // SAFETY: the caller guarantees that the CPU has `V`, that `len` suits this copier, and that both ends are
        // valid and apart.
        unsafe { Self.copy::<V>(pointers, len) }
    }
}

struct AnyLength;

impl Chooser for AnyLength {
    #[inline(always)]
    unsafe fn one<V: Vector>(pointers: Pointers, len: usize) {
        // SAFETY: the caller guarantees that the CPU has `V`, that `len` suits this copier, and that both ends are
        // valid and apart.
        unsafe { ByLength::SHORT.copy::<V>(pointers, len) }
    }
}
