//! Chooses the types of a build that a comparison or a contract is about.

use crate::layout::Layout;
use crate::model::{Kind, Type};
use crate::name::{canonical, matches};

/// A record, an enum, or a typedef of one.
#[derive(Clone)]
pub struct Candidate {
    pub layout: Layout,
    pub identity: String,
    /// Whether the type was asked for. If not, it is compared only as the counterpart of a type that was.
    pub is_wanted: bool,
    /// Whether the type matches an `except` pattern. Neither it nor its counterpart is then compared.
    pub is_excepted: bool,
    /// Whether this enum was made from a Rust type alias and its constants. Such an enum is never wanted.
    pub is_stand_in: bool,
}

impl Candidate {
    pub fn new(layout: Layout, is_wanted: bool) -> Self {
        Self { identity: identity(&layout.ty), layout, is_wanted, is_excepted: false, is_stand_in: false }
    }

    pub fn stand_in(layout: Layout) -> Self {
        Self { is_stand_in: true, ..Self::new(layout, false) }
    }
}

/// A name that a type shares with its typedefs: its own or, if it has none, that of its first typedef.
pub fn identity(mut ty: &Type) -> String {
    while let Kind::Alias(inner) = &ty.kind
        && !inner.name.is_empty()
    {
        ty = inner;
    }
    canonical(&ty.name)
}

/// Narrows the wanted types to those with a name, or a typedef, that matches `pattern` and none of `except`. If no
/// wanted type matches, the types from system headers are tried too.
pub fn matching(all: &[Candidate], pattern: &str, except: &[String]) -> Vec<Candidate> {
    let named = |is_match: &dyn Fn(&Candidate) -> bool| -> foldhash::HashSet<&str> {
        all.iter().filter(|it| !it.is_stand_in && is_match(it)).map(|it| &*it.identity).collect()
    };
    let mut chosen = named(&|it| it.is_wanted && matches(pattern, it.layout.name()));
    if chosen.is_empty() {
        chosen = named(&|it| matches(pattern, it.layout.name()));
    }
    let excepted = named(&|it| except.iter().any(|pattern| matches(pattern, it.layout.name())));
    let narrowed = |it: &Candidate| Candidate {
        layout: it.layout.clone().except(except),
        is_wanted: !it.is_stand_in && chosen.contains(&*it.identity) && !excepted.contains(&*it.identity),
        is_excepted: excepted.contains(&*it.identity),
        ..it.clone()
    };
    all.iter().map(narrowed).collect()
}

/// The wanted types, without the typedefs that only name one of the others.
pub fn without_synonyms(all: &[Candidate]) -> Vec<&Layout> {
    let is_typedef = |it: &Candidate| matches!(it.layout.ty.kind, Kind::Alias(_));
    let mut wanted: Vec<_> = all.iter().filter(|it| it.is_wanted).collect();
    wanted.sort_by_key(|it| is_typedef(it));
    let mut seen = foldhash::HashSet::default();
    wanted.retain(|it| seen.insert((&it.identity, it.layout.size(), it.layout.align())) || !is_typedef(it));
    wanted.sort_by_key(|it| it.layout.name());
    wanted.into_iter().map(|it| &it.layout).collect()
}
