//! Compares two records, and separates the causes of a difference from its effects.

use std::ops::Range;

use foldhash::HashSet;

use super::cause::Cause;
use super::compare::{Comparer, is_aligned_differently};
use super::members::{Matched, is_filler};
use crate::model::{AlignmentSource, FlatMember, Kind, Member, Role, Type};
use crate::name::canonical;

/// A report lists at most this many causes for a record.
const MAX_CAUSES: usize = 12;

/// A member that differs between the two builds.
#[derive(Debug)]
pub struct Change {
    pub name: String,
    /// Where it lies in each build that has it.
    pub places: [Option<Place>; 2],
    pub has_moved: bool,
}

#[derive(Debug)]
pub struct Place {
    pub bytes: Range<u64>,
    /// Its offset and size, as a report shows them.
    pub text: String,
}

impl Comparer {
    pub fn records(&mut self, types: [&Type; 2]) -> Vec<Cause> {
        let (builds, Matched { pairs, unpaired, .. }) = (self.builds, self.matched(types));
        let moved = pairs.iter().find(|[first, second]| first.start != second.start);
        let is_resized = types[0].size != types[1].size;
        let is_realigned = is_aligned_differently(types.map(Type::without_aliases));
        let is_repacked = is_realigned
            && types.iter().any(|ty| ty.without_aliases().align.origin == AlignmentSource::Packing);
        // Each cause, with the bit offset at which it takes effect.
        let mut found: Vec<(u64, Cause)> = Vec::new();
        for (side, field) in &unpaired {
            if !is_filler(field) || moved.is_some() || is_resized {
                found.push((field.start, builds.only_in(*side, types[*side], field)));
            }
        }
        let ordered: Vec<_> = pairs
            .iter()
            .filter(|pair| pair.iter().all(|it| it.member.bits > 0 && !it.is_alternative))
            .collect();
        if let Some([early, late]) =
            ordered.array_windows().find(|[early, late]| early[1].start > late[1].start)
        {
            found.push((
                early[0].start.min(late[1].start),
                builds.order(types, &early[0].name, &late[0].name),
            ));
        }
        for pair in &pairs {
            let (fields, aligns) = (pair.each_ref(), pair.each_ref().map(|field| field.member.align));
            let sets_alignment =
                is_realigned && (0..2).any(|side| aligns[side] == types[side].without_aliases().align.bytes);
            let alignment_counts =
                !is_repacked && aligns[0] != aligns[1] && (sets_alignment || pair[0].start != pair[1].start);
            for mut cause in self.members(fields, alignment_counts) {
                if cause.is_indirect && aligns == types.map(|ty| ty.without_aliases().align.bytes) {
                    builds.note_enclosing_record(&mut cause, types);
                }
                // A change of size affects only what comes after the member, so it sorts after a change of alignment.
                found.push((pair[0].start.min(pair[1].start) + u64::from(!cause.is_indirect), cause));
            }
        }
        let is_stated =
            types.iter().any(|ty| ty.without_aliases().align.origin == AlignmentSource::Attribute);
        if is_repacked || is_realigned && is_stated {
            found.push((if is_repacked { 0 } else { u64::MAX }, builds.alignment(types)));
        }
        found.extend(self.virtual_bases(types).into_iter().map(|cause| (u64::MAX, cause)));
        if let Some(fields) = moved.map(|pair| pair.each_ref()) {
            let hosts = [0, 1].map(|side| tail_padding_at(types[side], fields[side].start));
            if let [Some(base), None] | [None, Some(base)] = hosts
                && found.iter().all(|(bit, _)| *bit > fields[0].start.min(fields[1].start))
            {
                found.push((0, builds.reused_tail(usize::from(hosts[0].is_none()), base, fields)));
            }
        }
        if found.is_empty() && (moved.is_some() || is_resized) {
            found.push((0, builds.padding(types, moved.map(|pair| pair.each_ref()))));
        }
        found.extend(self.virtual_functions(types).map(|cause| (u64::MAX, cause)));
        found.sort_by_key(|(bit, _)| *bit);
        let mut reported = HashSet::default();
        let causes =
            found.into_iter().map(|(_, cause)| cause).filter(|cause| reported.insert(cause.what.clone()));
        // If a member has moved, the causes matter to every enclosing record, whatever its own offsets.
        let has_moves = moved.is_some() || is_resized;
        causes
            .take(MAX_CAUSES)
            .map(|mut cause| {
                cause.is_indirect &= !has_moves;
                cause
            })
            .collect()
    }

    pub fn members(&mut self, fields: [&FlatMember; 2], alignment_counts: bool) -> Vec<Cause> {
        let members = fields.map(|field| field.member);
        let types = members.map(|member| &*member.ty);
        if members.iter().any(|member| member.role == Role::BitField) {
            let is_realigned = alignment_counts && types[0].align.bytes != types[1].align.bytes;
            let width = (members[0].bits != members[1].bits).then(|| self.builds.width(fields));
            let realigned = is_realigned.then(|| self.builds.alignment(types));
            let is_one_byte = members[0].bits == 8 && fields[0].start.is_multiple_of(8);
            let others =
                [realigned, self.byte_order(types).filter(|_| !is_one_byte), self.integer_kind(types)]
                    .into_iter()
                    .flatten();
            let others = others.chain(self.enumerators(types)).map(|cause| cause.via_member(fields));
            return width.into_iter().chain(others).collect();
        }
        let inner = self.types(types);
        let counts = |cause: &&Cause| !cause.is_indirect || alignment_counts;
        let mut causes: Vec<_> =
            inner.iter().filter(counts).map(|cause| cause.clone().via_member(fields)).collect();
        let has_attribute = members.iter().any(|member| member.align != member.ty.align.bytes);
        if alignment_counts && has_attribute && types.iter().all(|ty| ty.is_known()) {
            causes.retain(|cause| !cause.is_indirect);
            causes.insert(0, self.builds.member_alignment(fields));
        }
        causes
    }

    /// Compares two classes' virtual bases. They are laid out in order after all other members, so their order matters.
    pub fn virtual_bases(&mut self, types: [&Type; 2]) -> Vec<Cause> {
        let [first, second] = types.map(virtual_bases_of);
        let mut names =
            [&first, &second].map(|bases| bases.iter().map(|base| canonical(&base.name)).collect::<Vec<_>>());
        let is_same_order = names[0] == names[1];
        names.iter_mut().for_each(|names| names.sort());
        // Other languages have no bases, and a base that is not described may have virtual bases of its own.
        if !self.builds.are_foreign()
            && types.iter().all(|ty| !ty.holds.undescribed_types)
            && (first.len() != second.len() || !is_same_order && names[0] == names[1])
        {
            return vec![self.builds.virtual_bases(types, [&first, &second])];
        }
        first.iter().zip(second).flat_map(|(first, second)| self.types([first, second]).to_vec()).collect()
    }

    pub fn changes(&mut self, types: [&Type; 2]) -> Vec<Change> {
        let Matched { pairs, unpaired, .. } = self.matched(types);
        let place = |field: &FlatMember| {
            Some(Place { bytes: field.bytes(), text: format!("{} ({})", field.position(), field.width()) })
        };
        let mut changes = Vec::new();
        for pair in &pairs {
            let has_moved = pair[0].start != pair[1].start;
            if has_moved || !self.members(pair.each_ref(), false).is_empty() {
                changes.push((
                    pair[0].start,
                    Change { name: pair[0].name.clone(), places: pair.each_ref().map(place), has_moved },
                ));
            }
        }
        for (side, field) in unpaired {
            let places = [0, 1].map(|column| if column == side { place(&field) } else { None });
            changes.push((field.start, Change { name: field.name, places, has_moved: false }));
        }
        changes.sort_by_key(|(start, change)| (*start, change.has_moved));
        changes.into_iter().map(|(_, change)| change).collect()
    }
}

/// The virtual bases of a class, with those of its non-virtual bases.
fn virtual_bases_of(ty: &Type) -> Vec<&Type> {
    let (mut found, mut waiting) = (Vec::<&Type>::new(), vec![ty]);
    while let Some(ty) = waiting.pop() {
        if let Kind::Record { members, virtual_bases, .. } = &ty.without_aliases().kind {
            found.extend(virtual_bases.iter().map(|base| &**base));
            waiting.extend(
                members.iter().rev().filter(|member| member.role == Role::Base).map(|base| &*base.ty),
            );
        }
    }
    found
}

/// The base, or the `[[no_unique_address]]` member, whose tail padding holds this bit.
fn tail_padding_at(mut ty: &Type, mut bit: u64) -> Option<&Type> {
    loop {
        let spans = |member: &&Member| {
            member.ty.holds.value_bits > 0
                && member.ty.record_kind().is_some()
                && (member.start + 1..member.start + 8 * member.ty.size).contains(&bit)
        };
        let host = ty.members().iter().rev().find(spans)?;
        (ty, bit) = (&host.ty, bit - host.start);
        if bit >= ty.holds.value_bits {
            return (!ty.has_virtual_base()).then_some(ty);
        }
    }
}
