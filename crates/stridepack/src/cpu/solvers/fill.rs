//! A loop that repeats one short element along a run of the target.

use std::fmt;
use std::mem::MaybeUninit;

use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{ByLength, Copier, Vector};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::nest::Pointers;
use crate::sys::hardware::CACHE_LINE;

pub(super) const SOLVER: Solver = Solver { name: "fill", solve };

const LINE: usize = CACHE_LINE as usize;

fn solve(task: &Task, _: &mut Search) -> Option<Runnable> {
    let (conditions, element) = (&task.conditions, task.conditions.filling(&task.nest)?);
    let streams =
        conditions.streams_run(if conditions.has_variable_count { u64::MAX } else { task.nest.size });
    Some(Runnable::new(Fill { element: element as usize, streams }, conditions.settings.isa))
}

struct Fill {
    /// Its bytes, which are at most a cache line.
    element: usize,
    streams: bool,
}

impl Kernel for Fill {}

impl Precompiled for Fill {
    #[inline(always)]
    unsafe fn run<V: Vector>(&self, Pointers { from, to }: Pointers, trips: Trips) {
        let (element, len) = (self.element, trips.count * self.element);
        // The element repeated, so that a line can be loaded from any of its bytes on.
        let mut pattern = [MaybeUninit::<u8>::uninit(); 3 * LINE];
        let pattern = pattern.as_mut_ptr().cast::<u8>();
        // SAFETY: the pattern has room for an element past two lines. The head, the lines and the tail divide the run.
        unsafe {
            match element {
                1 => repeat::<1>(from, pattern),
                2 => repeat::<2>(from, pattern),
                4 => repeat::<4>(from, pattern),
                8 => repeat::<8>(from, pattern),
                _ => {
                    for at in (0..LINE + element).step_by(element) {
                        ByLength::SHORT.copy::<V>(Pointers { from, to: pattern.add(at) }, element);
                    }
                }
            }
            let head = (to.addr().wrapping_neg() % LINE).min(len);
            ByLength::SHORT.copy::<V>(Pointers { from: pattern, to }, head);
            let (mut at, mut phase, step) = (head, head % element, LINE % element);
            macro_rules! lines {
                ($store:ident) => {
                    if step == 0 {
                        let line: [V; 4] =
                            std::array::from_fn(|part| V::load(pattern.add(phase + part * V::BYTES % LINE)));
                        while at + LINE <= len {
                            for part in 0..LINE / V::BYTES {
                                line[part].$store(to.add(at + part * V::BYTES));
                            }
                            at += LINE;
                        }
                    } else {
                        while at + LINE <= len {
                            for part in (0..LINE).step_by(V::BYTES) {
                                V::load(pattern.add(phase + part)).$store(to.add(at + part));
                            }
                            (at, phase) = (at + LINE, phase + step);
                            phase -= if phase >= element { element } else { 0 };
                        }
                    }
                };
            }
            if self.streams {
                lines!(stream);
                V::fence();
            } else {
                lines!(store);
            }
            ByLength::SHORT.copy::<V>(Pointers { from: pattern.add(phase), to: to.add(at) }, len - at);
        }
    }
}

/// Fills two lines with a word.
#[inline(always)]
unsafe fn repeat<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller vouches for the word, and for two lines.
    unsafe {
        let word = from.cast::<[MaybeUninit<u8>; N]>().read();
        (0..2 * LINE / N).for_each(|index| to.cast::<[MaybeUninit<u8>; N]>().add(index).write(word));
    }
}

impl fmt::Display for Fill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let store = if self.streams { "non-temporal stores" } else { "whole vectors" };
        write!(f, "one element of {} bytes is repeated; by {store}", self.element)
    }
}
