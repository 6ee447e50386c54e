//! Each thread's committed types for the strided arrays that it has moved last.
//!
//! A call on a small array must cost little more than its loop. So the key is the caller's own description, which is
//! compared where it lies, and is checked only when it is first seen.

use std::cell::RefCell;

use foldhash::HashMap;

use crate::status::Outcome;
use crate::strided::Layouts;

const MAX_CACHED_LAYOUTS: usize = 256;

/// Everything that a call's layouts, and the checks of its arguments, depend on.
pub(crate) trait Key {
    /// Each kind of key starts with a word of its own, and gives any list's length before its entries.
    fn each_word(&self, visit: &mut impl FnMut(i64));
}

/// The first words of the kinds of key.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    View,
    TwoViews,
    FortranPack,
    FortranUnpack,
    FortranReshape,
}

struct Entry {
    words: Vec<i64>,
    layouts: Layouts,
    /// The entry that was used after this one, the last time. Programs repeat their calls in one order, so trying it
    /// first saves hashing the key.
    successor: usize,
}

#[derive(Default)]
struct Cache {
    entries: Vec<Entry>,
    by_words: HashMap<Vec<i64>, usize>,
    last_used: usize,
    /// The words of the key that is being looked up, kept here so that a lookup allocates nothing.
    wanted: Vec<i64>,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

/// Calls `work` with the layouts for a key, which `build` checks and makes if they are not known.
#[inline(always)]
pub(crate) fn with_layouts(
    key: &impl Key,
    build: &dyn Fn() -> Outcome<Layouts>,
    work: impl Fn(&Layouts) -> Outcome,
) -> Outcome {
    let cached = CACHE.try_with(|cache| {
        let cache = &mut *cache.borrow_mut();
        cache.last_used = match cache.predicted(key) {
            Some(index) => index,
            None => cache.find_or_build(key, build)?,
        };
        work(&cache.entries[cache.last_used].layouts)
    });
    // A thread that is exiting has no cache.
    cached.unwrap_or_else(|_| work(&build()?))
}

impl Cache {
    #[inline(always)]
    fn predicted(&self, key: &impl Key) -> Option<usize> {
        let index = self.entries.get(self.last_used)?.successor;
        let (mut known, mut is_same) = (self.entries[index].words.iter(), true);
        key.each_word(&mut |word| is_same &= known.next() == Some(&word));
        is_same.then_some(index)
    }

    #[inline(never)]
    fn find_or_build(&mut self, key: &impl Key, build: &dyn Fn() -> Outcome<Layouts>) -> Outcome<usize> {
        self.wanted.clear();
        key.each_word(&mut |word| self.wanted.push(word));
        let index = match self.by_words.get(&self.wanted) {
            Some(&index) => index,
            None => self.add(build()?),
        };
        self.entries[self.last_used].successor = index;
        Ok(index)
    }

    #[cold]
    fn add(&mut self, layouts: Layouts) -> usize {
        let words = self.wanted.clone();
        if self.entries.len() == MAX_CACHED_LAYOUTS {
            *self = Self::default();
        }
        let index = self.entries.len();
        self.by_words.insert(words.clone(), index);
        self.entries.push(Entry { words, layouts, successor: index });
        index
    }
}
