//! Blocks of different lengths.

use std::marker::PhantomData;

use super::blocks::{Cursor, Either, Listed};
use super::run::Copier;
use super::vector::Vector;
use super::{Body, Call};
use crate::backend::context::Ends;
use crate::backend::nest::{Ragged, Shape};
use crate::plan::Table;

/// Calls `block` with the ends and the trips of each block of the call.
#[inline(always)]
pub(super) unsafe fn each_block(call: Call, block: impl FnMut(Ends, usize)) {
    let Shape::Ragged(ragged) = &call.kernel.nest.shape else { unreachable!("chosen for a ragged list") };
    let medium = |table: &Table| Listed::<i32>::of(table, call.first);
    let any = |table: &Table| Either::listed(table, call.first);
    let (from, to) = (ragged.from.starts.as_ref(), ragged.to.starts.as_ref());
    // SAFETY: each cursor matches its table's width, and the caller vouches for the blocks.
    unsafe {
        match (from.map(Table::width), to.map(Table::width), ragged.before.width()) {
            (Some(4), None, 4) => walk(call, ragged, medium(&ragged.before), [from.map(medium), None], block),
            (None, Some(4), 4) => walk(call, ragged, medium(&ragged.before), [None, to.map(medium)], block),
            _ => walk(call, ragged, any(&ragged.before), [from.map(any), to.map(any)], block),
        }
    }
}

#[inline(always)]
unsafe fn walk<C: Cursor>(
    call: Call,
    ragged: &Ragged,
    before: C,
    [from, to]: [Option<C>; 2],
    mut block: impl FnMut(Ends, usize),
) {
    let (from_stride, to_stride) = (ragged.from.stride, ragged.to.stride);
    // SAFETY: the caller vouches for the blocks, and `before` has one entry more than there are of them.
    unsafe {
        let (origin, mut done) = (before.at(0), 0);
        for i in 0..call.trips {
            let start =
                |starts: Option<C>, stride: i64| starts.map_or_else(|| done * stride, |starts| starts.at(i));
            let (ends, next) =
                (call.ends.offset(start(from, from_stride), start(to, to_stride)), before.at(i + 1) - origin);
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
