//! Matches the members of two records, and separates the causes of a difference from its effects.

use foldhash::{HashMap, HashSet};

use super::cause::Cause;
use super::compare::{Comparer, is_aligned_differently};
use super::shape;
use crate::model::{AlignmentSource, FlatMember, Kind, Role, Type};

/// A report lists at most this many causes for a record.
const MAX_CAUSES: usize = 12;

/// A member that differs between the two builds.
#[derive(Debug)]
pub struct Change {
    pub name: String,
    /// Its offset and size in each build, as text.
    pub places: [String; 2],
    pub has_moved: bool,
}

/// `pairs` are the members that both records have, sorted by offset in the first. `unpaired` are those that only one
/// has, each with that build's index.
struct Matched<'a> {
    pairs: Vec<[FlatMember<'a>; 2]>,
    unpaired: Vec<(usize, FlatMember<'a>)>,
}

impl Comparer<'_> {
    pub fn records(&mut self, types: [&Type; 2]) -> Vec<Cause> {
        let (builds, Matched { pairs, unpaired }) = (self.builds, self.matched(types));
        let moved = pairs.iter().find(|[first, second]| first.start != second.start);
        let is_resized = types[0].size != types[1].size;
        let is_realigned = is_aligned_differently(types.map(Type::without_aliases));
        let is_repacked = is_realigned
            && types.iter().any(|ty| ty.without_aliases().align.origin == AlignmentSource::Packing);
        // Each cause, with the bit offset at which it takes effect.
        let mut found: Vec<(u64, Cause)> = Vec::new();
        for (side, field) in &unpaired {
            let is_padding =
                field.name.trim_start_matches("__bindgen").trim_start_matches('_').starts_with("pad");
            if !is_padding || moved.is_some() || is_resized {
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
                    cause.note_enclosing_record(builds, types);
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
        if found.is_empty() && (moved.is_some() || is_resized) {
            found.push((0, builds.padding(types, moved.map(|pair| pair.each_ref()))));
        }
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

    fn members(&mut self, fields: [&FlatMember; 2], alignment_counts: bool) -> Vec<Cause> {
        let members = fields.map(|field| field.member);
        let types = members.map(|member| &*member.ty);
        if members.iter().any(|member| member.role == Role::BitField) {
            let is_realigned = alignment_counts && types[0].align.bytes != types[1].align.bytes;
            let width = (members[0].bits != members[1].bits).then(|| self.builds.width(fields));
            return width
                .into_iter()
                .chain(is_realigned.then(|| self.builds.alignment(types).via_member(fields)))
                .collect();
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

    fn virtual_bases(&mut self, types: [&Type; 2]) -> Vec<Cause> {
        let [first, second] = types.map(|ty| match &ty.without_aliases().kind {
            Kind::Record { virtual_bases, .. } => &virtual_bases[..],
            _ => &[],
        });
        first.iter().zip(second).flat_map(|(first, second)| self.types([first, second]).to_vec()).collect()
    }

    pub fn changes(&mut self, types: [&Type; 2]) -> Vec<Change> {
        let Matched { pairs, unpaired } = self.matched(types);
        let place = |field: &FlatMember| format!("{} ({})", field.position(), field.width());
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
            let places = [0, 1].map(|column| if column == side { place(&field) } else { "-".into() });
            changes.push((field.start, Change { name: field.name, places, has_moved: false }));
        }
        changes.sort_by_key(|(start, change)| (*start, change.has_moved));
        changes.into_iter().map(|(_, change)| change).collect()
    }

    fn matched<'t>(&self, types: [&'t Type; 2]) -> Matched<'t> {
        let key = |field: &FlatMember| field.key(self.builds.languages);
        let [first, mut second] = types.map(|ty| ty.fields().into_iter().map(Some).collect::<Vec<_>>());
        let mut by_name: HashMap<_, _> = second.iter().flatten().map(key).zip(0..).collect();
        let (mut pairs, mut unpaired) = (Vec::new(), Vec::new());
        for field in first.into_iter().flatten() {
            match by_name.remove(&key(&field)).and_then(|position: usize| second[position].take()) {
                Some(other) => pairs.push([field, other]),
                None => unpaired.push((0, field)),
            }
        }
        unpaired.extend(second.into_iter().flatten().map(|field| (1, field)));
        unpaired.retain(|(_, field)| field.member.bits > 0);
        pairs.sort_by_key(|[first, second]| (first.start, second.start));
        Matched { pairs, unpaired: without_renamed(unpaired) }
    }
}

/// Removes members that were only renamed: ranges of bytes that both builds fill with the same numbers under different
/// names.
fn without_renamed(mut unpaired: Vec<(usize, FlatMember<'_>)>) -> Vec<(usize, FlatMember<'_>)> {
    unpaired.sort_by_key(|(_, field)| field.start);
    let (mut kept, mut rest) = (Vec::new(), &unpaired[..]);
    while let Some((_, first)) = rest.first() {
        let mut end = first.end();
        let overlaps = |(_, field): &&(usize, FlatMember)| {
            (field.start < end).then(|| end = end.max(field.end())).is_some()
        };
        let (stretch, after) = rest.split_at(rest.iter().take_while(overlaps).count());
        let [first, second] = [0, 1].map(|side| {
            shape::of_fields(stretch.iter().filter(|(own, _)| *own == side).map(|(_, field)| field))
        });
        if first.is_none() || first != second {
            kept.extend_from_slice(stretch);
        }
        rest = after;
    }
    kept
}
