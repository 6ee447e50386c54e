//! Decides whether a call is faster converted. A cost model gives an estimate, and timing corrects it. Times are in
//! nanoseconds.

mod calibration;
mod choice;
mod estimate;
mod read_backoff;
mod sharing;
mod table;

pub use self::choice::{Choice, DataAccess, Transfer, choose, is_known_to_gain, largest_of};
pub use self::read_backoff::{is_worth_reading, spend_on_reading};
pub use self::sharing::{SharingGain, fits_shared_memory, is_ready_to_share, lockstep, sharing_gain};
pub use self::table::Route;
