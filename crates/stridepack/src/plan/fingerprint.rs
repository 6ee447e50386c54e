//! The digest of a type map, from a plan that keeps its elements.

use super::{NodeId, NodeKind, Plan};
use crate::datatype::Datatype;
use crate::datatype::digest::Digest;
use crate::element::{Action, Op, Rule};

impl Datatype {
    /// A hash of the extent and of each element's class, size and displacement, in order.
    ///
    /// It is the same however the type was spelled, on every machine and in every release, so peers can swap it
    /// to find out that they lay a struct out differently. The cost follows the description.
    pub fn layout_fingerprint(&self) -> u64 {
        let plan = Plan::of(self, Rule::Combine(Op::NoOp));
        let mut digests: Vec<Digest> = Vec::with_capacity(plan.node_count());
        for shape in plan.shapes() {
            let of = |node: &NodeId| digests[node.index()];
            let digest = match shape {
                NodeKind::Run { len, action: Action::Combine { value, .. } } => {
                    Digest::of(*value).repeated(len / value.size() as u64, value.size() as i64)
                }
                NodeKind::Run { .. } => unreachable!("the rule gives every run its element"),
                NodeKind::Loop { count, stride, body } => of(body).repeated(*count, *stride),
                NodeKind::Table { offsets, body } => {
                    chain(offsets.iter().map(|offset| of(body).shifted(offset)))
                }
                NodeKind::Ragged { offsets, before, stride, body } => {
                    let block =
                        |i: usize| of(body).repeated((before.get(i + 1) - before.get(i)) as u64, *stride);
                    chain(offsets.iter().enumerate().map(|(i, offset)| block(i).shifted(offset)))
                }
                NodeKind::Sequence(parts) => {
                    chain(parts.iter().map(|part| of(&part.node).shifted(part.offset)))
                }
            };
            digests.push(digest);
        }
        plan.root
            .map_or(Digest::EMPTY, |root| digests[root.node.index()].shifted(root.offset))
            .layout_hash(self.extent())
    }
}

fn chain(parts: impl Iterator<Item = Digest>) -> Digest {
    parts.fold(Digest::EMPTY, Digest::then)
}
