//! Counts and times the calls on derived types, for `STRIDEPACK_REPORT` and `STRIDEPACK_PROFILE`.

mod file;
pub mod forcing;
mod meter;
mod outcome;
mod report;
mod rows;

pub use self::file::{write_at_end, write_at_start};
pub use self::meter::{Bill, Meter};
pub use self::outcome::{Reason, Role};
pub use self::report::print_report;
pub use self::rows::{Row, notation};
