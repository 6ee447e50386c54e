//! Whether a call is faster converted. One estimate decides, and timing corrects it. Times are in nanoseconds.

mod choice;
mod estimate;
mod race;
mod reading;
mod table;

pub use self::choice::{Choice, Data, choose, is_known_to_gain};
pub use self::reading::{is_worth_reading, spend_on_reading};
pub use self::table::Route;
