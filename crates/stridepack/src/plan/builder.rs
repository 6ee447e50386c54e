//! Adds nodes to a plan, storing equal nodes and equal tables once.

use foldhash::{HashMap, HashSet};

use super::{Node, NodeId, NodeKind, Placed, Plan, Table};
use crate::element::Action;

/// Up to this many nodes, a search through them is cheaper than a hash table.
const FEW_NODES: usize = 16;

#[derive(Default)]
pub(super) struct Builder {
    pub plan: Plan,
    later_nodes: HashMap<NodeKind, NodeId>,
    tables: HashSet<Table>,
}

impl Builder {
    pub fn run(&mut self, len: u64, action: Action) -> Placed {
        self.place(0, NodeKind::Run { len, action })
    }

    pub fn share(&mut self, table: Table) -> Table {
        if let Some(known) = self.tables.get(&table) {
            return known.clone();
        }
        self.tables.insert(table.clone());
        table
    }

    /// Adds the shape just as it is; the passes are the way to a canonical one.
    pub fn place(&mut self, offset: i64, shape: NodeKind) -> Placed {
        let nodes = &self.plan.nodes;
        let early =
            nodes.iter().take(FEW_NODES).position(|node| node.shape == shape).map(|at| NodeId(at as u32));
        let node = early.or_else(|| self.later_nodes.get(&shape).copied()).unwrap_or_else(|| {
            let id = NodeId(self.plan.nodes.len() as u32);
            if id.index() >= FEW_NODES {
                self.later_nodes.insert(shape.clone(), id);
            }
            let node = self.measure(shape);
            self.plan.nodes.push(node);
            id
        });
        Placed { offset, node }
    }

    fn measure(&self, shape: NodeKind) -> Node {
        let plan = &self.plan;
        let copies = |body: NodeId, count: u64, lowest: i64, highest: i64| {
            let body = &plan[body];
            (body.size * count, body.low + lowest, body.high + highest, body.runs * count)
        };
        let (size, low, high, runs) = match &shape {
            NodeKind::Run { len, action } => {
                (action.single_element_size().unwrap_or(*len), 0, *len as i64, 1)
            }
            NodeKind::Loop { count, stride, body } => {
                let reach = stride * (*count as i64 - 1);
                copies(*body, *count, reach.min(0), reach.max(0))
            }
            NodeKind::Table { offsets, body } => {
                copies(*body, offsets.len() as u64, offsets.min(), offsets.max())
            }
            NodeKind::Ragged { offsets, before, stride, body } => {
                let (lowest, highest) = offsets.reach_of_loops(before, *stride);
                let (size, low, high, runs) = copies(*body, before.max() as u64, lowest, highest);
                (size, low, high, if plan.is_dense(*stride, *body) { offsets.len() as u64 } else { runs })
            }
            NodeKind::Sequence(parts) => parts.iter().fold((0, 0, 0, 0), |(size, low, high, runs), part| {
                let node = &plan[part.node];
                let (start, end) = (part.offset + node.low, part.offset + node.high);
                (size + node.size, start.min(low), end.max(high), runs + node.runs)
            }),
        };
        let below = match &shape {
            NodeKind::Run { .. } => 0,
            NodeKind::Loop { body, .. } | NodeKind::Table { body, .. } | NodeKind::Ragged { body, .. } => {
                plan[*body].depth
            }
            NodeKind::Sequence(parts) => parts.iter().map(|part| plan[part.node].depth).max().unwrap_or(0),
        };
        Node { shape, size, low, high, runs, depth: 1 + below }
    }
}
