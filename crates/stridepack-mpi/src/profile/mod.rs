//! Counts and times the calls on derived types, for `STRIDEPACK_REPORT` and `STRIDEPACK_PROFILE`.

mod comparison;
mod file;
mod outcome;
pub mod places;
mod python;
mod report;
mod stats;
mod timer;

pub use self::file::{write_at_end, write_at_start};
pub use self::outcome::{Reason, Role};
pub use self::report::print_report;
pub use self::stats::{TypeStats, notation, note_missed_sharing};
pub use self::timer::{Attribution, CallTimer};
