//! Compares the values of two enums.

use foldhash::HashSet;

use super::keyed::{take_pairs, take_pairs_by_choices};
use crate::model::{Enumerator, Language, Type};
use crate::name::folded;

/// How an enum's enumerators have changed. Pairs hold the first build's and then the second's.
#[derive(Default)]
pub struct EnumeratorChanges<'a> {
    pub renumbered: Vec<[&'a Enumerator; 2]>,
    /// Values whose name has changed, and so perhaps their meaning. Empty across languages, where names differ anyway.
    pub renamed: Vec<[&'a Enumerator; 2]>,
    pub removed: Vec<&'a Enumerator>,
    pub added: Vec<&'a Enumerator>,
}

impl<'a> EnumeratorChanges<'a> {
    /// Compares two enums. No change is found unless both list their enumerators.
    pub fn between(types: [&'a Type; 2], languages: [Language; 2]) -> Self {
        let mut changes = Self::default();
        let [Some(old), Some(new)] = types.map(Type::enumerators) else { return changes };
        let is_foreign = languages[0].is_foreign_to(languages[1]);
        // Compare only the stored bits, so that -1 equals 0xffffffff in a four-byte enum.
        let spare_bits =
            if types[0].size == types[1].size { 128 - 8 * types[0].size.clamp(1, 16) } else { 0 };
        let stored = |enumerator: &Enumerator| enumerator.value << spare_bits;

        let mut unpaired = [old, new].map(|all| all.iter().collect::<Vec<_>>());
        let mut pairs = take_pairs(&mut unpaired, |&it| Some(&it.name));
        if is_foreign {
            pairs.extend(take_by_endings(&mut unpaired));
            unpaired.reverse();
            pairs.extend(take_by_endings(&mut unpaired).into_iter().map(|[new, old]| [old, new]));
            unpaired.reverse();
        }
        changes.renumbered = pairs.into_iter().filter(|[old, new]| stored(old) != stored(new)).collect();
        changes.renamed = take_pairs(&mut unpaired, |it| Some(stored(it)));
        [changes.removed, changes.added] = unpaired;
        if is_foreign {
            changes.renamed.clear();
            // A Rust enum cannot give one value two names, so ignore an extra name for a value that both sides have.
            let values = [old, new].map(|all| all.iter().map(stored).collect::<HashSet<_>>());
            changes.removed.retain(|it| !values[1].contains(&stored(it)));
            changes.added.retain(|it| !values[0].contains(&stored(it)));
        }
        changes
    }
}

/// Takes out each enumerator of the first list whose name ends with the name of one of the second.
fn take_by_endings<'a>(unpaired: &mut [Vec<&'a Enumerator>; 2]) -> Vec<[&'a Enumerator; 2]> {
    take_pairs_by_choices(unpaired, |it| endings(it), |it| Some(folded(&it.name)))
}

/// The folded name, and then its shorter endings, so that C's `COLOUR_DARK_RED` finds Rust's `DarkRed`.
fn endings(enumerator: &Enumerator) -> Vec<String> {
    const MOST_PREFIX_WORDS: usize = 8;
    let words: Vec<_> = enumerator.name.split('_').collect();
    (0..words.len().min(MOST_PREFIX_WORDS)).map(|first| words[first..].concat().to_lowercase()).collect()
}
