//! Times rival kernels on a program's own calls.
//!
//! Unrolling, prefetching, the width of moves and the shape of tiles each gain on one CPU or layout and lose on the
//! next, by more than a table could know. Every rival writes the same bytes, so a trial costs only its slower calls.

use std::fmt;
use std::time::{Duration, Instant};

use super::kernel::{Runnable, Trips};
use crate::machine::Machine;
use crate::nest::Pointers;

pub(super) struct Trial {
    /// Each with the fewest nanoseconds that it has taken for a trip. The first is the one that the estimate chose.
    rivals: Vec<(Runnable, f64)>,
    calls: usize,
    spent: Duration,
    /// The trips of the latest call.
    trips: usize,
}

impl Trial {
    pub fn new(estimated: &Runnable, others: impl IntoIterator<Item = Runnable>) -> Self {
        let rivals = [estimated.clone()].into_iter().chain(others).map(|rival| (rival, f64::INFINITY));
        Self { rivals: rivals.collect(), calls: 0, spent: Duration::ZERO, trips: 1 }
    }

    pub fn rivals(&self) -> usize {
        self.rivals.len()
    }

    /// Makes one call, on the rival whose turn it is. If that ends the trial, gives the winner.
    ///
    /// # Safety
    /// As for [`Runnable::run`].
    pub unsafe fn run(&mut self, pointers: Pointers, trips: Trips, machine: &Machine) -> Option<&Runnable> {
        let (burst, round) = (machine.trial_burst, machine.trial_burst * self.rivals.len());
        let ((rival, best), start) = (&mut self.rivals[self.calls % round / burst], Instant::now());
        // SAFETY: every rival runs the same nest, and the rest is the caller's duty.
        unsafe { rival.run(pointers, trips) };
        let time = start.elapsed();
        // The first call of a burst pays for what the last rival left in the caches.
        if !self.calls.is_multiple_of(burst) {
            *best = best.min(time.as_secs_f64() * 1e9 / trips.count as f64);
        }
        (self.calls, self.spent, self.trips) = (self.calls + 1, self.spent + time, trips.count);
        let is_enough = self.calls >= machine.trial_rounds * round
            || self.spent >= Duration::from_nanos(machine.longest_trial);
        (is_enough && self.calls.is_multiple_of(round)).then(|| self.winner(machine))
    }

    fn winner(&self, machine: &Machine) -> &Runnable {
        let (estimated, time) = &self.rivals[0];
        let to_beat = time * f64::from(machine.winning_percentage) / 100.0;
        let faster = self.rivals.iter().filter(|(_, time)| *time < to_beat);
        faster.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(estimated, |(rival, _)| rival)
    }
}

/// A line for each rival, with its best time for a call like the latest.
impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rivals.iter().try_for_each(|(rival, time)| {
            writeln!(f, "{:>10.0} ns  {}", time * self.trips as f64, rival.kernel())
        })
    }
}
