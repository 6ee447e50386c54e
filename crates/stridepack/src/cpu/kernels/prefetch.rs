//! Fetches the next tile while the present one is moved.

use super::arch::prefetch;
use crate::hardware::CACHE_LINE;

const LINE: usize = CACHE_LINE as usize;

/// Runs of `len` bytes, at some offsets from one address.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct ListedRuns<'a> {
    pub origin: *const u8,
    pub offsets: &'a [i64],
    pub len: usize,
}

impl ListedRuns<'_> {
    pub const NONE: Self = Self { origin: std::ptr::null(), offsets: &[], len: 0 };

    /// The most cache lines that they can touch.
    #[inline(always)]
    fn lines(&self) -> usize {
        self.offsets.len() * (self.len + LINE - 1).div_ceil(LINE)
    }
}

/// Fetches the cache lines of two lists of runs, a few at each step of some other work. A burst would only fill the
/// core's queue of misses, and stall the moves that could have gone on meanwhile.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Prefetcher<'a> {
    /// What is left of the present run.
    at: *const u8,
    end: *const u8,
    /// The runs that have not been started.
    first: ListedRuns<'a>,
    second: ListedRuns<'a>,
    lines_per_phase: usize,
    lines_per_step: usize,
}

impl<'a> Prefetcher<'a> {
    /// The work has this many `phases`, and each fetches an equal share.
    #[inline(always)]
    pub fn new([first, second]: [ListedRuns<'a>; 2], phases: usize) -> Self {
        let lines_per_phase = (first.lines() + second.lines()).div_ceil(phases);
        Self { at: first.origin, end: first.origin, first, second, lines_per_phase, lines_per_step: 0 }
    }

    #[inline(always)]
    pub fn idle() -> Self {
        Self::new([ListedRuns::NONE; 2], 1)
    }

    /// A copy, paced for a phase of about `steps` steps, that the compiler can keep in registers. Write it back afterwards.
    #[inline(always)]
    pub fn for_phase(&self, steps: usize) -> Self {
        Self { lines_per_step: self.lines_per_phase.div_ceil(steps.max(1)), ..*self }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        for _ in 0..self.lines_per_step {
            if self.at >= self.end && !self.start_a_run() {
                self.lines_per_step = 0;
                return;
            }
            prefetch(self.at);
            self.at = self.at.wrapping_add(LINE);
        }
    }

    #[inline(always)]
    fn start_a_run(&mut self) -> bool {
        if self.first.offsets.is_empty() {
            self.first = std::mem::replace(&mut self.second, ListedRuns::NONE);
        }
        let Some(&offset) = self.first.offsets.split_off_first() else { return false };
        let run = self.first.origin.wrapping_offset(offset as isize);
        (self.at, self.end) = (run.wrapping_sub(run.addr() % LINE), run.wrapping_add(self.first.len));
        true
    }
}
