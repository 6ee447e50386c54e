//! Lines up two plans of equal size, so that data goes straight from one layout to the other.
//!
//! Loops are regrouped until their trips have the same size. Where that cannot be done, there is no nest.

use std::ops::ControlFlow::{self, Continue};
use std::sync::Arc;

use super::builder::NestBuilder;
use super::direction::Direction;
use super::reorder::Reordering;
use super::tree::{Addressing, Loop, Nest, Part};
use crate::element::Action;
use crate::plan::gcd;
use crate::plan::{Copies, NodeId, NodeKind, Plan};

/// Pieces are lined up run by run only if they have this few runs between them, which bounds the nest's size.
const FEW_RUNS: u64 = 64;

/// The most pairs of pieces that are tried, since shared nodes can make their number huge.
const MOST_PAIRS: usize = 4096;

/// The nest that copies some nodes of one plan to some of another, which has the same rule.
pub(crate) fn paired(sides: [(&Plan, Copies); 2], reordering: Reordering) -> Option<Arc<Nest>> {
    let [from, to] = sides.map(|(plan, Copies { count, stride, node })| Piece { plan, count, stride, node });
    Aligner { reordering, pairs_tried: 0 }.pair(from, to)
}

struct Aligner {
    reordering: Reordering,
    pairs_tried: usize,
}

impl Aligner {
    fn pair(&mut self, from: Piece, to: Piece) -> Option<Arc<Nest>> {
        self.pairs_tried += 1;
        let (from, to) = (from.with_own_loop(), to.with_own_loop());
        match (from.is_run(), to.is_run()) {
            _ if self.pairs_tried > MOST_PAIRS => None,
            (_, true) => Some(self.against_a_run(from, Direction::Pack)),
            (true, _) => Some(self.against_a_run(to, Direction::Unpack)),
            _ => self.loops(from, to).or_else(|| self.sequences(from, to)).or_else(|| run_by_run(from, to)),
        }
    }

    /// A side that is one run is as good as a packed stream.
    fn against_a_run(&self, piece: Piece, direction: Direction) -> Arc<Nest> {
        NestBuilder::new(piece.plan, direction, self.reordering).reordered_loop(piece.copies())
    }

    fn loops(&mut self, from: Piece, to: Piece) -> Option<Arc<Nest>> {
        let (from_size, to_size) = (from.trip_size()?, to.trip_size()?);
        let group = from_size / gcd(from_size, to_size) * to_size;
        let count = Some(from.size() / group).filter(|&count| count > 1)?;
        let (from, from_group) = from.grouped(group / from_size)?;
        let (to, to_group) = to.grouped(group / to_size)?;
        let body = self.pair(from_group, to_group)?;
        Some(self.reordering.looped(Loop { count, from, to, body }))
    }

    fn sequences(&mut self, from: Piece, to: Piece) -> Option<Arc<Nest>> {
        let (NodeKind::Sequence(ours), NodeKind::Sequence(theirs)) = (from.only()?, to.only()?) else {
            return None;
        };
        if !ours.iter().map(|part| part.packed).eq(theirs.iter().map(|part| part.packed)) {
            return None;
        }
        let parts = ours.iter().zip(theirs.iter()).map(|(a, b)| {
            Some(Part { from: a.offset, to: b.offset, nest: self.pair(from.one(a.node), to.one(b.node))? })
        });
        let parts = parts.collect::<Option<_>>()?;
        Some(self.reordering.sequence(parts))
    }
}

fn run_by_run(from: Piece, to: Piece) -> Option<Arc<Nest>> {
    if from.runs().saturating_add(to.runs()) > FEW_RUNS {
        return None;
    }
    let (mut ours, mut theirs, mut parts) = (from.runs_backwards(), to.runs_backwards(), Vec::new());
    while let (Some(a), Some(b)) = (ours.pop(), theirs.pop()) {
        let len = a.1.min(b.1);
        parts.push(Part { from: a.0, to: b.0, nest: Nest::run(len, b.2) });
        for (runs, (at, whole, action)) in [(&mut ours, a), (&mut theirs, b)] {
            runs.extend((len < whole).then_some((at + len as i64, whole - len, action)));
        }
    }
    Some(Nest::sequence(parts))
}

/// The part of one side that is being lined up: `count` copies of a node.
#[derive(Clone, Copy)]
struct Piece<'a> {
    plan: &'a Plan,
    count: u64,
    stride: i64,
    node: NodeId,
}

impl<'a> Piece<'a> {
    fn copies(self) -> Copies {
        Copies { count: self.count, stride: self.stride, node: self.node }
    }

    fn one(self, node: NodeId) -> Self {
        Self { count: 1, node, ..self }
    }

    fn with_own_loop(self) -> Self {
        let Copies { count, stride, node } = self.plan.merged(self.copies());
        Self { count, stride, node, ..self }
    }

    /// The node's shape, if there is only one copy.
    fn only(self) -> Option<&'a NodeKind> {
        (self.count == 1).then(|| &self.plan[self.node].shape)
    }

    fn is_run(self) -> bool {
        matches!(self.only(), Some(NodeKind::Run { .. })) || self.plan.is_dense(self.stride, self.node)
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
            Some(NodeKind::Table { body, .. }) => Some(self.plan[*body].size),
            Some(_) => None,
        }
    }

    /// Where each group of `trips` lies, and one such group.
    fn grouped(self, trips: u64) -> Option<(Addressing, Self)> {
        match self.only() {
            Some(NodeKind::Table { offsets, body }) => {
                (trips == 1).then(|| (Addressing::Table(offsets.clone()), self.one(*body)))
            }
            _ => Some((Addressing::Stride(self.stride * trips as i64), Self { count: trips, ..self })),
        }
    }

    /// Each run's offset, length and action, the last first.
    fn runs_backwards(self) -> Vec<(i64, u64, Action)> {
        let mut runs = Vec::new();
        let _: ControlFlow<()> = self.plan.each_run(self.copies(), 0, 0, &mut |at, len, action| {
            runs.push((at, len, action));
            Continue(())
        });
        runs.reverse();
        runs
    }
}
