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
/// The first loop moves the head of every block. That costs some moves, but with cold caches the hardware prefetcher
/// can follow it, and the later loops then find their cache lines.
pub(super) fn as_tables(ragged: &Ragged) -> Arc<Nest> {
    let Some(action) = ragged.fused() else {
        let (from_stride, to_stride) = (ragged.from.stride, ragged.to.stride);
        let trips = |(from, to, trips): (i64, i64, i64)| {
            (0..trips).map(move |i| (from + i * from_stride, to + i * to_stride))
        };
        return table_loop(&ragged.each_block().flat_map(trips).collect::<Vec<_>>(), ragged.body.clone());
    };
    let blocks = || ragged.each_block().map(|(from, to, trips)| (from, to, trips * ragged.body.size as i64));
    let shortest = blocks().map(|(.., len)| len).min().expect("a list has blocks");
    let head = WIDEST.min(1 << shortest.ilog2());
    let moves =
        |start: i64, len: i64| cover(len - start, WIDEST, action).map(move |(at, width)| (start + at, width));

    let mut by_width: [Vec<(i64, i64)>; WIDEST.ilog2() as usize + 1] = Default::default();
    for (from, to, len) in blocks() {
        // The rest of a block may take fewer moves if they cover its head again.
        let repeats_head = action.is_repeatable() && moves(0, len).count() < moves(head, len).count();
        for (at, width) in [(0, head)].into_iter().chain(moves(if repeats_head { 0 } else { head }, len)) {
            by_width[width.ilog2() as usize].push((from + at, to + at));
        }
    }
    let mut used: Vec<_> = by_width.iter().enumerate().filter(|(_, places)| !places.is_empty()).collect();
    used.sort_by_key(|&(power, _)| 1 << power != head);
    let pass = |(power, places): (usize, &Vec<_>)| Part {
        from: 0,
        to: 0,
        nest: table_loop(places, Nest::run(1 << power, action)),
    };
    Nest::sequence(used.into_iter().map(pass).collect())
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
