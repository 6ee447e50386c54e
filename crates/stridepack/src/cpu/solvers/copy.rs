//! One run of plain bytes.

use std::fmt;

use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{ByLength, Copier, LONGEST_FIXED, Streamed, Vector, VectorLoop};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::element::Action;
use crate::machine::WorkingSet;
use crate::nest::Pointers;

pub(super) const SOLVER: Solver = Solver { name: "copy", solve };

fn solve(task: &Task, _: &mut Search) -> Option<Runnable> {
    if task.nest.run_action()? != Action::Copy {
        return None;
    }
    let (conditions, len) = (&task.conditions, task.nest.size);
    let (isa, memcpy_from) = (conditions.settings.isa, conditions.settings.memcpy_from());
    // With a variable count the trips are consecutive runs, which are copied as one, so any length may come.
    let is_known = !conditions.has_variable_count;
    Some(if conditions.streams_run(len) || (!is_known && conditions.working_set == WorkingSet::Streamed) {
        Runnable::new(OneRun { copier: Streamed, len }, isa)
    } else if is_known && LONGEST_FIXED < len && len < memcpy_from {
        Runnable::new(OneRun { copier: VectorLoop, len }, isa)
    } else {
        Runnable::new(OneRun { copier: ByLength { memcpy_from }, len }, isa)
    })
}

struct OneRun<C> {
    copier: C,
    len: u64,
}

impl<C: Copier> Kernel for OneRun<C> {}

impl<C: Copier> Precompiled for OneRun<C> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        // SAFETY: `solve` chose a copier for every length that the trips can make, and the caller vouches for them.
        unsafe {
            self.copier.copy::<V>(pointers, trips.count * self.len as usize);
            C::finish::<V>();
        }
    }
}

impl<C: Copier> fmt::Display for OneRun<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the bytes are one run; {}", C::METHOD)
    }
}
