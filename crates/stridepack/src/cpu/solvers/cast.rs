//! Runs whose elements are cast: one run, or a strided loop over one.

use std::fmt;

use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{Caster, Vector};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::machine::WorkingSet;
use crate::nest::{NestKind, Pointers};

pub(super) const SOLVER: Solver = Solver { name: "cast", solve };

fn solve(task: &Task, _: &mut Search) -> Option<Runnable> {
    let (run, strides) = match &task.nest.shape {
        NestKind::Loop(each) => (&each.body, [each.from.stride()?, each.to.stride()?]),
        _ => (&task.nest, [0; 2]),
    };
    let (action, isa) = (run.run_action()?, task.conditions.settings.isa);
    let cast = action.cast()?;
    let streams = task.conditions.working_set == WorkingSet::Streamed
        && action.written_len(run.size) >= task.machine().least_streamed_cast_run;
    let (caster, elements) = (Caster::new(cast, isa, streams), run.size as usize / cast.from.size());
    Some(Runnable::new(CastRuns { caster, elements, strides }, isa))
}

struct CastRuns {
    caster: Caster,
    /// In one run.
    elements: usize,
    strides: [i64; 2],
}

impl Kernel for CastRuns {}

impl Precompiled for CastRuns {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, mut pointers: Pointers, trips: Trips) {
        for _ in 0..trips.count {
            // SAFETY: the caller vouches for each trip.
            unsafe { self.caster.run(pointers, self.elements) };
            pointers = pointers.offset(self.strides[0], self.strides[1]);
        }
        self.caster.finish();
    }
}

impl fmt::Display for CastRuns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "runs of {} elements, each from the source straight to the target", self.elements)
    }
}
