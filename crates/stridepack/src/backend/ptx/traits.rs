//! What is found out once about a plan, to choose a kernel for each call.

use super::values::{Scalar, Scalars};
use crate::datatype::Predefined;
use crate::element::Leaf;
use crate::plan::{NodeId, Plan, Shape};

#[derive(Default)]
pub(crate) struct Traits {
    /// Every length, stride and offset, or-ed together: the lowest bit is the alignment that they prove.
    pub(super) offsets: u64,
    /// It has loops within loops.
    pub(super) may_transpose: bool,
    pub(super) scalars: Scalars,
    /// An element that a GPU cannot add.
    pub unsupported: Option<Predefined>,
}

impl Traits {
    pub fn of(plan: &Plan) -> Self {
        let (mut traits, mut seen) = (Self::default(), vec![false; plan.node_count()]);
        let mut waiting: Vec<NodeId> = plan.root.map(|root| root.node).into_iter().collect();
        while let Some(node) = waiting.pop() {
            if std::mem::replace(&mut seen[node.index()], true) {
                continue;
            }
            let of_all = |bits: u64, offset: i64| bits | offset as u64;
            traits.offsets |= match &plan[node].shape {
                Shape::Run { len, leaf } => {
                    if let Leaf::Combine { value, .. } = *leaf {
                        match Scalar::of(value) {
                            Some(scalar) => traits.scalars.insert(scalar),
                            None => traits.unsupported = Some(value),
                        }
                    }
                    *len
                }
                Shape::Loop { stride, body, .. } => {
                    traits.may_transpose |= matches!(plan[*body].shape, Shape::Loop { .. });
                    waiting.push(*body);
                    *stride as u64
                }
                Shape::Table { offsets, body } => {
                    waiting.push(*body);
                    offsets.iter().fold(0, of_all)
                }
                Shape::Ragged { offsets, stride, body, .. } => {
                    waiting.push(*body);
                    offsets.iter().fold(*stride as u64, of_all)
                }
                Shape::Sequence(parts) => {
                    waiting.extend(parts.iter().map(|part| part.node));
                    parts.iter().map(|part| part.offset).fold(0, of_all)
                }
            };
        }
        traits
    }
}
