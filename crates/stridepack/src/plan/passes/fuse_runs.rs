//! Makes a sequence: short inner sequences are opened, touching runs fused, and loops that carry one another
//! on are joined. What is left goes to `recover_strides`, or to `lists` where it is a long list of one kind.

use super::SHORT_LIST;
use super::lists::Blocks;
use super::recover_strides::{Entries, Stretch, stretches};
use crate::element::Action;
use crate::plan::builder::Builder;
use crate::plan::{NodeId, NodeKind, Part, Placed};

impl Entries for [Placed] {
    fn offset(&self, i: usize) -> i64 {
        self[i].offset
    }

    fn alike(&self, i: usize, j: usize) -> bool {
        self[i].node == self[j].node
    }
}

impl Builder {
    pub fn sequence(&mut self, parts: Vec<Placed>) -> Option<Placed> {
        let parts = self.fused(parts);
        let mut recovered = Vec::new();
        for stretch in stretches(&parts[..], parts.len()) {
            match stretch {
                Stretch::Periodic { pattern, repeats, stride } => {
                    let body = self.sequence(parts[pattern].to_vec())?;
                    recovered.push(self.repeat(repeats, stride, body));
                }
                Stretch::Irregular(range) => match self.as_list(&parts[range.clone()]) {
                    Some(list) => recovered.push(list),
                    None => recovered.extend(&parts[range]),
                },
            }
        }
        self.joined(recovered)
    }

    /// A sequence of parts in which there is no more structure to look for.
    pub(super) fn joined(&mut self, parts: Vec<Placed>) -> Option<Placed> {
        let parts = self.fused(parts);
        let first = *parts.first()?;
        if parts.len() == 1 {
            return Some(first);
        }
        let mut size = 0;
        let parts = parts.iter().map(|placed| {
            let part =
                Part { offset: placed.offset.wrapping_sub(first.offset), packed: size, node: placed.node };
            size += self.plan[placed.node].size;
            part
        });
        let shape = NodeKind::Sequence(parts.collect());
        Some(self.place(first.offset, shape))
    }

    fn as_list(&mut self, parts: &[Placed]) -> Option<Placed> {
        if parts.len() <= SHORT_LIST {
            return None;
        }
        let offsets: Vec<i64> = parts.iter().map(|part| part.offset).collect();
        if parts.iter().all(|part| part.node == parts[0].node) {
            return self.list(Blocks::new(&offsets, 1, &[1]), 0, Placed { offset: 0, ..parts[0] });
        }
        let (_, action) = self.fusable(parts[0].node)?;
        let elements = |part: &Placed| {
            self.fusable(part.node).filter(|run| run.1 == action).map(|(len, _)| (len / action.unit()) as i64)
        };
        let counts = parts.iter().map(elements).collect::<Option<Vec<_>>>()?;
        let element = self.run(action.unit(), action);
        self.list(Blocks::new(&offsets, 1, &counts), action.unit() as i64, element)
    }

    /// The length and the action of a run that can be joined to another.
    fn fusable(&self, node: NodeId) -> Option<(u64, Action)> {
        match self.plan[node].shape {
            NodeKind::Run { len, action } if action.single_element_size().is_none() => Some((len, action)),
            _ => None,
        }
    }

    fn fused(&mut self, parts: Vec<Placed>) -> Vec<Placed> {
        let mut fused = Vec::with_capacity(parts.len());
        for part in parts {
            match &self.plan[part.node].shape {
                // Long ones stay shared, or a type that uses a subtype twice would double at each level.
                NodeKind::Sequence(inner) if inner.len() <= SHORT_LIST => {
                    for inner in inner.clone().iter() {
                        self.append(
                            &mut fused,
                            Placed { offset: inner.offset, node: inner.node }.shifted(part.offset),
                        );
                    }
                }
                _ => self.append(&mut fused, part),
            }
        }
        fused
    }

    fn append(&mut self, parts: &mut Vec<Placed>, mut next: Placed) {
        while let Some(both) = parts.last().and_then(|&last| self.merged(last, next)) {
            parts.pop();
            next = both;
        }
        parts.push(next);
    }

    fn merged(&mut self, first: Placed, second: Placed) -> Option<Placed> {
        let distance = second.offset.wrapping_sub(first.offset);
        if let (Some((len, action)), Some((more, next))) =
            (self.fusable(first.node), self.fusable(second.node))
        {
            return (distance == len as i64 && action == next)
                .then(|| self.run(len + more, action).shifted(first.offset));
        }
        [first.node, second.node].into_iter().find_map(|node| {
            let NodeKind::Loop { stride, body, .. } = self.plan[node].shape else { return None };
            let (before, after) =
                (self.trips(first.node, stride, body)?, self.trips(second.node, stride, body)?);
            let carries_on = stride.checked_mul(before as i64) == Some(distance);
            carries_on.then(|| self.repeat(before + after, stride, Placed { node: body, ..first }))
        })
    }

    /// How many trips of the given loop a node amounts to.
    fn trips(&self, node: NodeId, step: i64, of: NodeId) -> Option<u64> {
        match self.plan[node].shape {
            _ if node == of => Some(1),
            NodeKind::Loop { count, stride, body } if stride == step && body == of => Some(count),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::passes::plan_of;

    #[test]
    fn touching_fields_fuse_and_empty_ones_vanish() {
        let plan = plan_of("struct([1, 0, 1, 1], [0, 100, 8, 16], [int32, int32, float64, char])");
        assert_eq!(plan, "seq { 0: run 4; 8: run 9 }");
    }

    #[test]
    fn runs_fuse_across_a_nested_struct() {
        let plan = plan_of("struct([1, 1], [0, 16], [struct([1, 1], [0, 8], [char, float64]), int32])");
        assert_eq!(plan, "seq { 0: run 1; 8: run 12 }");
    }

    #[test]
    fn a_loop_absorbs_the_trips_around_it() {
        let plan = plan_of("struct([1, 1, 1], [0, 16, 176], [float64, vector(10, 1, 2, float64), float64])");
        assert_eq!(plan, "loop 12 stride 16 { run 8 }");
    }

    #[test]
    fn equal_members_at_even_spacing_are_a_loop() {
        let plan = plan_of(
            "struct([1, 1, 1], [0, 999, 1998], [vector(5, 1, 2, int8), int8[10][::2], int8[5, 2][:, 0]])",
        );
        assert_eq!(plan, "loop 3 stride 999 { loop 5 stride 2 { run 1 } }");
    }

    #[test]
    fn a_type_without_data_has_an_empty_plan() {
        assert_eq!(plan_of("struct([0, 2], [0, 8], [int32, contiguous(0, char)])"), "empty");
    }
}
