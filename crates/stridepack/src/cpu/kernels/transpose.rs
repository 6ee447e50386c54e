//! Transposes one tile: squares turned in registers.

use super::arch::for_isa;
use super::copiers::{ByLength, Copier, Streamed};
use super::vector::{LANE, Vector, transpose_lanes};
use crate::config::Isa;
use crate::element::Action;
use crate::nest::{Pointers, Transpose};
use crate::sys::hardware::CACHE_LINE;

const LINE: usize = CACHE_LINE as usize;

/// The fewest rows and columns that can be transposed. A square in registers is 16 bytes on each side, and under four
/// elements would not repay the loop.
pub(in crate::cpu) const fn least_side(element: u64) -> u64 {
    if element < 4 { LANE as u64 / element } else { 4 }
}

/// Whether [`turner`] has a function for a matrix.
pub(in crate::cpu) fn can_transpose(matrix: &Transpose) -> bool {
    matrix.element.is_power_of_two()
        && matrix.element <= LANE as u64
        && matrix.steps == [matrix.element as i64; 2]
        && matrix.rows.min(matrix.columns) >= least_side(matrix.element)
        // The squares at the edges overlap their neighbours.
        && matrix.action.is_repeatable()
}

/// Matrices of one shape, `strides` apart on the side read and on the side written.
pub(in crate::cpu) struct Batch {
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
pub(super) trait BatchOperation {
    /// # Safety
    /// The CPU has `V`, the operation is for this element and action, no side is shorter than
    /// [`least_side`], and every element is valid through `pointers`.
    unsafe fn run<V: Vector>(pointers: Pointers, batch: &Batch);
}

pub(in crate::cpu) type BatchFunction = unsafe fn(Pointers, &Batch);

fn compile<O: BatchOperation>(isa: Isa) -> BatchFunction {
    for_isa!(isa if true, "Rust" fn<V, O: BatchOperation>(pointers: Pointers, batch: &Batch) { O::run::<V>(pointers, batch) })
}

/// The function that copies out a transposed tile, whose columns lie `from_pitch` apart.
pub(in crate::cpu) fn column_writer(is_streamed: bool, isa: Isa) -> BatchFunction {
    if is_streamed { compile::<Columns<true>>(isa) } else { compile::<Columns<false>>(isa) }
}

struct Columns<const IS_STREAMED: bool>;

impl<const IS_STREAMED: bool> BatchOperation for Columns<IS_STREAMED> {
    #[inline(always)]
    unsafe fn run<V: Vector>(pointers: Pointers, &Batch { matrix, .. }: &Batch) {
        let len = (matrix.rows * matrix.element) as usize;
        for column in 0..matrix.columns as i64 {
            let place = pointers.offset(column * matrix.from_pitch, column * matrix.to_pitch);
            // SAFETY: both copiers take any length, and the caller vouches for the column.
            unsafe {
                match IS_STREAMED {
                    true => Streamed.copy::<V>(place, len),
                    false => ByLength::SHORT.copy::<V>(place, len),
                }
            }
        }
    }
}

/// The function that transposes tiles of this matrix.
pub(in crate::cpu) fn turner(matrix: &Transpose, isa: Isa) -> BatchFunction {
    assert!(can_transpose(matrix));
    let compiled = match (matrix.element, matrix.action == Action::Copy) {
        (1, _) => compile::<Turned<1, 16, false>>,
        (2, true) => compile::<Turned<2, 8, false>>,
        (2, false) => compile::<Turned<2, 8, true>>,
        (4, true) => compile::<Turned<4, 4, false>>,
        (4, false) => compile::<Turned<4, 4, true>>,
        (8, true) => compile::<Turned<8, 2, false>>,
        (8, false) => compile::<Turned<8, 2, true>>,
        (_, true) => compile::<Turned<16, 1, false>>,
        (_, false) => compile::<Turned<16, 1, true>>,
    };
    compiled(isa)
}

/// Elements of `E` bytes, `N` to a lane.
pub(super) struct Turned<const E: usize, const N: usize, const SWAP: bool>;

impl<const E: usize, const N: usize, const SWAP: bool> BatchOperation for Turned<E, N, SWAP> {
    #[inline(always)]
    unsafe fn run<V: Vector>(pointers: Pointers, batch: &Batch) {
        const { assert!(E * N == LANE) };
        // SAFETY: a CPU has the halves of its vectors, and the one chosen fits the rows.
        unsafe {
            match batch.matrix.rows as usize / N {
                lanes if lanes >= V::LANES => Self::each::<V>(pointers, batch),
                lanes if lanes >= V::Half::LANES => Self::each::<V::Half>(pointers, batch),
                _ => Self::each::<<V::Half as Vector>::Half>(pointers, batch),
            }
        }
    }
}

impl<const E: usize, const N: usize, const SWAP: bool> Turned<E, N, SWAP> {
    /// Columns are taken this many at a time.
    const WIDTH: usize = least_side(E as u64) as usize;

    /// The last squares move back to fit, and so write some elements twice with the same value.
    #[inline(always)]
    unsafe fn each<V: Vector>(mut pointers: Pointers, &Batch { matrix, count, strides: [from, to] }: &Batch) {
        let (rows, height) = (matrix.rows as usize, N * V::LANES);
        let at = |pointers: Pointers, row: usize| {
            pointers.offset(row as i64 * matrix.from_pitch, (row * E) as i64)
        };
        for _ in 0..count {
            let mut row = 0;
            // SAFETY: each band lies inside one of the caller's matrices.
            unsafe {
                // Write whole cache lines at once, so that none is evicted half written.
                while V::BYTES < LINE && row + LINE / E <= rows {
                    Self::band::<V>(at(pointers, row), LINE / V::BYTES, &matrix);
                    row += LINE / E;
                }
                while row < rows {
                    Self::band::<V>(at(pointers, row.min(rows - height)), 1, &matrix);
                    row += height;
                }
            }
            pointers = pointers.offset(from, to);
        }
    }

    /// Transposes one band: all the columns, and as many rows as fill `vectors` vectors.
    #[inline(always)]
    unsafe fn band<V: Vector>(pointers: Pointers, vectors: usize, matrix: &Transpose) {
        let (&Transpose { from_pitch, to_pitch, .. }, unit) = (matrix, matrix.action.unit() as u8);
        let (last, mut column) = (matrix.columns as usize - Self::WIDTH, 0);
        loop {
            for square in 0..Self::WIDTH / N {
                let left = column + square * N;
                for vector in 0..vectors {
                    let top = vector * N * V::LANES;
                    let pointers = pointers.offset(
                        top as i64 * from_pitch + (left * E) as i64,
                        left as i64 * to_pitch + (top * E) as i64,
                    );
                    // SAFETY: the square lies inside the caller's band.
                    unsafe { Self::square::<V>(pointers, from_pitch as isize, to_pitch as isize, unit) };
                }
            }
            if column == last {
                break;
            }
            column = last.min(column + Self::WIDTH);
        }
    }

    /// Turns `N` columns of `N × V::LANES` rows.
    #[inline(always)]
    unsafe fn square<V: Vector>(pointers: Pointers, from_pitch: isize, to_pitch: isize, unit: u8) {
        // SAFETY: the caller vouches for the CPU and for the square.
        unsafe {
            let mut vectors = [V::load_lanes(pointers.from, from_pitch.wrapping_mul(N as isize)); N];
            for (row, vector) in vectors.iter_mut().enumerate().skip(1) {
                *vector = V::load_lanes(
                    pointers.from.wrapping_offset(row as isize * from_pitch),
                    from_pitch.wrapping_mul(N as isize),
                );
            }
            for (column, vector) in transpose_lanes::<V, E, N>(vectors).into_iter().enumerate() {
                let vector = if SWAP { vector.swap(unit) } else { vector };
                vector.store(pointers.to.wrapping_offset(column as isize * to_pitch));
            }
        }
    }
}
