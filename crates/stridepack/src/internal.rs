//! Code that stridepack's own crates share. It is not part of the public interface, and may change in any release.

use crate::committed::Committed;
pub use crate::cpu::take_out_of_range;
use crate::datatype::Datatype;
pub use crate::fork_safe::{ForkSafeGuard, ForkSafeMutex};
pub use crate::mpi_export::{MpiArgument, MpiLibrary, build_mpi_datatype};
pub use crate::notation::{is_selection, parse_with_shape, select_from_array};
pub use crate::number::{FloatFormat, sign_extend};
pub use crate::plan::Strides;
use crate::planner::Items;

/// The displacement of the first byte that some items pack and the loops from there, if they are only strided loops.
pub fn strides_of(committed: &Committed, count: usize) -> Option<(i64, Strides)> {
    let program = &committed.0.bytes;
    Some((program.start, program.plan.strides(Items { program, count }.copies()?)?))
}

/// A number that no other living type has, unless it is a clone of this one.
#[inline]
pub fn identity_of(datatype: &Datatype) -> usize {
    datatype.identity()
}
