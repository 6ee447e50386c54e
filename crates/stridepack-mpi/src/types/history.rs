//! What has been learnt of a layout from its calls. The `cost` layer writes and reads it. Times are nanoseconds.

use std::sync::atomic::{AtomicU32, AtomicUsize};

use once_cell::race::OnceBox;

use crate::sync::SharedF32;
use crate::timing::Trial;

/// The number of size classes: one for each power of two up to the largest staging buffer.
const SIZES: usize = 32;
/// At least the number of variants of `cost::Route`.
const ROUTES: usize = 16;

#[derive(Default)]
pub struct CallHistory {
    /// The time spent on reading it that its calls have not yet gained back.
    pub unrepaid_read_time: SharedF32,
    /// The time that its calls so far would have saved, had it been committed.
    pub missed_gain: SharedF32,
    /// For each of the two paths and each route, a count of items that is known to be worth converting.
    pub converts_at: [[AtomicUsize; ROUTES]; 2],
    by_size: [OnceBox<Timings>; SIZES],
}

/// The measurements for calls of one size class.
#[derive(Default)]
pub struct Timings {
    /// The estimated time of those calls so far, of which calibration may take a share.
    pub time_in_calls: SharedF32,
    pub on_data: Timing,
    /// Measured on pages of zeros, for calls whose buffer may not be read.
    pub on_zeros: Timing,
    /// For messages and for collectives, one for sending and one for receiving.
    pub trials: [[Trial; 2]; 2],
}

/// The best time for each byte that the host's pack and ours have taken. The minimum is kept, since noise only adds
/// time.
#[derive(Default)]
pub struct Timing {
    pub calibrations: AtomicU32,
    pub host: SharedF32,
    pub ours: SharedF32,
}

impl CallHistory {
    #[inline]
    pub fn timings(&self, bytes: usize) -> &Timings {
        self.by_size[(bytes.max(1).ilog2() as usize).min(SIZES - 1)].get_or_init(Box::default)
    }
}
