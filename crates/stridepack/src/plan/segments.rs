//! Facts about the contiguous segments of a plan, found without walking them.

use super::{NodeId, NodeKind, Plan};

/// A node's runs once those that touch are joined, and the offset at which the last of them ends.
#[derive(Clone, Copy)]
struct Joined {
    segments: u64,
    end: i64,
}

impl Joined {
    /// A node starts at its offset 0, so a copy carries on from the last where the stride is the end.
    fn repeated(self, count: u64, stride: i64) -> Self {
        let joins = if self.end == stride { count - 1 } else { 0 };
        Self { segments: self.segments * count - joins, end: self.end + stride * (count as i64 - 1) }
    }

    fn chain(parts: impl Iterator<Item = (i64, Self)>) -> Self {
        parts.fold(Self { segments: 0, end: 0 }, |all, (offset, part)| {
            let joins = u64::from(all.segments > 0 && all.end == offset);
            Self { segments: all.segments + part.segments - joins, end: offset + part.end }
        })
    }
}

impl Plan {
    /// Every length, stride and offset, or-ed together. Its lowest bit is an alignment that they all share.
    pub fn alignment_bits(&self) -> u64 {
        let with = |bits: u64, offset: i64| bits | offset as u64;
        let mut bits: Vec<u64> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            bits.push(match &node.shape {
                NodeKind::Run { len, .. } => *len,
                NodeKind::Loop { stride, body, .. } => with(bits[body.index()], *stride),
                NodeKind::Table { offsets, body } => offsets.iter().fold(bits[body.index()], with),
                NodeKind::Ragged { offsets, stride, body, .. } => {
                    offsets.iter().fold(with(bits[body.index()], *stride), with)
                }
                NodeKind::Sequence(parts) => {
                    parts.iter().fold(0, |all, part| with(all | bits[part.node.index()], part.offset))
                }
            });
        }
        self.root.map_or(0, |root| bits[root.node.index()])
    }

    pub fn runs_are_multiples_of(&self, unit: u64) -> bool {
        let mut holds: Vec<bool> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            holds.push(match &node.shape {
                NodeKind::Run { .. } => node.size.is_multiple_of(unit),
                NodeKind::Loop { body, .. }
                | NodeKind::Table { body, .. }
                | NodeKind::Ragged { body, .. } => holds[body.index()],
                NodeKind::Sequence(parts) => parts.iter().all(|part| holds[part.node.index()]),
            });
        }
        self.root.is_some_and(|root| holds[root.node.index()])
    }

    /// The segments of `count` items, whose size and reach fit in 64 bits.
    pub fn segment_count(&self, count: u64, extent: i64) -> u64 {
        let Some(root) = self.root.filter(|_| count > 0) else { return 0 };
        let mut joined: Vec<Joined> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let of = |node: &NodeId| joined[node.index()];
            let next = match &node.shape {
                NodeKind::Run { .. } => Joined { segments: 1, end: node.high },
                NodeKind::Loop { count, stride, body } => of(body).repeated(*count, *stride),
                NodeKind::Table { offsets, body } => {
                    Joined::chain(offsets.iter().map(|offset| (offset, of(body))))
                }
                NodeKind::Ragged { offsets, before, stride, body } => {
                    let block =
                        |i: usize| of(body).repeated((before.get(i + 1) - before.get(i)) as u64, *stride);
                    Joined::chain(offsets.iter().enumerate().map(|(i, offset)| (offset, block(i))))
                }
                NodeKind::Sequence(parts) => {
                    Joined::chain(parts.iter().map(|part| (part.offset, of(&part.node))))
                }
            };
            joined.push(next);
        }
        joined[root.node.index()].repeated(count, extent).segments
    }
}
