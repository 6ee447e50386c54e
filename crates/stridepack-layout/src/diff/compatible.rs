//! Decides whether a change keeps old data and old callers working. The first build is the old one.
//!
//! It does if the size and the alignment stay, every old value keeps its place and its meaning, and every new member is
//! in space that was reserved by name, or is another alternative of a union. A hole does not count as reserved: old code
//! leaves rubbish there.

use std::ops::Range;

use super::cause::{Cause, Effect};
use super::compare::{Comparer, is_aligned_differently};
use super::members::{Matched, is_filler};
use super::shape::first_gap;
use crate::model::{FlatMember, Kind, RecordKind, Role, Type};
use crate::name::is_reserved;

/// After this many steps the change is taken to be breaking. The limit is needed because the number of members can
/// double at each level of nesting.
const MAX_STEPS: u32 = 1 << 16;

struct Judge<'a> {
    comparer: &'a mut Comparer,
    steps: u32,
}

/// The bit ranges of the old record's reserved members. `bits`, and the current member's offset `origin`, count from
/// the start of the outermost record.
#[derive(Clone, Default)]
struct Reserved {
    origin: u64,
    bits: Vec<Range<u64>>,
}

impl Comparer {
    pub fn is_compatible(&mut self, types: [&Type; 2]) -> bool {
        types[0].size == types[1].size
            && !is_aligned_differently(types)
            && Judge { comparer: self, steps: 0 }.keeps(types, &Reserved::default())
    }
}

impl Judge<'_> {
    /// Whether the new type keeps all that the old one held.
    fn keeps(&mut self, types: [&Type; 2], reserved: &Reserved) -> bool {
        self.steps += 1;
        let (causes, [old, new]) = (self.comparer.types(types), types.map(Type::without_aliases));
        if causes.is_empty() || self.steps > MAX_STEPS {
            return causes.is_empty();
        }
        if self.comparer.format([old, new]).is_some() {
            return false;
        }
        match (&old.kind, &new.kind) {
            (Kind::Number(_) | Kind::Pointer, Kind::Number(_) | Kind::Pointer) => are_harmless(&causes),
            (Kind::Array { element, .. }, Kind::Array { element: other, .. }) => {
                element.size == other.size
                    && old.size <= new.size
                    && reserved.covers(8 * old.size..8 * new.size)
                    && self.keeps([element, other], &Reserved::default())
            }
            (Kind::Record { record_kind, .. }, Kind::Record { record_kind: other, .. })
                if record_kind == other =>
            {
                are_harmless(&self.comparer.enumerators(types)) && self.keeps_members(types, reserved)
            }
            (_, Kind::Record { record_kind: RecordKind::Union, members, .. }) => members
                .iter()
                .any(|member| member.role != Role::BitField && self.keeps([old, &member.ty], reserved)),
            _ => false,
        }
    }

    fn keeps_members(&mut self, types: [&Type; 2], outer: &Reserved) -> bool {
        let moves_virtual_bases = types[0].has_virtual_base() && types[0].data_end() != types[1].data_end();
        if moves_virtual_bases
            || !self.comparer.virtual_bases(types).is_empty()
            || self.comparer.virtual_functions(types).is_some()
        {
            return false;
        }
        let (old_fields, Matched { pairs, unpaired, .. }) = (types[0].fields(), self.comparer.matched(types));
        let reserved = outer.with(old_fields.iter().filter(|field| is_spare(field)));
        let [gone, mut new] = [0, 1].map(|side| {
            unpaired
                .iter()
                .filter(|(own, field)| *own == side && !is_spare(field))
                .map(|it| &it.1)
                .collect::<Vec<_>>()
        });
        // A member may vanish only if a new one keeps its value, as a union that wraps it under another name does.
        for old in gone {
            match new.iter().position(|new| self.keeps_member([old, new], &reserved)) {
                Some(wrapper) => _ = new.swap_remove(wrapper),
                None => return false,
            }
        }
        let overlaps_old =
            |new: &FlatMember| old_fields.iter().any(|old| old.start < new.end() && new.start < old.end());
        new.iter().all(|new| reserved.covers(new.start..new.end()) || new.is_alternative && overlaps_old(new))
            && pairs.iter().all(|[old, new]| is_spare(old) || self.keeps_member([old, new], &reserved))
    }

    fn keeps_member(&mut self, fields @ [old, new]: [&FlatMember; 2], reserved: &Reserved) -> bool {
        old.start == new.start
            && match fields.iter().any(|field| field.member.role == Role::BitField) {
                true => are_harmless(&self.comparer.members(fields, false)),
                false => self.keeps([&old.member.ty, &new.member.ty], &reserved.seen_from(old.start)),
            }
    }
}

fn is_spare(field: &FlatMember) -> bool {
    is_reserved(&field.name) || field.name.starts_with("__bindgen") && is_filler(field)
}

/// Whether no cause affects old values. A difference in alignment that moves no member counts as harmless.
fn are_harmless(causes: &[Cause]) -> bool {
    causes.iter().all(|cause| cause.effect == Effect::Harmless || cause.is_indirect)
}

impl Reserved {
    fn with<'a>(&self, fields: impl Iterator<Item = &'a FlatMember<'a>>) -> Self {
        let mut bits = self.bits.clone();
        bits.extend(fields.map(|field| self.origin + field.start..self.origin + field.end()));
        bits.sort_by_key(|range| range.start);
        Self { origin: self.origin, bits }
    }

    fn seen_from(&self, start: u64) -> Self {
        Self { origin: self.origin + start, bits: self.bits.clone() }
    }

    fn covers(&self, bits: Range<u64>) -> bool {
        first_gap(self.bits.iter().cloned(), self.origin + bits.start) >= self.origin + bits.end
    }
}
