//! Turns a ragged list of short blocks into table loops, which have no branch on length to mispredict.

use std::sync::Arc;

use super::schedule::cover;
use crate::machine::Machine;
use crate::nest::{Addressing, Loop, Nest, Part, Ragged};
use crate::plan::Table;

/// The widest move that a block is cut into.
const WIDEST: i64 = 32;

/// Longer lists would need too much memory for their tables.
const MOST_BLOCKS: u64 = 1 << 22;

/// Only short blocks get generated code: in longer ones, branching on the length costs little.
pub(super) fn is_short(ragged: &Ragged, machine: &Machine) -> bool {
    let trips = ragged.before.max() as u64;
    let moves = if ragged.fused().is_some() { trips * ragged.body.size / WIDEST as u64 } else { trips / 2 };
    ragged.blocks() <= MOST_BLOCKS && moves <= machine.most_ragged_moves * ragged.blocks()
}

/// Cuts every block into moves of fixed widths, and makes one table loop for each width.
///
/// The widest goes first. It touches the most cache lines, in an order that the hardware prefetcher can follow, so with
/// cold caches the later loops find most of theirs.
pub(super) fn as_tables(ragged: &Ragged) -> Arc<Nest> {
    let Some(action) = ragged.fused() else {
        let (from_stride, to_stride) = (ragged.from.stride, ragged.to.stride);
        let trips = |(from, to, trips): (i64, i64, i64)| {
            (0..trips).map(move |i| (from + i * from_stride, to + i * to_stride))
        };
        return table_loop(&ragged.each_block().flat_map(trips).collect::<Vec<_>>(), ragged.body.clone());
    };
    let mut by_width: [Vec<(i64, i64)>; WIDEST.ilog2() as usize + 1] = Default::default();
    for (from, to, trips) in ragged.each_block() {
        let len = trips * ragged.body.size as i64;
        let mut add = |(at, width): (i64, i64)| by_width[width.ilog2() as usize].push((from + at, to + at));
        if action.is_repeatable() {
            // The last move overlaps the one before it, so that a single loop finishes the block.
            let width = WIDEST.min(1 << len.ilog2());
            (0..len).step_by(width as usize).for_each(|at| add((at.min(len - width), width)));
        } else {
            cover(len, WIDEST, action).for_each(add);
        }
    }
    let used = by_width.iter().enumerate().rev().filter(|(_, places)| !places.is_empty());
    let pass = |(power, places): (usize, &Vec<_>)| Part {
        from: 0,
        to: 0,
        nest: table_loop(places, Nest::run(1 << power, action)),
    };
    Nest::sequence(used.map(pass).collect())
}

fn table_loop(places: &[(i64, i64)], body: Arc<Nest>) -> Arc<Nest> {
    let addressing = |side: fn(&(i64, i64)) -> i64| {
        let stride = places.get(1).map_or(0, side);
        let even = places.iter().zip(0..).all(|(place, i)| Some(side(place)) == stride.checked_mul(i));
        if even { Addressing::Stride(stride) } else { Addressing::Table(Table::new(places.iter().map(side))) }
    };
    Nest::plain_loop(Loop {
        count: places.len() as u64,
        from: addressing(|place| place.0),
        to: addressing(|place| place.1),
        body,
    })
}
