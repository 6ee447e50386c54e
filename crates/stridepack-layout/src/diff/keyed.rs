//! Pairs the items of two lists by a key. Items that find no partner stay in their lists, in order.

use std::hash::Hash;

use foldhash::HashMap;

/// Takes out the items of the two sides that have the same key.
pub fn take_pairs<T, K: Eq + Hash>(sides: &mut [Vec<T>; 2], key: impl Fn(&T) -> Option<K>) -> Vec<[T; 2]> {
    take_pairs_by_choices(sides, &key, &key)
}

/// Removes and returns pairs: each item of the first list, with an item of the second whose `key` is among its
/// `choices`.
pub fn take_pairs_by_choices<T, K: Eq + Hash, Keys: IntoIterator<Item = K>>(
    [first, second]: &mut [Vec<T>; 2],
    choices: impl Fn(&T) -> Keys,
    key: impl Fn(&T) -> Option<K>,
) -> Vec<[T; 2]> {
    let mut by_key: HashMap<_, _> =
        second.iter().enumerate().filter_map(|(at, it)| Some((key(it)?, at))).collect();
    let (mut others, mut pairs): (Vec<_>, _) = (second.drain(..).map(Some).collect(), Vec::new());
    for item in std::mem::take(first) {
        let position = choices(&item).into_iter().find_map(|choice| by_key.remove(&choice));
        match position.and_then(|at| others[at].take()) {
            Some(other) => pairs.push([item, other]),
            None => first.push(item),
        }
    }
    second.extend(others.into_iter().flatten());
    pairs
}
