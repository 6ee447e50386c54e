//! Checks, in debug builds, that a plan is canonical and agrees with its type.

use super::{NodeKind, Plan};
use crate::datatype::Datatype;
use crate::element::Rule;

impl Plan {
    pub(super) fn verify(&self, datatype: &Datatype, rule: Rule) {
        let found = self.root.map_or((0, 0, 0), |root| {
            let node = &self[root.node];
            (
                if matches!(rule, Rule::Convert(_)) { datatype.size() } else { node.size },
                root.offset + node.low,
                root.offset + node.high,
            )
        });
        assert_eq!(found, (datatype.size(), datatype.true_lb(), datatype.true_ub()), "{datatype}");
        for node in &self.nodes {
            let canonical = match &node.shape {
                NodeKind::Run { len, action } => *len > 0 && node.size.is_multiple_of(action.unit()),
                NodeKind::Loop { count, stride, body } => *count > 1 && !self.is_dense(*stride, *body),
                NodeKind::Table { offsets, .. } => offsets.get(0) == 0,
                NodeKind::Ragged { offsets, before, .. } => {
                    offsets.get(0) == 0 && (0..offsets.len()).all(|i| before.get(i) < before.get(i + 1))
                }
                NodeKind::Sequence(parts) => parts.len() > 1 && parts[0].offset == 0,
            };
            assert!(canonical, "{node:?} in {datatype}");
        }
    }
}
