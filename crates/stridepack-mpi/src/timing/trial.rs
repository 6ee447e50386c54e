//! A trial of converting some kind of call against not converting it.
//!
//! The two ends of a message cannot confer, and a mixture may be slower than either way. So the schedule depends only on
//! the number of calls, which keeps both ends in step. It is counted in *steps*: a burst of nonblocking calls before one
//! wait is a single step.

use std::sync::Mutex;

use super::clock::{self, Reading};
use crate::sync::lock;

/// The calls at which a trial starts. The later ones correct a verdict that noise, or the start of the run, has spoilt.
const STARTS: [u32; 3] = [16, 256, 2048];
/// Whether each block of steps converts. The first only warms up the kernels. The rest are pairs, whose order alternates
/// so that a drift favours neither way.
const BLOCKS: [bool; 7] = [true, true, false, false, true, true, false];
/// The first step of a block is not counted, since it meets the caches that the other way left.
const STEPS_IN_BLOCK: usize = 4;
/// The way in use is replaced only if the other takes at most this share of its time, in every pair of blocks.
const MARGIN: f64 = 0.96;
/// Passing a call through costs about 500 ns more while its choice is open. So calls shorter than this many nanoseconds
/// get no further trial once they are passed through.
const SHORT_CALL: u64 = 50_000;
/// A trial whose steps never end is given up.
const MAX_CALLS: u32 = 4096;

#[derive(Default)]
pub struct Trial(Mutex<State>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub converts: bool,
    /// No later trial can change it.
    pub is_final: bool,
}

#[derive(Default)]
struct State {
    calls: u32,
    started: usize,
    /// The way that has replaced the estimate's.
    winner: Option<bool>,
    running: Option<Box<Running>>,
}

#[derive(Default)]
struct Running {
    /// The way that is in use, and that the other must beat.
    incumbent: bool,
    calls: u32,
    step: usize,
    /// The clock at the start of the trial.
    began: u64,
    /// The clock at the start of this step.
    since: Reading,
    /// The time of this pair's blocks so far: without converting, and with.
    times: [u64; 2],
}

impl Trial {
    /// Counts a call, and says how to make it. `estimated` is whether the cost model would convert it.
    pub fn next(&self, estimated: bool) -> Verdict {
        let mut state = lock(&self.0);
        let verdict = state.next(estimated, clock::read());
        if state.running.is_some() {
            clock::time_this_call();
        }
        verdict
    }
}

impl State {
    fn next(&mut self, estimated: bool, now: Reading) -> Verdict {
        let incumbent = self.winner.unwrap_or(estimated);
        if self.running.is_none() && STARTS.get(self.started).is_some_and(|&start| self.calls >= start) {
            self.running = Some(Box::new(Running {
                incumbent,
                began: now.nanoseconds,
                since: now,
                ..Running::default()
            }));
            self.started += 1;
        }
        self.calls = self.calls.saturating_add(1);
        if let Some(running) = &mut self.running {
            let Some(is_replaced) = running.advance(now) else {
                return Verdict { converts: BLOCKS[running.step / STEPS_IN_BLOCK], is_final: false };
            };
            self.winner = if is_replaced { Some(!running.incumbent) } else { self.winner };
            let is_short = now.nanoseconds - running.began < SHORT_CALL * u64::from(running.calls);
            if is_short && !self.winner.unwrap_or(estimated) {
                self.started = STARTS.len();
            }
            self.running = None;
        }
        Verdict { converts: self.winner.unwrap_or(estimated), is_final: self.started == STARTS.len() }
    }
}

impl Running {
    /// Counts a call. Once the trial is over, it returns whether the incumbent has lost.
    fn advance(&mut self, now: Reading) -> Option<bool> {
        self.calls += 1;
        if self.calls > MAX_CALLS {
            return Some(false);
        } else if now.completions == self.since.completions {
            return None;
        }
        let block = self.step / STEPS_IN_BLOCK;
        if block > 0 && !self.step.is_multiple_of(STEPS_IN_BLOCK) {
            self.times[usize::from(BLOCKS[block])] += now.nanoseconds - self.since.nanoseconds;
        }
        (self.step, self.since) = (self.step + 1, now);
        let ends_pair = self.step.is_multiple_of(STEPS_IN_BLOCK) && block > 0 && block.is_multiple_of(2);
        if !ends_pair {
            return None;
        }
        let times = std::mem::take(&mut self.times).map(|time| time as f64);
        let has_lost = times[usize::from(!self.incumbent)] <= MARGIN * times[usize::from(self.incumbent)];
        (!has_lost || block + 1 == BLOCKS.len()).then_some(has_lost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict of each step. A step is `burst` calls and a wait, and takes `time(step, converts)`.
    fn run(estimated: bool, burst: usize, time: impl Fn(usize, bool) -> u64) -> Vec<Verdict> {
        let (mut state, mut now) = (State::default(), Reading::default());
        let step = |step| {
            let verdict = (0..burst).map(|_| state.next(estimated, now)).last().unwrap();
            now.nanoseconds += time(step, verdict.converts);
            now.completions += 1;
            verdict
        };
        (0..3000).map(step).collect()
    }

    #[test]
    fn the_faster_way_wins_whatever_was_estimated_and_however_the_calls_are_grouped() {
        for (estimated, faster) in [(false, false), (false, true), (true, false), (true, true)] {
            for burst in [1, 3, 8, 26] {
                let verdicts =
                    run(estimated, burst, |_, converts| if converts == faster { 100 } else { 120 });
                assert_eq!(verdicts[2999], Verdict { converts: faster, is_final: true });
                let slow = verdicts.iter().filter(|verdict| verdict.converts != faster).count();
                assert!(slow <= 48, "{slow} slow steps in bursts of {burst}");
            }
        }
    }

    #[test]
    fn only_long_calls_that_are_passed_through_stay_open_to_later_trials() {
        assert!(run(false, 1, |_, _| SHORT_CALL / 2)[40].is_final);
        assert!(!run(false, 1, |_, _| SHORT_CALL * 2)[40].is_final);
        assert!(!run(true, 1, |_, _| SHORT_CALL / 2)[40].is_final);
    }

    #[test]
    fn neither_a_tie_nor_a_drift_overturns_the_estimate() {
        for estimated in [false, true] {
            assert_eq!(run(estimated, 1, |_, _| 100)[2999].converts, estimated);
            assert_eq!(
                run(estimated, 1, |step, _| 100 + (step as u64 % 256).pow(2))[2999].converts,
                estimated
            );
        }
    }
}
