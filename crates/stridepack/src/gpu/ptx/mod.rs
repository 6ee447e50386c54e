//! From problems to PTX. Nothing here needs a GPU.
//!
//! A move's stream is cut into units of up to 16 bytes, and neighbouring threads take neighbouring units. Each works
//! out its unit's address on both sides from its position alone, so one shape of kernel (`gather`) serves packs,
//! unpacks, ranges and copies. A permutation, where that would scatter one side, takes the other shape (`tiles`).
//!
//! The text holds strides and sizes, but no table's contents, so an index list that changes keeps its kernel.

mod code;
mod gather;
mod locator;
mod module;
mod moves;
mod tiles;
mod tiling;
mod values;

pub(super) use self::code::THREADS;
pub(super) use self::module::{Body, Grid, KERNEL, module};
pub(super) use self::moves::{KernelMove, Variant};
pub(super) use self::values::Scalar;
