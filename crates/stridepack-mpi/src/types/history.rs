//! What has been learnt of a layout from its calls. The `cost` layer writes and reads it. Times are nanoseconds.

use std::sync::atomic::{AtomicU32, AtomicUsize};

use once_cell::race::OnceBox;

use crate::sync::Statistic;

/// One for each doubling of a call's bytes, up to the largest stage.
const SIZES: usize = 32;
/// No fewer than the routes that `cost` knows.
const ROUTES: usize = 16;

#[derive(Default)]
pub struct History {
    /// The time spent on reading it that its calls have not yet gained back.
    pub unpaid: Statistic,
    /// What its calls would have gained, had it been committed.
    pub forgone: Statistic,
    /// For each of the two paths and each route, a count of items that is known to be worth converting.
    pub converts_at: [[AtomicUsize; ROUTES]; 2],
    by_size: OnceBox<[Timings; SIZES]>,
}

/// For calls of about one size.
#[derive(Default)]
pub struct Timings {
    /// The time that they have taken, which pays for races.
    pub in_calls: Statistic,
    pub on_data: Timing,
    /// For a buffer that cannot be read yet, pages of zeros stand in.
    pub on_zeros: Timing,
}

/// The least time that each pack has taken for a byte, since noise only ever adds.
#[derive(Default)]
pub struct Timing {
    pub races: AtomicU32,
    pub host: Statistic,
    pub ours: Statistic,
}

impl History {
    #[inline]
    pub fn timings(&self, bytes: usize) -> &Timings {
        &self.by_size.get_or_init(Box::default)[(bytes.max(1).ilog2() as usize).min(SIZES - 1)]
    }
}
