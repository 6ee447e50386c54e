//! Pairs the members of two records: by name, and then by the bytes that they fill.

use super::compare::Comparer;
use super::keyed::take_pairs;
use crate::model::{FlatMember, Language, Role, Type};
use crate::name::{folded, is_reserved, words};

/// A member that only one record has, with that build's index.
pub type Unpaired<'a> = (usize, FlatMember<'a>);

pub struct Matched<'a> {
    /// The members that both records have, sorted by offset in the first.
    pub pairs: Vec<[FlatMember<'a>; 2]>,
    pub unpaired: Vec<Unpaired<'a>>,
    /// Members that hold the same numbers as those of the other record, under other names or in other groups.
    pub regrouped: Vec<Unpaired<'a>>,
}

impl Comparer {
    pub fn matched<'t>(&self, types: [&'t Type; 2]) -> Matched<'t> {
        let (languages, is_foreign) = (self.builds.languages, self.builds.are_foreign());
        let mut sides = types.map(if is_foreign { Type::fields_as_in_c } else { Type::fields });
        let mut pairs = take_pairs(&mut sides, |field| Some(field.key(languages)));
        if is_foreign {
            pairs.extend(take_pairs(&mut sides, |field| (!is_filler(field)).then(|| folded(&field.name))));
        }
        // Only C and C++ have flexible arrays.
        let is_flexible = |field: &FlatMember| !is_foreign && field.member.is_flexible_array();
        pairs.extend(take_pairs(&mut sides, |field| is_flexible(field).then(|| field.start.to_string())));
        let [first, second] = sides;
        let mut unpaired: Vec<_> = first
            .into_iter()
            .map(|field| (0, field))
            .chain(second.into_iter().map(|field| (1, field)))
            .collect();
        unpaired.retain(|(_, field)| field.member.bits > 0 || is_flexible(field));
        let mut matched = Matched { pairs, unpaired: Vec::new(), regrouped: Vec::new() };
        self.add_by_place(unpaired, &mut matched);
        matched.pairs.sort_by_key(|[first, second]| (first.start, second.start));
        matched
    }

    /// Matches the members that were not paired by name, grouping those whose byte ranges overlap.
    fn add_by_place<'t>(&self, mut unpaired: Vec<Unpaired<'t>>, matched: &mut Matched<'t>) {
        unpaired.sort_by_key(|(side, field)| (field.start, *side));
        let mut rest = &unpaired[..];
        while let Some(((_, first), later)) = rest.split_first() {
            let mut end = first.end();
            let overlaps =
                |(_, field): &&Unpaired| (field.start < end).then(|| end = end.max(field.end())).is_some();
            let (stretch, after) = rest.split_at(1 + later.iter().take_while(overlaps).count());
            let sides = [0, 1]
                .map(|side| stretch.iter().filter(|it| it.0 == side).map(|it| &it.1).collect::<Vec<_>>());
            match self.relation(&sides) {
                Relation::Renamed => matched.pairs.push(sides.map(|side| side[0].clone())),
                Relation::Regrouped => matched.regrouped.extend_from_slice(stretch),
                Relation::Unrelated => matched.unpaired.extend_from_slice(stretch),
            }
            rest = after;
        }
    }

    fn relation(&self, sides: &[Vec<&FlatMember>; 2]) -> Relation {
        let regrouped_if = |holds: bool| if holds { Relation::Regrouped } else { Relation::Unrelated };
        let [Some(first), Some(second)] = [0, 1].map(|side| self.shape_of_fields(side, &sides[side])) else {
            return Relation::Unrelated;
        };
        if sides.iter().any(Vec::is_empty) {
            // Only one record has members here. That is no difference for an empty class, but it is for a flexible
            // array.
            return regrouped_if(
                first == second && !sides.iter().flatten().any(|it| it.member.is_flexible_array()),
            );
        }
        let is_foreign = self.builds.are_foreign();
        if is_foreign {
            // Rust and Fortran have no bit-fields, so they declare integers that hold them.
            let c = usize::from(matches!(self.builds.languages[0], Language::Rust | Language::Fortran));
            let are_bit_fields = sides[c].iter().all(|field| field.member.role == Role::BitField);
            let [bit_fields, storage] = if c == 0 { [&first, &second] } else { [&second, &first] };
            let is_bindgens = sides[1 - c].iter().all(|field| field.name.starts_with("_bitfield_"));
            if are_bit_fields && storage.holds(bit_fields) || is_bindgens && first == second {
                return Relation::Regrouped;
            }
        }
        let reserved = sides.each_ref().map(|side| side.iter().all(|field| is_reserved(&field.name)));
        if first != second || reserved[0] != reserved[1] && !is_foreign {
            Relation::Unrelated
        } else if reserved == [true; 2] {
            Relation::Regrouped
        } else if sides.iter().all(|side| side.len() == 1) {
            Relation::Renamed
        } else {
            regrouped_if(first.has_integers_of(&second, self.builds.languages))
        }
    }
}

/// How the members that fill one stretch of bytes in each record relate.
enum Relation {
    /// One member was renamed. The two are paired and compared.
    Renamed,
    Regrouped,
    Unrelated,
}

/// Whether a member is only explicit padding, such as `pad0` or one that bindgen adds for padding or alignment.
pub fn is_filler(field: &FlatMember) -> bool {
    let name = &*field.member.name;
    let first_word = words(name.trim_start_matches("__bindgen")).into_iter().next().unwrap_or_default();
    matches!(&*first_word, "pad" | "padding") && is_reserved(name)
        || name.starts_with("_bitfield_")
        || matches!(name, "_bindgen_union_align" | "_address")
}
