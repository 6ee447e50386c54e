//! How to find a unit's address from its position in the stream: the way that suits each node.

mod write;

use std::ops::ControlFlow::{self, Continue};

use foldhash::HashMap;
use stridepack_stack::with_room_for;

pub use self::write::Found;
use super::code::reciprocal;
use super::indices::IndexKind;
use super::operation::Addend;
use crate::element::Action;
use crate::plan::{Copies, NodeId, NodeKind, Part, Plan, Table};

/// Nodes past this many are walked through a table, so that no kernel is long or has many arguments.
const MOST_NODES: usize = 24;
/// A sequence of up to this many parts is settled by comparisons.
const FEW_PARTS: usize = 6;
/// A sequence of up to this many units gets a table of them all.
const FEW_UNITS: u64 = 1 << 14;

/// Sizes and positions count units, and offsets and strides bytes.
pub enum Locator {
    Run,
    Loop {
        size: u64,
        stride: i64,
        body: Box<Self>,
    },
    Table {
        size: u64,
        offsets: Table,
        body: Box<Self>,
    },
    /// The items that the call's indices name.
    Listed {
        size: u64,
        stride: i64,
        kind: IndexKind,
        body: Box<Self>,
    },
    Ragged {
        size: u64,
        stride: i64,
        offsets: Table,
        before: Table,
        guide: Guide,
        body: Box<Self>,
    },
    /// A few runs: where each starts, and how far it lies from where it would if they touched.
    Runs(Vec<(u64, i32)>),
    /// Each unit's offset.
    Units(Table),
    /// Where each part starts, and its offset.
    Parts(Vec<(u64, i64, Self)>),
    /// Any plan at all, as rows of [`Column`]s. Only this form also reports which addend a unit belongs to.
    Walk {
        rows: Table,
        first: [i64; 2],
    },
}

/// Shortens the search for a trip's loop: entry `i` is the loop that makes trip `i << shift`.
pub struct Guide {
    pub loops: Table,
    pub shift: u32,
}

/// A row is a loop over a node.
#[derive(Clone, Copy)]
pub enum Column {
    Start,
    Offset,
    Stride,
    Size,
    Factor,
    Shift,
    /// The node's rows. For a run, both are the complement of its addend's number.
    First,
    Last,
}

pub const COLUMNS: usize = Column::Last as usize + 1;

struct Chooser<'a> {
    plan: &'a Plan,
    unit: u64,
    nodes: usize,
}

impl Locator {
    /// `extent` is given where there are several items.
    pub fn of(plan: &Plan, extent: Option<i64>, unit: u64, tells_addend: bool) -> Self {
        let root = plan.root.expect("a move has data").node;
        let mut chooser = Chooser { plan, unit, nodes: 0 };
        let item =
            with_room_for(
                plan.depth(),
                || if tells_addend { chooser.walk(root) } else { chooser.choose(root) },
            );
        match extent {
            Some(stride) if !plan.is_dense(stride, root) => {
                Self::Loop { size: chooser.size(root), stride, body: Box::new(item) }
            }
            _ => item,
        }
    }
}

impl Chooser<'_> {
    fn size(&self, node: NodeId) -> u64 {
        self.plan[node].size / self.unit
    }

    fn choose(&mut self, node: NodeId) -> Locator {
        self.nodes += 1;
        match &self.plan[node].shape {
            NodeKind::Run { .. } => Locator::Run,
            _ if self.nodes > MOST_NODES => self.walk(node),
            &NodeKind::Loop { stride, body, .. } => {
                Locator::Loop { size: self.size(body), stride, body: Box::new(self.choose(body)) }
            }
            NodeKind::Table { offsets, body } => Locator::Table {
                size: self.size(*body),
                offsets: offsets.clone(),
                body: Box::new(self.choose(*body)),
            },
            NodeKind::Ragged { offsets, before, stride, body } => Locator::Ragged {
                size: self.size(*body),
                stride: *stride,
                offsets: offsets.clone(),
                before: before.clone(),
                guide: Guide::of(before),
                body: Box::new(self.choose(*body)),
            },
            NodeKind::Sequence(parts) => self.sequence(node, parts),
        }
    }

    fn sequence(&mut self, node: NodeId, parts: &[Part]) -> Locator {
        let run = |part: &Part| {
            let gap = i32::try_from(part.offset.checked_sub(part.packed as i64)?).ok()?;
            matches!(self.plan[part.node].shape, NodeKind::Run { .. })
                .then_some((part.packed / self.unit, gap))
        };
        if parts.len() <= FEW_PARTS
            && let Some(runs) = parts.iter().map(run).collect()
        {
            return Locator::Runs(runs);
        }
        if self.size(node) <= FEW_UNITS {
            let mut offsets = Vec::new();
            let _: ControlFlow<()> =
                self.plan.each_run(Copies { count: 1, stride: 0, node }, 0, 0, &mut |at, len, _| {
                    offsets.extend((0..len as i64).step_by(self.unit as usize).map(|within| at + within));
                    Continue(())
                });
            return Locator::Units(Table::new(offsets.iter().copied()));
        }
        if self.nodes + parts.len() > MOST_NODES {
            return self.walk(node);
        }
        // Count all the parts against the budget now, so that the first cannot use up what the others need.
        self.nodes += parts.len();
        Locator::Parts(
            parts.iter().map(|part| (part.packed / self.unit, part.offset, self.choose(part.node))).collect(),
        )
    }

    fn walk(&self, node: NodeId) -> Locator {
        let mut rows = Vec::new();
        let first = self.add_rows(node, &mut rows, &mut HashMap::default());
        // A factor has its top bit set, so this last row makes the entries 64 bits wide even with no other.
        rows.push([i64::MIN; COLUMNS]);
        Locator::Walk { rows: Table::new(rows.as_flattened().iter().copied()), first }
    }

    /// Gives the node's first and last row.
    fn add_rows(
        &self,
        node: NodeId,
        rows: &mut Vec<[i64; COLUMNS]>,
        known: &mut HashMap<NodeId, [i64; 2]>,
    ) -> [i64; 2] {
        if let Some(&span) = known.get(&node) {
            return span;
        }
        // Where each starts, its offset and stride, and its body.
        let loops: Vec<(u64, i64, i64, NodeId)> = match &self.plan[node].shape {
            NodeKind::Run { action: Action::Combine { value, .. }, .. } => {
                return [!Addend::of(*value).map_or(0, |it| it as i64); 2];
            }
            NodeKind::Run { .. } => return [!0; 2],
            &NodeKind::Loop { stride, body, .. } => vec![(0, 0, stride, body)],
            NodeKind::Table { offsets, body } => offsets
                .iter()
                .zip(0..)
                .map(|(offset, trip)| (trip * self.size(*body), offset, 0, *body))
                .collect(),
            NodeKind::Ragged { offsets, before, stride, body } => {
                let starts = before.iter().map(|trips| trips as u64 * self.size(*body));
                starts.zip(offsets.iter()).map(|(start, offset)| (start, offset, *stride, *body)).collect()
            }
            NodeKind::Sequence(parts) => {
                parts.iter().map(|part| (part.packed / self.unit, part.offset, 0, part.node)).collect()
            }
        };
        let row = |(start, offset, stride, body): (u64, i64, i64, NodeId)| {
            let ([first, last], size) = (self.add_rows(body, rows, known), self.size(body));
            let (factor, shift) = reciprocal(size, 64);
            [start as i64, offset, stride, size as i64, factor as i64, shift.into(), first, last]
        };
        let own: Vec<_> = loops.into_iter().map(row).collect();
        let span = [rows.len(), rows.len() + own.len() - 1].map(|row| row as i64);
        rows.extend(own);
        *known.entry(node).or_insert(span)
    }
}

impl Guide {
    /// It has one or two entries for each loop, so most searches take a step or none.
    fn of(before: &Table) -> Self {
        let (trips, last) = (before.max() as u64, before.len() - 2);
        let (shift, mut found) = ((trips / (last as u64 + 1)).max(1).ilog2(), 0);
        let find = |step: u64| {
            while found < last && before.get(found + 1) as u64 <= step << shift {
                found += 1;
            }
            found as i64
        };
        let loops: Vec<_> = (0..=((trips - 1) >> shift) + 1).map(find).collect();
        Self { loops: Table::new(loops.iter().copied()), shift }
    }
}
