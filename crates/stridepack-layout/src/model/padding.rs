//! Finds the bytes of a record that hold no value.

use std::ops::Range;

use foldhash::HashMap;

use super::{Kind, Member, RecordKind, Type};

/// Bits that no member of a record occupies.
pub struct Gap {
    pub bits: Range<u64>,
    pub is_tail: bool,
}

impl Type {
    /// The holes between its own members, and the padding after them.
    pub fn gaps(&self) -> Vec<Gap> {
        if self.record_kind().is_none() {
            return Vec::new();
        }
        let mut gaps =
            gaps_between(self.members().iter().map(|member| member.start..member.end()), self.size);
        if self.has_virtual_base() {
            gaps.retain(|gap| !gap.is_tail);
        }
        gaps
    }

    /// The bytes in holes, and in tail padding.
    pub fn waste(&self) -> (u64, u64) {
        self.gaps().iter().fold((0, 0), |(holes, tail), gap| match gap.bytes() {
            bytes if gap.is_tail => (holes, bytes.end - bytes.start),
            bytes => (holes + bytes.end - bytes.start, tail),
        })
    }

    /// The bytes of padding inside its members and bases, at any depth and in every element of an array. Those inside a
    /// union are left out, since another alternative may use them.
    pub fn nested_waste(&self) -> u64 {
        crate::stack::with_large_stack(|| self.waste_in_members(&mut HashMap::default()))
    }

    fn waste_in_members(&self, known: &mut HashMap<*const Self, u64>) -> u64 {
        if let Some(&bytes) = known.get(&std::ptr::from_ref(self)) {
            return bytes;
        }
        let mut all_in = |ty: &Self, tail_bytes: u64| {
            let (holes, tail) = ty.waste();
            (holes + tail + ty.waste_in_members(known)).saturating_sub(tail_bytes)
        };
        let bytes = match &self.without_aliases().kind {
            Kind::Array { element, count, .. } => count.unwrap_or(0).saturating_mul(all_in(element, 0)),
            Kind::Record { record_kind: RecordKind::Struct, members, .. } => {
                let each = members.iter().map(|member| all_in(&member.ty, member.given_up_bytes()));
                each.fold(0, u64::saturating_add)
            }
            _ => 0,
        };
        *known.entry(self).or_insert(bytes.min(self.size))
    }
}

impl Member {
    /// The bytes of this member's tail padding that the enclosing record may reuse, and that are therefore counted
    /// there.
    fn given_up_bytes(&self) -> u64 {
        if self.is_cut() && !self.ty.has_virtual_base() { self.ty.size - self.bits / 8 } else { 0 }
    }
}

pub fn gaps_between(spans: impl Iterator<Item = Range<u64>>, size: u64) -> Vec<Gap> {
    let mut spans: Vec<_> = spans.collect();
    spans.sort_by_key(|span| span.start);
    let (mut gaps, mut end) = (Vec::new(), 0);
    for span in spans {
        if span.start > end {
            gaps.push(Gap { bits: end..span.start, is_tail: false });
        }
        end = end.max(span.end);
    }
    if end < 8 * size {
        gaps.push(Gap { bits: end..8 * size, is_tail: true });
    }
    gaps
}

impl Gap {
    /// The whole bytes in it.
    pub fn bytes(&self) -> Range<u64> {
        let start = self.bits.start.div_ceil(8);
        start..start.max(self.bits.end / 8)
    }
}
