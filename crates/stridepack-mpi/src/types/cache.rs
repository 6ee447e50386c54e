//! The layouts that were read lately, so that a type which is rebuilt for each call finds its kernels and timings.

use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;

use super::layout::Layout;
use super::read::Description;
use crate::host::Host;
use crate::sync::lock;

/// The limits of each generation. An entry takes some 20 bytes, with its plan.
const MOST_LAYOUTS: usize = 256;
const MOST_ENTRIES: u64 = 1 << 20;

/// When the young generation is full it replaces the old one. A layout that is found is young again.
#[derive(Default)]
struct Cache {
    young: HashMap<u64, Arc<Layout>>,
    young_entries: u64,
    old: HashMap<u64, Arc<Layout>>,
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

pub fn layout_of(host: &'static Host, description: Description) -> Arc<Layout> {
    let (hash, entries) = (description.hash, description.entries);
    let (young, old) = {
        let mut cache = lock(&CACHE);
        (cache.young.get(&hash).cloned(), cache.old.remove(&hash))
    };
    let is_same = |layout: &Arc<Layout>| layout.description.is_same(&description);
    if let Some(layout) = young.filter(is_same) {
        return layout;
    }
    let layout = old.filter(is_same).unwrap_or_else(|| Arc::new(Layout::new(host, description)));
    if entries <= MOST_ENTRIES {
        let mut cache = lock(&CACHE);
        if cache.young.len() >= MOST_LAYOUTS || cache.young_entries + entries > MOST_ENTRIES {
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
