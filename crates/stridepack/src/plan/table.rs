//! An index table, stored in the narrowest integers that hold it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

/// How many entries past its end a table may be read, so that prefetching needs no test.
pub(crate) const LOOKAHEAD: usize = 64;

/// A shared list of integers. Equality is by content.
#[derive(Clone, Debug)]
pub(crate) struct Table(Arc<Contents>);

#[derive(Debug, PartialEq, Eq)]
struct Contents {
    hash: u64,
    len: usize,
    min: i64,
    max: i64,
    entries: Entries,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Entries {
    I16(Vec<i16>),
    I32(Vec<i32>),
    I64(Vec<i64>),
}

impl Table {
    fn build(least_width: usize, values: impl Iterator<Item = i64> + Clone) -> Self {
        let tally = |(len, min, max): (usize, i64, i64), value| (len + 1, min.min(value), max.max(value));
        let (len, min, max) = values.clone().fold((0, i64::MAX, i64::MIN), tally);
        fn narrowed<T: Copy + Default>(len: usize, values: impl Iterator<Item = T>) -> Vec<T> {
            let mut entries = Vec::with_capacity(len + LOOKAHEAD);
            values.for_each(|value| entries.push(value));
            assert_eq!(entries.len(), len);
            entries.resize(len + LOOKAHEAD, entries.last().copied().unwrap_or_default());
            entries
        }
        let entries = if least_width <= 2 && i16::try_from(min).is_ok() && i16::try_from(max).is_ok() {
            Entries::I16(narrowed(len, values.map(|value| value as i16)))
        } else if i32::try_from(min).is_ok() && i32::try_from(max).is_ok() {
            Entries::I32(narrowed(len, values.map(|value| value as i32)))
        } else {
            Entries::I64(narrowed(len, values))
        };
        let hash = foldhash::fast::FixedState::default().hash_one(&entries);
        Self(Arc::new(Contents { hash, len, min, max, entries }))
    }

    pub fn new(values: impl Iterator<Item = i64> + Clone) -> Self {
        Self::build(2, values)
    }

    /// For ragged lists, whose kernel is fastest with 32 bits in both its tables.
    pub fn of_32_bits_or_more(values: impl Iterator<Item = i64> + Clone) -> Self {
        Self::build(4, values)
    }

    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn min(&self) -> i64 {
        self.0.min
    }

    pub fn max(&self) -> i64 {
        self.0.max
    }

    #[inline]
    pub fn get(&self, index: usize) -> i64 {
        match &self.0.entries {
            Entries::I16(entries) => entries[index].into(),
            Entries::I32(entries) => entries[index].into(),
            Entries::I64(entries) => entries[index],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = i64> + Clone + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// In an ascending table, the last index whose entry is at most `value`.
    pub fn last_at_most(&self, value: i64) -> usize {
        let len = self.len();
        let after = match &self.0.entries {
            Entries::I16(entries) => entries[..len].partition_point(|&entry| i64::from(entry) <= value),
            Entries::I32(entries) => entries[..len].partition_point(|&entry| i64::from(entry) <= value),
            Entries::I64(entries) => entries[..len].partition_point(|&entry| entry <= value),
        };
        after - 1
    }

    /// The bytes in one entry.
    pub fn width(&self) -> usize {
        match self.0.entries {
            Entries::I16(_) => 2,
            Entries::I32(_) => 4,
            Entries::I64(_) => 8,
        }
    }

    /// The entries, followed by [`LOOKAHEAD`] copies of the last.
    pub fn as_ptr(&self) -> *const u8 {
        match &self.0.entries {
            Entries::I16(entries) => entries.as_ptr().cast(),
            Entries::I32(entries) => entries.as_ptr().cast(),
            Entries::I64(entries) => entries.as_ptr().cast(),
        }
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Eq for Table {}

impl Hash for Table {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}
