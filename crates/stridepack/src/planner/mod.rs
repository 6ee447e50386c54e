//! From a problem to the executors that solve it.
//!
//! Every operation states a [`Problem`]. The planner reduces it to tasks that a solver can take: whole items are one
//! task, a `range` of the stream is one for each level that it cuts, and `threads` cut a large problem into ranges. A
//! copy between two types is reduced by their `pairing`, and so is a `cast`. A cursor's `bookmark` carries one range on from the last.
//! Each task's executor is kept in its program's `cache`.
//!
//! Some moves need no plan: those between `strided` arrays, apart, `in_place` or `masked`, and between `records`.

mod band;
mod bookmark;
mod cache;
mod cast;
mod context;
mod in_place;
mod indexed;
mod masked;
mod pairing;
mod problem;
mod program;
mod range;
mod records;
pub(crate) mod reference;
mod run;
mod staged;
mod staging;
mod strided;
mod threads;

pub(crate) use self::bookmark::Bookmark;
pub(crate) use self::in_place::InPlace;
pub(crate) use self::indexed::run_indexed;
pub(crate) use self::masked::run_masked;
pub(crate) use self::pairing::{Pairing, Pairings};
pub(crate) use self::problem::{Endpoint, Hints, Items, Problem};
pub(crate) use self::program::Program;
pub use self::records::{FieldPair, RecordCast};
pub(crate) use self::run::{explain, run};
pub(crate) use self::staging::StagingBuffer;
pub(crate) use self::strided::{StridedCopy, StridedPair, interleave};
