//! The executors of one program, by the task that each was made for.
//!
//! Nothing is ever removed, so a lookup takes no lock and writes nothing. The keys are bounded instead: there are a
//! few for each node of the plan, and `Context` asks for only a limited set of counts.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use crate::cpu::Executor;
use crate::machine::WorkingSet;
use crate::nest::Direction;
use crate::plan::NodeId;

/// The part of a plan that an executor runs.
#[derive(Clone, Copy)]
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

/// The work and its conditions, packed into words. Words are compared in registers, whereas an enum would be in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    /// The node, the kind of work, and the conditions.
    fields: u64,
    stride: i64,
    count: usize,
}

impl Key {
    #[inline(always)]
    pub fn new(work: Work, working_set: WorkingSet, is_line_aligned: bool) -> Self {
        let (kind, node, stride, count) = match work {
            Work::Node(node) => (0, node, 0, 0),
            Work::Entries(node) => (1, node, 0, 0),
            Work::VariableLoop { stride, body } => (2, body, stride, 0),
            Work::ReorderedLoop { count, stride, body } => (3, body, stride, count),
        };
        let fields =
            (node.index() as u64) << 24 | kind << 16 | (working_set as u64) << 8 | u64::from(is_line_aligned);
        Self { fields, stride, count }
    }

    /// Its highest bits are the best mixed.
    #[inline(always)]
    fn hash(self) -> u64 {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        (self.fields ^ (self.stride as u64).rotate_left(44) ^ (self.count as u64).rotate_left(32))
            .wrapping_mul(GOLDEN_RATIO)
    }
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
    pub fn get(&self, direction: Direction, key: Key) -> Option<&Executor> {
        self.slot(direction, key).ok()
    }

    /// Keeps an executor, unless another thread has just kept one for the same key.
    #[cold]
    pub fn insert(&self, direction: Direction, key: Key, executor: Executor) -> &Executor {
        let mut entry = Box::new(Entry { key, executor, children: Default::default() });
        loop {
            match self.slot(direction, key).map_err(|empty| empty.set(entry).map(|()| empty)) {
                Ok(executor) => return executor,
                Err(Ok(filled)) => return &filled.get().expect("it was just set").executor,
                // Another thread took the slot first.
                Err(Err(refused)) => entry = refused,
            }
        }
    }

    /// The key's executor, or else the empty slot where it belongs.
    #[inline(always)]
    fn slot(&self, direction: Direction, key: Key) -> Result<&Executor, &OnceBox<Entry>> {
        let root = &self.tries[direction as usize];
        let (mut entry, mut bits) = (root.get().ok_or(root)?, key.hash());
        while entry.key != key {
            bits = bits.rotate_left(BITS_PER_LEVEL);
            let child = &entry.children[bits as usize % entry.children.len()];
            entry = child.get().ok_or(child)?;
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
