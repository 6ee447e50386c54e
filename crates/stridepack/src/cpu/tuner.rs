//! Improves on a solver's kernel once the time spent in it would repay the effort.
//!
//! First, generated code takes over, where the nest suits it. Later a trial times that kernel's rivals, unless
//! `STRIDEPACK_TUNING` is `estimate`. Until the trial nothing reads a clock: the time spent is estimated from the
//! nest, so every run of a program takes these steps at the same calls.
//!
//! Nothing here waits for a lock, so a child of `fork` cannot hang on one that another thread held.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use super::jit;
use super::kernel::{Runnable, Trips};
use super::task::Task;
use super::trial::Trial;
use crate::config::{Backend, Tuning};
use crate::dump::{self, Topic};
use crate::nest::{Nest, NestKind, Pointers};

/// When code is generated for an executor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Generation {
    Never,
    /// Generate once the time spent on all nests of this shape, including the present call, would repay it.
    WhenHot,
    /// Generate once this executor's own past calls would repay it. Its kernel is nearly as good, and the shape may
    /// never recur.
    WhenReused,
}

pub(super) struct Tuner {
    task: Task,
    generation: Generation,
    /// About the nanoseconds spent in the executor so far.
    spent: AtomicU64,
    /// It holds `None` once it is known that no code can be had.
    generated: OnceBox<Option<Runnable>>,
    trial: Mutex<Option<Box<Trial>>>,
    /// The trial's winner, and how many kernels took part.
    winner: OnceBox<(Runnable, usize)>,
}

impl Tuner {
    /// `None` where nothing could replace the solver's kernel.
    pub fn new(task: &Task, generation: Generation, solved: &Runnable) -> Option<Self> {
        (generation != Generation::Never || wants_trial(task, solved)).then(|| Self {
            task: task.clone(),
            generation,
            spent: AtomicU64::new(0),
            generated: OnceBox::new(),
            trial: Mutex::new(None),
            winner: OnceBox::new(),
        })
    }

    /// Makes one call. Once there is nothing more to try, gives the kernel for all later calls.
    ///
    /// # Safety
    /// As for [`Runnable::run`]. `solved` is the solver's kernel for the task.
    #[inline]
    pub unsafe fn run<'a>(
        &'a self,
        solved: &'a Runnable,
        pointers: Pointers,
        trips: Trips,
    ) -> Option<&'a Runnable> {
        let (machine, cost) = (self.task.machine(), estimated_nanoseconds(&self.task.nest, trips.count));
        // Not an atomic addition: a lost update only delays the next step.
        let spent = self.spent.load(Relaxed);
        self.spent.store(spent.saturating_add(cost), Relaxed);
        let is_waiting = self.is_yet_to_generate() && !self.try_to_generate(spent, cost);

        let (best, is_timed) = (self.best(solved), cost >= machine.least_timed_call);
        // With a variable count, a later call may be long enough to time, so keep waiting for one for a while.
        let may_be_timed =
            is_timed || (self.task.conditions.has_variable_count && spent < 4 * machine.trial_after);
        let is_final =
            !is_waiting && (!may_be_timed || !wants_trial(&self.task, best) || self.winner.get().is_some());
        if !is_waiting
            && !is_final
            && is_timed
            && spent >= machine.trial_after
            && let Ok(mut trial) = self.trial.try_lock()
            && self.winner.get().is_none()
        {
            // SAFETY: every kernel here runs the task's nest, whose runs the caller guarantees to be valid and apart.
            return unsafe { self.run_in_trial(&mut trial, solved, pointers, trips) };
        }
        // SAFETY: every kernel here runs the task's nest, whose runs the caller guarantees to be valid and apart.
        unsafe { best.run(pointers, trips) };
        is_final.then_some(best)
    }

    #[inline]
    fn is_yet_to_generate(&self) -> bool {
        self.generation != Generation::Never && self.generated.get().is_none()
    }

    /// Generates code if a call of `cost` nanoseconds, after `spent` so far, makes that worthwhile. Returns whether it
    /// does.
    fn try_to_generate(&self, spent: u64, cost: u64) -> bool {
        let (nest, machine, total) = (&self.task.nest, self.task.machine(), spent.saturating_add(cost));
        let is_due = match &nest.shape {
            _ if self.task.conditions.settings.backend == Backend::Jit => true,
            _ if self.generation == Generation::WhenReused => spent >= machine.generate_after,
            // A ragged list's tables are rebuilt for each type, so time spent in other types does not count.
            NestKind::Ragged(ragged) => {
                total >= machine.generate_after + machine.generate_per_block * ragged.blocks()
            }
            _ if total >= machine.generate_after => true,
            _ => {
                let step = machine.share_time_every;
                let unshared = (total / step - spent / step) * step;
                unshared > 0 && add_to_shape(nest.shape_hash, unshared) >= machine.generate_after
            }
        };
        if is_due {
            self.generate();
        }
        is_due
    }

    #[cold]
    fn generate(&self) {
        let generated = self.generated.get_or_init(|| Box::new(jit::generate(&self.task)));
        dump::report(Topic::Choice, || match generated {
            Some(code) => format!("{} is hot\ngenerated code: {}", self.task.nest, code.kernel()),
            None => format!("{} is hot, but this process can map no more code", self.task.nest),
        });
    }

    #[cold]
    unsafe fn run_in_trial(
        &self,
        slot: &mut Option<Box<Trial>>,
        solved: &Runnable,
        pointers: Pointers,
        trips: Trips,
    ) -> Option<&Runnable> {
        let trial = slot.get_or_insert_with(|| {
            let best = self.best(solved);
            let replaced = (best.address() != solved.address()).then(|| solved.clone());
            Box::new(Trial::new(best, best.kernel().rivals().into_iter().chain(replaced)))
        });
        // SAFETY: every kernel here runs the task's nest, whose runs the caller guarantees to be valid and apart.
        let winner = unsafe { trial.run(pointers, trips, self.task.machine()) }?.clone();
        dump::report(Topic::Choice, || {
            format!("trial for {}\n{trial}winner: {}", self.task.nest, winner.kernel())
        });
        let (winner, _) = self.winner.get_or_init(|| Box::new((winner, trial.rivals())));
        // The losers were only ever run under the trial's lock, so their code can go.
        *slot = None;
        Some(winner)
    }

    /// The best kernel so far. It lives as long as `self` and `solved` do.
    #[inline]
    pub fn best<'a>(&'a self, solved: &'a Runnable) -> &'a Runnable {
        let generated = self.generated.get().and_then(Option::as_ref);
        self.winner.get().map(|(winner, _)| winner).or(generated).unwrap_or(solved)
    }

    /// Whether one of this tuner's kernels is generated code.
    pub fn is_generated(&self, solved: &Runnable, kernel: &Runnable) -> bool {
        self.generated.get().is_some_and(Option::is_some) && kernel.address() != solved.address()
    }

    /// In words, what is still to come, or how the kernel in use was chosen.
    pub fn note(&self) -> Option<String> {
        if let Some((_, rivals)) = self.winner.get() {
            return Some(format!("chosen by timing {rivals} kernels"));
        }
        let is_eager = self.task.conditions.settings.backend == Backend::Jit;
        let when = if is_eager { "from the first call" } else { "once hot" };
        let code = self.is_yet_to_generate().then(|| jit::generate(&self.task))??;
        Some(format!("{when}, generated code instead: {}", code.kernel()))
    }
}

#[inline]
fn wants_trial(task: &Task, kernel: &Runnable) -> bool {
    task.conditions.settings.tuning == Tuning::Measure && kernel.kernel().has_rivals()
}

/// A rough model of a call on data that is in the caches.
#[inline]
pub(super) fn estimated_nanoseconds(nest: &Nest, trips: usize) -> u64 {
    const CALL: u64 = 5;
    const RUNS_PER_NANOSECOND: u64 = 2;
    const BYTES_PER_NANOSECOND: u64 = 64;
    const TRANSPOSED_BYTES_PER_NANOSECOND: u64 = 16;
    /// A mispredicted length costs as much as this many moves.
    const RUNS_PER_RAGGED_BLOCK: u64 = 12;

    let (runs, size) = match &nest.shape {
        _ if let Some((matrix, _)) = nest.as_transposes() => {
            return matrix.size() * trips as u64 / TRANSPOSED_BYTES_PER_NANOSECOND;
        }
        NestKind::Loop(each) => (each.body.runs * trips as u64, each.body.size * trips as u64),
        NestKind::Ragged(_) => (RUNS_PER_RAGGED_BLOCK * nest.runs, nest.size),
        _ => (nest.runs, nest.size),
    };
    CALL + runs / RUNS_PER_NANOSECOND + size / BYTES_PER_NANOSECOND
}

/// Adds to the nanoseconds spent on all nests of one shape, and gives the total. It outlives the nests, so that a
/// type that is rebuilt at each time step still gets generated code.
pub(super) fn add_to_shape(shape_hash: u64, nanoseconds: u64) -> u64 {
    /// Each slot holds the upper half of a shape's hash, and in its lower half that shape's time.
    static SLOTS: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];
    const LOWER: u64 = u32::MAX as u64;
    let slot = &SLOTS[shape_hash as usize % SLOTS.len()];
    let (tag, old) = (shape_hash & !LOWER, slot.load(Relaxed));
    let total = nanoseconds.saturating_add(if old & !LOWER == tag { old & LOWER } else { 0 }).min(LOWER);
    slot.store(tag | total, Relaxed);
    total
}
