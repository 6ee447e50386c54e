//! Transposes: squares turned in registers, inside tiles whose cache lines are used whole on both sides.

use std::ops::Range;

use super::vector::{LANE, Vector};
use super::{Body, Call};
use crate::backend::context::Ends;
use crate::backend::nest::Transpose;
use crate::backend::tuning::{CACHE_LINE, FEW_SETS_STRIDE};

const LINE: usize = CACHE_LINE as usize;

/// Columns are taken at least this many at a time, to spread the cost of the loop.
const LEAST_COLUMNS: usize = 4;

/// Elements of `E` bytes, `N` to a lane. Both sides of the matrix are at least `N` and four elements long.
/// The nest is the transpose, or a strided loop over it.
pub(super) struct Transposed<const E: usize, const N: usize, const SWAP: bool>;

impl<const E: usize, const N: usize, const SWAP: bool> Body for Transposed<E, N, SWAP> {
    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        const { assert!(E * N == LANE) };
        let (matrix, batch) = call.kernel.nest.as_transposes().expect("chosen for transposes");
        // SAFETY: a CPU has the halves of its vectors, and the one chosen fits the rows.
        unsafe {
            match matrix.rows as usize / N {
                lanes if lanes >= V::LANES => Self::batch::<V>(call.ends, call.trips, batch, matrix),
                lanes if lanes >= V::Half::LANES => {
                    Self::batch::<V::Half>(call.ends, call.trips, batch, matrix)
                }
                _ => Self::batch::<<V::Half as Vector>::Half>(call.ends, call.trips, batch, matrix),
            }
        }
    }
}

impl<const E: usize, const N: usize, const SWAP: bool> Transposed<E, N, SWAP> {
    const WIDTH: usize = if N > LEAST_COLUMNS { N } else { LEAST_COLUMNS };

    #[inline(always)]
    pub(super) unsafe fn batch<V: Vector>(
        mut ends: Ends,
        count: usize,
        [from, to]: [i64; 2],
        matrix: Transpose,
    ) {
        let (rows, columns) = (matrix.rows as usize, matrix.columns as usize);
        // Where the pitch sends every line written to the same few cache sets, few may be open at once.
        let (tile_rows, tile_columns) = match matrix.to_pitch % FEW_SETS_STRIDE {
            0 => (rows, LINE / E),
            _ => (8 * LINE / E, (2 * LINE / E).max(16)),
        };
        for _ in 0..count {
            // SAFETY: the tiles lie inside one of the caller's matrices.
            unsafe {
                if rows <= tile_rows && columns <= tile_columns {
                    Self::tile::<V>(ends, 0..rows, 0..columns, matrix);
                } else {
                    for top in (0..rows).step_by(tile_rows) {
                        for left in (0..columns).step_by(tile_columns) {
                            Self::tile::<V>(
                                ends,
                                top..rows.min(top + tile_rows),
                                left..columns.min(left + tile_columns),
                                matrix,
                            );
                        }
                    }
                }
            }
            ends = ends.offset(from, to);
        }
    }

    /// The last squares move back to fit, and so write some elements twice with the same value.
    #[inline(always)]
    unsafe fn tile<V: Vector>(ends: Ends, rows: Range<usize>, columns: Range<usize>, matrix: Transpose) {
        let (Transpose { from_pitch, to_pitch, .. }, height) = (matrix, N * V::LANES);
        let unit = matrix.leaf.unit() as u8;
        let along = |ends: Ends, columns: usize| ends.offset((columns * E) as i64, columns as i64 * to_pitch);
        let (last_row, last_column) = (rows.end - height, columns.end - Self::WIDTH);
        let mut row = rows.start;
        loop {
            row = row.min(last_row);
            let (start, mut column) = (ends.offset(row as i64 * from_pitch, (row * E) as i64), columns.start);
            loop {
                column = column.min(last_column);
                for square in 0..Self::WIDTH / N {
                    // SAFETY: the square lies inside the matrix.
                    unsafe {
                        Self::square::<V>(
                            along(start, column + square * N),
                            from_pitch as isize,
                            to_pitch as isize,
                            unit,
                        )
                    };
                }
                if column == last_column {
                    break;
                }
                column += Self::WIDTH;
            }
            if row == last_row {
                break;
            }
            row += height;
        }
    }

    /// Turns `N` columns of `N × V::LANES` rows. Zipping row `i` with row `i + N / 2`, log₂ `N` times, transposes.
    #[inline(always)]
    unsafe fn square<V: Vector>(ends: Ends, from_pitch: isize, to_pitch: isize, unit: u8) {
        // SAFETY: the caller vouches for the CPU and for the square.
        unsafe {
            let mut vectors = [V::load_lanes(ends.from, from_pitch.wrapping_mul(N as isize)); N];
            for (row, vector) in vectors.iter_mut().enumerate().skip(1) {
                *vector = V::load_lanes(
                    ends.from.wrapping_offset(row as isize * from_pitch),
                    from_pitch.wrapping_mul(N as isize),
                );
            }
            for _ in 0..N.ilog2() {
                let before = vectors;
                for i in 0..N / 2 {
                    (vectors[2 * i], vectors[2 * i + 1]) = before[i].zip::<E>(before[i + N / 2]);
                }
            }
            for (column, vector) in vectors.into_iter().enumerate() {
                let vector = if SWAP { vector.swap(unit) } else { vector };
                vector.store(ends.to.wrapping_offset(column as isize * to_pitch));
            }
        }
    }
}
