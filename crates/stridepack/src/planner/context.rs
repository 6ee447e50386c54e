//! Finds the executor for a part of a plan: in the cache, or else from the solvers.

use super::cache::{Key, Work};
use super::problem::{Hints, Items};
use super::program::Program;
use crate::cpu::{self, Conditions, Executor, Task, Trips};
use crate::machine::{Settings, WorkingSet};
use crate::nest::{Direction, Nest, NestBuilder, Pointers, is_interleaved};
use crate::plan::{Copies, NodeId, NodeKind};
use crate::sys::hardware::CACHE_LINE;

/// What all the tasks of one problem share.
///
/// It goes by reference. A copy would reload its fresh, narrow stores as one wide value, which waits for every store
/// of the previous call to finish.
pub(super) struct Context<'a> {
    pub program: &'a Program,
    pub direction: Direction,
    working_set: WorkingSet,
    is_line_aligned: bool,
    /// The hints changed one of those two.
    pub is_hinted: bool,
}

impl<'a> Context<'a> {
    /// For a problem that moves `len` bytes of the items' stream.
    #[inline(always)]
    pub fn new(direction: Direction, items: Items<'a>, len: usize, hints: Hints) -> Self {
        let Items { program, count } = items;
        // Choose streaming stores by the bytes written. A packed piece may go to a small, reused buffer, so count only
        // the piece; unpacked pieces fill the whole target, so count all of it.
        let Settings { machine, whole_bytes, .. } = program.settings;
        let written =
            if direction == Direction::Pack { len as u64 } else { whole_bytes.max(items.size() as u64) };
        let estimated = WorkingSet::of(written, whole_bytes.max(program.footprint(count)), machine);
        let working_set = match estimated {
            _ if hints.streaming => WorkingSet::Streamed,
            WorkingSet::Cached if hints.prefetch => WorkingSet::Spilled,
            _ => estimated,
        };
        // Alignment matters only to streaming stores.
        let is_line_aligned = hints.is_line_aligned && working_set == WorkingSet::Streamed;
        let is_hinted = working_set != estimated || is_line_aligned;
        Self { program, direction, working_set, is_line_aligned, is_hinted }
    }

    #[inline(always)]
    pub fn advance(&self, pointers: Pointers, memory: i64, packed: u64) -> Pointers {
        self.direction.advance(pointers, memory, packed)
    }

    #[inline(always)]
    fn key(&self, work: Work) -> Key {
        Key::new(work, self.working_set, self.is_line_aligned)
    }

    #[inline(always)]
    pub fn cached(&self, work: Work) -> Option<&'a Executor> {
        self.program.cache.get(self.direction, self.key(work))
    }

    #[inline(always)]
    pub fn executor(&self, work: Work) -> &'a Executor {
        match self.cached(work) {
            Some(executor) => executor,
            None => self.solve_and_keep(work),
        }
    }

    #[cold]
    #[inline(never)]
    fn solve_and_keep(&self, work: Work) -> &'a Executor {
        self.program.cache.insert(self.direction, self.key(work), self.solve(work))
    }

    /// Builds the work's nest, and asks the solvers for a new executor.
    #[cold]
    pub fn solve(&self, work: Work) -> Executor {
        let Program { plan, settings, datatype, .. } = self.program;
        let mut builder = NestBuilder::new(plan, self.direction, cpu::reordering(settings.machine));
        let nest = match work {
            Work::Entries(node) if let NodeKind::Run { action, .. } = plan[node].shape => {
                Nest::run(action.unit(), self.direction.action(action))
            }
            Work::Node(node) | Work::Entries(node) => builder.node(node),
            Work::VariableLoop { stride, body } => builder.variable_loop(stride, body),
            Work::ReorderedLoop { count, stride, body } => {
                builder.reordered_loop(Copies { count: count as u64, stride, node: body })
            }
        };
        let conditions = Conditions {
            writes_whole_lines: self.is_line_aligned && plan.runs_are_multiples_of(CACHE_LINE),
            has_variable_count: matches!(work, Work::Entries(_) | Work::VariableLoop { .. }),
            ..Conditions::new(*settings, self.working_set)
        };
        cpu::solve(Task::new(nest, conditions), || format!("{:?} of {datatype:.8}", self.direction))
    }

    /// The work that makes a whole loop. Only one whose best order depends on its count needs to know that count.
    #[inline(always)]
    pub fn work_of_loop(&self, Copies { count, stride, node: body }: Copies) -> Work {
        let (plan, machine) = (&self.program.plan, self.program.settings.machine);
        let may_be_permuted = count * plan[body].size >= machine.least_permuted
            && plan[body].span() > stride.unsigned_abs()
            && count >= machine.least_permuted_side;
        match may_be_permuted || is_interleaved(plan, stride, body, machine) {
            true => Work::ReorderedLoop { count: count as usize, stride, body },
            false => Work::VariableLoop { stride, body },
        }
    }

    /// # Safety
    /// There is at least one copy, every byte of them all is valid through `pointers`, and none is both read and
    /// written.
    #[inline(always)]
    pub unsafe fn run_loop(&self, copies: Copies, pointers: Pointers) {
        let Copies { count, stride, node } = copies;
        // SAFETY: each executor is made for these copies, whose bytes the caller guarantees to be valid and apart.
        unsafe {
            match self.work_of_loop(copies) {
                Work::ReorderedLoop { .. } => self.run_reordered(count as usize, stride, node, pointers),
                work => self.executor(work).run_trips(pointers, Trips::count(count as usize)),
            }
        }
    }

    /// The executor for exactly this count, unless too many other counts have one.
    #[inline(always)]
    pub fn exact_executor(&self, work: Work) -> Option<&'a Executor> {
        let Program { cache, settings, .. } = self.program;
        self.cached(work)
            .or_else(|| cache.admit_count(settings.machine.exact_counts).then(|| self.executor(work)))
    }

    /// The first few counts that a type is used with get an executor each. Any other count is moved in pieces whose
    /// executors it shares with the rest, so that the cache stays bounded.
    #[inline(never)]
    unsafe fn run_reordered(&self, count: usize, stride: i64, body: NodeId, mut pointers: Pointers) {
        let (machine, work) =
            (self.program.settings.machine, |count| Work::ReorderedLoop { count, stride, body });
        if let Some(exact) = self.exact_executor(work(count)) {
            // SAFETY: the executor makes exactly the caller's copies.
            return unsafe { exact.run(pointers) };
        }
        for piece in pieces(count, machine.least_count_piece) {
            // SAFETY: these are the next of the caller's copies.
            unsafe { self.executor(work(piece)).run(pointers) };
            let packed = self.program.plan[body].size * piece as u64;
            pointers = self.advance(pointers, stride.wrapping_mul(piece as i64), packed);
        }
    }
}

/// Splits a count into powers of two from `least` up, and a last piece below `2 × least`.
///
/// Each piece is a pass over all the rows of a matrix. So none is shorter than `least` unless the count is: a narrow
/// one would use only a part of each cache line that it fetches.
fn pieces(mut count: usize, least: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let piece = if count < 2 * least { count } else { 1 << (count - least).ilog2() };
        count -= piece;
        (piece > 0).then_some(piece)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Options;
    use crate::datatype::Datatype;
    use crate::element::Rule;

    #[test]
    fn a_count_is_split_into_few_wide_pieces() {
        assert_eq!(pieces(31, 64).collect::<Vec<_>>(), [31]);
        assert_eq!(pieces(129, 64).collect::<Vec<_>>(), [64, 65]);
        assert_eq!(pieces(1000, 64).collect::<Vec<_>>(), [512, 256, 128, 104]);
    }

    #[test]
    fn thousands_of_counts_share_a_bounded_set_of_executors() {
        const ROWS: usize = 5;
        const COLUMNS: usize = 3000;
        let column: Datatype =
            format!("resized(0, 4, vector({ROWS}, 1, {COLUMNS}, uint32))").parse().unwrap();
        let program = Program::new(&column, Rule::Bytes, Settings::new(Options::default()));
        let matrix: Vec<u32> = (0..(ROWS * COLUMNS) as u32).collect();
        for count in (2..=COLUMNS).rev() {
            let (items, mut packed) = (Items { program: &program, count }, vec![0_u32; ROWS * count]);
            let context = Context::new(Direction::Pack, items, items.size(), Hints::default());
            let pointers = Pointers { from: matrix.as_ptr().cast(), to: packed.as_mut_ptr().cast() };
            // SAFETY: the matrix has that many columns, and `packed` holds them.
            unsafe { context.run_loop(items.copies().unwrap(), pointers) };
            assert!(
                packed.iter().zip(0..).all(|(&value, i)| value as usize == i % ROWS * COLUMNS + i / ROWS)
            );
        }
        // For each of two working sets: the counts below 128, a few powers of two, and the exact counts.
        assert!((128..2 * 140 + 16).contains(&program.cache.len()), "{}", program.cache.len());
    }
}
