//! A plan as one line of text, the same on every CPU, and the dump of a type that includes it.

use std::fmt::{self, Formatter};

use stridepack_stack::with_room_for;

use super::{NodeId, NodeKind, Plan};
use crate::datatype::Datatype;
use crate::element::Rule;

/// Shared nodes can make the full text astronomically long, so it stops after this many.
const MOST_NODES: usize = 200;

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(root) = self.root else { return f.write_str("empty") };
        if root.offset != 0 {
            write!(f, "at {}: ", root.offset)?;
        }
        with_room_for(self.depth(), || self.write(f, root.node, &mut 0))
    }
}

impl Plan {
    fn write(&self, f: &mut Formatter<'_>, node: NodeId, written: &mut usize) -> fmt::Result {
        *written += 1;
        let body = match &self[node].shape {
            NodeKind::Run { len, .. } => return write!(f, "run {len}"),
            NodeKind::Loop { count, stride, body } => {
                write!(f, "loop {count} stride {stride}").map(|()| body)
            }
            NodeKind::Table { offsets, body } => {
                write!(f, "table {} i{}", offsets.len(), 8 * offsets.width()).map(|()| body)
            }
            NodeKind::Ragged { offsets, before, stride, body } => {
                let (blocks, bits) = (offsets.len(), 8 * offsets.width());
                write!(f, "ragged {blocks} i{bits} of {} stride {stride}", before.max()).map(|()| body)
            }
            NodeKind::Sequence(parts) => {
                for (i, part) in parts.iter().enumerate() {
                    f.write_str(if i == 0 { "seq { " } else { "; " })?;
                    if *written >= MOST_NODES {
                        return write!(f, "... {} more }}", parts.len() - i);
                    }
                    write!(f, "{}: ", part.offset)?;
                    self.write(f, part.node, written)?;
                }
                return f.write_str(" }");
            }
        }?;
        f.write_str(" { ")?;
        self.write(f, *body, written)?;
        f.write_str(" }")
    }
}

impl Datatype {
    /// The name, the tree, the bounds and the plan, for people. Long lists are cut short.
    pub fn dump(&self) -> String {
        let (name, plan) = (self.name(), Plan::of(self, Rule::Bytes));
        format!(
            "datatype {name:?}\n{self:#.16}\nsize {}, elements {}, lb {}, extent {}, true lb {}, true extent {}\nplan: {plan}",
            self.size(),
            self.elements(),
            self.lb(),
            self.extent(),
            self.true_lb(),
            self.true_extent()
        )
    }
}
