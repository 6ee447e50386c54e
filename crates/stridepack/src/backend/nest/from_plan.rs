//! Gives a plan its direction.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Loop, Nest, Part, Ragged, RaggedSide, Walk, reorder};
use crate::backend::context::Ends;
use crate::backend::tuning::{CACHE_LINE, RECORD_RUNS};
use crate::element::Leaf;
use crate::plan::{NodeId, Plan, Shape, Table};

/// Which sides of a move are laid out by the plan; the other, if any, is the packed stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Pack,
    Unpack,
    /// From memory to memory.
    Copy,
}

impl Route {
    pub const COUNT: usize = 3;

    /// Moves the ends on by so many bytes of memory and of the stream.
    #[inline(always)]
    pub fn advance(self, ends: Ends, memory: i64, packed: u64) -> Ends {
        let (from, to) = self.sides(memory, packed as i64);
        ends.offset(from, to)
    }

    /// Orders what holds for memory and for the stream as the side read and the side written.
    #[inline]
    pub fn sides<T: Clone>(self, memory: T, packed: T) -> (T, T) {
        match self {
            Self::Pack => (memory, packed),
            Self::Unpack => (packed, memory),
            Self::Copy => (memory.clone(), memory),
        }
    }

    /// A plan's leaf, as it is run this way.
    #[inline]
    pub fn leaf(self, leaf: Leaf) -> Leaf {
        match self {
            Self::Unpack => leaf.reversed(),
            Self::Pack | Self::Copy => leaf,
        }
    }
}

/// Whether consecutive trips share cache lines that a single trip is too long to keep, as the columns of a
/// matrix do. Such a loop is worth reordering, which takes a known number of trips.
pub(in crate::backend) fn is_interleaved(plan: &Plan, stride: i64, body: NodeId) -> bool {
    stride.unsigned_abs() < CACHE_LINE
        && plan[body].span() > stride.unsigned_abs()
        && plan[body].runs > RECORD_RUNS / 4
}

pub(in crate::backend) struct Director<'a> {
    plan: &'a Plan,
    route: Route,
    sequences: HashMap<NodeId, Arc<Nest>>,
}

impl<'a> Director<'a> {
    pub fn new(plan: &'a Plan, route: Route) -> Self {
        Self { plan, route, sequences: HashMap::default() }
    }

    pub fn node(&mut self, node: NodeId) -> Arc<Nest> {
        match &self.plan[node].shape {
            Shape::Run { leaf, .. } => Nest::run(self.plan[node].size, self.route.leaf(*leaf)),
            &Shape::Loop { count, stride, body } => self.best_loop(count, stride, body),
            Shape::Table { offsets, body } => {
                Nest::plain_loop(self.each(offsets.len() as u64, Walk::Table(offsets.clone()), *body))
            }
            Shape::Ragged { offsets, before, stride, body } => self.ragged(offsets, before, *stride, *body),
            Shape::Sequence(parts) => {
                if let Some(known) = self.sequences.get(&node) {
                    return known.clone();
                }
                let parts = parts.iter().map(|part| {
                    let (from, to) = self.route.sides(part.offset, part.packed as i64);
                    Part { from, to, nest: self.node(part.node) }
                });
                let nest = reorder::sequence(parts.collect());
                self.sequences.insert(node, nest.clone());
                nest
            }
        }
    }

    /// Exactly `count` trips, in the best order.
    pub fn best_loop(&mut self, count: u64, stride: i64, body: NodeId) -> Arc<Nest> {
        reorder::looped(self.each(count, Walk::Stride(stride), body))
    }

    /// A loop in packed order, which can be run for any number of trips.
    pub fn open_loop(&mut self, stride: i64, body: NodeId) -> Arc<Nest> {
        if self.plan.is_dense(stride, body) {
            return self.node(body);
        }
        Nest::plain_loop(self.each(1, Walk::Stride(stride), body))
    }

    fn each(&mut self, count: u64, memory: Walk, body: NodeId) -> Loop {
        let (from, to) = self.route.sides(memory, Walk::Stride(self.plan[body].size as i64));
        Loop { count, from, to, body: self.node(body) }
    }

    fn ragged(&mut self, offsets: &Table, before: &Table, stride: i64, body: NodeId) -> Arc<Nest> {
        let memory = RaggedSide { starts: Some(offsets.clone()), stride };
        let (from, to) =
            self.route.sides(memory, RaggedSide { starts: None, stride: self.plan[body].size as i64 });
        Nest::ragged(Ragged { before: before.clone(), from, to, body: self.node(body) })
    }
}
