//! Code that stridepack's own crates share. It is not part of the public interface, and may change in any release.

pub use crate::committed::commit_piece;
pub use crate::datatype::mpi_export::{MpiArgument, MpiLibrary, build_mpi_datatype};
pub use crate::datatype::{StatedArray, default_count, holds, state_array};
pub use crate::element::Number;
pub use crate::element::float::{FloatFormat, sign_extend};
pub use crate::error::allocation::try_to_string;
pub use crate::memory::{Buffer, Element, Field, Record};
pub use crate::notation::{is_selection, parse_with_shape, select_from_array};
pub use crate::ops::{
    Action, Move, Moved, Operand, Overlap, Packed, Side, copy_where, interleave, strides_of,
};
pub use crate::plan::Strides;
pub use crate::planner::{FieldPair, RecordCast};
pub use crate::sys::environment::{named, variable};
pub use crate::sys::fork_safe::{ForkSafeGuard, ForkSafeMutex};
pub use crate::sys::pages::prefer_huge_pages;
pub use crate::view::{Lengths, View};
