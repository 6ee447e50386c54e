//! An index table, stored in the narrowest integers that hold it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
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
    pub fn new(values: impl Iterator<Item = i64> + Clone) -> Self {
        Self::build(2, values.clone().count(), values)
    }

    /// `len` values, of which there is at least one, in entries of at least `least_width` bytes.
    pub fn build(least_width: usize, len: usize, values: impl Iterator<Item = i64> + Clone) -> Self {
        // Nearly every table fits 32 bits, so those are written while that is still being found out.
        let mut beyond = 0;
        let medium = filled(
            len,
            values.clone().map(|value| {
                beyond |= value.wrapping_sub(i32::MIN.into()) as u64 >> 32;
                value as i32
            }),
        );
        let (entries, (min, max)) = if beyond != 0 {
            let wide = filled(len, values);
            let range = range_of(&wide[..len]);
            (Entries::I64(wide), range)
        } else {
            let range = range_of(&medium[..len]);
            let narrow = least_width <= 2 && i16::try_from(range.0).is_ok() && i16::try_from(range.1).is_ok();
            let entries = if narrow {
                Entries::I16(medium.iter().map(|&value| value as i16).collect())
            } else {
                Entries::I32(medium)
            };
            (entries, range)
        };
        let hash = foldhash::fast::FixedState::default().hash_one(&entries);
        Self(Arc::new(Contents { hash, len, min, max, entries }))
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

    /// The lowest and the highest place of a trip, where these are the starts of a ragged list's loops.
    pub fn reach_of_loops(&self, before: &Self, stride: i64) -> (i64, i64) {
        // Loops reach past their starts on one side only, which is made the upper one.
        let (sign, step) = (if stride < 0 { -1 } else { 1 }, stride.wrapping_abs());
        let last = |(start, trips): (i64, i64)| sign * start + (trips - 1) * step;
        let furthest =
            if let (Entries::I32(starts), Entries::I32(before)) = (&self.0.entries, &before.0.entries) {
                let loops = starts[..self.len()].iter().zip(before.windows(2));
                loops.map(|(&start, sums)| last((start.into(), (sums[1] - sums[0]).into()))).max()
            } else {
                (0..self.len()).map(|i| last((self.get(i), before.get(i + 1) - before.get(i)))).max()
            };
        let furthest = sign * furthest.unwrap_or(0);
        (self.min().min(furthest), self.max().max(furthest))
    }

    /// In an ascending table, the last index whose entry is at most `value`.
    pub fn last_at_most(&self, value: i64) -> usize {
        self.last_at_most_among(0..self.len(), value)
    }

    /// As [`last_at_most`](Self::last_at_most), where that index is known to be `start` or more. It takes steps that
    /// double, so it is quick if the index is near.
    #[inline]
    pub fn last_at_most_from(&self, mut start: usize, value: i64) -> usize {
        let mut step = 8;
        while start + step < self.len() && self.get(start + step) <= value {
            (start, step) = (start + step, 2 * step);
        }
        self.last_at_most_among(start..self.len().min(start + step), value)
    }

    #[inline]
    fn last_at_most_among(&self, indices: Range<usize>, value: i64) -> usize {
        let start = indices.start;
        let at_most = match &self.0.entries {
            Entries::I16(entries) => entries[indices].partition_point(|&entry| i64::from(entry) <= value),
            Entries::I32(entries) => entries[indices].partition_point(|&entry| i64::from(entry) <= value),
            Entries::I64(entries) => entries[indices].partition_point(|&entry| entry <= value),
        };
        start + at_most - 1
    }

    /// The bytes in one entry.
    pub fn width(&self) -> usize {
        match self.0.entries {
            Entries::I16(_) => 2,
            Entries::I32(_) => 4,
            Entries::I64(_) => 8,
        }
    }

    /// The entries, followed by [`LOOKAHEAD`] zeros.
    pub fn as_ptr(&self) -> *const u8 {
        match &self.0.entries {
            Entries::I16(entries) => entries.as_ptr().cast(),
            Entries::I32(entries) => entries.as_ptr().cast(),
            Entries::I64(entries) => entries.as_ptr().cast(),
        }
    }
}

/// The entries with their lookahead.
fn filled<T: Copy + Default>(len: usize, values: impl Iterator<Item = T>) -> Vec<T> {
    let mut entries = vec![T::default(); len + LOOKAHEAD];
    prefer_huge_pages(&mut entries);
    let count = values.fold(0, |at, value| {
        entries[at] = value;
        at + 1
    });
    assert_eq!(count, len);
    entries
}

fn range_of<T: Copy + Ord + Into<i64>>(entries: &[T]) -> (i64, i64) {
    let (min, max) =
        entries.iter().fold((entries[0], entries[0]), |(min, max), &entry| (min.min(entry), max.max(entry)));
    (min.into(), max.into())
}

/// Faulting in small pages one by one would be half the cost of committing a long list.
fn prefer_huge_pages<T>(entries: &mut [T]) {
    crate::sys::pages::prefer_huge_pages(entries.as_mut_ptr().cast(), size_of_val(entries));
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
