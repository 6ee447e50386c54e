//! Transposes: squares turned in registers, inside tiles whose cache lines are used whole on both sides.

use super::vector::{LANE, Vector};
use super::{Body, Call};
use crate::backend::mover::Ends;
use crate::backend::nest::{Shape, Transpose};

/// Elements of `E` bytes, `N` to a lane. Both sides of the matrix are at least `N` elements long.
pub(super) struct Transposed<const E: usize, const N: usize>;

impl<const E: usize, const N: usize> Body for Transposed<E, N> {
    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        const { assert!(E * N == LANE) };
        let Shape::Transpose(matrix) = call.kernel.nest.shape else { unreachable!("chosen for a transpose") };
        // SAFETY: a CPU has the halves of its vectors, and the one chosen fits the rows.
        unsafe {
            match matrix.rows as usize / N {
                lanes if lanes >= V::LANES => Self::tiles::<V>(call.ends, matrix),
                lanes if lanes >= V::Half::LANES => Self::tiles::<V::Half>(call.ends, matrix),
                _ => Self::tiles::<<V::Half as Vector>::Half>(call.ends, matrix),
            }
        }
    }
}

impl<const E: usize, const N: usize> Transposed<E, N> {
    /// Squares at the edges move back to fit, and so write some elements twice with the same value.
    #[inline(always)]
    unsafe fn tiles<V: Vector>(ends: Ends, matrix: Transpose) {
        let (rows, columns, height) = (matrix.rows as usize, matrix.columns as usize, N * V::LANES);
        let (from_pitch, to_pitch) = (matrix.from_pitch, matrix.to_pitch);
        let k = knobs();
        let (tile_rows, tile_columns) = ((k[0] as usize / E).max(height), (k[1] as usize / E).max(N));

        let at = |row: usize, column: usize| {
            let (row, column) = (row as i64, column as i64);
            ends.offset(row * from_pitch + column * E as i64, column * to_pitch + row * E as i64)
        };
        for top in (0..rows).step_by(tile_rows) {
            let bottom = rows.min(top + tile_rows);
            for left in (0..columns).step_by(tile_columns) {
                let right = columns.min(left + tile_columns);
                for row in (top..bottom).step_by(height) {
                    for column in (left..right).step_by(N) {
                        // SAFETY: the square lies inside the matrix.
                        unsafe {
                            Self::square::<V>(
                                at(row.min(rows - height), column.min(columns - N)),
                                from_pitch as isize,
                                to_pitch as isize,
                            )
                        };
                    }
                }
            }
        }
    }

    /// Turns `N` columns of `N × V::LANES` rows. Zipping row `i` with row `i + N / 2`, log₂ `N` times, transposes.
    #[inline(always)]
    unsafe fn square<V: Vector>(ends: Ends, from_pitch: isize, to_pitch: isize) {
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
                vector.store(ends.to.wrapping_offset(column as isize * to_pitch));
            }
        }
    }
}

fn knobs() -> [i64; 4] {
    use crate::backend::tuning::knob;
    static K: std::sync::OnceLock<[i64; 4]> = std::sync::OnceLock::new();
    *K.get_or_init(|| [knob("K_TR", 512), knob("K_TC", 128), knob("K_PT", 0), knob("K_PF", 0)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::kernels::arch::portable::Portable;

    fn check<const E: usize, const N: usize>() {
        let (rows, columns) = (37, 21);
        let from: Vec<u8> = std::iter::repeat_with({
            let mut rng = fastrand::Rng::with_seed(E as u64);
            move || rng.u8(..)
        })
        .take(rows * columns * E)
        .collect();
        let mut to = vec![0; from.len()];
        let (from_pitch, to_pitch) = ((columns * E) as i64, (rows * E) as i64);
        let matrix =
            Transpose { rows: rows as u64, columns: columns as u64, element: E as u64, from_pitch, to_pitch };
        // SAFETY: both buffers hold the whole matrix.
        unsafe {
            Transposed::<E, N>::tiles::<Portable>(Ends { from: from.as_ptr(), to: to.as_mut_ptr() }, matrix)
        };
        for (i, element) in to.chunks(E).enumerate() {
            assert_eq!(element, &from[(i % rows * columns + i / rows) * E..][..E]);
        }
    }

    #[test]
    fn the_portable_vector_transposes_every_element_size() {
        check::<1, 16>();
        check::<2, 8>();
        check::<4, 4>();
        check::<8, 2>();
        check::<16, 1>();
    }
}
