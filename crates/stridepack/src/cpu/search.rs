//! Asks the solvers for a task's kernel, and for those of its parts.

use std::sync::Arc;

use foldhash::HashMap;

use super::executor::Executor;
use super::jit;
use super::kernel::Runnable;
use super::task::{Conditions, Task};
use super::tuner::{Generation, Tuner, estimated_nanoseconds};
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
    /// About the nanoseconds of a call on the whole nest, if it is only strided loops over a record, and otherwise 0.
    pub strided_cost: u64,
    /// A part has been given code that was generated for its pattern of strides.
    pub has_used_pattern: bool,
}

fn generates(task: &Task) -> bool {
    task.may_generate
        && matches!(task.conditions.settings.backend, Backend::Auto | Backend::Jit)
        && jit::is_suitable(task)
}

impl Search {
    pub fn new(solvers: &'static [Solver]) -> Self {
        Self { solvers, shared: HashMap::default(), strided_cost: 0, has_used_pattern: false }
    }

    /// Keeps what is needed to solve `task` again later.
    pub fn save(&self, task: &Task) -> SavedSearch {
        SavedSearch { task: task.clone(), solvers: self.solvers }
    }

    /// For the nest that the search is about.
    pub fn whole_executor(mut self, task: Task) -> Executor {
        if task.nest.innermost().runs <= task.machine().record_runs {
            self.strided_cost = estimated_nanoseconds(&task.nest, task.nest.trips());
        }
        self.executor(task)
    }

    pub fn executor(&mut self, mut task: Task) -> Executor {
        let generates = generates(&task);
        // Generated code will replace this kernel whole, so its parts need none of their own.
        task.may_generate &= !generates;
        let (solver, kernel) = (self.solvers.iter())
            .find_map(|solver| Some((solver.name, (solver.solve)(&task, self)?)))
            .expect("every shape of nest has a solver");
        let generation = match generates {
            true if self.has_used_pattern => Generation::WhenReused,
            true => Generation::WhenHot,
            false => Generation::Never,
        };
        let tuner = Tuner::new(&task, generation, &kernel);
        Executor::new(solver, kernel, task, tuner)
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

/// A task and its solvers, from which a kernel makes its rivals once a trial starts.
#[derive(Clone)]
pub(super) struct SavedSearch {
    pub task: Task,
    solvers: &'static [Solver],
}

impl SavedSearch {
    /// The task as plain loops, closed to the solvers that move it in tiles or planes.
    fn loops(&self) -> Task {
        Task::new(self.task.nest.clone(), Conditions { may_permute: false, ..self.task.conditions })
    }

    pub fn loops_executor(&self) -> Executor {
        Search::new(self.solvers).whole_executor(self.loops())
    }

    /// The kernels that [`loops_executor`](Self::loops_executor) could end up with. Each is fully built now, since a
    /// trial drops a rival that starts slowly.
    pub fn loops_as_rivals(&self) -> Vec<Runnable> {
        let mut loops = self.loops();
        if generates(&loops)
            && let Some(code) = jit::generate(&loops)
        {
            return code.kernel().rivals().into_iter().chain([code]).collect();
        }
        let settings = &mut loops.conditions.settings;
        if settings.backend == Backend::Auto {
            settings.backend = Backend::Jit;
        }
        vec![Search::new(self.solvers).whole_executor(loops).into_runnable()]
    }
}
