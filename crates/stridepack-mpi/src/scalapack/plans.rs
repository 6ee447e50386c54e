//! Each grid's plans. Its ranks see the same calls, and so keep and evict the same ones.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;
use lru::LruCache;
use stridepack_exchange::internal::Plan;

use crate::settings::SETTINGS;
use crate::sync::lock;

const MOST_PLANS: NonZero<usize> = NonZero::new(8).unwrap();
const MOST_SHAPES: NonZero<usize> = NonZero::new(64).unwrap();
/// A plan counts as at least this much memory. That also limits a process's plans, each of which takes a communicator.
const LEAST_PLAN_BYTES: usize = 1 << 20;

/// By the grid's communicator.
static GRIDS: LazyLock<Mutex<HashMap<usize, Arc<Mutex<Plans>>>>> = LazyLock::new(Mutex::default);
static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A hash of every rank's matrices.
pub type Shape = [u64; 2];

pub struct Plans {
    /// `None` where the ranks' matrices do not fit together.
    made: LruCache<Shape, Option<Held>>,
    /// The bytes that have been passed through for each shape without a plan.
    passed: LruCache<Shape, u64>,
}

/// A plan, whose memory is counted.
struct Held(Plan);

impl Held {
    fn bytes(&self) -> usize {
        self.0.buffer_bytes().max(LEAST_PLAN_BYTES)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.bytes(), Relaxed);
    }
}

/// Whether a new plan must take the place of an old one.
pub fn is_memory_full() -> bool {
    HELD_BYTES.load(Relaxed) >= (SETTINGS.shared_mib as usize) << 20
}

impl Plans {
    pub fn of(comm: usize) -> Arc<Mutex<Self>> {
        let new = || {
            Arc::new(Mutex::new(Self { made: LruCache::new(MOST_PLANS), passed: LruCache::new(MOST_SHAPES) }))
        };
        lock(&GRIDS).entry(comm).or_insert_with(new).clone()
    }

    pub fn has(&self, shape: Shape) -> bool {
        self.made.contains(&shape)
    }

    pub fn get(&mut self, shape: Shape) -> Option<&mut Plan> {
        self.made.get_mut(&shape)?.as_mut().map(|held| &mut held.0)
    }

    /// Counts a call that has no plan, and returns the bytes of all those with its shape.
    pub fn count(&mut self, shape: Shape, bytes: u64) -> u64 {
        let total = self.passed.get_or_insert_mut(shape, || 0);
        *total = total.saturating_add(bytes);
        *total
    }

    /// Returns false if there is none to evict.
    pub fn evict(&mut self) -> bool {
        self.made.pop_lru().is_some()
    }

    pub fn insert(&mut self, shape: Shape, plan: Option<Plan>) {
        let held = plan.map(Held).inspect(|held| _ = HELD_BYTES.fetch_add(held.bytes(), Relaxed));
        self.passed.pop(&shape);
        self.made.put(shape, held);
    }
}

/// For a communicator that is about to be freed.
pub fn forget_plans(comm: usize) {
    let plans = lock(&GRIDS).remove(&comm);
    // Dropping a plan calls the host, so it comes after the lock is released.
    drop(plans);
}

pub fn forget_all_plans() {
    let all = std::mem::take(&mut *lock(&GRIDS));
    drop(all);
}
