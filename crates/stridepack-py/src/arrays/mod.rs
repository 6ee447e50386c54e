//! The fast paths of the functions that stand in for NumPy's. Each says whether it did the job; if not, it has left its
//! sources unchanged, and its caller in the Python package falls back to NumPy.

mod copy;
mod errstate;
mod indexed;
mod join;
mod on_gpu;
mod plain;
mod records;
mod whole;

pub use self::errstate::take_flags;
pub use self::indexed::{add_rows, take_rows};
pub use self::join::{copy_side_by_side, fill_fields, stack_last};
pub use self::on_gpu::copy_on_gpu;
pub use self::plain::{Array, indices_at};
pub use self::whole::{copy_array, copy_masked, to_contiguous};
