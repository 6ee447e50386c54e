//! Transposes one tile of a permutation, whose rows and columns lie wherever two lists say.

use std::hint::black_box;
use std::mem::MaybeUninit;

use super::arch::{for_isa, has_shuffles};
use super::copiers::{ByLength, Copier, Exact, Pair};
use super::vector::{LANE, MOST_LANES, Vector, transpose_across_lanes, transpose_lanes};
use crate::config::Isa;
use crate::nest::Pointers;

/// Element `(row, column)` goes from `rows[row] + column × steps[0]` to `columns[column] + row × steps[1]`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Tile<'a> {
    pub rows: &'a [i64],
    pub columns: &'a [i64],
    pub element: usize,
    pub steps: [i64; 2],
}

/// # Safety
/// The function was made for the tile's element and steps. The tile is not empty, each of its elements is valid through
/// the pointers, and none is both read and written.
pub(in crate::cpu) type TileFunction = unsafe fn(Pointers, &Tile);

pub(in crate::cpu) fn tile_function(element: u64, steps: [i64; 2], isa: Isa) -> TileFunction {
    let is_dense = steps == [element as i64; 2];
    let compiled = match element {
        1 if is_dense => compile::<InRegisters<1, 16>>,
        2 if is_dense => compile::<InRegisters<2, 8>>,
        4 if is_dense => compile::<InRegisters<4, 4>>,
        8 if is_dense => compile::<InRegisters<8, 2>>,
        16 if is_dense => compile::<InRegisters<16, 1>>,
        3 if is_dense && has_shuffles(isa) => compile::<Triples>,
        3 if is_dense => compile::<Widened<4, 2>>,
        5..8 if is_dense => compile::<Widened<8, 4>>,
        9..16 if is_dense => compile::<Widened<16, 8>>,
        17..32 if is_dense => compile::<Widened<32, 16>>,
        1 => compile::<Exact<1>>,
        2 => compile::<Exact<2>>,
        4 => compile::<Exact<4>>,
        8 => compile::<Exact<8>>,
        16 => compile::<Exact<16>>,
        32 => compile::<Exact<32>>,
        33..=64 => compile::<Pair<32>>,
        _ => compile::<AnyLength>,
    };
    compiled(isa)
}

/// Whether [`tile_function`] transposes a tile of this size in registers, several elements at a time.
pub(in crate::cpu) fn is_turned_in_registers(
    element: u64,
    steps: [i64; 2],
    shorter_side: u64,
    isa: Isa,
) -> bool {
    steps == [element as i64; 2]
        && match element {
            1 | 2 | 4 | 8 => shorter_side * element >= LANE as u64,
            3 => shorter_side >= Triples::LEAST_SIDE as u64 && has_shuffles(isa),
            _ => false,
        }
}

pub(super) trait TileMethod {
    /// # Safety
    /// The CPU has `V`, and the rest is as for [`TileFunction`].
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile);
}

fn compile<M: TileMethod>(isa: Isa) -> TileFunction {
    for_isa!(isa if true, "Rust" fn<V, M: TileMethod>(pointers: Pointers, tile: &Tile) {
        M::turn::<V>(pointers, tile)
    })
}

/// One element at a time.
impl<C: Copier + Default> TileMethod for C {
    #[inline(always)]
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile) {
        // SAFETY: the caller guarantees that the CPU has `V`, and that the tile's elements are valid on both sides.
        unsafe { each_element::<V, C>(C::default(), pointers, tile) }
    }
}

struct AnyLength;

impl TileMethod for AnyLength {
    #[inline(always)]
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile) {
        // SAFETY: the caller guarantees that the CPU has `V`, and that the tile's elements are valid on both sides.
        unsafe { each_element::<V, _>(ByLength::SHORT, pointers, tile) }
    }
}

/// Each column's elements are written in the order of their rows.
#[inline(always)]
unsafe fn each_element<V: Vector, C: Copier>(copier: C, pointers: Pointers, tile: &Tile) {
    const ROWS_AT_ONCE: usize = 4;
    let (groups, rest) =
        if C::IS_SHORT { tile.rows.as_chunks::<ROWS_AT_ONCE>() } else { (&[][..], tile.rows) };
    let mut top = pointers;
    macro_rules! move_rows {
        ($starts:expr) => {{
            let (starts, &Tile { columns, element, steps: [across, down], .. }) = ($starts, tile);
            let mut left = top;
            for &column in columns {
                for (row, start) in (0..).zip(starts) {
                    // SAFETY: this is an element of the caller's tile.
                    unsafe { copier.copy::<V>(left.offset(start, column + row * down), element) };
                }
                left = left.offset(across, 0);
            }
            top = top.offset(0, starts.len() as i64 * down);
        }};
    }
    for &group in groups {
        move_rows!(group);
    }
    for &start in rest {
        move_rows!([start]);
    }
}

/// Elements of between `HALF` and `WIDE` bytes, with no gaps, each by one move of `WIDE`.
///
/// Such a move also reads from the next column, and writes to the next row, which is then written again. So the last
/// column and the last row take exact moves.
struct Widened<const WIDE: usize, const HALF: usize>;

impl<const WIDE: usize, const HALF: usize> TileMethod for Widened<WIDE, HALF> {
    #[inline(always)]
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile) {
        let (rows, last_row) = tile.rows.split_at(tile.rows.len() - 1);
        let (columns, last_column) = tile.columns.split_at(tile.columns.len() - 1);
        let [right, bottom] = [columns, rows].map(|before| (before.len() * tile.element) as i64);
        let edges = [
            (pointers.offset(right, 0), Tile { rows, columns: last_column, ..*tile }),
            (pointers.offset(0, bottom), Tile { rows: last_row, ..*tile }),
        ];
        // SAFETY: the three parts divide the caller's tile, and a wide move ends inside the next element.
        unsafe {
            each_element::<V, _>(Exact::<WIDE>, pointers, &Tile { rows, columns, ..*tile });
            for (pointers, edge) in edges {
                each_element::<V, _>(Pair::<HALF>, pointers, &edge);
            }
        }
    }
}

/// Gapless 3-byte elements. Four are widened to 32-bit words in one lane, transposed, and narrowed again.
pub(super) struct Triples;

impl TileMethod for Triples {
    #[inline(always)]
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile) {
        // SAFETY: a CPU that has `V` has its halves too, and the caller guarantees that the tile is valid.
        unsafe {
            match tile.rows.len().min(tile.columns.len()) {
                ..Self::LEAST_SIDE => Widened::<4, 2>::turn::<V>(pointers, tile),
                _ if V::LANES > 2 => Self::bands::<V::Half>(pointers, tile),
                _ => Self::bands::<V>(pointers, tile),
            }
        }
    }
}

impl Triples {
    const LEAST_SIDE: usize = 8;
    /// The bytes of four elements, which leave this many of a lane spare.
    const USED: usize = 12;
    const SPARE: usize = LANE - Self::USED;

    /// A lane's spare bytes are those of the next two elements. So the last columns are loaded from further back, and
    /// the last rows are stored exactly. Any other store is overwritten by the band below.
    #[inline(always)]
    unsafe fn bands<V: Vector>(pointers: Pointers, &Tile { rows, columns, .. }: &Tile) {
        let spreading = |lead: usize| std::array::from_fn(|at| (lead + at / 4 * 3 + (at % 4).min(2)) as u8);
        let closing = std::array::from_fn(|at| (at / 3 * 4 + at % 3).min(LANE - 1) as u8);
        // Hide the shuffle controls: given constants, the compiler would replace each shuffle by several others.
        let controls: [[u8; LANE]; 3] = black_box([spreading(0), spreading(Self::SPARE), closing]);
        let height = 4 * V::LANES;
        // SAFETY: each square lies inside the caller's tile, and so do the spare bytes that are touched.
        unsafe {
            let [spread, spread_from_behind, close] = [
                V::load_lanes(controls[0].as_ptr(), 0),
                V::load_lanes(controls[1].as_ptr(), 0),
                V::load_lanes(controls[2].as_ptr(), 0),
            ];
            for top in (0..rows.len()).step_by(height).map(|top| top.min(rows.len() - height)) {
                let (starts, is_last) = (&rows[top..][..height], top + height + 2 > rows.len());
                for left in (0..columns.len()).step_by(4).map(|left| left.min(columns.len() - 4)) {
                    let (lead, control) = if left + 6 > columns.len() {
                        (Self::SPARE, spread_from_behind)
                    } else {
                        (0, spread)
                    };
                    let corner = pointers.offset((3 * left - lead) as i64, 3 * top as i64);
                    let mut vectors = [control; 4];
                    for (row, vector) in vectors.iter_mut().enumerate() {
                        let pitch = (starts[row + height - 4] - starts[row]) as isize;
                        *vector = V::load_lanes(corner.offset(starts[row], 0).from, pitch).shuffle(control);
                    }
                    for (vector, &column) in
                        transpose_lanes::<V, 4, 4>(vectors).iter().zip(&columns[left..][..4])
                    {
                        let (vector, to) = (vector.shuffle(close), corner.offset(0, column).to);
                        for lane in 0..V::LANES {
                            match is_last && lane + 1 == V::LANES {
                                true => vector.store_lane(lane, to.add(lane * Self::USED), Self::USED),
                                false => vector.store_lane(lane, to.add(lane * Self::USED), LANE),
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Elements of `E` bytes, `N` to a lane, with no gaps, in squares that have a whole vector on each side. So with
/// AVX-512 each cache line is read once and written once, and no pitch makes rows evict one another.
pub(super) struct InRegisters<const E: usize, const N: usize>;

impl<const E: usize, const N: usize> TileMethod for InRegisters<E, N> {
    #[inline(always)]
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile) {
        const { assert!(E * N == LANE) };
        // SAFETY: a CPU has the halves of its vectors, and the one chosen fits the tile.
        unsafe {
            match tile.rows.len().min(tile.columns.len()) / N {
                lanes if lanes >= V::LANES => Self::squares::<V>(pointers, tile),
                lanes if lanes >= V::Half::LANES => Self::squares::<V::Half>(pointers, tile),
                0 => Exact::<E>::turn::<V>(pointers, tile),
                _ => Self::squares::<<V::Half as Vector>::Half>(pointers, tile),
            }
        }
    }
}

impl<const E: usize, const N: usize> InRegisters<E, N> {
    /// The last squares move back to fit, and so write some elements twice with the same value.
    #[inline(always)]
    unsafe fn squares<V: Vector>(pointers: Pointers, &Tile { rows, columns, .. }: &Tile) {
        let (side, mut top) = (N * V::LANES, 0);
        while top < rows.len() {
            top = top.min(rows.len() - side);
            let mut left = 0;
            while left < columns.len() {
                left = left.min(columns.len() - side);
                let corner = pointers.offset((left * E) as i64, (top * E) as i64);
                // SAFETY: the square lies inside the caller's tile.
                unsafe { Self::square::<V>(corner, &rows[top..][..side], &columns[left..][..side]) };
                left += side;
            }
            top += side;
        }
    }

    #[inline(always)]
    unsafe fn square<V: Vector>(pointers: Pointers, rows: &[i64], columns: &[i64]) {
        let mut groups = [MaybeUninit::<[V; N]>::uninit(); MOST_LANES];
        // SAFETY: the caller vouches for the square, and only the groups that were written are read.
        unsafe {
            for (group, rows) in groups.iter_mut().zip(rows.as_chunks::<N>().0) {
                let mut vectors = [V::load(pointers.offset(rows[0], 0).from); N];
                for row in 1..N {
                    vectors[row] = V::load(pointers.offset(rows[row], 0).from);
                }
                group.write(transpose_lanes::<V, E, N>(vectors));
            }
            for column in 0..N {
                let mut vectors = [groups[0].assume_init_ref()[column]; MOST_LANES];
                for lane in 1..V::LANES {
                    vectors[lane] = groups[lane].assume_init_ref()[column];
                }
                let vectors = transpose_across_lanes(vectors);
                for lane in 0..V::LANES {
                    vectors[lane].store(pointers.offset(0, columns[lane * N + column]).to);
                }
            }
        }
    }
}
