//! Runs a task, on the best kernel found for it so far.

use std::fmt;
use std::hint::cold_path;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::kernel::{Explanation, Kernel, Precompiled, Runnable, Trips, call};
use super::kernels::Vector;
use super::task::Task;
use super::tuner::Tuner;
use crate::nest::Pointers;

/// It displays as the tree of kernels now in use.
pub(crate) struct Executor {
    /// The address of the final kernel, which `solved` or `tuner` owns. It is null while the tuner is at work.
    chosen: AtomicPtr<()>,
    /// The trips that make the whole nest.
    trips: usize,
    /// The solver's kernel.
    solved: Runnable,
    pub(super) solver: &'static str,
    /// `None` where the solver's kernel is the only one.
    tuner: Option<Tuner>,
    pub task: Task,
}

impl Executor {
    pub(super) fn new(solver: &'static str, solved: Runnable, task: Task, tuner: Option<Tuner>) -> Self {
        let chosen = AtomicPtr::new(if tuner.is_some() { std::ptr::null_mut() } else { solved.address() });
        Self { chosen, trips: task.nest.trips(), solved, solver, tuner, task }
    }

    /// # Safety
    /// Every run of the nest is valid through `pointers`, and no byte is both read and written.
    #[inline(always)]
    pub unsafe fn run(&self, pointers: Pointers) {
        // SAFETY: these are the trips that make the whole nest.
        unsafe { self.run_trips(pointers, Trips::count(self.trips)) }
    }

    /// # Safety
    /// As for [`run`](Self::run), for some trips of a task that has a variable count.
    #[inline(always)]
    pub unsafe fn run_trips(&self, pointers: Pointers, trips: Trips) {
        let chosen = self.chosen.load(Acquire);
        // SAFETY: `self` keeps its chosen kernel alive, and the caller guarantees that the trips' runs are valid and
        // apart.
        unsafe {
            if chosen.is_null() {
                cold_path();
                self.run_and_tune(pointers, trips);
            } else {
                call(chosen, pointers, trips);
            }
        }
    }

    #[inline(never)]
    unsafe fn run_and_tune(&self, pointers: Pointers, trips: Trips) {
        let tuner = self.tuner.as_ref().expect("an executor without a tuner starts with its final kernel");
        // SAFETY: `solved` is this task's kernel, and the caller guarantees that the trips' runs are valid and apart.
        if let Some(last) = unsafe { tuner.run(&self.solved, pointers, trips) } {
            self.chosen.store(last.address(), Release);
        }
    }

    /// Executors that each run a share of the nest, and write different bytes. Most kernels have none.
    pub fn shares(&self, count: usize) -> Vec<Self> {
        let shares = self.solved.kernel().shares(count).into_iter();
        shares.map(|share| Self::new(self.solver, share, self.task.clone(), None)).collect()
    }

    /// Wraps it as a kernel, so that a trial can time it against another solver's.
    pub(super) fn into_runnable(self) -> Runnable {
        let isa = self.task.conditions.settings.isa;
        Runnable::new(AsKernel(self), isa)
    }

    pub(super) fn explain(&self, explanation: &mut Explanation) {
        if explanation.is_full() {
            return;
        }
        let in_use = self.tuner.as_ref().map_or(&self.solved, |tuner| tuner.best(&self.solved));
        let is_generated = self.tuner.as_ref().is_some_and(|tuner| tuner.is_generated(&self.solved, in_use));
        let source = if is_generated { "generated code" } else { self.solver };
        explanation.line(format_args!("{source}: {}", in_use.kernel()));
        explanation.parts_of(in_use.kernel());
        if let Some(note) = self.tuner.as_ref().and_then(Tuner::note) {
            explanation.line(note);
        }
    }
}

struct AsKernel(Executor);

impl Kernel for AsKernel {
    fn explain_parts(&self, explanation: &mut Explanation) {
        self.0.explain(explanation);
    }
}

impl Precompiled for AsKernel {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        // SAFETY: the executor runs the caller's nest, with the caller's trips.
        unsafe { self.0.run_trips(pointers, trips) }
    }
}

impl fmt::Display for AsKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("left to the other solvers")
    }
}

impl fmt::Display for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut explanation = Explanation::default();
        self.explain(&mut explanation);
        explanation.fmt(f)
    }
}
