//! Matches the members of two records, and tells causes from effects.

use foldhash::{HashMap, HashSet};

use super::cause::Cause;
use super::compare::{Comparer, is_aligned_differently};
use super::shape;
use crate::model::{Flat, Kind, Origin, Role, Type};

/// More than this many would not be read.
const MOST_CAUSES: usize = 12;

/// A member that is not the same in both.
#[derive(Debug)]
pub struct Change {
    pub name: String,
    /// Its offset and size in each.
    pub places: [String; 2],
    pub has_moved: bool,
}

/// The members that both records have, by their offset in the first, and those that only one has, with its side.
struct Matched<'a> {
    pairs: Vec<[Flat<'a>; 2]>,
    singles: Vec<(usize, Flat<'a>)>,
}

impl Comparer<'_> {
    pub fn records(&mut self, types: [&Type; 2]) -> Vec<Cause> {
        let (sides, Matched { pairs, singles }) = (self.sides, self.matched(types));
        let moved = pairs.iter().find(|[first, second]| first.start != second.start);
        let is_resized = types[0].size != types[1].size;
        let is_realigned = is_aligned_differently(types.map(Type::peeled));
        let is_repacked = is_realigned && types.iter().any(|ty| ty.peeled().align.origin == Origin::Packing);
        // Each with the bit at which it acts.
        let mut found: Vec<(u64, Cause)> = Vec::new();
        for (side, field) in &singles {
            let is_padding =
                field.name.trim_start_matches("__bindgen").trim_start_matches('_').starts_with("pad");
            if !is_padding || moved.is_some() || is_resized {
                found.push((field.start, sides.only_in(*side, types[*side], field)));
            }
        }
        let solid: Vec<_> = pairs
            .iter()
            .filter(|pair| pair.iter().all(|it| it.member.bits > 0 && !it.is_alternative))
            .collect();
        if let Some([early, late]) =
            solid.array_windows().find(|[early, late]| early[1].start > late[1].start)
        {
            found
                .push((early[0].start.min(late[1].start), sides.order(types, &early[0].name, &late[0].name)));
        }
        for pair in &pairs {
            let (fields, aligns) = (pair.each_ref(), pair.each_ref().map(|field| field.member.align));
            let sets_alignment =
                is_realigned && (0..2).any(|side| aligns[side] == types[side].peeled().align.bytes);
            let alignment_counts =
                !is_repacked && aligns[0] != aligns[1] && (sets_alignment || pair[0].start != pair[1].start);
            for mut cause in self.members(fields, alignment_counts) {
                if cause.is_indirect && aligns == types.map(|ty| ty.peeled().align.bytes) {
                    cause.held_by(sides, types);
                }
                // A size acts on what comes after.
                found.push((pair[0].start.min(pair[1].start) + u64::from(!cause.is_indirect), cause));
            }
        }
        let is_stated = types.iter().any(|ty| ty.peeled().align.origin == Origin::Attribute);
        if is_repacked || is_realigned && is_stated {
            found.push((if is_repacked { 0 } else { u64::MAX }, sides.alignment(types)));
        }
        found.extend(self.virtual_bases(types).into_iter().map(|cause| (u64::MAX, cause)));
        if found.is_empty() && (moved.is_some() || is_resized) {
            found.push((0, sides.padding(types, moved.map(|pair| pair.each_ref()))));
        }
        found.sort_by_key(|(bit, _)| *bit);
        let mut said = HashSet::default();
        let causes =
            found.into_iter().map(|(_, cause)| cause).filter(|cause| said.insert(cause.what.clone()));
        // Once something has moved, it has moved for every record that holds this one.
        let has_moves = moved.is_some() || is_resized;
        causes
            .take(MOST_CAUSES)
            .map(|mut cause| {
                cause.is_indirect &= !has_moves;
                cause
            })
            .collect()
    }

    fn members(&mut self, fields: [&Flat; 2], alignment_counts: bool) -> Vec<Cause> {
        let members = fields.map(|field| field.member);
        let types = members.map(|member| &*member.ty);
        if members.iter().any(|member| member.role == Role::BitField) {
            let is_realigned = alignment_counts && types[0].align.bytes != types[1].align.bytes;
            let width = (members[0].bits != members[1].bits).then(|| self.sides.width(fields));
            return width
                .into_iter()
                .chain(is_realigned.then(|| self.sides.alignment(types).through(fields)))
                .collect();
        }
        let inner = self.types(types);
        let counts = |cause: &&Cause| !cause.is_indirect || alignment_counts;
        let mut causes: Vec<_> =
            inner.iter().filter(counts).map(|cause| cause.clone().through(fields)).collect();
        let has_attribute = members.iter().any(|member| member.align != member.ty.align.bytes);
        if alignment_counts && has_attribute && types.iter().all(|ty| ty.is_known()) {
            causes.retain(|cause| !cause.is_indirect);
            causes.insert(0, self.sides.member_alignment(fields));
        }
        causes
    }

    fn virtual_bases(&mut self, types: [&Type; 2]) -> Vec<Cause> {
        let [first, second] = types.map(|ty| match &ty.peeled().kind {
            Kind::Record { virtual_bases, .. } => &virtual_bases[..],
            _ => &[],
        });
        first.iter().zip(second).flat_map(|(first, second)| self.types([first, second]).to_vec()).collect()
    }

    pub fn changes(&mut self, types: [&Type; 2]) -> Vec<Change> {
        let Matched { pairs, singles } = self.matched(types);
        let place = |field: &Flat| format!("{} ({})", field.position(), field.width());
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
        for (side, field) in singles {
            let places = [0, 1].map(|column| if column == side { place(&field) } else { "-".into() });
            changes.push((field.start, Change { name: field.name, places, has_moved: false }));
        }
        changes.sort_by_key(|(start, change)| (*start, change.has_moved));
        changes.into_iter().map(|(_, change)| change).collect()
    }

    fn matched<'t>(&self, types: [&'t Type; 2]) -> Matched<'t> {
        let key = |field: &Flat| field.key(self.sides.languages);
        let [first, mut second] = types.map(|ty| ty.fields().into_iter().map(Some).collect::<Vec<_>>());
        let mut by_name: HashMap<_, _> = second.iter().flatten().map(key).zip(0..).collect();
        let (mut pairs, mut singles) = (Vec::new(), Vec::new());
        for field in first.into_iter().flatten() {
            match by_name.remove(&key(&field)).and_then(|position: usize| second[position].take()) {
                Some(other) => pairs.push([field, other]),
                None => singles.push((0, field)),
            }
        }
        singles.extend(second.into_iter().flatten().map(|field| (1, field)));
        singles.retain(|(_, field)| field.member.bits > 0);
        pairs.sort_by_key(|[first, second]| (first.start, second.start));
        Matched { pairs, singles: without_renamed(singles) }
    }
}

/// Drops each stretch of bytes that both sides fill with the same numbers under other names.
fn without_renamed(mut singles: Vec<(usize, Flat<'_>)>) -> Vec<(usize, Flat<'_>)> {
    singles.sort_by_key(|(_, field)| field.start);
    let (mut kept, mut rest) = (Vec::new(), &singles[..]);
    while let Some((_, first)) = rest.first() {
        let mut end = first.end();
        let overlaps =
            |(_, field): &&(usize, Flat)| (field.start < end).then(|| end = end.max(field.end())).is_some();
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
