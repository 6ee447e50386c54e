//! Any sequence, one part after another.

use std::fmt;
use std::sync::Arc;

use crate::cpu::executor::Executor;
use crate::cpu::kernel::{Explanation, Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{ByLength, Copier, Vector};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::element::Action;
use crate::nest::{NestKind, Part, Pointers};

pub(super) const SOLVER: Solver = Solver { name: "sequence", solve };

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let NestKind::Sequence(parts) = &task.nest.shape else { return None };
    let step = |Part { from, to, nest }: &Part| {
        let work = match nest.run_action() {
            Some(Action::Copy) if !task.conditions.streams_run(nest.size) => Work::Copy(nest.size as usize),
            _ => Work::Run(search.shared_executor(task.part(nest))),
        };
        Step { from: *from, to: *to, work }
    };
    let copier = ByLength { memcpy_from: task.machine().plain_memcpy_from };
    Some(Runnable::new(
        Sequence { steps: parts.iter().map(step).collect(), copier },
        task.conditions.settings.isa,
    ))
}

struct Sequence {
    steps: Vec<Step>,
    copier: ByLength,
}

struct Step {
    from: i64,
    to: i64,
    work: Work,
}

enum Work {
    /// A plain copy of this many bytes, made inline because it is too short to repay a call.
    Copy(usize),
    Run(Arc<Executor>),
}

impl Kernel for Sequence {
    fn explain_parts(&self, explanation: &mut Explanation) {
        for step in &self.steps {
            if let Work::Run(executor) = &step.work {
                executor.explain(explanation);
            }
        }
    }
}

impl Precompiled for Sequence {
    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, _: Trips) {
        let copier = self.copier;
        for step in &self.steps {
            let part = pointers.offset(step.from, step.to);
            // SAFETY: the steps are the parts of the sequence, for which the caller vouches.
            unsafe {
                match &step.work {
                    Work::Copy(len) => copier.copy::<V>(part, *len),
                    Work::Run(executor) => executor.run(part),
                }
            }
        }
    }
}

impl fmt::Display for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} parts with no pattern among them", self.steps.len())
    }
}
