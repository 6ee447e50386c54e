//! Any list of loops that differ in their number of trips.

use std::fmt;

use crate::cpu::executor::Executor;
use crate::cpu::kernel::{Explanation, Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{Vector, each_block};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::nest::{NestKind, Pointers, Ragged};

pub(super) const SOLVER: Solver = Solver { name: "ragged loops", solve };

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let NestKind::Ragged(list) = &task.nest.shape else { return None };
    let block = search.executor(task.ragged_block(list));
    Some(Runnable::new(RaggedLoops { list: list.clone(), block }, task.conditions.settings.isa))
}

struct RaggedLoops {
    list: Ragged,
    /// The loop within one block, for any number of trips.
    block: Executor,
}

impl Kernel for RaggedLoops {
    fn explain_parts(&self, explanation: &mut Explanation) {
        self.block.explain(explanation);
    }
}

impl Precompiled for RaggedLoops {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        // SAFETY: no block of a plan is empty, and the caller vouches for the blocks.
        unsafe {
            each_block(&self.list, pointers, trips.first, trips.count, |block, count| {
                self.block.run_trips(block, Trips::count(count))
            })
        }
    }
}

impl fmt::Display for RaggedLoops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the blocks differ in length, and each is a loop")
    }
}
