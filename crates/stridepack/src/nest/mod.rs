//! A plan with a direction: loops that have a stride or a table on the side read and on the side written.
//!
//! No position in a nest depends on what was moved before, so its loops may run in any order. The CPU's solvers and
//! the GPU's tiled kernel both start from a nest, and `reorder` is the one place that finds transposes.

mod builder;
mod cast;
mod direction;
mod interleaving;
mod paired;
mod permutation;
mod reorder;
mod strided;
mod tree;

pub(crate) use self::builder::NestBuilder;
pub(crate) use self::cast::cast_nest;
pub(crate) use self::direction::{Direction, Pointers};
pub(crate) use self::interleaving::Interleaving;
pub(crate) use self::paired::paired;
pub(crate) use self::permutation::Permutation;
pub(crate) use self::reorder::{Reordering, is_interleaved};
pub(crate) use self::strided::{Axes, SOURCE, TARGET};
pub(crate) use self::tree::{Addressing, Axis, Loop, Nest, NestKind, Part, Ragged, Segment, Transpose, hash};
