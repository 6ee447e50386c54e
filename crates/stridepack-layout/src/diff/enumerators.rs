//! Compares the values of two enums.

use foldhash::{HashMap, HashSet};

use crate::model::{Enumerator, Language, Type};

/// How an enum's enumerators have changed. Pairs hold the first build's and then the second's.
#[derive(Default)]
pub struct EnumeratorChanges<'a> {
    pub renumbered: Vec<[&'a Enumerator; 2]>,
    /// Values that have another name, and so perhaps another meaning. Across languages that is no change, and is not listed.
    pub renamed: Vec<[&'a Enumerator; 2]>,
    pub removed: Vec<&'a Enumerator>,
    pub added: Vec<&'a Enumerator>,
}

impl<'a> EnumeratorChanges<'a> {
    /// There are none unless both types list their enumerators.
    pub fn between(types: [&'a Type; 2], languages: [Language; 2]) -> Self {
        let mut changes = Self::default();
        let [Some(old), Some(new)] = types.map(Type::enumerators) else { return changes };
        let is_foreign = languages[0].is_foreign_to(languages[1]);
        // -1 and 0xffffffff are the same bytes.
        let spare_bits =
            if types[0].size == types[1].size { 128 - 8 * types[0].size.clamp(1, 16) } else { 0 };
        let stored = |enumerator: &Enumerator| enumerator.value << spare_bits;

        let mut unpaired = [old, new].map(|all| all.iter().collect::<Vec<_>>());
        let mut pairs = take_pairs(&mut unpaired, |it| it.name.clone(), |it| vec![it.name.clone()]);
        if is_foreign {
            pairs.extend(take_pairs(&mut unpaired, folded, endings));
            unpaired.reverse();
            pairs.extend(take_pairs(&mut unpaired, folded, endings).into_iter().map(|[new, old]| [old, new]));
            unpaired.reverse();
        }
        changes.renumbered = pairs.into_iter().filter(|[old, new]| stored(old) != stored(new)).collect();
        changes.renamed = take_pairs(&mut unpaired, stored, |it| vec![stored(it)]);
        [changes.removed, changes.added] = unpaired;
        if is_foreign {
            changes.renamed.clear();
            // Rust cannot give one value two names.
            let values = [old, new].map(|all| all.iter().map(stored).collect::<HashSet<_>>());
            changes.removed.retain(|it| !values[1].contains(&stored(it)));
            changes.added.retain(|it| !values[0].contains(&stored(it)));
        }
        changes
    }
}

/// Takes out each enumerator of the first list that has, among its `choices`, the `key` of one of the second.
fn take_pairs<'a, K: Eq + std::hash::Hash>(
    [first, second]: &mut [Vec<&'a Enumerator>; 2],
    key: impl Fn(&Enumerator) -> K,
    choices: impl Fn(&Enumerator) -> Vec<K>,
) -> Vec<[&'a Enumerator; 2]> {
    let mut by_key: HashMap<_, _> = second.iter().map(|&it| (key(it), it)).collect();
    let mut pairs = Vec::new();
    first.retain(|&own| {
        let other = choices(own).iter().find_map(|choice| by_key.remove(choice));
        pairs.extend(other.map(|other| [own, other]));
        other.is_none()
    });
    let taken: HashSet<_> = pairs.iter().map(|[_, other]| std::ptr::from_ref(*other)).collect();
    second.retain(|&it| !taken.contains(&std::ptr::from_ref(it)));
    pairs
}

fn folded(enumerator: &Enumerator) -> String {
    enumerator.name.replace('_', "").to_lowercase()
}

/// The folded name, and then its shorter endings, so that C's `COLOUR_DARK_RED` finds Rust's `DarkRed`.
fn endings(enumerator: &Enumerator) -> Vec<String> {
    const MOST_PREFIX_WORDS: usize = 8;
    let words: Vec<_> = enumerator.name.split('_').collect();
    (0..words.len().min(MOST_PREFIX_WORDS)).map(|first| words[first..].concat().to_lowercase()).collect()
}
