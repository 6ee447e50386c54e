//! Decides in which calls of a collective this rank votes.
//!
//! A rank cannot see the other ranks' types, so only a vote can tell whether sharing pays. But a vote makes a rank wait for
//! the others. So where votes keep failing, it votes ever more rarely. It resumes at a multiple of a power of two, so that
//! ranks which have backed off at different times still meet.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::state::fast_path::{hash, slot};
use crate::timing::Trial;

/// The votes that may fail in a row before calls are skipped.
const FREE_VOTES: u32 = 8;
/// After this many further failures, the number of rounds between two votes stops doubling.
const MAX_DOUBLINGS: u32 = 10;

/// Those of one communicator.
#[derive(Default)]
pub struct Schedules([Schedule; 32]);

/// MPI requires a communicator's collectives to be called one at a time, so the atomics only make this `Sync`.
#[derive(Default)]
pub struct Schedule {
    failures: AtomicU32,
    resumes_at: AtomicU64,
    /// This rank's bytes in the last call, if its vote passed. The next call like it packs before it votes.
    passed_with: AtomicUsize,
    /// The last vote to pass expected only a modest gain, so the `trial` must confirm it.
    is_close: AtomicBool,
    pub trial: Trial,
}

impl Schedules {
    /// The schedule for a `kind` of call, of about this many bytes.
    pub fn of(&self, kind: usize, bytes: usize) -> &Schedule {
        slot(&self.0, hash(kind << 8 | bytes.leading_zeros() as usize))
    }
}

impl Schedule {
    /// The rank abstains before this round.
    pub fn resumes_at(&self) -> u64 {
        self.resumes_at.load(Relaxed)
    }

    pub fn expects_to_pass(&self, bytes: usize) -> bool {
        self.passed_with.load(Relaxed) == bytes
    }

    pub fn is_close(&self) -> bool {
        self.is_close.load(Relaxed)
    }

    pub fn passed(&self, bytes: usize, is_close: bool) {
        self.failures.store(0, Relaxed);
        self.resumes_at.store(0, Relaxed);
        self.passed_with.store(bytes, Relaxed);
        self.is_close.store(is_close, Relaxed);
    }

    pub fn failed(&self, round: u64) {
        self.passed_with.store(0, Relaxed);
        let failures = self.failures.load(Relaxed).saturating_add(1);
        self.failures.store(failures, Relaxed);
        let doublings = failures.saturating_sub(FREE_VOTES).min(MAX_DOUBLINGS);
        self.resumes_at.store((round + 1).next_multiple_of(1 << doublings), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The calls in which each of two ranks votes, and those in which the vote passes. It can only if the call `gains`.
    fn simulate(
        calls: u64,
        may_vote: impl Fn(usize, u64) -> bool,
        gains: impl Fn(u64) -> bool,
    ) -> (usize, Vec<u64>) {
        let (ranks, mut votes, mut passed) = (<[Schedule; 2]>::default(), 0, Vec::new());
        for (call, round) in (0..calls).map(|call| (call, 2 * call + 1)) {
            let voters: Vec<_> =
                (0..2).filter(|&rank| may_vote(rank, call) && round >= ranks[rank].resumes_at()).collect();
            let passes = voters.len() == 2 && gains(call);
            for &rank in &voters {
                if passes { ranks[rank].passed(1, false) } else { ranks[rank].failed(round) }
            }
            votes += voters.len();
            passed.extend(passes.then_some(call));
        }
        (votes, passed)
    }

    #[test]
    fn a_collective_that_never_gains_seldom_votes() {
        assert!(simulate(100_000, |_, _| true, |_| false).0 < 500);
    }

    #[test]
    fn ranks_that_have_backed_off_at_different_times_meet_again() {
        for late in [0, 10, 77, 3001] {
            let (_, passed) = simulate(20_000, |rank, call| rank == 0 || call >= late, |call| call >= 5000);
            assert!(passed.len() > 14_000, "{} calls pass if one rank starts at {late}", passed.len());
        }
    }
}
