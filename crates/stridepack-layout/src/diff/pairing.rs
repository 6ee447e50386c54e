//! Pairs the types of two builds: by their own names, by their typedefs, and by their twins' names in other languages.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::{Differ, Difference};
use crate::layout::{Layout, Provenance};
use crate::model::{Kind, Language, Type};
use crate::name::{canonical, is_in_function, twin_key, unqualified};
use crate::selection::{Candidate, identity};

pub struct Pairing<'a> {
    pub pairs: Vec<Pair<'a>>,
    sides: [&'a [Candidate]; 2],
    /// For each build, the identities of the types whose counterparts are excepted.
    excused: [HashSet<&'a String>; 2],
}

/// One type's layouts in each of the two builds. A side has several if its compilation units lay the type out
/// differently.
pub struct Pair<'a>(pub [Vec<&'a Layout>; 2]);

/// The ways to pair types, from the most reliable to the least.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    SameTag,
    SameTypedef,
    /// A tag that equals a typedef's name or, across languages, names that are equal without their scopes.
    SameName,
    /// Names that differ only by the languages' conventions, such as `GridCell` and `grid_cell_t`.
    TwinName,
    /// An anonymous enum, with any enum that shares an enumerator.
    SameEnumerator,
}

impl Rule {
    const ALL: [Self; 5] =
        [Self::SameTag, Self::SameTypedef, Self::SameName, Self::TwinName, Self::SameEnumerator];

    fn keys(self, layout: &Layout) -> Vec<String> {
        let (name, is_typedef) = (layout.name(), matches!(layout.ty.kind, Kind::Alias(_)));
        match self {
            Self::SameEnumerator => {
                layout.ty.enumerators().unwrap_or_default().iter().map(|it| it.name.clone()).collect()
            }
            _ if layout.is_anonymous_enum() => Vec::new(),
            Self::SameTag if is_typedef => Vec::new(),
            Self::SameTypedef if !is_typedef => Vec::new(),
            Self::SameTag | Self::SameTypedef => vec![canonical(name)],
            Self::SameName => vec![canonical(unqualified(name))],
            Self::TwinName => vec![twin_key(name)],
        }
    }

    /// Whether two types that share a key are counterparts. `are_paired` says which of them already has one.
    fn allows(self, layouts @ [first, second]: [&Layout; 2], are_paired: [bool; 2]) -> bool {
        let is_foreign = first.language.is_foreign_to(second.language);
        // Between two Rust builds, ignore scopes only for sources, whose crates are named after their files. In
        // binaries, one crate's `Error` is unrelated to another's.
        let is_rust_source =
            |it: &&Layout| it.language == Language::Rust && matches!(it.provenance, Provenance::Source(_));
        match self {
            Self::SameTag | Self::SameTypedef => true,
            Self::SameName => {
                let is_same = canonical(first.name()) == canonical(second.name());
                are_paired != [true; 2] && (is_same || is_foreign || layouts.iter().all(is_rust_source))
            }
            Self::TwinName => are_paired == [false; 2] && is_foreign,
            Self::SameEnumerator => {
                are_paired == [false; 2] && layouts.into_iter().any(Layout::is_anonymous_enum)
            }
        }
    }
}

impl<'a> Pairing<'a> {
    /// Pairs the candidates of two builds. Two types are paired only if at least one of them is wanted.
    pub fn of(sides: [&'a [Candidate]; 2]) -> Self {
        let (mut pairs, mut made) = (Vec::new(), HashSet::default());
        let [mut paired, mut excused] = [(); 2].map(|()| [HashSet::default(), HashSet::default()]);
        for rule in Rule::ALL {
            let [ours, theirs] = sides.map(|side| by_key(side, rule));
            for (own, others) in ours.iter().filter_map(|(key, own)| Some((own, theirs.get(key)?))) {
                let allows = |both: [&Candidate; 2]| {
                    let are_paired = [0, 1].map(|side| paired[side].contains(&both[side].identity));
                    both.iter().any(|it| it.is_wanted) && rule.allows(both.map(|it| &it.layout), are_paired)
                };
                let group: [Vec<&Candidate>; 2] = [
                    own.iter().copied().filter(|it| others.iter().any(|other| allows([it, other]))).collect(),
                    others.iter().copied().filter(|other| own.iter().any(|it| allows([it, other]))).collect(),
                ];
                // Skip a typedef whose underlying type has been paired already, unless it changes the size or the
                // alignment.
                let summary = |side: &Vec<&'a Candidate>| -> BTreeSet<_> {
                    side.iter().map(|it| (&it.identity, it.layout.size(), it.layout.align())).collect()
                };
                if !group[0].is_empty() && made.insert(group.each_ref().map(summary)) {
                    (0..2).for_each(|side| paired[side].extend(group[side].iter().map(|it| &it.identity)));
                    if group.iter().flatten().any(|it| it.is_excepted) {
                        (0..2)
                            .for_each(|side| excused[side].extend(group[side].iter().map(|it| &it.identity)));
                    } else {
                        pairs.push(Pair(group.map(|side| side.iter().map(|it| &it.layout).collect())));
                    }
                }
            }
        }
        Self { pairs, sides, excused }
    }

    /// For each build, the wanted types that have no counterpart, and that `differ` has not compared as members or
    /// pointees of others.
    pub fn unpaired(&self, differ: &Differ) -> [Vec<&'a Layout>; 2] {
        let languages = self.sides.map(|side| side.first().map(|it| it.layout.language));
        [0, 1].map(|side| {
            let paired = self.pairs.iter().flat_map(|pair| &pair.0[side]).map(|it| &it.ty);
            let followed = differ.graphs.iter().flat_map(|graph| graph.compared(side));
            let mut seen = identities_within(paired.chain(followed).map(|ty| &**ty));
            let is_binding =
                languages[side] == Some(Language::Rust) && languages[1 - side] != languages[side];
            // An opaque type has nothing to compare, a local one is never shared, and `va_list` is the compiler's own.
            let has_nothing_to_share = |it: &Layout| {
                is_binding && it.ty.is_opaque_in_rust()
                    || is_in_function(it.name())
                    || unqualified(it.name()) == "__va_list_tag"
            };
            let mut left: Vec<_> = self.sides[side].iter().filter(|it| it.is_wanted).collect();
            left.retain(|it| !self.excused[side].contains(&it.identity) && !has_nothing_to_share(&it.layout));
            // Each identity is listed by its first candidate. Prefer a tag to a typedef, and a typedef to an anonymous
            // enum.
            left.sort_by_key(|it| {
                (it.layout.is_anonymous_enum(), matches!(it.layout.ty.kind, Kind::Alias(_)))
            });
            left.retain(|it| seen.insert(it.identity.clone()));
            left.sort_by_key(|it| it.layout.name());
            left.into_iter().map(|it| &it.layout).collect()
        })
    }
}

fn by_key(side: &[Candidate], rule: Rule) -> BTreeMap<String, Vec<&Candidate>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for candidate in side {
        rule.keys(&candidate.layout)
            .into_iter()
            .for_each(|key| groups.entry(key).or_default().push(candidate));
    }
    groups
}

/// The identities of these types, and of every type inside them.
fn identities_within<'a>(roots: impl Iterator<Item = &'a Type>) -> HashSet<String> {
    Type::all_within(roots).into_iter().map(identity).collect()
}

impl<'a> Pair<'a> {
    /// The difference for a layout that has no equal in the other build, if there is one. Of several, a breaking one is
    /// preferred.
    pub fn difference(&self, differ: &mut Differ) -> Option<Difference> {
        let mut worst: Option<Difference> = None;
        let severity = |it: &Difference| (!it.is_compatible(), !it.is_unproved());
        let [ours, theirs] = &self.0;
        if let ([own], [other]) = (&ours[..], &theirs[..]) {
            return differ.difference([own, other]);
        }
        // `[old, new]`, whichever side `own` is on.
        let ordered = |side: usize, own, other| if side == 0 { [own, other] } else { [other, own] };
        let lone = [0, 1].map(|side| {
            let has_no_equal = |&own: &&'a Layout| {
                self.0[1 - side].iter().all(|&other| differ.difference(ordered(side, own, other)).is_some())
            };
            self.0[side].iter().copied().filter(has_no_equal).collect::<Vec<_>>()
        });
        for side in 0..2 {
            let others = if lone[1 - side].is_empty() { &self.0[1 - side] } else { &lone[1 - side] };
            for &own in &lone[side] {
                let each = others.iter().filter_map(|&other| differ.difference(ordered(side, own, other)));
                worst = each.min_by_key(severity).into_iter().chain(worst).max_by_key(severity);
            }
        }
        worst
    }
}
