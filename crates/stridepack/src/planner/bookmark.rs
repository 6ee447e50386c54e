//! A cursor's place in the plan, from which the next piece of the stream carries on without a seek.

use std::ops::Range;

use stridepack_stack::SHALLOW;

use super::cache::Work;
use super::context::Context;
use super::problem::Problem;
use super::range::{Cut, Place, RaggedList, RangeWalker};
use super::run::run;
use crate::config::Backend;
use crate::cpu::{Executor, Trips};
use crate::nest::Pointers;
use crate::plan::{Copies, NodeId, NodeKind, Plan, Table};

/// It starts empty, and is set by the first piece that is short enough to gain from it.
#[derive(Default)]
pub(crate) struct Bookmark<'a>(Option<OpenLevel<'a>>);

/// The loop, list or run of the plan that held all of the last piece.
struct OpenLevel<'a> {
    context: Context<'a>,
    level: Level<'a>,
    /// Runs any of the level's whole trips.
    executor: &'a Executor,
    /// The displacement of its first byte from the items' origin.
    displacement: i64,
    /// Its bytes of the stream.
    packed: Range<u64>,
    /// Where the last piece ended, in the stream and in this level.
    position: u64,
    place: Place,
}

#[derive(Clone, Copy)]
enum Level<'a> {
    Run,
    Loop { stride: i64, body: NodeId },
    Table { offsets: &'a Table, body: NodeId },
    Ragged(RaggedList<'a>),
}

impl<'a> Bookmark<'a> {
    /// As [`run`], and faster if the problem's window follows the last one's.
    ///
    /// # Safety
    /// As for [`run`]. All the problems of one bookmark have the same direction and items, which are plain bytes.
    #[inline(always)]
    pub unsafe fn run(&mut self, problem: &Problem<'a>) {
        let (window, items) = (problem.window.clone(), problem.subject().1);
        let is_piece = (1..items.size()).contains(&window.len())
            && window.len() <= items.program.settings.machine.longest_bookmarked_piece;
        if is_piece && !self.0.as_ref().is_some_and(|open| open.continues_with(&window)) {
            self.seek(problem);
        }
        // SAFETY: an open level holds the window, whose bytes the caller guarantees to be valid and apart.
        unsafe {
            match &mut self.0 {
                Some(open) if is_piece => open.advance(window.len() as u64, problem.pointers),
                _ => run(problem),
            }
        }
    }

    /// Opens the innermost level that holds all of the window, if one executor can run any of that level's trips.
    #[inline(never)]
    fn seek(&mut self, problem: &Problem<'a>) {
        self.0 = None;
        let ((direction, items), window) = (problem.subject(), &problem.window);
        let (program, plan) = (items.program, &items.program.plan);
        if program.settings.backend == Backend::Reference || plan.depth() > SHALLOW {
            return;
        }
        let copies = plan.merged(items.copies().expect("the window has data"));
        let Some(Found { copies, offset, skip }) = innermost(plan, copies, Cut::of(window.clone())) else {
            return;
        };

        let context = Context::new(direction, items, window.len(), problem.hints);
        let Copies { count, stride, node } = copies;
        let (level, work, place) = match plan[node].shape {
            _ if count > 1 => {
                let trips = Copies { count: plan.split(node, window.len() as u64).0, ..copies };
                let work @ Work::VariableLoop { .. } = context.work_of_loop(trips) else { return };
                (Level::Loop { stride, body: node }, work, Place::of(plan, node, skip))
            }
            NodeKind::Table { ref offsets, body } => {
                (Level::Table { offsets, body }, Work::Entries(node), Place::of(plan, body, skip))
            }
            NodeKind::Ragged { ref offsets, ref before, stride, body } => {
                let list = RaggedList { offsets, before, stride, body };
                (Level::Ragged(list), Work::Entries(node), list.place_of(plan, skip))
            }
            _ => (Level::Run, Work::Entries(node), Place { trip: 0, skip }),
        };
        let (position, executor) = (window.start as u64, context.executor(work));
        let packed = position - skip..position - skip + count * plan[node].size;
        let displacement = program.start.wrapping_add(offset);
        self.0 = Some(OpenLevel { context, level, executor, displacement, packed, position, place });
    }
}

/// Some copies of a node at an offset, and the bytes of their stream that come before a cut.
struct Found {
    copies: Copies,
    offset: i64,
    skip: u64,
}

/// Walks down for as long as one child holds all of a cut. It ends at a loop, given as its copies, or at one copy of a
/// list or a run. It finds nothing if the cut spans parts of a sequence.
fn innermost(plan: &Plan, mut copies: Copies, Cut { mut skip, len }: Cut) -> Option<Found> {
    let mut offset = 0_i64;
    loop {
        let (trip, within) = plan.split(copies.node, skip);
        // Stop at the loop even if the cut ends exactly with a trip, since the next piece starts in the next trip.
        if copies.count > 1 && within + len >= plan[copies.node].size {
            return Some(Found { copies, offset, skip });
        }
        (offset, skip) = (offset.wrapping_add(copies.stride.wrapping_mul(trip as i64)), within);
        copies = match plan[copies.node].shape {
            NodeKind::Loop { count, stride, body } => Copies { count, stride, node: body },
            NodeKind::Sequence(ref parts) => {
                let part = parts[parts.partition_point(|part| part.packed <= skip) - 1];
                (offset, skip) = (offset.wrapping_add(part.offset), skip - part.packed);
                (skip + len <= plan[part.node].size).then_some(Copies {
                    count: 1,
                    stride: 0,
                    node: part.node,
                })?
            }
            _ => return Some(Found { copies: Copies { count: 1, ..copies }, offset, skip }),
        };
    }
}

impl OpenLevel<'_> {
    #[inline(always)]
    fn continues_with(&self, window: &Range<usize>) -> bool {
        window.start as u64 == self.position && window.end as u64 <= self.packed.end
    }

    /// Moves the next `len` bytes, through the pointers of a problem whose window they are.
    ///
    /// # Safety
    /// As for [`run`], and the level holds those bytes.
    #[inline(always)]
    unsafe fn advance(&mut self, len: u64, pointers: Pointers) {
        let Self { ref context, executor, place, .. } = *self;
        let (walker, done) = (RangeWalker::new(context), self.position - self.packed.start);
        let pointers = context.advance(pointers, self.displacement, done.wrapping_neg());
        self.position += len;
        // SAFETY: the pointers are now those of the level's first byte, and the executor was made for its trips.
        self.place = unsafe {
            match self.level {
                Level::Run => {
                    executor
                        .run_trips(context.advance(pointers, done as i64, done), Trips::count(len as usize));
                    Place { trip: 0, skip: done + len }
                }
                Level::Loop { stride, body } => {
                    walker.strided(stride, body, place, len, pointers, |first, count| {
                        executor.run_trips(first, Trips::count(count as usize))
                    })
                }
                Level::Table { offsets, body } => {
                    walker.table(offsets, body, place, len, pointers, || executor)
                }
                Level::Ragged(list) => walker.ragged(list, place, len, pointers, || executor),
            }
        };
    }
}
