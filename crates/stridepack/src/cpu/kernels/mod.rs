//! The building blocks of precompiled kernels. Each is written once, over the [`Vector`] trait.

mod arch;
mod arithmetic;
mod copiers;
mod elementwise;
mod offsets;
mod ragged;
#[cfg(test)]
mod tests;
mod tile;
mod transpose;
mod vector;

pub(super) use self::arch::{for_isa, prefetch, vectors};
pub(super) use self::copiers::{ByLength, Copier, Exact, LONGEST_FIXED, Memcpy, Pair, Streamed, VectorLoop};
pub(crate) use self::elementwise::Elementwise;
pub(super) use self::elementwise::Runs;
pub(super) use self::offsets::{Cursor, Indexed, Offsets, Strided};
pub(super) use self::ragged::each_block;
pub(super) use self::tile::{Tile, TileFunction, tile_function};
pub(super) use self::transpose::{Batch, BatchFunction, can_transpose, column_writer, least_side, turner};
pub(super) use self::vector::Vector;
