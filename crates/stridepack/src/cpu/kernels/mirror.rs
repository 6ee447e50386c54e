//! Transposes a square matrix in place, by exchanging small squares across its diagonal in registers.

use super::arch::for_isa;
use super::vector::{LANE, Vector, transpose_lanes};
use crate::config::Isa;

/// The rows that are exchanged with their columns before the next. Their cache lines stay in the first cache meanwhile.
const BAND: usize = 32;

/// Takes the first element, the elements along a side, and the bytes from one row to the next.
///
/// # Safety
/// Every element of the matrix can be read and written.
pub(crate) type MirrorFunction = unsafe fn(*mut u8, usize, isize);

pub(crate) fn mirror_function(element: u64, isa: Isa) -> Option<MirrorFunction> {
    Some(match element {
        1 => compile::<Elements<1, 16>>(isa),
        2 => compile::<Elements<2, 8>>(isa),
        4 => compile::<Elements<4, 4>>(isa),
        8 => compile::<Elements<8, 2>>(isa),
        16 => compile::<Elements<16, 1>>(isa),
        _ => return None,
    })
}

trait Mirror {
    /// # Safety
    /// The CPU has `V`, which has one lane or two, and the rest is as for [`MirrorFunction`].
    unsafe fn run<V: Vector>(matrix: *mut u8, side: usize, pitch: isize);
}

fn compile<M: Mirror>(isa: Isa) -> MirrorFunction {
    for_isa!(isa if true, "Rust" fn<V, M: Mirror>(matrix: *mut u8, side: usize, pitch: isize) {
        if V::LANES > 2 { M::run::<<V as Vector>::Half>(matrix, side, pitch) } else { M::run::<V>(matrix, side, pitch) }
    })
}

/// Of `E` bytes, `N` to a lane.
struct Elements<const E: usize, const N: usize>;

impl<const E: usize, const N: usize> Mirror for Elements<E, N> {
    #[inline(always)]
    unsafe fn run<V: Vector>(matrix: *mut u8, side: usize, pitch: isize) {
        const { assert!(E * N == LANE) };
        let (step, at) = (N * V::LANES, |row: usize, column: usize| {
            matrix.wrapping_offset(row as isize * pitch).wrapping_add(column * E)
        });
        let whole = side / step * step;
        // SAFETY: each square, and each element past the last of them, lies in the caller's matrix.
        unsafe {
            for band in (0..whole).step_by(BAND) {
                for left in (band..whole).step_by(step) {
                    for top in (band..(band + BAND).min(left + step)).step_by(step) {
                        Self::exchange::<V>([at(top, left), at(left, top)], pitch);
                    }
                }
            }
            for row in 0..side {
                for column in whole.max(row + 1)..side {
                    std::ptr::swap(
                        at(row, column).cast::<[std::mem::MaybeUninit<u8>; E]>(),
                        at(column, row).cast(),
                    );
                }
            }
        }
    }
}

impl<const E: usize, const N: usize> Elements<E, N> {
    /// Each square gets the other's transpose. They may be the same one.
    #[inline(always)]
    unsafe fn exchange<V: Vector>(squares: [*mut u8; 2], pitch: isize) {
        // SAFETY: the caller vouches for both squares, and both are read before either is written.
        unsafe {
            let turned = [Self::turned::<V>(squares[1], pitch), Self::turned::<V>(squares[0], pitch)];
            for (square, groups) in squares.into_iter().zip(&turned) {
                for (group, rows) in groups.iter().enumerate().take(V::LANES) {
                    for (row, vector) in rows.iter().enumerate() {
                        vector.store(square.offset((group * N + row) as isize * pitch));
                    }
                }
            }
        }
    }

    /// The rows of a square's transpose, `N` for each lane of a vector.
    #[inline(always)]
    unsafe fn turned<V: Vector>(square: *const u8, pitch: isize) -> [[V; N]; 2] {
        // SAFETY: the caller vouches for the square.
        unsafe {
            let mut groups = [[V::load(square); N]; 2];
            for (group, rows) in groups.iter_mut().enumerate().take(V::LANES) {
                for (row, vector) in rows.iter_mut().enumerate() {
                    *vector = V::load_lanes(
                        square.offset(row as isize * pitch).add(group * LANE),
                        N as isize * pitch,
                    );
                }
                *rows = transpose_lanes::<V, E, N>(*rows);
            }
            groups
        }
    }
}
