//! Pairs the pointers inside two types, and finds the pairs of types that they lead to.

use std::sync::Arc;

use super::calls::virtual_table;
use super::cause::{Cause, PLACEHOLDER};
use super::compare::Comparer;
use super::members::Matched;
use super::unproved;
use crate::definitions::Lookup;
use crate::model::{FlatMember, Kind, Language, Pointee, Role, Signature, SourceLocation, Type, TypeRef};
use crate::name::is_reserved;

/// Where two types group their pointers differently, those are paired by offset, up to these limits.
const MAX_ELEMENTS: u64 = 256;
const MAX_STEPS: u32 = 1 << 16;

/// A pair of corresponding types, one from each build: a node of the pointer graph.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stop {
    pub types: [TypeRef; 2],
    pub route: Route,
    /// The source file of the record that encloses each type, which decides the definitions that its pointers can see.
    /// `None` for a record, which uses its own file.
    pub homes: [Option<Arc<str>>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Route {
    Member,
    Pointer,
    /// An argument, a result, or a type that the user asked about. It may be passed in registers.
    Value,
}

/// The member, argument or result at which a link leaves its [`Stop`], as a report names it.
#[derive(Clone)]
pub struct Site {
    /// A phrase for what the link leads to, as in "what `data` points to".
    subject: String,
    path: String,
    /// What joins `path` to the members beyond it.
    separator: &'static str,
    places: [SourceLocation; 2],
}

impl Site {
    fn of(name: &str, places: [&SourceLocation; 2]) -> Self {
        Self {
            subject: format!("`{name}`"),
            path: name.into(),
            separator: ".",
            places: places.map(Clone::clone),
        }
    }

    fn then(&self, subject: String) -> Self {
        Self { subject, separator: "->", ..self.clone() }
    }

    /// Restates a cause found at the link's target in terms of the type that the link starts from.
    pub fn locate(&self, cause: Cause) -> Cause {
        cause.via(&self.subject, [&self.path, self.separator], self.places.each_ref())
    }
}

/// A pointer at some depth in a type.
struct FlatPointer<'a> {
    start: u64,
    ty: &'a Type,
    /// The innermost member that holds it.
    name: &'a str,
}

pub struct Linker<'a> {
    comparer: &'a mut Comparer,
    lookups: &'a [Lookup; 2],
    homes: [Option<Arc<str>>; 2],
    links: Vec<(Site, Stop)>,
    mismatches: Vec<Cause>,
}

impl<'a> Linker<'a> {
    /// The pairs of types that `stop` links to, and a cause for each pair of pointers that differ too much to be
    /// followed.
    pub fn links(
        comparer: &'a mut Comparer,
        lookups: &'a [Lookup; 2],
        stop: &Stop,
    ) -> (Vec<(Site, Stop)>, Vec<Cause>) {
        let types = stop.types.each_ref().map(TypeRef::aliased);
        let homes = [0, 1].map(|side| match types[side].record_kind() {
            Some(_) => types[side].place.shared_file(),
            None => stop.homes[side].clone(),
        });
        let mut linker = Self { comparer, lookups, homes, links: Vec::new(), mismatches: Vec::new() };
        if linker.may_lead_apart(types) {
            if are_like_records(types) {
                linker.records(types.map(|ty| &**ty));
            } else {
                let nowhere = SourceLocation::default();
                linker.contents(types, &Site { subject: PLACEHOLDER.into(), ..Site::of("", [&nowhere; 2]) });
            }
        }
        (linker.links, linker.mismatches)
    }

    fn may_lead_apart(&self, types: [&TypeRef; 2]) -> bool {
        types.iter().all(|ty| ty.holds.referents) && !self.are_identical(types)
    }

    /// Whether the two are the same type of one build, so that their definitions need not be read. Declared types are
    /// matched by name, since each thread that reads a binary has its own copy.
    fn are_identical(&self, types @ [first, second]: [&TypeRef; 2]) -> bool {
        let is_same_name = types.iter().all(|ty| ty.is_only_declared()) && first.name == second.name;
        (first == second || is_same_name) && self.lookups[0].is_like(&self.lookups[1])
    }

    fn link(&mut self, site: &Site, types: [&TypeRef; 2], route: Route) {
        let homes =
            [0, 1].map(|side| self.homes[side].clone().filter(|_| types[side].record_kind().is_none()));
        self.links.push((site.clone(), Stop { types: types.map(Clone::clone), route, homes }));
    }

    fn records(&mut self, types: [&Type; 2]) {
        let Matched { pairs, unpaired, regrouped } = self.comparer.matched(types);
        let is_data =
            |field: &FlatMember| field.member.role != Role::VirtualTable && !is_reserved(&field.name);
        for fields @ [old, _] in pairs.iter().filter(|pair| pair.iter().all(is_data)) {
            let site = Site::of(&old.name, fields.each_ref().map(|it| &it.member.place));
            self.contents(fields.each_ref().map(|it| it.member.ty.aliased()), &site);
        }
        let (mut pointers, mut steps) = ([Vec::new(), Vec::new()], 0);
        for (side, field) in unpaired.iter().chain(&regrouped).filter(|(_, field)| is_data(field)) {
            flatten(&field.member.ty, (field.start, &field.name), &mut pointers[*side], &mut steps);
        }
        self.by_offset(pointers, &|name| Site::of(name, types.map(|ty| &ty.place)));

        let [old, new] = types.map(virtual_table);
        for (old, new) in old.iter().filter_map(|(slot, old)| Some((old, new.get(slot)?))) {
            let site = Site::of(&old.name, types.map(|ty| &ty.place));
            self.signatures([&old.signature, &new.signature], &site);
        }
        if let [Kind::Record { virtual_bases: old, .. }, Kind::Record { virtual_bases: new, .. }] =
            types.map(|ty| &ty.kind)
        {
            for (old, new) in old.iter().zip(new) {
                self.link(&Site::of(old.display_name(), [&old.place, &new.place]), [old, new], Route::Member);
            }
        }
    }

    /// Links the records and pointers inside two types that occupy the same bytes.
    fn contents(&mut self, types: [&TypeRef; 2], site: &Site) {
        match types.map(|ty| &ty.kind) {
            _ if !self.may_lead_apart(types) => {}
            _ if are_like_records(types) => self.link(site, types, Route::Member),
            [Kind::Array { element: old, .. }, Kind::Array { element: new, .. }] if old.size == new.size => {
                self.contents([old.aliased(), new.aliased()], site)
            }
            _ => {
                let pointers = types.map(|ty| {
                    let mut found = Vec::new();
                    flatten(ty, (0, ""), &mut found, &mut 0);
                    found
                });
                self.by_offset(pointers, &|_| site.clone());
            }
        }
    }

    fn by_offset(&mut self, [old, mut new]: [Vec<FlatPointer>; 2], site: &dyn Fn(&str) -> Site) {
        new.sort_by_key(|pointer| pointer.start);
        for ours in old {
            let first = new.partition_point(|theirs| theirs.start < ours.start);
            let alternatives = new[first..].iter().take_while(|theirs| theirs.start == ours.start);
            // In a union, the old pointer may have become any one of the alternatives.
            let theirs = alternatives.min_by_key(|it| (it.name != ours.name, it.ty.name != ours.ty.name));
            if let Some(theirs) = theirs {
                self.pointers([ours.ty, theirs.ty], &site(ours.name));
            }
        }
    }

    fn pointers(&mut self, pointers: [&Type; 2], site: &Site) {
        let [Some(old), Some(new)] = pointers.map(|ty| ty.meaning.pointee.as_ref()) else { return };
        let (side, data) = match (old, new) {
            (Pointee::Data(old), Pointee::Data(new)) => {
                let site = site.then(format!("what {} points to", site.subject));
                return self.referents([old, new], &site, Route::Pointer);
            }
            (Pointee::Function(old), Pointee::Function(new)) => return self.signatures([old, new], site),
            (Pointee::Data(data), _) => (0, data),
            (_, Pointee::Data(data)) => (1, data),
        };
        if !self.definitions(side, data).is_empty() {
            self.mismatches.push(site.locate(self.comparer.builds.function_or_data(1 - side)));
        }
    }

    fn signatures(&mut self, signatures @ [old, new]: [&Signature; 2], site: &Site) {
        if let Some(cause) = self.comparer.builds.signature(signatures) {
            return self.mismatches.push(site.locate(cause));
        }
        if let (Some(old), Some(new)) = (&old.result, &new.result) {
            self.referents([old, new], &site.then(format!("the result of {}", site.subject)), Route::Value);
        }
        for (number, (old, new)) in (1..).zip(old.parameters.iter().zip(&new.parameters)) {
            self.referents(
                [old, new],
                &site.then(format!("argument {number} of {}", site.subject)),
                Route::Value,
            );
        }
    }

    /// Links two pointees, arguments or results. A named record is only declared there, so its definitions are looked
    /// up.
    fn referents(&mut self, types: [&TypeRef; 2], site: &Site, route: Route) {
        if self.are_identical(types) {
            return;
        }
        // These have no size to compare: an array of declared records, and C's `T (*)[]`.
        let is_open =
            |ty: &&TypeRef| matches!(ty.kind, Kind::Array { count, .. } if count.is_none() || !ty.is_known());
        if types.iter().any(is_open) {
            let [(old, old_count), (new, new_count)] = types.map(|ty| match &ty.kind {
                Kind::Array { element, count, .. } => (element, *count),
                _ => (ty, Some(1)),
            });
            if old_count.zip(new_count).is_none_or(|(old, new)| old == new) {
                self.referents([old, new], site, route);
            } else if (0..2).all(|side| !self.definitions(side, types[side]).is_empty()) {
                self.mismatches.push(site.locate(self.comparer.builds.lengths(types.map(|ty| &**ty))));
            }
            return;
        }
        let sides = [0, 1].map(|side| self.definitions(side, types[side]));
        for [old, new] in self.counterparts(&sides) {
            self.link(site, [old, new], route);
        }
    }

    /// The possible definitions of a pointee. There are none if it is opaque.
    fn definitions(&mut self, side: usize, ty: &TypeRef) -> Vec<TypeRef> {
        let lookup = &self.lookups[side];
        let mut found = match ty.is_only_declared() {
            true => lookup.definitions(ty, self.homes[side].as_deref()).unwrap_or_else(|error| {
                self.mismatches.push(unproved::unreadable(ty, &error));
                Vec::new()
            }),
            false => Vec::from_iter((!lookup.is_excepted(&ty.name)).then(|| ty.clone())),
        };
        found.retain(|ty| self.comparer.builds.languages[side] != Language::Rust || !ty.is_opaque_in_rust());
        found
    }

    /// Pairs each definition with an equal one on the other side or, failing that, with the first. Usually each side
    /// has only one.
    fn counterparts<'t>(&mut self, sides: &'t [Vec<TypeRef>; 2]) -> Vec<[&'t TypeRef; 2]> {
        let mut pairs = Vec::new();
        for side in 0..2 {
            // A snapshot cannot tell which of several definitions a pointer meant, so any one of them will do.
            if self.lookups[side].is_snapshot() && sides[side].len() > sides[1 - side].len() {
                continue;
            }
            for own in &sides[side] {
                let mut each =
                    sides[1 - side].iter().map(|other| if side == 0 { [own, other] } else { [other, own] });
                let first = each.clone().next();
                let pair = each.find(|[old, new]| self.comparer.types([old, new]).is_empty()).or(first);
                pairs.extend(pair.filter(|pair| !pairs.contains(pair)));
            }
        }
        pairs
    }
}

fn are_like_records([first, second]: [&TypeRef; 2]) -> bool {
    first.record_kind().is_some() && first.record_kind() == second.record_kind()
}

fn flatten<'a>(
    ty: &'a Type,
    (start, name): (u64, &'a str),
    found: &mut Vec<FlatPointer<'a>>,
    steps: &mut u32,
) {
    let ty = ty.without_aliases();
    *steps += 1;
    match &ty.kind {
        _ if !ty.holds.referents || *steps > MAX_STEPS => {}
        Kind::Array { element, count, .. } => {
            for index in 0..count.unwrap_or(0).clamp(1, MAX_ELEMENTS) {
                flatten(element, (start + 8 * index * element.size, name), found, steps);
            }
        }
        Kind::Record { members, .. } => {
            for member in members.iter().filter(|member| member.role != Role::VirtualTable) {
                flatten(&member.ty, (start + member.start, &member.name), found, steps);
            }
        }
        _ => found.push(FlatPointer { start, ty, name }),
    }
}
