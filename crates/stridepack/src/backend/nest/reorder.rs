//! Reorders loops so that each cache line is visited once.
//!
//! An outer loop with a short stride around an inner one with a long stride becomes a transpose where both
//! sides are dense, and is otherwise moved inside, a tile at a time. Neighbouring loops over the same records
//! become one loop.

use std::sync::Arc;

use super::{Loop, Nest, Part, Shape, Transpose, Walk};
use crate::backend::tuning::{CACHE_LINE, RECORD_RUNS};

/// The most streams that one tile, or one fused loop, writes or reads side by side.
const MOST_STREAMS: u64 = 16;

/// The most bytes that a transpose in registers moves as one.
const WIDEST_ELEMENT: u64 = 16;

/// A strided loop without its body.
#[derive(Clone, Copy)]
struct Outer {
    count: u64,
    from: i64,
    to: i64,
}

impl Outer {
    fn around(self, body: Arc<Nest>) -> Arc<Nest> {
        match self.count {
            1 => body,
            count if let Some(leaf) = body.fused_at([self.from, self.to]) => {
                Nest::run(count * body.size, leaf)
            }
            count => Nest::plain_loop(Loop {
                count,
                from: Walk::Stride(self.from),
                to: Walk::Stride(self.to),
                body,
            }),
        }
    }

    /// The stride, on a side where it is short and the inner loop's is longer.
    fn shorter_than(self, inner: &Loop) -> Option<u64> {
        [(self.from, &inner.from), (self.to, &inner.to)].into_iter().find_map(|(stride, walk)| {
            let stride = stride.unsigned_abs();
            let longer = walk.stride().is_none_or(|inner| inner.unsigned_abs() > stride);
            (0 < stride && stride < CACHE_LINE && longer).then_some(stride)
        })
    }
}

pub(in crate::backend) fn looped(each: Loop) -> Arc<Nest> {
    let (Some(from), Some(to)) = (each.from.stride(), each.to.stride()) else {
        return Nest::plain_loop(each);
    };
    let outer = Outer { count: each.count, from, to };
    let short = from.unsigned_abs().min(to.unsigned_abs()) < CACHE_LINE;
    let sunk = if outer.count > 1 && short { sink(outer, &each.body, true) } else { None };
    sunk.unwrap_or_else(|| outer.around(each.body))
}

/// Moves `outer` inside the innermost loop of `body`, if that pays. At most one sequence is entered.
fn sink(outer: Outer, body: &Arc<Nest>, may_split: bool) -> Option<Arc<Nest>> {
    match &body.shape {
        Shape::Loop(inner) => {
            if let Some(transpose) = transposed(outer, inner) {
                return Some(Nest::transpose(transpose));
            }
            if let Some(body) = sink(outer, &inner.body, may_split) {
                return Some(Nest::plain_loop(Loop { body, ..inner.clone() }));
            }
            let worthwhile = body.runs > RECORD_RUNS && inner.body.runs <= RECORD_RUNS;
            outer.shorter_than(inner).filter(|_| worthwhile).and_then(|stride| tiled(outer, stride, inner))
        }
        Shape::Sequence(parts)
            if may_split && body.runs > RECORD_RUNS && parts.len() as u64 <= MOST_STREAMS =>
        {
            let sunk: Vec<_> = parts.iter().map(|part| sink(outer, &part.nest, false)).collect();
            let part = |(part, sunk): (&Part, Option<_>)| Part {
                nest: sunk.unwrap_or_else(|| outer.around(part.nest.clone())),
                ..*part
            };
            sunk.iter()
                .any(Option::is_some)
                .then(|| Nest::sequence(parts.iter().zip(sunk).map(part).collect()))
        }
        _ => None,
    }
}

fn transposed(outer: Outer, inner: &Loop) -> Option<Transpose> {
    let (element, from, to) = (inner.body.size, inner.from.stride()?, inner.to.stride()?);
    let side = outer.count.min(inner.count);
    let leaf = inner.body.leaf().filter(|leaf| leaf.is_repeatable())?;
    if !element.is_power_of_two() || element > WIDEST_ELEMENT || side < Transpose::least_side_for(element) {
        return None;
    }
    let dense = [element as i64; 2];
    if [outer.from, to] == dense {
        Some(Transpose {
            rows: inner.count,
            columns: outer.count,
            element,
            from_pitch: from,
            to_pitch: outer.to,
            leaf,
        })
    } else if [from, outer.to] == dense {
        Some(Transpose {
            rows: outer.count,
            columns: inner.count,
            element,
            from_pitch: outer.from,
            to_pitch: to,
            leaf,
        })
    } else {
        None
    }
}

fn tiled(outer: Outer, stride: u64, inner: &Loop) -> Option<Arc<Nest>> {
    let most = MOST_STREAMS / inner.body.runs;
    let tile = if outer.count <= most { outer.count } else { (2 * CACHE_LINE).div_ceil(stride).min(most) };
    if tile < 2 {
        return None;
    }
    let strip = |count| {
        Nest::plain_loop(Loop { body: Outer { count, ..outer }.around(inner.body.clone()), ..inner.clone() })
    };
    let (tiles, rest) = (outer.count / tile, outer.count % tile);
    let skip = |trips: u64| (outer.from.wrapping_mul(trips as i64), outer.to.wrapping_mul(trips as i64));
    let whole = Outer { count: tiles, from: skip(tile).0, to: skip(tile).1 }.around(strip(tile));
    if rest == 0 {
        return Some(whole);
    }
    let (from, to) = skip(tiles * tile);
    Some(Nest::sequence(vec![Part { from: 0, to: 0, nest: whole }, Part { from, to, nest: strip(rest) }]))
}

/// A sequence, with neighbouring loops over the same records fused. The first part is at offset 0.
pub(in crate::backend) fn sequence(parts: Vec<Part>) -> Arc<Nest> {
    let mut fused: Vec<Part> = Vec::with_capacity(parts.len());
    for part in parts {
        match fused.last_mut().and_then(|last| Some((fuse(last, &part)?, last))) {
            Some((both, last)) => last.nest = both,
            None => fused.push(part),
        }
    }
    if fused.len() == 1 { fused.swap_remove(0).nest } else { Nest::sequence(fused) }
}

fn fuse(first: &Part, second: &Part) -> Option<Arc<Nest>> {
    let (Shape::Loop(a), Shape::Loop(b)) = (&first.nest.shape, &second.nest.shape) else { return None };
    let (from, to) = (second.from - first.from, second.to - first.to);
    let same_records = |distance: i64, walk: &Walk| {
        distance.unsigned_abs() < walk.stride().map_or(4 * CACHE_LINE, i64::unsigned_abs)
    };
    let fusable = a.count == b.count
        && (&a.from, &a.to) == (&b.from, &b.to)
        && a.body.runs + b.body.runs <= MOST_STREAMS
        && (same_records(from, &a.from) || same_records(to, &a.to));
    fusable.then(|| {
        let body = Nest::sequence(vec![
            Part { from: 0, to: 0, nest: a.body.clone() },
            Part { from, to, nest: b.body.clone() },
        ]);
        Nest::plain_loop(Loop { body, ..a.clone() })
    })
}
