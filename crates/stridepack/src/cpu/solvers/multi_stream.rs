//! A loop over short runs that is too long for any cache, worked at several places at once.
//!
//! A hardware prefetcher follows one stream of addresses only so far ahead, and stops at each page. So the loop is cut
//! into a few long stretches that take short turns, which keeps more cache lines in flight. On some CPUs the turns cost
//! more than they gain, so a trial also times the loop as one stream.

use std::fmt;
use std::mem::MaybeUninit;

use crate::config::Tuning;
use crate::cpu::executor::Executor;
use crate::cpu::kernel::{Explanation, Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{Copier, Streamed, Vector};
use crate::cpu::search::{SavedSearch, Search, Solver};
use crate::cpu::task::{LONGEST_MULTI_STREAM_TRIP, Task};
use crate::machine::WorkingSet;
use crate::nest::{NestKind, Pointers};
use crate::sys::hardware::CACHE_LINE;

pub(super) const SOLVER: Solver = Solver { name: "multi-stream", solve };

const LINE: usize = CACHE_LINE as usize;

/// The most that one turn writes through the buffer.
const LONGEST_BUFFERED_TURN: usize = 4 * LINE;

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let NestKind::Loop(each) = &task.nest.shape else { return None };
    if !task.conditions.wants_several_streams(each) {
        return None;
    }
    let mut one_turn = task.variable_loop(each.clone());
    one_turn.conditions.working_set = WorkingSet::Spilled;
    // Run no trial for a turn: it is too short to time, and checking for a trial would slow every turn.
    one_turn.conditions.settings.tuning = Tuning::Estimate;

    let (machine, isa, size) = (task.machine(), task.conditions.settings.isa, each.body.size as usize);
    let strides = [each.from.stride()?, each.to.stride()?];
    let widest = strides[0].abs().max(strides[1].abs()).max(1) as usize;
    let mut one_stream = search.save(task);
    one_stream.task.conditions.working_set = WorkingSet::Spilled;
    let (least_len, count) = (machine.least_multi_stream as usize, machine.streams);
    let streams = Streams { turn: search.executor(one_turn), strides, size, least_len, count };
    let is_target_dense = strides[1] == size as i64
        && each.body.segments().iter().all(|run| 0 <= run.to && run.to + run.len <= size as i64);
    Some(if is_target_dense {
        let turn_len = (machine.stream_turn * size / widest).max(2 * size).next_multiple_of(LINE);
        let store = Buffered { turn_len: turn_len.min(LONGEST_BUFFERED_TURN) };
        Runnable::new(MultiStream { streams, store, one_stream }, isa)
    } else {
        let store = Direct { turn_trips: 1 << (machine.stream_turn / widest).max(1).ilog2() };
        Runnable::new(MultiStream { streams, store, one_stream }, isa)
    })
}

struct MultiStream<S> {
    streams: Streams,
    /// [`Direct`] or [`Buffered`].
    store: S,
    /// For the rivals, which run the loop as one stream, with ordinary stores.
    one_stream: SavedSearch,
}

struct Streams {
    /// The same loop, for any number of trips.
    turn: Executor,
    strides: [i64; 2],
    /// The packed bytes of one trip.
    size: usize,
    /// A call that moves fewer bytes is not split into streams; `turn` runs all of it.
    least_len: usize,
    count: usize,
}

impl Streams {
    #[inline(always)]
    fn at(&self, pointers: Pointers, trip: usize) -> Pointers {
        pointers.offset(self.strides[0] * trip as i64, self.strides[1] * trip as i64)
    }

    /// Calls `take` once with each of `0..turns`, from one stream after another.
    #[inline(always)]
    fn take_turns(&self, turns: usize, mut take: impl FnMut(usize)) {
        // An odd length keeps the streams out of each other's cache sets.
        let per_stream = turns.div_ceil(self.count) | 1;
        for first in 0..per_stream {
            let mut turn = first;
            while turn < turns {
                take(turn);
                turn += per_stream;
            }
        }
    }
}

/// Each turn writes straight to the target.
struct Direct {
    turn_trips: usize,
}

impl Precompiled for MultiStream<Direct> {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        let (streams, turn_trips) = (&self.streams, self.store.turn_trips);
        // SAFETY: the turns divide the caller's trips.
        unsafe {
            if trips.count * streams.size < streams.least_len {
                return streams.turn.run_trips(pointers, trips);
            }
            streams.take_turns(trips.count.div_ceil(turn_trips), |turn| {
                let first = turn * turn_trips;
                let count = turn_trips.min(trips.count - first);
                streams.turn.run_trips(streams.at(pointers, first), Trips::count(count));
            });
        }
    }
}

/// The target has no gaps, so each turn is gathered in a buffer and then written by non-temporal stores.
struct Buffered {
    /// The bytes that a turn writes: some whole cache lines.
    turn_len: usize,
}

/// The buffer must lie within one page: a store that crosses pages would wait for all earlier non-temporal stores.
#[repr(align(512))]
struct TurnBuffer(MaybeUninit<[u8; LONGEST_BUFFERED_TURN + 2 * LONGEST_MULTI_STREAM_TRIP as usize]>);

impl Precompiled for MultiStream<Buffered> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        let (streams, size, turn_len) = (&self.streams, self.streams.size, self.store.turn_len);
        let (len, mut buffer) = (trips.count * size, TurnBuffer(MaybeUninit::uninit()));
        let buffer = buffer.0.as_mut_ptr().cast::<u8>();
        // Turns are counted from the start of the cache line in which the target starts.
        let lead = pointers.to.addr() % LINE;
        // SAFETY: the turns divide the caller's bytes. Each makes the trips that hold its own, which reach less than
        // a trip past either end, and `solve` found that a trip fills exactly its own part of the buffer.
        unsafe {
            if len < streams.least_len {
                return streams.turn.run_trips(pointers, trips);
            }
            streams.take_turns(
                (lead + len).div_ceil(turn_len),
                #[inline(always)]
                |turn| {
                    let (start, end) =
                        ((turn * turn_len).saturating_sub(lead), len.min((turn + 1) * turn_len - lead));
                    let first = start / size;
                    let gather = Pointers { from: streams.at(pointers, first).from, to: buffer };
                    streams.turn.run_trips(gather, Trips::count(end.div_ceil(size) - first));
                    let write =
                        Pointers { from: buffer.add(start - first * size), to: pointers.to.add(start) };
                    match end - start == turn_len {
                        true => Streamed::lines::<V>(write, turn_len / LINE),
                        false => Streamed.copy::<V>(write, end - start),
                    }
                },
            );
            V::fence();
        }
    }
}

impl<S: Send + Sync + 'static> Kernel for MultiStream<S>
where
    Self: fmt::Display,
{
    fn has_rivals(&self) -> bool {
        true
    }

    fn rivals(&self) -> Vec<Runnable> {
        self.one_stream.loops_as_rivals()
    }

    fn explain_parts(&self, explanation: &mut Explanation) {
        self.streams.turn.explain(explanation);
    }
}

impl fmt::Display for MultiStream<Direct> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the loop is too long for any cache; worked at {} places at once", self.streams.count)
    }
}

impl fmt::Display for MultiStream<Buffered> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let streams = self.streams.count;
        write!(
            f,
            "the loop is too long for any cache; worked at {streams} places at once, with non-temporal stores"
        )
    }
}
