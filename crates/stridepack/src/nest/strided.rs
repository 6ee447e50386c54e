//! The loops that move one strided array to another of the same shape.

use std::ops::Range;
use std::sync::Arc;

use super::reorder::Reordering;
use super::tree::{Addressing, Axis, Loop, Nest};

pub(crate) const SOURCE: usize = 0;
pub(crate) const TARGET: usize = 1;

/// The axes after merging, ordered by the target's stride, smallest first. Every target stride is positive.
#[derive(Clone, Debug)]
pub(crate) struct Axes {
    pub list: Vec<Axis>,
    /// Where the first trip lies on each side, now that some axes run backwards.
    pub start: [i64; 2],
}

impl Axes {
    /// No axis is empty, and the offset of every trip fits 64 bits.
    pub fn new(mut list: Vec<Axis>) -> Self {
        let mut start = [0; 2];
        for axis in list.iter_mut().filter(|axis| axis.to < 0 && axis.count > 1) {
            axis.reverse(&mut start);
        }
        Self { list: merged(list), start }
    }

    /// The bytes of one side from its lowest to its highest, counted from the first trip.
    pub fn reach(&self, side: usize, element: u64) -> Range<i64> {
        self.list.iter().fold(0..element as i64, |reach, axis| {
            let last = (axis.count as i64 - 1) * axis.stride(side);
            reach.start + last.min(0)..reach.end + last.max(0)
        })
    }

    /// Whether each axis steps past all of the target that the denser ones cover, so that no byte is written twice.
    pub fn is_target_nested(&self, element: u64) -> bool {
        let cover = |covered: i64, axis: &Axis| {
            (axis.to >= covered).then(|| covered + (axis.count as i64 - 1) * axis.to)
        };
        self.list.iter().try_fold(element as i64, cover).is_some()
    }

    /// The loops around `body`, in the order that suits the caches.
    pub fn nest(&self, body: Arc<Nest>, reordering: Reordering) -> Arc<Nest> {
        self.list.iter().fold(body, |body, &axis| {
            let (from, to) = (Addressing::Stride(axis.from), Addressing::Stride(axis.to));
            if body.casts() {
                axis.around(body)
            } else {
                reordering.looped(Loop { count: axis.count, from, to, body })
            }
        })
    }
}

/// Makes one axis of any two that follow on from each other on both sides. The target's densest comes first.
pub(super) fn merged(mut axes: Vec<Axis>) -> Vec<Axis> {
    axes.retain(|axis| axis.count > 1);
    axes.sort_by_key(|axis| axis.to.unsigned_abs());
    axes.dedup_by(|outer, inner| {
        let follows = [SOURCE, TARGET].iter().all(|&side| inner.end(side) == Some(outer.stride(side)));
        inner.count *= if follows { outer.count } else { 1 };
        follows
    });
    axes
}

impl Axis {
    #[inline]
    pub fn stride(&self, side: usize) -> i64 {
        [self.from, self.to][side]
    }

    /// Where one more trip would lie.
    pub(super) fn end(&self, side: usize) -> Option<i64> {
        self.stride(side).checked_mul(self.count as i64)
    }

    /// Reverses the axis, and moves `start` to what was its last trip.
    pub(super) fn reverse(&mut self, start: &mut [i64; 2]) {
        *start = [SOURCE, TARGET].map(|side| start[side] + (self.count as i64 - 1) * self.stride(side));
        (self.from, self.to) = (-self.from, -self.to);
    }
}

/// The offsets that some nested loops give, by number.
#[derive(Clone, Debug)]
pub(crate) struct Offsets {
    start: i64,
    /// The count and stride of each loop, innermost first.
    pub(super) loops: Vec<(u64, i64)>,
    len: u64,
}

impl Offsets {
    pub(super) fn new(start: i64, axes: &[Axis], side: usize) -> Self {
        let loops = axes.iter().map(|axis| (axis.count, axis.stride(side))).collect();
        Self { start, loops, len: axes.iter().map(|axis| axis.count).product() }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn strides(&self) -> impl Iterator<Item = i64> {
        self.loops.iter().map(|&(_, stride)| stride)
    }

    #[inline]
    pub fn get(&self, mut index: u64) -> i64 {
        let mut offset = self.start;
        for &(count, stride) in &self.loops {
            if index < count {
                return offset + index as i64 * stride;
            }
            offset += (index % count) as i64 * stride;
            index /= count;
        }
        offset
    }

    /// Lists the offsets from number `first` on.
    #[inline]
    pub fn list(&self, mut first: u64, mut list: &mut [i64]) {
        let (count, stride) = self.loops[0];
        let mut left_in_loop = count - first % count;
        while !list.is_empty() {
            let len = left_in_loop.min(list.len() as u64);
            let (trips, rest) = list.split_at_mut(len as usize);
            let mut offset = self.get(first);
            for entry in trips {
                *entry = offset;
                offset = offset.wrapping_add(stride);
            }
            (list, first, left_in_loop) = (rest, first + len, count);
        }
    }
}
