//! Reorders loops so that each cache line is visited once.
//!
//! Where the source is densest along one loop and the target along another, the two become a transpose. Any other
//! loop with a short stride around one with a long stride is moved inside it, a tile at a time. Neighbouring loops
//! over the same records become one loop.

use std::sync::Arc;

use super::tree::{Addressing, Axis, Loop, Nest, NestKind, Part, Transpose};
use crate::machine::Machine;
use crate::plan::{NodeId, Plan};
use crate::sys::hardware::CACHE_LINE;

/// The reorderings that a back end wants.
#[derive(Clone, Copy)]
pub(crate) struct Reordering {
    /// Whether the back end has a kernel for a transpose. If not, the loops are left as they are.
    pub can_transpose: fn(&Transpose) -> bool,
    /// The CPU for whose caches loops are also tiled and fused.
    pub cpu: Option<&'static Machine>,
}

/// Whether consecutive trips of a loop share cache lines that one trip is too long to keep, as the columns of a
/// matrix do. Such a loop is worth reordering, which takes a known number of trips.
#[inline(always)]
pub(crate) fn is_interleaved(plan: &Plan, stride: i64, body: NodeId, machine: &Machine) -> bool {
    stride.unsigned_abs() < CACHE_LINE
        && plan[body].span() > stride.unsigned_abs()
        && plan[body].runs > machine.unreordered_runs
}

impl Axis {
    pub(super) fn around(self, body: Arc<Nest>) -> Arc<Nest> {
        let (from, to) = (Addressing::Stride(self.from), Addressing::Stride(self.to));
        match self.count {
            1 => body,
            count if let Some(action) = body.fused_at([self.from, self.to]) => {
                Nest::run(count * body.size, action)
            }
            count => Nest::plain_loop(Loop { count, from, to, body }),
        }
    }

    /// The stride, on a side where it is short and the inner loop's is longer.
    fn shorter_than(self, inner: &Loop) -> Option<u64> {
        [(self.from, &inner.from), (self.to, &inner.to)].into_iter().find_map(|(stride, addressing)| {
            let stride = stride.unsigned_abs();
            let longer = addressing.stride().is_none_or(|inner| inner.unsigned_abs() > stride);
            (0 < stride && stride < CACHE_LINE && longer).then_some(stride)
        })
    }
}

impl Reordering {
    /// The nest of a loop whose body has been reordered already.
    pub(super) fn looped(self, each: Loop) -> Arc<Nest> {
        let Some(outer) = Axis::of(&each) else { return Nest::plain_loop(each) };
        let is_short = outer.from.unsigned_abs().min(outer.to.unsigned_abs()) < CACHE_LINE;
        let sunk = if outer.count > 1 && is_short { self.sink(outer, &each.body, true) } else { None };
        match sunk {
            Some(sunk) => Nest::reordered_from(sunk, outer, each.body),
            None => outer.around(each.body),
        }
    }

    /// Moves `outer` inside the innermost loop of `body`, if that pays. At most one sequence is entered.
    fn sink(self, outer: Axis, body: &Arc<Nest>, may_split: bool) -> Option<Arc<Nest>> {
        match &body.shape {
            NestKind::Loop(inner) => {
                if let Some(transposed) = self.transposed(outer, body) {
                    return Some(transposed);
                }
                if let Some(body) = self.sink(outer, &inner.body, may_split) {
                    return Some(Nest::plain_loop(Loop { body, ..inner.clone() }));
                }
                let machine = self.cpu?;
                let is_innermost = body.runs > machine.record_runs && inner.body.runs <= machine.record_runs;
                tiled(outer, outer.shorter_than(inner).filter(|_| is_innermost)?, inner, machine)
            }
            NestKind::Sequence(parts) if may_split => {
                self.cpu
                    .filter(|cpu| body.runs > cpu.record_runs && parts.len() as u64 <= cpu.most_streams)?;
                let sunk: Vec<_> = parts.iter().map(|part| self.sink(outer, &part.nest, false)).collect();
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

    /// If `body` is only strided loops over one run, and `outer` is the densest of all on one side: the transpose of
    /// the densest loop on each side, inside the others.
    fn transposed(self, outer: Axis, mut body: &Nest) -> Option<Arc<Nest>> {
        let mut axes = vec![outer];
        while let NestKind::Loop(inner) = &body.shape {
            axes.push(Axis::of(inner)?);
            body = &inner.body;
        }
        let (action, element) = (body.run_action()?, body.size);
        // A stride shorter than the element only reads the same bytes again.
        let densest = |side: fn(&Axis) -> i64| {
            let stride = |at: &usize| side(&axes[*at]).unsigned_abs();
            (0..axes.len()).filter(|at| stride(at) >= element).min_by_key(stride)
        };
        let (across, down) = (densest(|axis| axis.from)?, densest(|axis| axis.to)?);
        let (mut columns, mut rows, mut start) = (axes[across], axes[down], [0; 2]);
        // The CPU's kernels need positive steps, so a reversed axis, as in a rotation, becomes a negative pitch.
        if self.cpu.is_some() && columns.from < 0 {
            columns.reverse(&mut start);
        }
        if self.cpu.is_some() && rows.to < 0 {
            rows.reverse(&mut start);
        }
        let matrix = Transpose {
            rows: rows.count,
            columns: columns.count,
            element,
            from_pitch: rows.from,
            to_pitch: columns.to,
            steps: [columns.from, rows.to],
            action,
        };
        (across != down && across.min(down) == 0 && !rows.is_fill(element) && (self.can_transpose)(&matrix))
            .then(|| {
                let others = axes.iter().enumerate().filter(|&(at, _)| at != across && at != down);
                let nest = others.rfold(Nest::transpose(matrix), |nest, (_, axis)| axis.around(nest));
                if start == [0; 2] {
                    nest
                } else {
                    Nest::sequence(vec![Part { from: start[0], to: start[1], nest }])
                }
            })
    }

    /// A sequence, with neighbouring loops over the same records fused. The first part is at offset 0.
    pub(super) fn sequence(self, parts: Vec<Part>) -> Arc<Nest> {
        let mut fused: Vec<Part> = Vec::with_capacity(parts.len());
        for part in parts {
            match fused.last_mut().and_then(|last| Some((fuse(last, &part, self.cpu?)?, last))) {
                Some((both, last)) => last.nest = both,
                None => fused.push(part),
            }
        }
        if fused.len() == 1 { fused.swap_remove(0).nest } else { Nest::sequence(fused) }
    }
}

/// Strip-mines `outer`, whose short stride is `stride`, and puts each strip inside `inner`.
fn tiled(outer: Axis, stride: u64, inner: &Loop, machine: &Machine) -> Option<Arc<Nest>> {
    let most = machine.most_streams / inner.body.runs;
    // In a copy between two transposing types, all of `outer` may become one run. That is one stream, however long.
    let is_whole = outer.count <= most || inner.body.fused_at([outer.from, outer.to]).is_some();
    let tile = if is_whole { outer.count } else { machine.tile_width.div_ceil(stride).min(most) };
    if tile < 2 {
        return None;
    }
    let strip = |count| {
        Nest::plain_loop(Loop { body: Axis { count, ..outer }.around(inner.body.clone()), ..inner.clone() })
    };
    let (tiles, rest) = (outer.count / tile, outer.count % tile);
    let skip = |trips: u64| (outer.from.wrapping_mul(trips as i64), outer.to.wrapping_mul(trips as i64));
    let whole = Axis { count: tiles, from: skip(tile).0, to: skip(tile).1 }.around(strip(tile));
    if rest == 0 {
        return Some(whole);
    }
    let (from, to) = skip(tiles * tile);
    Some(Nest::sequence(vec![Part { from: 0, to: 0, nest: whole }, Part { from, to, nest: strip(rest) }]))
}

/// One loop in place of two that visit the same records.
fn fuse(first: &Part, second: &Part, machine: &Machine) -> Option<Arc<Nest>> {
    let (NestKind::Loop(a), NestKind::Loop(b)) = (&first.nest.shape, &second.nest.shape) else { return None };
    let (from, to) = (second.from - first.from, second.to - first.to);
    let same_records = |distance: i64, addressing: &Addressing| {
        distance.unsigned_abs() < addressing.stride().map_or(machine.fused_table_distance, i64::unsigned_abs)
    };
    let fusable = a.count == b.count
        && (&a.from, &a.to) == (&b.from, &b.to)
        && a.body.runs + b.body.runs <= machine.most_streams
        && (same_records(from, &a.from) || same_records(to, &a.to));
    fusable.then(|| {
        let body = Nest::sequence(vec![
            Part { from: 0, to: 0, nest: a.body.clone() },
            Part { from, to, nest: b.body.clone() },
        ]);
        Nest::plain_loop(Loop { body, ..a.clone() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Options;
    use crate::element::Action;
    use crate::machine::Settings;

    #[test]
    fn a_copy_from_columns_to_columns_moves_whole_rows() {
        let cpu = Some(Settings::new(Options::default()).machine);
        let column = Axis { count: 100, from: 800, to: 1600 }.around(Nest::run(4, Action::Copy));
        let (from, to) = (Addressing::Stride(4), Addressing::Stride(4));
        let nest =
            Reordering { can_transpose: |_| true, cpu }.looped(Loop { count: 200, from, to, body: column });
        assert_eq!((nest.runs, nest.size), (100, 80_000));
    }
}
