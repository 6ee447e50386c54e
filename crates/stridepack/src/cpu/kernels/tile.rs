//! Transposes one tile of a permutation, whose rows and columns lie wherever two lists say.

use super::arch::for_isa;
use super::copiers::{ByLength, Copier, Exact, Pair};
use super::prefetch::Prefetcher;
use super::vector::{LANE, Vector, transpose_lanes};
use crate::config::Isa;
use crate::hardware::CACHE_LINE;
use crate::nest::Pointers;

/// Element `(row, column)` goes from `rows[row] + column × steps[0]` to `columns[column] + row × steps[1]`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Tile<'a> {
    pub rows: &'a [i64],
    pub columns: &'a [i64],
    pub element: usize,
    pub steps: [i64; 2],
}

/// It is one phase of the prefetcher.
///
/// # Safety
/// The function was made for the tile's element and steps. The tile is not empty, each of its elements is valid through
/// the pointers, and none is both read and written.
pub(in crate::cpu) type TileFunction = unsafe fn(Pointers, &Tile, &mut Prefetcher);

pub(in crate::cpu) fn tile_function(element: u64, steps: [i64; 2], isa: Isa) -> TileFunction {
    let is_dense = steps == [element as i64; 2];
    let compiled = match element {
        1 if is_dense => compile::<InRegisters<1, 16>>,
        2 if is_dense => compile::<InRegisters<2, 8>>,
        4 if is_dense => compile::<InRegisters<4, 4>>,
        8 if is_dense => compile::<InRegisters<8, 2>>,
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

pub(super) trait TileMethod {
    /// # Safety
    /// The CPU has `V`, and the rest is as for [`TileFunction`].
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile, next: &mut Prefetcher);
}

fn compile<M: TileMethod>(isa: Isa) -> TileFunction {
    for_isa!(isa if true, "Rust" fn<M: TileMethod, V>(pointers: Pointers, tile: &Tile, next: &mut Prefetcher) {
        M::turn::<V>(pointers, tile, next)
    })
}

/// One element at a time.
impl<C: Copier + Default> TileMethod for C {
    #[inline(always)]
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile, next: &mut Prefetcher) {
        // SAFETY: the caller's duty.
        unsafe { each_element::<V, C>(C::default(), pointers, tile, next) }
    }
}

struct AnyLength;

impl TileMethod for AnyLength {
    #[inline(always)]
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile, next: &mut Prefetcher) {
        // SAFETY: the caller's duty.
        unsafe { each_element::<V, _>(ByLength { memcpy_from: u64::MAX }, pointers, tile, next) }
    }
}

/// Each column's elements are written in the order of their rows.
#[inline(always)]
unsafe fn each_element<V: Vector, C: Copier>(
    copier: C,
    pointers: Pointers,
    tile: &Tile,
    next: &mut Prefetcher,
) {
    const ROWS_AT_ONCE: usize = 4;
    let (groups, rest) =
        if C::IS_SHORT { tile.rows.as_chunks::<ROWS_AT_ONCE>() } else { (&[][..], tile.rows) };
    let columns_per_step = (2 * CACHE_LINE as usize / tile.element).clamp(1, 16);
    let mut ahead =
        next.for_phase((groups.len() + rest.len()) * tile.columns.len().div_ceil(columns_per_step));
    let mut top = pointers;
    macro_rules! move_rows {
        ($starts:expr) => {{
            let (starts, &Tile { columns, element, steps: [across, down], .. }) = ($starts, tile);
            let mut left = top;
            for columns in columns.chunks(columns_per_step) {
                ahead.step();
                for &column in columns {
                    for (row, start) in (0..).zip(starts) {
                        // SAFETY: this is an element of the caller's tile.
                        unsafe { copier.copy::<V>(left.offset(start, column + row * down), element) };
                    }
                    left = left.offset(across, 0);
                }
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
    *next = ahead;
}

/// Elements of between `HALF` and `WIDE` bytes, with no gaps, each by one move of `WIDE`.
///
/// Such a move also reads from the next column, and writes to the next row, which is then written again. So the last
/// column and the last row take exact moves.
struct Widened<const WIDE: usize, const HALF: usize>;

impl<const WIDE: usize, const HALF: usize> TileMethod for Widened<WIDE, HALF> {
    #[inline(always)]
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile, next: &mut Prefetcher) {
        let (rows, last_row) = tile.rows.split_at(tile.rows.len() - 1);
        let (columns, last_column) = tile.columns.split_at(tile.columns.len() - 1);
        let [right, bottom] = [columns, rows].map(|before| (before.len() * tile.element) as i64);
        let edges = [
            (pointers.offset(right, 0), Tile { rows, columns: last_column, ..*tile }),
            (pointers.offset(0, bottom), Tile { rows: last_row, ..*tile }),
        ];
        // SAFETY: the three parts divide the caller's tile, and a wide move ends inside the next element.
        unsafe {
            each_element::<V, _>(Exact::<WIDE>, pointers, &Tile { rows, columns, ..*tile }, next);
            for (pointers, edge) in edges {
                each_element::<V, _>(Pair::<HALF>, pointers, &edge, &mut Prefetcher::idle());
            }
        }
    }
}

/// Elements of `E` bytes, `N` to a lane, with no gaps. Only `N` rows are read at once, so they stay in the first cache
/// at any pitch.
pub(super) struct InRegisters<const E: usize, const N: usize>;

impl<const E: usize, const N: usize> TileMethod for InRegisters<E, N> {
    #[inline(always)]
    unsafe fn turn<V: Vector>(pointers: Pointers, tile: &Tile, next: &mut Prefetcher) {
        const { assert!(E * N == LANE) };
        // SAFETY: a CPU has the halves of its vectors, and the one chosen fits the tile.
        unsafe {
            match tile.columns.len() / N {
                lanes if lanes == 0 || tile.rows.len() < N => Exact::<E>::turn::<V>(pointers, tile, next),
                lanes if lanes >= V::LANES => Self::squares::<V>(pointers, tile, next),
                lanes if lanes >= V::Half::LANES => Self::squares::<V::Half>(pointers, tile, next),
                _ => Self::squares::<<V::Half as Vector>::Half>(pointers, tile, next),
            }
        }
    }
}

impl<const E: usize, const N: usize> InRegisters<E, N> {
    /// The last squares move back to fit, and so write some elements twice with the same value.
    #[inline(always)]
    unsafe fn squares<V: Vector>(
        pointers: Pointers,
        &Tile { rows, columns, .. }: &Tile,
        next: &mut Prefetcher,
    ) {
        let (last_top, last_left) = (rows.len() - N, columns.len() - N * V::LANES);
        let mut ahead = next.for_phase(rows.len().div_ceil(N) * columns.len().div_ceil(N * V::LANES));
        for top in (0..rows.len()).step_by(N).map(|top| top.min(last_top)) {
            let starts: [_; N] = std::array::from_fn(|row| pointers.offset(rows[top + row], 0).from);
            let (to, mut left) = (pointers.to.wrapping_add(top * E), 0);
            loop {
                ahead.step();
                // SAFETY: the squares lie inside the caller's tile, so `columns` has their entries.
                unsafe {
                    let mut vectors = [V::load(starts[0].add(left * E)); N];
                    for row in 1..N {
                        vectors[row] = V::load(starts[row].add(left * E));
                    }
                    for (column, vector) in transpose_lanes::<V, E, N>(vectors).into_iter().enumerate() {
                        let offset = |lane: usize| *columns.get_unchecked(left + lane * N + column);
                        vector.store_lanes(|lane| to.wrapping_offset(offset(lane) as isize));
                    }
                }
                if left == last_left {
                    break;
                }
                left = last_left.min(left + N * V::LANES);
            }
        }
        *next = ahead;
    }
}
