//! Gives each communicator of a node a number, on which its members agree without sending a message.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

/// How many communicators of a node can share at one time.
pub const MAX_COMMUNICATORS: usize = 2000;

/// It lies in shared memory. All zeros is its first state.
#[repr(C)]
pub struct Directory {
    is_locked: AtomicBool,
    /// Never cleared. Otherwise one member of a communicator might find the directory full, and a later one find room.
    is_full: AtomicBool,
    /// Each communicator's identity, and how many of its members have yet to leave. An entry with none is free.
    entries: [(AtomicU64, AtomicU32); MAX_COMMUNICATORS],
}

impl Directory {
    /// The number of the communicator with this identity. The first member to ask calls `reset` with it.
    pub fn join(&self, id: u64, members: u32, reset: impl FnOnce(usize)) -> Option<usize> {
        while self.is_locked.swap(true, Acquire) {
            std::thread::yield_now();
        }
        let is_free = |members: &AtomicU32| members.load(Acquire) == 0;
        let allocate = || {
            let free = self.entries.iter().position(|(_, members)| is_free(members));
            let number = free.filter(|_| !self.is_full.load(Relaxed));
            self.is_full.store(number.is_none(), Relaxed);
            self.entries[number?].0.store(id, Relaxed);
            self.entries[number?].1.store(members, Relaxed);
            reset(number?);
            number
        };
        let found =
            self.entries.iter().position(|(other, members)| other.load(Relaxed) == id && !is_free(members));
        let number = found.or_else(allocate);
        self.is_locked.store(false, Release);
        number
    }

    pub fn leave(&self, number: usize) {
        self.entries[number].1.fetch_sub(1, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_member_gets_the_same_answer_even_as_room_runs_out_and_returns() {
        let entries = [const { (AtomicU64::new(0), AtomicU32::new(0)) }; MAX_COMMUNICATORS];
        let directory = Directory { is_locked: false.into(), is_full: false.into(), entries };
        let join = |id| directory.join(id, 2, |_| {});
        // One member leaves before the other has joined.
        directory.leave(join(9).unwrap());
        assert_eq!((join(8), join(9)), (Some(1), Some(0)));
        directory.leave(0);
        assert_eq!(join(7), Some(0));
        assert_eq!((100..).map_while(join).count(), MAX_COMMUNICATORS - 2);
        let refused = 98 + MAX_COMMUNICATORS as u64;
        (0..2).for_each(|_| directory.leave(5));
        assert_eq!((join(refused), join(8)), (None, Some(1)));
    }
}
