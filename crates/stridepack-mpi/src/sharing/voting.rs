//! Decides which calls of a collective begin with a vote on sharing.
//!
//! A rank cannot see the other ranks' types, so only a vote can tell whether sharing pays. But a vote costs as much as a
//! short collective. So a collective whose votes keep failing votes ever more rarely, and one that gains pays for more
//! votes. Every rank makes the same calls and sees the same results, and so keeps the same schedule.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// The votes that a collective gets before any has gained.
const FREE_VOTES: u32 = 8;
/// A gain of this many nanoseconds pays for one more vote: several times what a vote costs.
const GAIN_PER_VOTE: f32 = 4000.0;
/// This bounds what a program loses when it goes on to calls that do not gain.
const MAX_CREDIT: u32 = 64;
/// After this many failures in a row, the number of calls between two votes stops doubling.
const MAX_DOUBLINGS: u32 = 8;

/// MPI requires a communicator's collectives to be called one at a time, so the atomics only make this `Sync`.
pub struct VoteSchedule {
    calls_to_skip: AtomicU32,
    /// The votes that may fail before calls are skipped.
    credit: AtomicU32,
    failures: AtomicU32,
    /// This rank's bytes in the last call, if its vote passed. The next call like it packs before it votes.
    passed_with: AtomicUsize,
}

impl Default for VoteSchedule {
    fn default() -> Self {
        Self { calls_to_skip: 0.into(), credit: FREE_VOTES.into(), failures: 0.into(), passed_with: 0.into() }
    }
}

impl VoteSchedule {
    /// Whether this call has no vote. Only a call that is skipped changes the schedule.
    #[inline(always)]
    pub fn skips(&self) -> bool {
        let left = self.calls_to_skip.load(Relaxed);
        self.calls_to_skip.store(left.saturating_sub(1), Relaxed);
        left > 0
    }

    pub fn expects_to_pass(&self, bytes: usize) -> bool {
        self.passed_with.load(Relaxed) == bytes
    }

    /// `gain` is the mean over the ranks.
    pub fn passed(&self, gain: f32, bytes: usize) {
        let credit = self.credit.load(Relaxed).saturating_add((gain / GAIN_PER_VOTE).ceil() as u32);
        self.credit.store(credit.min(MAX_CREDIT), Relaxed);
        self.calls_to_skip.store(0, Relaxed);
        self.failures.store(0, Relaxed);
        self.passed_with.store(bytes, Relaxed);
    }

    pub fn failed(&self) {
        self.passed_with.store(0, Relaxed);
        match self.credit.load(Relaxed) {
            0 => {
                let failures = self.failures.fetch_add(1, Relaxed).wrapping_add(1);
                // The gaps vary, so that the votes cannot keep step with a loop of the program's and miss one call of it.
                let gap = 1 << failures.min(MAX_DOUBLINGS);
                self.calls_to_skip.store(gap + failures.wrapping_mul(failures) % 251 % gap, Relaxed);
            }
            credit => self.credit.store(credit - 1, Relaxed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The calls, of `calls`, that vote. Those for which `gains` is true pass.
    fn voting(calls: usize, gains: impl Fn(usize) -> bool) -> Vec<usize> {
        let schedule = VoteSchedule::default();
        let vote = |&call: &usize| if gains(call) { schedule.passed(1e5, 1) } else { schedule.failed() };
        (0..calls).filter(|_| !schedule.skips()).inspect(vote).collect()
    }

    #[test]
    fn a_collective_that_never_gains_seldom_votes() {
        assert!(voting(100_000, |_| false).len() < 400);
    }

    #[test]
    fn a_gaining_call_in_a_loop_is_found_and_then_always_votes() {
        for period in 1..=16 {
            let gains = |call| call > 5000 && call % period == 0;
            let late = voting(60_000, gains).into_iter().filter(|&call| call >= 50_000);
            assert_eq!(late.count(), 10_000, "every {period} calls");
        }
    }
}
