//! The building blocks of precompiled kernels. Each is written once, over the [`Vector`] trait.

mod arch;
mod arithmetic;
mod caster;
mod conversions;
mod copiers;
mod elementwise;
mod halves;
mod index_scan;
mod interleave;
mod lookup;
mod masked;
mod mirror;
mod offsets;
mod ragged;
mod resizing;
mod rows;
mod runs;
mod scaler;
#[cfg(test)]
mod tests;
mod tile;
mod transpose;
mod vector;

pub(super) use self::arch::{for_isa, has_shuffles, prefetch, vectors};
pub(crate) use self::caster::{Caster, note_out_of_range, take_out_of_range};
pub(super) use self::copiers::{ByLength, Copier, Exact, LONGEST_FIXED, Memcpy, Pair, Streamed, VectorLoop};
pub(crate) use self::elementwise::Elementwise;
pub(crate) use self::index_scan::{first_out_of_range, list_offsets};
pub(super) use self::interleave::Interleaver;
pub(crate) use self::lookup::Lookup;
pub(crate) use self::masked::{MaskedRow, masked_row_function};
pub(crate) use self::mirror::mirror_function;
pub(super) use self::offsets::{Cursor, Indexed, Offsets, Strided};
pub(super) use self::ragged::each_block;
pub(crate) use self::rows::{Rows, row_function};
pub(super) use self::runs::Runs;
pub(crate) use self::scaler::{current_scaling, set_scaling};
pub(super) use self::tile::{Tile, TileFunction, is_turned_in_registers, tile_function};
pub(super) use self::transpose::{Batch, BatchFunction, can_transpose, column_writer, least_side, turner};
pub(super) use self::vector::{LANE, Vector};
