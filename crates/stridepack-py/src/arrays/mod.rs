//! The fast paths of the functions that stand in for NumPy's. Each says whether it did the job; if not, it has left its
//! sources unchanged, and its caller in the Python package falls back to NumPy.

mod copy;
mod errstate;
mod indexed;
mod interleave;
mod plain;

pub use self::copy::{copy_array, copy_side_by_side, to_contiguous};
pub use self::errstate::take_flags;
pub use self::indexed::{add_rows, take_rows};
pub use self::interleave::interleave_arrays;
pub use self::plain::{Array, is_plain};
