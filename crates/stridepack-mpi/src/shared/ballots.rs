//! Where one rank casts its ballots for one communicator.
//!
//! Every member makes the same blocking collective calls in the same order, so they all number them alike. Each call has
//! two *rounds* of voting, of which the second is often not needed.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// A rank that has reached this round abstains from every vote.
const NEVER_AGAIN: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stance {
    Veto,
    /// It will pack if the vote passes, and the ranks then vote again.
    Unprepared,
    /// It has packed its blocks into the buffer with this number, or has none for other ranks.
    Ready(Option<u32>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ballot {
    pub stance: Stance,
    /// A hash of the lengths that the rank sends, minus a hash of those that it expects. If the members' values do not
    /// sum to zero, their arguments disagree, and the host must report that.
    pub balance: u32,
    /// The nanoseconds that sharing would save, and that the call would take without it.
    pub gain: f32,
    pub time: f32,
}

/// Other processes read this, so it consists of atomics. All zeros is its first state.
#[derive(Default)]
#[repr(C, align(64))]
pub struct BallotBox {
    /// The last round in which the rank has voted or abstained.
    reached: AtomicU64,
    /// Its last two ballots, each with its round. A voter waits until every member has reached the round, so when it
    /// overwrites the older ballot, no one can still be reading it.
    cast: [(AtomicU64, [AtomicU32; 4]); 2],
}

impl BallotBox {
    /// The first round of the next call.
    #[inline(always)]
    pub fn next_round(&self) -> u64 {
        self.reached.load(Relaxed).next_multiple_of(2) + 1
    }

    #[inline(always)]
    pub fn abstain(&self) {
        self.reached.store(self.next_round() + 1, Release);
    }

    pub(super) fn abstain_forever(&self) {
        self.reached.store(NEVER_AGAIN, Release);
    }

    pub(super) fn may_vote(&self) -> bool {
        self.reached.load(Relaxed) < NEVER_AGAIN
    }

    pub(super) fn reset(&self) {
        self.reached.store(0, Relaxed);
        self.cast.iter().for_each(|(round, _)| round.store(0, Relaxed));
    }

    pub(super) fn cast(&self, round: u64, ballot: Ballot) {
        let (cast_in, words) =
            self.cast.iter().min_by_key(|(round, _)| round.load(Relaxed)).expect("there are two");
        let stance = match ballot.stance {
            Stance::Veto => 0,
            Stance::Unprepared => 1,
            Stance::Ready(buffer) => buffer.map_or(2, |buffer| 3 + buffer),
        };
        let values = [stance, ballot.balance, ballot.gain.to_bits(), ballot.time.to_bits()];
        words.iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
        cast_in.store(round, Relaxed);
        self.reached.store(round, Release);
    }

    #[inline]
    pub(super) fn has_reached(&self, round: u64) -> bool {
        self.reached.load(Acquire) >= round
    }

    /// The ballot of a round that the rank has reached, or `None` if it abstained.
    pub(super) fn read(&self, round: u64) -> Option<Ballot> {
        let (_, words) = self.cast.iter().find(|(cast_in, _)| cast_in.load(Relaxed) == round)?;
        let [stance, balance, gain, time] = words.each_ref().map(|word| word.load(Relaxed));
        let stance = match stance {
            0 => Stance::Veto,
            1 => Stance::Unprepared,
            number => Stance::Ready(number.checked_sub(3)),
        };
        Some(Ballot { stance, balance, gain: f32::from_bits(gain), time: f32::from_bits(time) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_that_abstain_and_run_ahead_never_leave_the_voters_in_disagreement() {
        const CALLS: u64 = 5000;
        let boxes: [BallotBox; 3] = Default::default();
        let votes =
            |rank: usize, call: u64| !(call.wrapping_mul(0x9e37_79b9) >> (7 * rank + 3)).is_multiple_of(5);
        let run = |rank: usize| {
            for call in 0..CALLS {
                if !votes(rank, call) {
                    boxes[rank].abstain();
                    continue;
                }
                let first = boxes[rank].next_round();
                for round in first..=first + call % 2 {
                    let ballot = Ballot {
                        stance: Stance::Ready(Some(round as u32)),
                        balance: 7,
                        gain: 1.0,
                        time: 2.0,
                    };
                    boxes[rank].cast(round, ballot);
                    for (other, ballots) in boxes.iter().enumerate() {
                        while !ballots.has_reached(round) {
                            std::thread::yield_now();
                        }
                        assert_eq!(ballots.read(round), votes(other, call).then_some(ballot), "call {call}");
                    }
                }
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|rank| _ = scope.spawn(move || run(rank))));
    }
}
