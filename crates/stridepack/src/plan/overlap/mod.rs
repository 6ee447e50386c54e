//! Settles whether some byte is named twice.
//!
//! Three ways, cheapest first: children whose spans lie apart can only overlap within themselves; pure loop
//! nests are settled by arithmetic (`lattice`); anything else is checked one run at a time (`run_by_run`).

mod lattice;
mod run_by_run;

use foldhash::HashSet;
use stridepack_stack::with_room_for;

use super::{Copies, NodeId, NodeKind, Plan};
use crate::error::Result;

/// How long the question may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// A fraction of a second, or no answer.
    Bounded,
    /// In proportion to moving the data.
    Exact,
}

const BOUNDED_RUNS: u64 = 1 << 24;

struct Search<'a> {
    plan: &'a Plan,
    /// How many more runs may be looked at. A step of the arithmetic in `lattice` counts as one.
    runs_left: u64,
    seen: HashSet<NodeId>,
    undecided: bool,
}

impl Plan {
    /// The size and the reach of the `count` items must fit in 64 bits.
    pub fn overlaps(&self, count: u64, extent: i64, effort: Effort) -> Result<Option<bool>> {
        let Some(root) = self.root.filter(|_| count > 0) else { return Ok(Some(false)) };
        let runs_left = if effort == Effort::Exact { u64::MAX } else { BOUNDED_RUNS };
        let mut search = Search { plan: self, runs_left, seen: HashSet::default(), undecided: false };
        let items = Copies { count, stride: extent, node: root.node };
        let found = with_room_for(self.depth(), || search.copies(items))?;
        Ok((found || !search.undecided).then_some(found))
    }
}

impl Search<'_> {
    fn copies(&mut self, copies: Copies) -> Result<bool> {
        let span = self.plan[copies.node].span();
        match copies.stride.unsigned_abs() {
            stride if copies.count == 1 || stride >= span => self.node(copies.node),
            0 => Ok(true),
            // Only the distance between two copies matters, and those a span apart cannot meet.
            stride => self.interleaved(Copies { count: copies.count.min(span.div_ceil(stride)), ..copies }),
        }
    }

    fn node(&mut self, node: NodeId) -> Result<bool> {
        let (plan, whole) = (self.plan, Copies { count: 1, stride: 0, node });
        match &plan[node].shape {
            NodeKind::Run { .. } => Ok(false),
            _ if self.is_met_again(node) => Ok(false),
            NodeKind::Loop { count, stride, body } => {
                self.copies(Copies { count: *count, stride: *stride, node: *body })
            }
            NodeKind::Table { offsets, body } => {
                let (low, high) = (plan[*body].low, plan[*body].high);
                if in_order(offsets.iter().map(|at| (at + low, at + high))) {
                    self.node(*body)
                } else {
                    self.interleaved(whole)
                }
            }
            NodeKind::Ragged { offsets, before, stride, body } => {
                let spans = offsets.iter().enumerate().map(|(i, at)| {
                    let reach = (before.get(i + 1) - before.get(i) - 1) * stride;
                    (at + reach.min(0) + plan[*body].low, at + reach.max(0) + plan[*body].high)
                });
                let apart = stride.unsigned_abs() >= plan[*body].span() && in_order(spans);
                if apart { self.node(*body) } else { self.interleaved(whole) }
            }
            NodeKind::Sequence(parts) => {
                let span = |part: &super::Part| {
                    (part.offset + plan[part.node].low, part.offset + plan[part.node].high)
                };
                let mut spans: Vec<_> = parts.iter().map(span).collect();
                spans.sort_unstable();
                if !in_order(spans.into_iter()) {
                    return self.interleaved(whole);
                }
                parts.iter().try_fold(false, |found, part| Ok(found || self.node(part.node)?))
            }
        }
    }

    fn is_met_again(&mut self, node: NodeId) -> bool {
        // The outermost loops are met only once, so a plain nest of them is settled without allocating the set.
        let is_outermost_loop =
            self.seen.is_empty() && matches!(self.plan[node].shape, NodeKind::Loop { .. });
        !is_outermost_loop && !self.seen.insert(node)
    }

    fn interleaved(&mut self, copies: Copies) -> Result<bool> {
        let node = &self.plan[copies.node];
        let (runs, reach) = (node.runs * copies.count, copies.stride.unsigned_abs() * (copies.count - 1));
        if node.size * copies.count > node.span() + reach {
            return Ok(true);
        }
        let allowed = runs.min(self.runs_left).min(BOUNDED_RUNS / 16);
        let mut steps_left = allowed;
        if let Some(found) = lattice::overlaps(self.plan, copies, &mut steps_left) {
            self.runs_left -= allowed - steps_left;
            return Ok(found);
        }
        if runs > self.runs_left {
            (self.undecided, self.runs_left) = (true, self.runs_left / 2);
            return Ok(false);
        }
        self.runs_left -= runs;
        run_by_run::overlaps(self.plan, copies)
    }
}

/// Whether the spans all ascend, or all descend, without meeting.
fn in_order(spans: impl Iterator<Item = (i64, i64)> + Clone) -> bool {
    spans.clone().is_sorted_by(|a, b| a.1 <= b.0) || spans.is_sorted_by(|a, b| a.0 >= b.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Rule;

    /// Whether a small allowance settles 16 nests that lie apart, each of which takes some hundreds of steps.
    fn is_settled(stride: fn(i64) -> i64) -> bool {
        let nest = |i: i64| {
            let level = |inner, more: i64| format!("hvector(8, 1, {}, {inner})", stride(i) + more);
            [0, 1, 16, 256].into_iter().fold("char".into(), level)
        };
        let (at, nests): (Vec<_>, Vec<String>) = (0..16).map(|i| (i * i * 100_000_000, nest(i))).unzip();
        let notation = format!("struct({:?}, {at:?}, [{}])", [1; 16], nests.join(", "));
        let plan = Plan::of(&notation.parse().unwrap(), Rule::Bytes);
        let mut search = Search { plan: &plan, runs_left: 2000, seen: HashSet::default(), undecided: false };
        assert!(!search.node(plan.root.unwrap().node).unwrap());
        !search.undecided
    }

    #[test]
    fn one_allowance_covers_all_the_arithmetic_and_a_shared_nest_is_paid_for_once() {
        assert!(!is_settled(|i| 1_000_000 + i));
        assert!(is_settled(|_| 1_000_000));
    }
}
