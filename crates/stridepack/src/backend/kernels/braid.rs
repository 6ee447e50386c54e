//! A loop over short runs, too long for any cache, worked at several places at once.
//!
//! A prefetcher follows one stream only so far ahead, and stops at each page. Four streams keep more lines in flight.

use std::mem::MaybeUninit;

use super::run::{Copier, Streamed};
use super::vector::Vector;
use super::{Body, Call};
use crate::backend::context::Ends;
use crate::backend::nest::{Loop, Segment, Shape};
use crate::backend::tuning::{CACHE_LINE, RECORD_RUNS, Scale, Tuning};

const STRANDS: usize = 4;

const LINE: usize = CACHE_LINE as usize;

/// About the bytes that a strand passes through in one turn, on the wider side. At a few times this, the strands no
/// longer overlap in time.
const TURN: usize = 512;

/// The most that a turn stores round the caches.
const LONGEST_STREAMED: usize = 4 * LINE;

/// Longer trips are streams enough in themselves (the `large` sweep).
const LONGEST_TRIP: usize = 128;
const WIDEST_STRIDE: u64 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::backend) enum Braid {
    Direct,
    /// The side written has no gaps, so each turn is gathered in a buffer and stored round the caches.
    Streamed,
}

impl Braid {
    /// How a loop is braided, if that pays. An `open` one may be given any number of trips.
    pub fn of(each: &Loop, open: bool, tuning: &Tuning, scale: Scale) -> Option<Self> {
        let (from, to, body) = (each.from.stride()?, each.to.stride()?, &each.body);
        let is_suitable = scale == Scale::Streamed
            && body.is_plain
            && body.size <= LONGEST_TRIP as u64
            && body.runs <= RECORD_RUNS
            && from.unsigned_abs().max(to.unsigned_abs()) <= WIDEST_STRIDE
            && (open || each.count * body.size >= tuning.least_braided);
        let runs = is_suitable.then(|| body.segments())?;
        let is_near = |run: &Segment| run.from.unsigned_abs().max(run.to.unsigned_abs()) < WIDEST_STRIDE;
        let is_dense = to == body.size as i64 && runs.iter().all(|run| 0 <= run.to && run.to + run.len <= to);
        runs.iter().all(is_near).then_some(if is_dense { Self::Streamed } else { Self::Direct })
    }
}

/// The child is the same loop, open. Its `len` is the least bytes that are braided.
pub(super) struct Braided<const STREAMED: bool>;

impl<const STREAMED: bool> Body for Braided<STREAMED> {
    const USES_VECTORS: bool = STREAMED;

    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        let Shape::Loop(each) = &call.kernel.nest.shape else { unreachable!("chosen for a loop") };
        let (child, size) = (&call.kernel.children[0], each.body.size as usize);
        let at = |trip: usize| call.ends.offset(each.from.at(trip as u64), each.to.at(trip as u64));
        let (inner, len) = (child.kernel(), call.trips * size);
        let widest = each.from.at(1).abs().max(each.to.at(1).abs()).max(1) as usize;
        // SAFETY: the turns divide the caller's trips. A streamed one makes those that hold its bytes, which are at
        // most a trip more at each end, and `Braid::of` found that each trip fills its own part of the stage.
        unsafe {
            if len < child.len {
                inner.run_trips(call.ends, 0, call.trips);
            } else if STREAMED {
                let mut stage = Stage(MaybeUninit::uninit());
                let stage = stage.0.as_mut_ptr().cast::<u8>();
                let step = (TURN * size / widest).max(2 * size).next_multiple_of(LINE).min(LONGEST_STREAMED);
                // Turns are counted from the start of a cache line.
                let early = call.ends.to.addr() % LINE;
                for turn in turns((early + len).div_ceil(step)) {
                    let (start, end) =
                        ((turn * step).saturating_sub(early), len.min((turn + 1) * step - early));
                    let first = start / size;
                    inner.run_trips(Ends { from: at(first).from, to: stage }, 0, end.div_ceil(size) - first);
                    let ends = Ends { from: stage.add(start - first * size), to: call.ends.to.add(start) };
                    match end - start == step {
                        true => Streamed::lines::<V>(ends, step / LINE),
                        false => Streamed::copy::<V>(ends, end - start),
                    }
                }
                V::fence();
            } else {
                let trips = 1 << (TURN / widest).ilog2();
                for first in turns(call.trips.div_ceil(trips)).map(|turn| turn * trips) {
                    inner.run_trips(at(first), 0, trips.min(call.trips - first));
                }
            }
        }
    }
}

/// It lies in one page, since a store across two would wait for every streamed one before it.
#[repr(align(512))]
struct Stage(MaybeUninit<[u8; LONGEST_STREAMED + 2 * LONGEST_TRIP]>);

/// Each of `0..count` once, from every strand in turn.
#[inline(always)]
fn turns(count: usize) -> impl Iterator<Item = usize> {
    // An odd length keeps the strands out of each other's cache sets.
    let strand = count.div_ceil(STRANDS) | 1;
    (0..strand * STRANDS).map(move |i| i % STRANDS * strand + i / STRANDS).filter(move |&turn| turn < count)
}
