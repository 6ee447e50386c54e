//! Lines up two plans of equal size, so that data goes straight from one layout to the other.
//!
//! Loops are regrouped until their trips have the same size. Where that cannot be done, there is no nest.

use std::ops::ControlFlow::{self, Continue};
use std::sync::Arc;

use super::{Director, Loop, Nest, Part, Route, Walk, reorder};
use crate::arithmetic::gcd;
use crate::element::Leaf;
use crate::plan::{NodeId, Plan, Shape};

/// Pieces with up to this many runs between them are lined up run by run.
const FEW_RUNS: u64 = 64;

/// The most pieces that are tried, since shared nodes can make their number huge.
const MOST_PIECES: usize = 4096;

/// `count` copies of a node.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub plan: &'a Plan,
    pub count: u64,
    pub stride: i64,
    pub node: NodeId,
}

pub(in crate::backend) fn paired(from: Side, to: Side) -> Option<Arc<Nest>> {
    pair(from, to, &mut 0)
}

fn pair(from: Side, to: Side, tried: &mut usize) -> Option<Arc<Nest>> {
    *tried += 1;
    let (from, to) = (from.opened(), to.opened());
    match (from.is_run(), to.is_run()) {
        _ if *tried > MOST_PIECES => None,
        (_, true) => Some(from.against_a_run(Route::Pack)),
        (true, _) => Some(to.against_a_run(Route::Unpack)),
        _ => loops(from, to, tried).or_else(|| sequences(from, to, tried)).or_else(|| run_by_run(from, to)),
    }
}

fn loops(from: Side, to: Side, tried: &mut usize) -> Option<Arc<Nest>> {
    let (from_size, to_size) = (from.trip_size()?, to.trip_size()?);
    let group = from_size / gcd(from_size, to_size) * to_size;
    let count = Some(from.size() / group).filter(|&count| count > 1)?;
    let ((from_walk, from), (to_walk, to)) = (from.grouped(group / from_size)?, to.grouped(group / to_size)?);
    Some(reorder::looped(Loop { count, from: from_walk, to: to_walk, body: pair(from, to, tried)? }))
}

fn sequences(from: Side, to: Side, tried: &mut usize) -> Option<Arc<Nest>> {
    let (Shape::Sequence(ours), Shape::Sequence(theirs)) = (from.only()?, to.only()?) else { return None };
    ours.iter().map(|part| part.packed).eq(theirs.iter().map(|part| part.packed)).then_some(())?;
    let parts = ours.iter().zip(theirs.iter()).map(|(a, b)| {
        Some(Part { from: a.offset, to: b.offset, nest: pair(from.one(a.node), to.one(b.node), tried)? })
    });
    parts.collect::<Option<_>>().map(reorder::sequence)
}

fn run_by_run(from: Side, to: Side) -> Option<Arc<Nest>> {
    (from.runs().saturating_add(to.runs()) <= FEW_RUNS).then_some(())?;
    let (mut ours, mut theirs, mut parts) = (from.runs_backwards(), to.runs_backwards(), Vec::new());
    while let (Some(a), Some(b)) = (ours.pop(), theirs.pop()) {
        let len = a.1.min(b.1);
        parts.push(Part { from: a.0, to: b.0, nest: Nest::run(len, Leaf::Copy) });
        for (runs, (at, whole)) in [(&mut ours, a), (&mut theirs, b)] {
            runs.extend((len < whole).then_some((at + len as i64, whole - len)));
        }
    }
    Some(Nest::sequence(parts))
}

impl<'a> Side<'a> {
    fn one(self, node: NodeId) -> Self {
        Self { count: 1, node, ..self }
    }

    /// With the node's own loop as the copies, where it is alone or carries on into the next.
    fn opened(self) -> Self {
        match self.plan[self.node].shape {
            Shape::Loop { count, stride, body }
                if self.count == 1 || stride.checked_mul(count as i64) == Some(self.stride) =>
            {
                Self { count: count * self.count, stride, node: body, ..self }
            }
            _ => self,
        }
    }

    fn only(self) -> Option<&'a Shape> {
        (self.count == 1).then(|| &self.plan[self.node].shape)
    }

    fn is_run(self) -> bool {
        matches!(self.only(), Some(Shape::Run { .. })) || self.plan.is_dense(self.stride, self.node)
    }

    fn size(self) -> u64 {
        self.count * self.plan[self.node].size
    }

    fn runs(self) -> u64 {
        self.count * self.plan[self.node].runs
    }

    fn trip_size(self) -> Option<u64> {
        match self.only() {
            None => Some(self.plan[self.node].size),
            Some(Shape::Table { body, .. }) => Some(self.plan[*body].size),
            Some(_) => None,
        }
    }

    /// The walk over groups of `trips`, and one group.
    fn grouped(self, trips: u64) -> Option<(Walk, Self)> {
        match self.only() {
            Some(Shape::Table { offsets, body }) => {
                (trips == 1).then(|| (Walk::Table(offsets.clone()), self.one(*body)))
            }
            _ => Some((Walk::Stride(self.stride * trips as i64), Self { count: trips, ..self })),
        }
    }

    fn against_a_run(self, route: Route) -> Arc<Nest> {
        Director::new(self.plan, route).best_loop(self.count, self.stride, self.node)
    }

    fn runs_backwards(self) -> Vec<(i64, u64)> {
        let mut runs = Vec::new();
        let _: ControlFlow<()> =
            self.plan.each_run_of_trips(self.count, self.stride, self.node, 0, 0, &mut |at, len, _| {
                runs.push((at, len));
                Continue(())
            });
        runs.reverse();
        runs
    }
}
