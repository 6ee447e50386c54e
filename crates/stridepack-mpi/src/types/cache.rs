//! A cache of recently read layouts, so that a type which is rebuilt for each call reuses its kernels and calibrations.

use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;
use stridepack_host::Host;

use super::layout::TypeLayout;
use super::read::Description;
use crate::sync::lock;

/// The limits on each generation, in layouts and in list entries. An entry takes about 20 bytes, including its part of
/// the plan.
const MAX_LAYOUTS: usize = 256;
const MAX_ENTRIES: u64 = 1 << 20;

/// A two-generation approximation of LRU. When the young generation is full it replaces the old one, and a hit in the
/// old one moves the layout back to the young.
#[derive(Default)]
struct Cache {
    young: HashMap<u64, Arc<TypeLayout>>,
    young_entries: u64,
    old: HashMap<u64, Arc<TypeLayout>>,
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

pub fn layout_of(host: &'static Host, description: Description) -> Arc<TypeLayout> {
    let (hash, entries) = (description.hash, description.entries);
    let (young, old) = {
        let mut cache = lock(&CACHE);
        (cache.young.get(&hash).cloned(), cache.old.remove(&hash))
    };
    let is_same = |layout: &Arc<TypeLayout>| layout.description.is_same(&description);
    if let Some(layout) = young.filter(is_same) {
        return layout;
    }
    let layout = old.filter(is_same).unwrap_or_else(|| Arc::new(TypeLayout::new(host, description)));
    if entries <= MAX_ENTRIES {
        let mut cache = lock(&CACHE);
        if cache.young.len() >= MAX_LAYOUTS || cache.young_entries + entries > MAX_ENTRIES {
            *cache = Cache { old: std::mem::take(&mut cache.young), ..Cache::default() };
        }
        cache.young.insert(hash, layout.clone());
        cache.young_entries += entries;
    }
    layout
}

pub fn clear() {
    *lock(&CACHE) = Cache::default();
}
