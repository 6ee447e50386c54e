//! A per-thread LRU cache of the datatypes and kernels built for views.
//!
//! A call on a small array must cost little more than its copy loop. So the key is the caller's own lengths and
//! strides, compared in place without copying, and a layout is validated only on a miss.

use std::cell::{OnceCell, RefCell};
use std::num::NonZero;
use std::ops::Deref;
use std::rc::{Rc, Weak};
use std::thread::LocalKey;

use foldhash::fast::RandomState;
use lru::LruCache;

use super::strided::View;
use crate::error::Result;

const MAX_CACHED_LAYOUTS: NonZero<usize> = NonZero::new(256).unwrap();

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Whole,
    Reshaped,
    Rows,
    Chosen,
}

/// Everything that a call's types depend on.
#[derive(Clone, Copy)]
pub(super) struct Key<'a, const N: usize>(pub Kind, pub [&'a View<'a>; N]);

impl<const N: usize> Key<'_, N> {
    /// Passes the key to `visit` as pairs of words. Stops and returns false as soon as `visit` does.
    #[inline(always)]
    fn all_words(self, mut visit: impl FnMut([i64; 2]) -> bool) -> bool {
        for view in self.1 {
            let tag = view.lengths.len() << 8 | N << 4 | (self.0 as usize) << 1 | view.indexing as usize;
            if !(visit([tag as i64, view.element.key() as i64]) && view.axes().all(|axis| visit(axis.into())))
            {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn is_of<T>(self, entry: &Entry<T>) -> bool {
        let mut known = entry.words.iter();
        self.all_words(|words| known.next() == Some(&words))
    }
}

/// A [`Key`], as it is stored.
type Words = Rc<[[i64; 2]]>;

struct Entry<T> {
    words: Words,
    value: OnceCell<T>,
    /// The entry that was used after this one, the last time. Programs repeat their calls in one order, so trying it
    /// first saves hashing the key.
    successor: RefCell<Weak<Self>>,
}

pub(super) struct Cache<T> {
    entries: LruCache<Words, Rc<Entry<T>>, RandomState>,
    last_used: Option<Rc<Entry<T>>>,
    /// The words of the key that is being looked up, kept here so that a lookup allocates nothing.
    wanted: Vec<[i64; 2]>,
}

/// The place of a key in the cache, which may have no value yet.
pub(super) struct Slot<T> {
    entry: Rc<Entry<T>>,
    pub is_new: bool,
}

/// A value that stays valid even if it is evicted.
pub(crate) struct Cached<T>(Rc<Entry<T>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        let entries = LruCache::with_hasher(MAX_CACHED_LAYOUTS, RandomState::default());
        Self { entries, last_used: None, wanted: Vec::new() }
    }
}

impl<T> Cache<T> {
    #[inline(always)]
    pub fn find<const N: usize>(cache: &'static LocalKey<RefCell<Self>>, key: Key<N>) -> Slot<T> {
        match cache.try_with(|cache| cache.borrow_mut().predicted(key)) {
            Ok(Some(entry)) => Slot { entry, is_new: false },
            _ => Self::find_by_hash(cache, key),
        }
    }

    #[inline(always)]
    fn predicted<const N: usize>(&mut self, key: Key<N>) -> Option<Rc<Entry<T>>> {
        let last = self.last_used.as_mut()?;
        if !key.is_of(last) {
            let next = last.successor.borrow().upgrade().filter(|next| key.is_of(next))?;
            *last = next;
        }
        Some(last.clone())
    }

    #[inline(never)]
    fn find_by_hash<const N: usize>(cache: &'static LocalKey<RefCell<Self>>, key: Key<N>) -> Slot<T> {
        let new = |words: &[_]| {
            Rc::new(Entry { words: words.into(), value: OnceCell::new(), successor: RefCell::default() })
        };
        let found = cache.try_with(|cache| {
            let Self { entries, last_used, wanted } = &mut *cache.borrow_mut();
            wanted.clear();
            key.all_words(|words| {
                wanted.push(words);
                true
            });
            let known = entries.get(&wanted[..]).cloned();
            let is_new = known.is_none();
            let entry = known.unwrap_or_else(|| new(wanted));
            if let Some(last) = last_used.replace(entry.clone()) {
                last.successor.replace(Rc::downgrade(&entry));
            }
            let evicted = is_new.then(|| entries.push(entry.words.clone(), entry.clone()));
            (Slot { entry, is_new }, evicted)
        });
        // Dropping a type may run a user's callback, so the evicted entry is dropped only after the cache's borrow
        // ends. A thread that is exiting has no cache, and gets an uncached entry.
        found.map_or_else(|_| Slot { entry: new(&[]), is_new: true }, |(slot, _evicted)| slot)
    }
}

impl<T> Slot<T> {
    #[inline(always)]
    pub fn or_build(self, build: impl FnOnce() -> Result<T>) -> Result<Cached<T>> {
        #[cold]
        fn fill<T>(entry: &Entry<T>, build: impl FnOnce() -> Result<T>) -> Result<()> {
            build().map(|value| _ = entry.value.set(value))
        }
        if self.entry.value.get().is_none() {
            fill(&self.entry, build)?;
        }
        Ok(Cached(self.entry))
    }
}

impl<T> Deref for Cached<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.0.value.get().expect("`or_build` filled it")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Element;

    thread_local! {
        static CACHE: RefCell<Cache<i64>> = RefCell::default();
    }

    fn is_new(length: i64) -> bool {
        let lengths = [length];
        let slot = Cache::find(
            &CACHE,
            Key(Kind::Whole, [&View::new(std::ptr::null_mut(), Element::BYTE, &lengths, &[1])]),
        );
        let is_new = slot.is_new;
        assert_eq!(*slot.or_build(|| Ok(length)).unwrap(), length);
        is_new
    }

    #[test]
    fn a_full_cache_evicts_only_its_least_recent_entry() {
        assert!((0..256).all(is_new));
        assert!(!is_new(0));
        assert!(is_new(256));
        assert!(!(2..=256).chain([0]).any(is_new));
        assert!(is_new(1));
    }
}
