//! Pairs the members of two records: by name, and then by the bytes that they fill.

use super::compare::{Comparer, Scrutiny};
use super::keyed::take_pairs;
use crate::model::{FlatMember, Kind, Language, Role, Type};
use crate::name::{folded, is_reserved, words};

/// A member that only one record has, with that build's index.
pub type Unpaired<'a> = (usize, FlatMember<'a>);

pub struct Matched<'a> {
    /// The members that both records have, sorted by offset in the first.
    pub pairs: Vec<[FlatMember<'a>; 2]>,
    pub unpaired: Vec<Unpaired<'a>>,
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
        let counts_flexible = !is_foreign && self.scrutiny == Scrutiny::Everything;
        let is_flexible = |field: &FlatMember| counts_flexible && field.member.is_flexible_array();
        pairs.extend(take_pairs(&mut sides, |field| is_flexible(field).then(|| field.start.to_string())));
        let [first, second] = sides;
        let mut unpaired: Vec<_> = first
            .into_iter()
            .map(|field| (0, field))
            .chain(second.into_iter().map(|field| (1, field)))
            .collect();
        unpaired.retain(|(_, field)| field.member.bits > 0 || is_flexible(field));
        let unpaired = self.without_renamed(unpaired, &mut pairs);
        pairs.sort_by_key(|[first, second]| (first.start, second.start));
        Matched { pairs, unpaired }
    }

    /// Removes members that were only renamed: stretches of bytes that both builds fill with the same numbers. A renamed
    /// record or enum is added to `pairs`, since there is more to compare inside it.
    fn without_renamed<'t>(
        &self,
        mut unpaired: Vec<Unpaired<'t>>,
        pairs: &mut Vec<[FlatMember<'t>; 2]>,
    ) -> Vec<Unpaired<'t>> {
        unpaired.sort_by_key(|(side, field)| (field.start, *side));
        let (mut kept, mut rest) = (Vec::new(), &unpaired[..]);
        while let Some(((_, first), later)) = rest.split_first() {
            let mut end = first.end();
            let overlaps =
                |(_, field): &&Unpaired| (field.start < end).then(|| end = end.max(field.end())).is_some();
            let (stretch, after) = rest.split_at(1 + later.iter().take_while(overlaps).count());
            let sides = [0, 1]
                .map(|side| stretch.iter().filter(|it| it.0 == side).map(|it| &it.1).collect::<Vec<_>>());
            if !self.is_renaming(&sides) {
                kept.extend_from_slice(stretch);
            } else if let ([old], [new]) = (&sides[0][..], &sides[1][..])
                && self.scrutiny == Scrutiny::Everything
                && [old, new].iter().all(|it| has_names_inside(&it.member.ty))
            {
                pairs.push([(*old).clone(), (*new).clone()]);
            }
            rest = after;
        }
        kept
    }

    fn is_renaming(&self, sides: &[Vec<&FlatMember>; 2]) -> bool {
        let [Some(first), Some(second)] = [0, 1].map(|side| self.shape_of_fields(side, &sides[side])) else {
            return false;
        };
        if sides.iter().any(Vec::is_empty) {
            // An empty class holds nothing, but a flexible array does.
            return first == second && !sides.iter().flatten().any(|it| it.member.is_flexible_array());
        }
        if self.builds.are_foreign() {
            // Rust and Fortran have no bit-fields, so they declare integers that hold them.
            let c = usize::from(matches!(self.builds.languages[0], Language::Rust | Language::Fortran));
            let are_bit_fields = sides[c].iter().all(|field| field.member.role == Role::BitField);
            let [bit_fields, storage] = if c == 0 { [&first, &second] } else { [&second, &first] };
            return first == second || are_bit_fields && storage.holds(bit_fields);
        }
        let reserved = sides.each_ref().map(|side| side.iter().all(|field| is_reserved(&field.name)));
        first == second && (reserved[0] == reserved[1] || self.scrutiny < Scrutiny::Everything)
    }
}

fn has_names_inside(ty: &Type) -> bool {
    let ty = ty.innermost();
    ty.is_enum() || matches!(ty.kind, Kind::Record { .. })
}

/// Whether a member only spells out padding, as `pad0` does, and bindgen's members for padding and alignment do.
pub fn is_filler(field: &FlatMember) -> bool {
    let name = &*field.member.name;
    let first_word = words(name.trim_start_matches("__bindgen")).into_iter().next().unwrap_or_default();
    matches!(&*first_word, "pad" | "padding" | "pads" | "padded")
        || name.starts_with("_bitfield_")
        || matches!(name, "_bindgen_union_align" | "_address")
}
