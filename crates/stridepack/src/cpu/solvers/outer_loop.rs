//! Any loop, by running its body's executor once for each trip.

use std::fmt;
use std::sync::Arc;

use crate::cpu::executor::Executor;
use crate::cpu::kernel::{Explanation, Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{Cursor, Offsets, Vector};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::nest::{Addressing, NestKind, Pointers};

pub(super) const SOLVER: Solver = Solver { name: "outer loop", solve };

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let NestKind::Loop(each) = &task.nest.shape else { return None };
    let body = search.shared_executor(task.part(&each.body));
    let kernel = OuterLoop { from: each.from.clone(), to: each.to.clone(), body };
    Some(Runnable::new(kernel, task.conditions.settings.isa))
}

struct OuterLoop {
    from: Addressing,
    to: Addressing,
    body: Arc<Executor>,
}

impl Kernel for OuterLoop {
    fn explain_parts(&self, explanation: &mut Explanation) {
        self.body.explain(explanation);
    }
}

impl Precompiled for OuterLoop {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        let (from, to, body) = (self.from.cursor(trips.first), self.to.cursor(trips.first), &*self.body);
        for trip in 0..trips.count {
            // SAFETY: the executor is that of the loop's body, and the caller vouches for each trip.
            unsafe { body.run(pointers.offset(from.at(trip), to.at(trip))) };
        }
    }
}

impl fmt::Display for OuterLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("each trip is a kernel of its own")
    }
}
