//! Lets a very hot kernel try other styles of code on its own calls, and keep the fastest.
//!
//! Unrolling, prefetching and the width of moves each gain on one CPU or layout and lose on the next, by more
//! than a table could know. Every contender writes the same bytes, so a trial costs only its slower calls.

use std::sync::Arc;
use std::time::Instant;

use super::exec_memory::Code;
use crate::backend::kernels::Entry;

/// A contender makes this many calls running. The first is not timed: it pays for what the last one left.
const BURST: usize = 3;
const ROUNDS: usize = 4;

/// The first contender is the usual style, and stays unless another takes less than this share of its time.
const CLEARLY_FASTER: f64 = 0.98;

struct Contender {
    entry: Entry,
    /// `None` for the precompiled kernel.
    _code: Option<Arc<Code>>,
    best_seconds: f64,
}

#[derive(Default)]
pub(super) struct Trial {
    contenders: Vec<Contender>,
    calls: usize,
}

impl Trial {
    pub fn has_begun(&self) -> bool {
        !self.contenders.is_empty()
    }

    pub fn enter(&mut self, entry: Entry, code: Option<Arc<Code>>) {
        self.contenders.push(Contender { entry, _code: code, best_seconds: f64::INFINITY });
    }

    /// Gives `call` the contender whose turn it is. After the last call, returns the winner and frees the rest.
    pub fn run(&mut self, trips: usize, call: impl FnOnce(Entry)) -> Option<Entry> {
        let count = self.contenders.len();
        let (contender, start) = (&mut self.contenders[self.calls / BURST % count], Instant::now());
        call(contender.entry);
        if !self.calls.is_multiple_of(BURST) {
            contender.best_seconds = contender.best_seconds.min(start.elapsed().as_secs_f64() / trips as f64);
        }
        self.calls += 1;
        (self.calls >= count * BURST * ROUNDS).then(|| {
            self.contenders[0].best_seconds *= CLEARLY_FASTER;
            self.contenders.sort_by(|a, b| a.best_seconds.total_cmp(&b.best_seconds));
            self.contenders.truncate(1);
            self.contenders[0].entry
        })
    }
}
