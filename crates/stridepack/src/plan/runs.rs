//! Walks the runs of a plan in packed order.

use std::ops::ControlFlow;

use stridepack_stack::with_room_for;

use super::{Copies, NodeId, NodeKind, Plan};
use crate::element::Action;

impl Plan {
    /// Calls `visit` with the offset, the packed length and the action of each run of some copies of a node, placed at
    /// `at`, from packed byte `skip` on. Finding that byte costs the node's depth.
    pub fn each_run<B>(
        &self,
        Copies { count, stride, node }: Copies,
        at: i64,
        skip: u64,
        visit: &mut impl FnMut(i64, u64, Action) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        with_room_for(self[node].depth, || self.each_run_of_trips(count, stride, node, at, skip, visit))
    }

    fn each_run_of_node<B>(
        &self,
        node: NodeId,
        at: i64,
        skip: u64,
        visit: &mut impl FnMut(i64, u64, Action) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        match &self[node].shape {
            NodeKind::Run { action, .. } => visit(at + skip as i64, self[node].size - skip, *action),
            NodeKind::Loop { count, stride, body } => {
                self.each_run_of_trips(*count, *stride, *body, at, skip, visit)
            }
            NodeKind::Table { offsets, body } => {
                let (first, mut skip) = self.split(*body, skip);
                (first as usize..offsets.len()).try_for_each(|i| {
                    self.each_run_of_body(*body, at + offsets.get(i), std::mem::take(&mut skip), visit)
                })
            }
            NodeKind::Ragged { offsets, before, stride, body } => {
                let first = before.last_at_most(self.split(*body, skip).0 as i64);
                let mut skip = skip - before.get(first) as u64 * self[*body].size;
                (first..offsets.len()).try_for_each(|i| {
                    let (count, skip) =
                        ((before.get(i + 1) - before.get(i)) as u64, std::mem::take(&mut skip));
                    self.each_run_of_trips(count, *stride, *body, at + offsets.get(i), skip, visit)
                })
            }
            NodeKind::Sequence(parts) => {
                parts[parts.partition_point(|part| part.packed <= skip) - 1..].iter().try_for_each(|part| {
                    self.each_run_of_body(
                        part.node,
                        at + part.offset,
                        skip.saturating_sub(part.packed),
                        visit,
                    )
                })
            }
        }
    }

    fn each_run_of_trips<B>(
        &self,
        count: u64,
        stride: i64,
        body: NodeId,
        at: i64,
        skip: u64,
        visit: &mut impl FnMut(i64, u64, Action) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        if let NodeKind::Run { len, action } = self[body].shape
            && self.is_dense(stride, body)
        {
            return visit(at + skip as i64, count * len - skip, action);
        }
        let (first, mut skip) = self.split(body, skip);
        (first..count).try_for_each(|i| {
            self.each_run_of_body(body, at + i as i64 * stride, std::mem::take(&mut skip), visit)
        })
    }

    /// Most bodies are runs, and this spares them a call.
    #[inline(always)]
    fn each_run_of_body<B>(
        &self,
        node: NodeId,
        at: i64,
        skip: u64,
        visit: &mut impl FnMut(i64, u64, Action) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        match self[node].shape {
            NodeKind::Run { action, .. } => visit(at + skip as i64, self[node].size - skip, action),
            _ => self.each_run_of_node(node, at, skip, visit),
        }
    }

    /// How far into its element a packed byte of `node` lies.
    pub fn depth_in_element(&self, mut node: NodeId, mut skip: u64) -> u64 {
        loop {
            (node, skip) = match &self[node].shape {
                NodeKind::Run { action, .. } => return skip % action.unit(),
                NodeKind::Loop { body, .. }
                | NodeKind::Table { body, .. }
                | NodeKind::Ragged { body, .. } => (*body, self.split(*body, skip).1),
                NodeKind::Sequence(parts) => {
                    let part = parts[parts.partition_point(|part| part.packed <= skip) - 1];
                    (part.node, skip - part.packed)
                }
            };
        }
    }

    /// Whole copies of `body` in `bytes`, and the rest.
    #[inline(always)]
    pub fn split(&self, body: NodeId, bytes: u64) -> (u64, u64) {
        let size = self[body].size;
        if bytes < size { (0, bytes) } else { (bytes / size, bytes % size) }
    }
}
