//! Turns the nodes of a plan into nests, for one direction.

use std::sync::Arc;

use foldhash::HashMap;

use super::direction::Direction;
use super::reorder::Reordering;
use super::tree::{Addressing, BlockStarts, Loop, Nest, Part, Ragged};
use crate::plan::{Copies, NodeId, NodeKind, Plan, Table};

pub(crate) struct NestBuilder<'a> {
    plan: &'a Plan,
    direction: Direction,
    reordering: Reordering,
    /// A sequence that several parents share is built once.
    sequences: HashMap<NodeId, Arc<Nest>>,
}

impl<'a> NestBuilder<'a> {
    pub fn new(plan: &'a Plan, direction: Direction, reordering: Reordering) -> Self {
        Self { plan, direction, reordering, sequences: HashMap::default() }
    }

    pub fn node(&mut self, node: NodeId) -> Arc<Nest> {
        match &self.plan[node].shape {
            NodeKind::Run { action, .. } => Nest::run(self.plan[node].size, self.direction.action(*action)),
            &NodeKind::Loop { count, stride, body } => {
                self.reordered_loop(Copies { count, stride, node: body })
            }
            NodeKind::Table { offsets, body } => {
                Nest::plain_loop(self.looped(offsets.len() as u64, Addressing::Table(offsets.clone()), *body))
            }
            NodeKind::Ragged { offsets, before, stride, body } => {
                self.ragged(offsets, before, *stride, *body)
            }
            NodeKind::Sequence(parts) => {
                if let Some(known) = self.sequences.get(&node) {
                    return known.clone();
                }
                let reordering = self.reordering;
                let parts = parts.iter().map(|part| {
                    let (from, to) = self.direction.sides(part.offset, part.packed as i64);
                    Part { from, to, nest: self.node(part.node) }
                });
                let nest = reordering.sequence(parts.collect());
                self.sequences.insert(node, nest.clone());
                nest
            }
        }
    }

    /// A loop of a known count, in the order that suits the caches.
    pub fn reordered_loop(&mut self, copies: Copies) -> Arc<Nest> {
        let each = self.looped(copies.count, Addressing::Stride(copies.stride), copies.node);
        self.reordering.looped(each)
    }

    /// A loop in packed order, which can be run for any number of trips.
    pub fn variable_loop(&mut self, stride: i64, body: NodeId) -> Arc<Nest> {
        if self.plan.is_dense(stride, body) {
            return self.node(body);
        }
        Nest::plain_loop(self.looped(1, Addressing::Stride(stride), body))
    }

    fn looped(&mut self, count: u64, memory: Addressing, body: NodeId) -> Loop {
        let (from, to) = self.direction.sides(memory, Addressing::Stride(self.plan[body].size as i64));
        Loop { count, from, to, body: self.node(body) }
    }

    fn ragged(&mut self, offsets: &Table, before: &Table, stride: i64, body: NodeId) -> Arc<Nest> {
        let memory = BlockStarts { starts: Some(offsets.clone()), stride };
        let packed = BlockStarts { starts: None, stride: self.plan[body].size as i64 };
        let (from, to) = self.direction.sides(memory, packed);
        Nest::ragged(Ragged { before: before.clone(), from, to, body: self.node(body) })
    }
}
