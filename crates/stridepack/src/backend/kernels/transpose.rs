//! Transposes one tile: squares turned in registers.

use super::arch::compiled;
use super::vector::{LANE, Vector};
use crate::backend::context::Ends;
use crate::backend::nest::Transpose;
use crate::backend::tuning::CACHE_LINE;
use crate::config::Isa;
use crate::element::Leaf;

const LINE: usize = CACHE_LINE as usize;

/// Matrices of one shape, `strides` apart on the side read and on the side written.
pub(super) struct Batch {
    pub matrix: Transpose,
    pub count: usize,
    pub strides: [i64; 2],
}

impl Batch {
    pub fn one(matrix: Transpose) -> Self {
        Self { matrix, count: 1, strides: [0, 0] }
    }
}

/// Something done to a batch, before it is given an instruction set.
pub(super) trait Operation {
    /// # Safety
    /// The CPU has `V`, the operation is for this element and leaf, no side is shorter than
    /// [`least_side`](Transpose::least_side), and every element is valid through `ends`.
    unsafe fn run<V: Vector>(ends: Ends, batch: &Batch);
}

pub(super) type Compiled = unsafe fn(Ends, &Batch);

/// The function that turns tiles of this matrix.
pub(super) fn turner(matrix: &Transpose, isa: Isa) -> Compiled {
    let compiled = match (matrix.element, matrix.leaf == Leaf::Copy) {
        (1, _) => compiled::<Turned<1, 16, false>>,
        (2, true) => compiled::<Turned<2, 8, false>>,
        (2, false) => compiled::<Turned<2, 8, true>>,
        (4, true) => compiled::<Turned<4, 4, false>>,
        (4, false) => compiled::<Turned<4, 4, true>>,
        (8, true) => compiled::<Turned<8, 2, false>>,
        (8, false) => compiled::<Turned<8, 2, true>>,
        (_, true) => compiled::<Turned<16, 1, false>>,
        (_, false) => compiled::<Turned<16, 1, true>>,
    };
    compiled(isa)
}

/// Elements of `E` bytes, `N` to a lane.
pub(super) struct Turned<const E: usize, const N: usize, const SWAP: bool>;

impl<const E: usize, const N: usize, const SWAP: bool> Operation for Turned<E, N, SWAP> {
    #[inline(always)]
    unsafe fn run<V: Vector>(ends: Ends, batch: &Batch) {
        const { assert!(E * N == LANE) };
        // SAFETY: a CPU has the halves of its vectors, and the one chosen fits the rows.
        unsafe {
            match batch.matrix.rows as usize / N {
                lanes if lanes >= V::LANES => Self::each::<V>(ends, batch),
                lanes if lanes >= V::Half::LANES => Self::each::<V::Half>(ends, batch),
                _ => Self::each::<<V::Half as Vector>::Half>(ends, batch),
            }
        }
    }
}

impl<const E: usize, const N: usize, const SWAP: bool> Turned<E, N, SWAP> {
    /// Columns are taken this many at a time.
    const WIDTH: usize = Transpose::least_side_for(E as u64) as usize;

    /// The last squares move back to fit, and so write some elements twice with the same value.
    #[inline(always)]
    unsafe fn each<V: Vector>(mut ends: Ends, &Batch { matrix, count, strides: [from, to] }: &Batch) {
        let (rows, height) = (matrix.rows as usize, N * V::LANES);
        let at = |ends: Ends, row: usize| ends.offset(row as i64 * matrix.from_pitch, (row * E) as i64);
        for _ in 0..count {
            let mut row = 0;
            // SAFETY: each band lies inside one of the caller's matrices.
            unsafe {
                // A line that is written whole at once cannot be evicted half done.
                while V::BYTES < LINE && row + LINE / E <= rows {
                    Self::band::<V>(at(ends, row), LINE / V::BYTES, &matrix);
                    row += LINE / E;
                }
                while row < rows {
                    Self::band::<V>(at(ends, row.min(rows - height)), 1, &matrix);
                    row += height;
                }
            }
            ends = ends.offset(from, to);
        }
    }

    /// Every column of as many rows as fill `vectors` vectors.
    #[inline(always)]
    unsafe fn band<V: Vector>(ends: Ends, vectors: usize, matrix: &Transpose) {
        let (&Transpose { from_pitch, to_pitch, .. }, unit) = (matrix, matrix.leaf.unit() as u8);
        let (last, mut column) = (matrix.columns as usize - Self::WIDTH, 0);
        loop {
            for square in 0..Self::WIDTH / N {
                let left = column + square * N;
                for vector in 0..vectors {
                    let top = vector * N * V::LANES;
                    let ends = ends.offset(
                        top as i64 * from_pitch + (left * E) as i64,
                        left as i64 * to_pitch + (top * E) as i64,
                    );
                    // SAFETY: the square lies inside the caller's band.
                    unsafe { Self::square::<V>(ends, from_pitch as isize, to_pitch as isize, unit) };
                }
            }
            if column == last {
                break;
            }
            column = last.min(column + Self::WIDTH);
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
