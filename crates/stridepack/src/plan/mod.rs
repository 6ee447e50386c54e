//! What a type means: a canonical nest of loops over runs of bytes.
//!
//! Every node holds at least one byte, and the first byte that it packs lies at its own offset 0. Equal nodes
//! are stored once, so a plan grows with the description and never with the data.

mod builder;
mod display;
mod fingerprint;
mod gcd;
mod lower;
mod overlap;
mod passes;
mod runs;
mod segments;
mod table;
mod verify;

use std::ops::Index;
use std::sync::Arc;

pub(crate) use self::gcd::gcd;
pub(crate) use self::overlap::Effort;
pub(crate) use self::table::{LOOKAHEAD, Table};
use crate::element::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A node at a displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Placed {
    pub offset: i64,
    pub node: NodeId,
}

impl Placed {
    /// Wrapping, because a displacement on the way may pass 64 bits where the final one does not.
    fn shifted(self, by: i64) -> Self {
        Self { offset: self.offset.wrapping_add(by), ..self }
    }
}

/// `count` copies of a node, `stride` bytes apart.
#[derive(Clone, Copy)]
pub(crate) struct Copies {
    pub count: u64,
    pub stride: i64,
    pub node: NodeId,
}

/// Strided loops over one run.
#[derive(Clone, Debug)]
pub struct Strides {
    /// The count and the stride of each, outermost first.
    pub loops: Vec<(u64, i64)>,
    /// The bytes in the run.
    pub run: u64,
}

impl Strides {
    pub(crate) fn run(len: u64) -> Self {
        Self { loops: Vec::new(), run: len }
    }

    /// The loops, with the run as one more over its elements of `size` bytes. None has a single trip.
    pub(crate) fn of_elements(mut self, size: u64) -> Vec<(u64, i64)> {
        self.loops.push((self.run / size, size as i64));
        self.loops.retain(|&(count, _)| count > 1);
        self.loops
    }
}

/// A member of a sequence, with the packed bytes that come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Part {
    pub offset: i64,
    pub packed: u64,
    pub node: NodeId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeKind {
    /// `len` bytes of memory.
    Run {
        len: u64,
        action: Action,
    },
    Loop {
        count: u64,
        stride: i64,
        body: NodeId,
    },
    /// The body at each offset.
    Table {
        offsets: Table,
        body: NodeId,
    },
    /// A loop at each offset: loop `i` makes `before[i + 1] - before[i]` trips.
    Ragged {
        offsets: Table,
        before: Table,
        stride: i64,
        body: NodeId,
    },
    Sequence(Arc<[Part]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    pub shape: NodeKind,
    /// Packed bytes.
    pub size: u64,
    /// Every byte lies in `low..high`.
    pub low: i64,
    pub high: i64,
    /// How many runs a walk meets. Some of them may touch.
    pub runs: u64,
    /// The most levels from it down to a run, itself included.
    pub depth: usize,
}

impl Node {
    pub fn span(&self) -> u64 {
        self.high.abs_diff(self.low)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    /// Children come before their parents.
    nodes: Vec<Node>,
    /// `None` for a type without data.
    pub root: Option<Placed>,
}

impl Plan {
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// How deep a recursion over it goes.
    #[inline]
    pub fn depth(&self) -> usize {
        self.root.map_or(0, |root| self[root.node].depth)
    }

    /// Copies of a loop as copies of its body, where there is only one or each carries on from the last.
    #[inline(always)]
    pub fn merged(&self, copies: Copies) -> Copies {
        match self[copies.node].shape {
            NodeKind::Loop { count, stride, body }
                if copies.count == 1 || stride.checked_mul(count as i64) == Some(copies.stride) =>
            {
                Copies { count: count * copies.count, stride, node: body }
            }
            _ => copies,
        }
    }

    /// `None` unless the copies are only strided loops over one run.
    pub fn strides(&self, copies: Copies) -> Option<Strides> {
        let Copies { count, stride, mut node } = self.merged(copies);
        if self.is_dense(stride, node) {
            return Some(Strides::run(count * self[node].size));
        }
        let mut loops = Vec::from_iter((count > 1).then_some((count, stride)));
        loop {
            match self[node].shape {
                NodeKind::Run { len, .. } => return Some(Strides { loops, run: len }),
                NodeKind::Loop { count, stride, body } => {
                    loops.push((count, stride));
                    node = body;
                }
                _ => return None,
            }
        }
    }

    /// Every distinct node's shape, children first.
    pub fn shapes(&self) -> impl Iterator<Item = &NodeKind> {
        self.nodes.iter().map(|node| &node.shape)
    }

    /// Whether the two have the same bytes in the same order, but for where they start.
    pub fn is_shaped_like(&self, other: &Self) -> bool {
        self.root.map(|root| root.node) == other.root.map(|root| root.node) && self.nodes == other.nodes
    }

    /// Whether trips of `stride` over `body` make one run.
    pub fn is_dense(&self, stride: i64, body: NodeId) -> bool {
        matches!(self[body].shape, NodeKind::Run { len, action } if len as i64 == stride && action.single_element_size().is_none())
    }
}

impl Index<NodeId> for Plan {
    type Output = Node;

    #[inline(always)]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}
