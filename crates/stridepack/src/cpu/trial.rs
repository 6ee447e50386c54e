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
    /// The first is the one that the estimate chose.
    rivals: Vec<Rival>,
    /// The rival whose burst of calls is being timed.
    turn: usize,
    calls_in_burst: usize,
    rounds: usize,
    spent: Duration,
    /// The trips of the latest call.
    trips: usize,
}

struct Rival {
    kernel: Runnable,
    /// The fewest nanoseconds that it has taken for a trip.
    time: f64,
}

impl Trial {
    pub fn new(estimated: &Runnable, others: impl IntoIterator<Item = Runnable>) -> Self {
        let kernels = [estimated.clone()].into_iter().chain(others);
        let rivals = kernels.map(|kernel| Rival { kernel, time: f64::INFINITY }).collect();
        Self { rivals, turn: 0, calls_in_burst: 0, rounds: 0, spent: Duration::ZERO, trips: 1 }
    }

    pub fn rivals(&self) -> usize {
        self.rivals.len()
    }

    /// Makes one call, on the rival whose turn it is. If that ends the trial, gives the winner.
    ///
    /// # Safety
    /// As for [`Runnable::run`].
    pub unsafe fn run(&mut self, pointers: Pointers, trips: Trips, machine: &Machine) -> Option<&Runnable> {
        let (rival, start) = (&mut self.rivals[self.turn], Instant::now());
        // SAFETY: every rival runs the same nest, whose runs the caller guarantees to be valid and apart.
        unsafe { rival.kernel.run(pointers, trips) };
        self.record(start.elapsed(), trips.count, machine).then(|| self.winner(machine))
    }

    /// Notes a call's time and passes the turn on. Says whether the trial is over.
    fn record(&mut self, time: Duration, trips: usize, machine: &Machine) -> bool {
        // Ignore a burst's first call, which suffers from what the previous rival left in the caches, unless the call
        // is long.
        let is_long = time >= Duration::from_nanos(machine.least_call_without_warming);
        if is_long || self.calls_in_burst > 0 {
            let best = &mut self.rivals[self.turn].time;
            *best = best.min(time.as_secs_f64() * 1e9 / trips as f64);
        }
        (self.calls_in_burst, self.spent, self.trips) = (self.calls_in_burst + 1, self.spent + time, trips);
        if !is_long && self.calls_in_burst < machine.trial_burst {
            return false;
        }
        self.calls_in_burst = 0;
        let best = self.rivals.iter().map(|rival| rival.time).fold(f64::INFINITY, f64::min);
        let has_lost =
            |time: f64| time.is_finite() && time * 100.0 > best * f64::from(machine.losing_percentage);
        // Never drop the estimate's kernel, so that one disturbed timing cannot rule it out.
        let next = (self.turn + 1..self.rivals.len()).find(|&next| !has_lost(self.rivals[next].time));
        (self.turn, self.rounds) = (next.unwrap_or(0), self.rounds + usize::from(next.is_none()));
        next.is_none()
            && (self.rounds >= machine.trial_rounds
                || self.spent >= Duration::from_nanos(machine.longest_trial))
    }

    fn winner(&self, machine: &Machine) -> &Runnable {
        let estimated = &self.rivals[0];
        let to_beat = estimated.time * f64::from(machine.winning_percentage) / 100.0;
        let faster = self.rivals.iter().filter(|rival| rival.time < to_beat);
        &faster.min_by(|a, b| a.time.total_cmp(&b.time)).unwrap_or(estimated).kernel
    }
}

/// A line for each rival, with its best time for a call like the latest.
impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rivals.iter().try_for_each(|Rival { kernel, time }| {
            writeln!(f, "{:>10.0} ns  {}", time * self.trips as f64, kernel.kernel())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Options;
    use crate::cpu::kernel::{Kernel, Precompiled};
    use crate::cpu::kernels::Vector;
    use crate::machine::Settings;

    impl Kernel for String {}

    impl Precompiled for String {
        unsafe fn run<V: Vector>(&self, _: Pointers, _: Trips) {}
    }

    /// How many calls each rival gets if they take these microseconds, and which one wins.
    fn outcome(times: [u64; 3]) -> ([usize; 3], String) {
        let settings = Settings::new(Options::default());
        let [first, others @ ..] = ["a", "b", "c"].map(|name| Runnable::new(name.to_owned(), settings.isa));
        let (mut trial, mut calls) = (Trial::new(&first, others), [0; 3]);
        loop {
            calls[trial.turn] += 1;
            if trial.record(Duration::from_micros(times[trial.turn]), 1, settings.machine) {
                return (calls, trial.winner(settings.machine).kernel().to_string());
            }
        }
    }

    #[test]
    fn a_losing_rival_has_one_burst_or_one_long_call() {
        assert_eq!(outcome([10, 70, 9]), ([12, 3, 12], "c".into()));
        assert_eq!(outcome([5000, 35_000, 5100]), ([4, 1, 4], "a".into()));
    }
}
