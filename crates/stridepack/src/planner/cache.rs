//! The executors of one program, by the task that each was made for.
//!
//! Nothing is ever removed, so a lookup takes no lock and writes nothing. The keys are bounded instead: there are a
//! few for each node of the plan, and `Context` asks for only a limited set of counts.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use crate::cpu::Executor;
use crate::machine::WorkingSet;
use crate::nest::{Direction, hash};
use crate::plan::NodeId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub work: Work,
    pub direction: Direction,
    pub working_set: WorkingSet,
    pub is_line_aligned: bool,
}

/// The part of a plan that an executor runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Work {
    /// All of a node.
    Node(NodeId),
    /// Any consecutive entries of a table or a ragged list, or elements of a run.
    Entries(NodeId),
    /// Any number of copies of a node, in packed order.
    VariableLoop { stride: i64, body: NodeId },
    /// Exactly `count` copies, in the order that suits the caches.
    ReorderedLoop { count: usize, stride: i64, body: NodeId },
}

#[derive(Default)]
pub(super) struct Cache {
    /// For each direction, the commonest call's executor, where it can be found without a key.
    one_item: [OnceBox<Executor>; Direction::COUNT],
    /// For each direction, the root of a trie on the bits of the keys' hashes. Most types use only the root.
    tries: [OnceBox<Entry>; Direction::COUNT],
    /// How many counts have been given an executor of their own.
    exact_counts: AtomicUsize,
}

struct Entry {
    key: Key,
    executor: Executor,
    children: [OnceBox<Entry>; 1 << BITS_PER_LEVEL],
}

const BITS_PER_LEVEL: u32 = 2;

impl Cache {
    #[inline(always)]
    pub fn one_item(&self, direction: Direction) -> &OnceBox<Executor> {
        &self.one_item[direction as usize]
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<&Executor> {
        self.slot(key).ok()
    }

    /// Keeps an executor, unless another thread has just kept one for the same key.
    #[cold]
    pub fn insert(&self, key: Key, executor: Executor) -> &Executor {
        let mut entry = Box::new(Entry { key, executor, children: Default::default() });
        loop {
            match self.slot(key).map_err(|empty| empty.set(entry).map(|()| empty)) {
                Ok(executor) => return executor,
                Err(Ok(filled)) => return &filled.get().expect("it was just set").executor,
                // Another thread took the slot first.
                Err(Err(refused)) => entry = refused,
            }
        }
    }

    /// The key's executor, or else the empty slot where it belongs.
    #[inline(always)]
    fn slot(&self, key: Key) -> Result<&Executor, &OnceBox<Entry>> {
        let root = &self.tries[key.direction as usize];
        let mut entry = root.get().ok_or(root)?;
        if entry.key != key {
            let mut bits = hash(key);
            while entry.key != key {
                let child = &entry.children[bits as usize % entry.children.len()];
                (entry, bits) = (child.get().ok_or(child)?, bits.rotate_right(BITS_PER_LEVEL));
            }
        }
        Ok(&entry.executor)
    }

    /// Whether one more count may have an executor of its own, with at most `most` in all.
    pub fn admit_count(&self, most: usize) -> bool {
        self.exact_counts.load(Relaxed) < most && self.exact_counts.fetch_add(1, Relaxed) < most
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        fn below(slots: &[OnceBox<Entry>]) -> usize {
            slots.iter().filter_map(OnceBox::get).map(|entry| 1 + below(&entry.children)).sum()
        }
        below(&self.tries)
    }
}
