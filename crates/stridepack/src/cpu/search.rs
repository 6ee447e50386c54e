//! Asks the solvers for a task's kernel, and for those of its parts.

use std::sync::Arc;

use foldhash::HashMap;

use super::executor::Executor;
use super::jit;
use super::kernel::Runnable;
use super::task::{Conditions, Task};
use super::tuner::Tuner;
use crate::config::Backend;
use crate::nest::NestKind;

/// One way to run some kind of nest.
pub(super) struct Solver {
    /// As `explain` and the dump show it.
    pub name: &'static str,
    /// `None` for a task that it does not apply to. The search makes the executors of any parts.
    pub solve: fn(&Task, &mut Search) -> Option<Runnable>,
}

pub(super) struct Search {
    /// In order of preference.
    solvers: &'static [Solver],
    /// The executors of sequences, by their nests' addresses, since several parents may share one.
    shared: HashMap<(usize, Conditions, bool), Arc<Executor>>,
}

impl Search {
    pub fn new(solvers: &'static [Solver]) -> Self {
        Self { solvers, shared: HashMap::default() }
    }

    /// For another search, after this one has ended.
    pub fn solvers(&self) -> &'static [Solver] {
        self.solvers
    }

    pub fn executor(&mut self, mut task: Task) -> Executor {
        let generates = task.may_generate
            && matches!(task.conditions.settings.backend, Backend::Auto | Backend::Jit)
            && jit::is_suitable(&task);
        // Generated code will replace this kernel whole, so its parts need none of their own.
        task.may_generate &= !generates;
        let (solver, kernel) = (self.solvers.iter())
            .find_map(|solver| Some((solver.name, (solver.solve)(&task, self)?)))
            .expect("every shape of nest has a solver");
        let trips = task.nest.trips();
        let tuner = Tuner::new(task, generates, &kernel);
        Executor::new(solver, kernel, trips, tuner)
    }

    /// As [`executor`](Self::executor), for a part of the nest being solved. Equal parts may get the same one.
    pub fn shared_executor(&mut self, task: Task) -> Arc<Executor> {
        if !matches!(task.nest.shape, NestKind::Sequence(_)) {
            return Arc::new(self.executor(task));
        }
        let key = (Arc::as_ptr(&task.nest).addr(), task.conditions, task.may_generate);
        self.shared.get(&key).cloned().unwrap_or_else(|| {
            let executor = Arc::new(self.executor(task));
            self.shared.insert(key, executor.clone());
            executor
        })
    }
}
