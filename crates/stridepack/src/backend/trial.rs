//! Lets a very hot kernel try other ways of running on its own calls, and keep the fastest.
//!
//! Unrolling, prefetching, the width of moves and the shape of tiles each gain on one CPU or layout and lose on the
//! next, by more than a table could know. Every contender writes the same bytes, so a trial costs only its slower calls.

use std::time::Instant;

/// A contender makes this many calls running. The first is not timed: it pays for what the last one left.
const BURST: usize = 3;
const MOST_ROUNDS: usize = 4;

/// A round in which the calls took this long has outlasted the noise, and is the last.
const ENOUGH_SECONDS: f64 = 0.1;

/// The first contender is the usual one, and stays unless another takes less than this share of its time.
const CLEARLY_FASTER: f64 = 0.98;

pub(super) struct Trial<T> {
    /// Each with the least time that it has taken for a trip.
    contenders: Vec<(T, f64)>,
    calls: usize,
    seconds: f64,
}

impl<T> Trial<T> {
    /// There is at least one contender.
    pub fn new(contenders: impl IntoIterator<Item = T>) -> Self {
        let contenders = contenders.into_iter().map(|each| (each, f64::INFINITY)).collect();
        Self { contenders, calls: 0, seconds: 0.0 }
    }

    /// Gives `call` the contender whose turn it is. After the last call, returns the winner and drops the rest.
    pub fn run(&mut self, trips: usize, call: impl FnOnce(&T)) -> Option<&T> {
        let round = BURST * self.contenders.len();
        let ((contender, best), start) = (&mut self.contenders[self.calls % round / BURST], Instant::now());
        call(contender);
        let seconds = start.elapsed().as_secs_f64();
        if !self.calls.is_multiple_of(BURST) {
            *best = best.min(seconds / trips as f64);
        }
        (self.calls, self.seconds) = (self.calls + 1, self.seconds + seconds);
        let is_enough = self.calls >= MOST_ROUNDS * round || self.seconds >= ENOUGH_SECONDS;
        (is_enough && self.calls.is_multiple_of(round)).then(|| {
            self.contenders[0].1 *= CLEARLY_FASTER;
            self.contenders.sort_by(|a, b| a.1.total_cmp(&b.1));
            self.contenders.truncate(1);
            &self.contenders[0].0
        })
    }
}
