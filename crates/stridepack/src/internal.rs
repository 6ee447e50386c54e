//! Code that stridepack's own crates share. It is not part of the public interface, and may change in any release.

pub use crate::cpu::take_out_of_range;
pub use crate::fork_safe::{ForkSafeGuard, ForkSafeMutex};
pub use crate::mpi_export::{MpiArgument, MpiLibrary, build_mpi_datatype};
pub use crate::number::{FloatFormat, sign_extend};
