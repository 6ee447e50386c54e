//! Blocks of different lengths.

use std::marker::PhantomData;

use super::blocks::{Cursor, Either};
use super::run::Copier;
use super::vector::Vector;
use super::{Body, Call};
use crate::backend::mover::Ends;
use crate::backend::nest::{RaggedSide, Shape};

/// Calls `block` with the ends and the trips of each block of the call.
#[inline(always)]
unsafe fn each_block(call: Call, mut block: impl FnMut(Ends, usize)) {
    let Shape::Ragged(ragged) = &call.kernel.nest.shape else { unreachable!("chosen for a ragged list") };
    let starts = |side: &RaggedSide| {
        (side.starts.as_ref().map(|table| Either::listed(table, call.first)), side.stride)
    };
    let (before, from, to) =
        (Either::listed(&ragged.before, call.first), starts(&ragged.from), starts(&ragged.to));
    // SAFETY: the caller vouches for the blocks, and `before` has one entry more than there are of them.
    unsafe {
        let (origin, mut done) = (before.at(0), 0);
        for i in 0..call.trips {
            let start =
                |(starts, stride): (Option<Either>, i64)| starts.map_or(done * stride, |starts| starts.at(i));
            let (ends, next) = (call.ends.offset(start(from), start(to)), before.at(i + 1) - origin);
            block(ends, (next - done) as usize);
            done = next;
        }
    }
}

/// Each block is one run.
pub(super) struct RaggedRuns<C>(PhantomData<C>);

impl<C: Copier> Body for RaggedRuns<C> {
    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        let size = call.kernel.children[0].len;
        // SAFETY: `choose` gives this kernel dense blocks and a copier for any length.
        unsafe {
            each_block(
                call,
                #[inline(always)]
                |ends, trips| C::copy::<V>(ends, trips * size),
            );
            C::finish::<V>();
        }
    }
}

/// Each block is some trips of the child's loop.
pub(super) struct RaggedLoops;

impl Body for RaggedLoops {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        let inner = call.kernel.children[0].kernel();
        // SAFETY: the child is the open loop over the blocks' body, and no block is empty.
        unsafe { each_block(call, |ends, trips| inner.run_trips(ends, 0, trips)) }
    }
}
