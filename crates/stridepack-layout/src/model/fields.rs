//! Flattens a record into the members that source code can name directly, and finds the gaps between members.

use std::ops::Range;

use foldhash::HashSet;

use super::{Language, Member, Role, Type};
use crate::stack::with_stack_for_depth;

/// A member of a record, or of its bases or anonymous members.
#[derive(Clone)]
pub struct FlatMember<'a> {
    /// The member's name, qualified by its base class if another member hides it.
    pub name: String,
    /// The offset in bits from the start of the outermost record.
    pub start: u64,
    pub member: &'a Member,
    /// Whether it shares its bytes with others, in an anonymous union.
    pub is_alternative: bool,
}

/// Bits that no member of a record occupies.
pub struct Gap {
    pub bits: Range<u64>,
    pub is_tail: bool,
}

impl FlatMember<'_> {
    /// The key that pairs it with a member of another build. Fortran's names are case-insensitive.
    pub fn key(&self, languages: [Language; 2]) -> String {
        if languages.contains(&Language::Fortran) { self.name.to_lowercase() } else { self.name.clone() }
    }

    pub fn end(&self) -> u64 {
        self.start + self.member.bits
    }

    /// The bytes that it touches.
    pub fn bytes(&self) -> Range<u64> {
        self.start / 8..self.end().div_ceil(8)
    }

    /// Its offset as shown in reports: `byte`, or `byte:bit` for a bit-field.
    pub fn position(&self) -> String {
        match self.member.role {
            Role::BitField => format!("{}:{}", self.start / 8, self.start % 8),
            _ => (self.start / 8).to_string(),
        }
    }

    /// Its size as shown in reports: bytes, or `:bits` for a bit-field.
    pub fn width(&self) -> String {
        match self.member.role {
            Role::BitField => format!(":{}", self.member.bits),
            _ => (self.member.bits / 8).to_string(),
        }
    }
}

impl Type {
    /// Its members, with base classes and anonymous members replaced by their own members. No two have the same name.
    pub fn fields(&self) -> Vec<FlatMember<'_>> {
        let mut found = Vec::new();
        with_stack_for_depth(self.complexity.depth, || self.flatten_into(0, false, &mut found));
        let mut taken = HashSet::default();
        // Go backwards, so that a derived class's member, which comes after those of its bases, keeps the plain name.
        for (position, (owner, field)) in found.iter_mut().enumerate().rev() {
            if !taken.insert(field.name.clone()) {
                field.name = format!("{}::{}", crate::name::unqualified(owner), field.name);
                if !taken.insert(field.name.clone()) {
                    field.name = format!("{}#{position}", field.name);
                }
            }
        }
        found.into_iter().map(|(_, field)| field).collect()
    }

    fn flatten_into<'a>(
        &'a self,
        origin: u64,
        is_alternative: bool,
        found: &mut Vec<(&'a str, FlatMember<'a>)>,
    ) {
        let is_alternative = is_alternative || self.record_kind() != Some(super::RecordKind::Struct);
        for member in self.members() {
            let start = origin + member.start;
            if member.name.is_empty() && member.ty.record_kind().is_some() {
                member.ty.flatten_into(start, is_alternative, found);
            } else if !member.name.is_empty() || member.role != Role::BitField {
                // Compilers name the virtual table pointer differently, so give it one name.
                let name = if member.role == Role::VirtualTable { "_vptr" } else { member.display_name() };
                found.push((
                    self.display_name(),
                    FlatMember { name: name.into(), start, member, is_alternative },
                ));
            }
        }
    }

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
