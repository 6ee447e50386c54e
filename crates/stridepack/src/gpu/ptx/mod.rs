//! From problems to PTX. Nothing here needs a GPU.
//!
//! A move's stream is cut into units of up to 16 bytes, and neighbouring threads take neighbouring units. Each works
//! out its unit's address on both sides from its position alone, so one shape of kernel (`gather`) serves any move.
//! Three kinds take another shape: permutations (`tiles`), packs of narrow records (`records`), and scatters in which an
//! index repeats (`segments`).
//!
//! The text holds strides and sizes, but no table's contents, so an index list that changes keeps its kernel.

mod arithmetic;
mod cast;
mod choice;
mod code;
mod gather;
mod indices;
mod locator;
mod module;
mod moves;
mod operation;
mod records;
mod segments;
mod tiles;
mod tiling;
mod tuning;
mod values;
mod variant;

pub(super) use self::code::THREADS;
pub(super) use self::indices::{IndexCheck, IndexKind, List};
pub(super) use self::module::{Body, Grid, KERNEL, module};
pub(super) use self::moves::KernelMove;
pub(super) use self::operation::Operation;
pub(super) use self::variant::Variant;
