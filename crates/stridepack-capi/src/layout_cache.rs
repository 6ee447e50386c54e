//! Each thread's committed types for the strided arrays that it has moved last.
//!
//! A call on a small array must cost little more than its loop. So the key is the caller's own description, which is
//! hashed and compared where it lies, and is checked only when it is first seen.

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
}

thread_local! {
    /// By the hash of their words.
    static CACHE: RefCell<HashMap<u64, Box<Entry>>> = RefCell::default();
}

/// Calls `work` with the layouts for a key, which `build` checks and makes if they are not known.
#[inline(always)]
pub(crate) fn with_layouts(
    key: &impl Key,
    build: &dyn Fn() -> Outcome<Layouts>,
    work: impl Fn(&Layouts) -> Outcome,
) -> Outcome {
    let mut hash = 0_u64;
    key.each_word(&mut |word| {
        hash = hash.rotate_left(23) ^ (word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    let warm = CACHE.try_with(|cache| {
        let cache = cache.borrow();
        let entry = cache.get(&hash)?;
        let (mut known, mut is_same) = (entry.words.iter(), true);
        key.each_word(&mut |word| is_same &= known.next() == Some(&word));
        is_same.then(|| work(&entry.layouts))
    });
    warm.ok().flatten().unwrap_or_else(|| {
        let mut words = Vec::new();
        key.each_word(&mut |word| words.push(word));
        build_and_keep(hash, words, build, &work)
    })
}

#[cold]
fn build_and_keep(
    hash: u64,
    words: Vec<i64>,
    build: &dyn Fn() -> Outcome<Layouts>,
    work: &dyn Fn(&Layouts) -> Outcome,
) -> Outcome {
    let layouts = build()?;
    let outcome = work(&layouts);
    // A thread that is exiting has no cache.
    let _ = CACHE.try_with(|cache| {
        let cache = &mut *cache.borrow_mut();
        if cache.len() >= MAX_CACHED_LAYOUTS {
            cache.clear();
        }
        cache.insert(hash, Box::new(Entry { words, layouts }));
    });
    outcome
}
