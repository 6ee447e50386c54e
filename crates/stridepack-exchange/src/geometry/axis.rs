//! The global indices that a part has along one axis.

use std::ops::Range;

/// Blocks of consecutive global indices, evenly spaced, which lie one after another in the rank's own array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Axis {
    /// The global index of the first element.
    pub start: i64,
    /// How many elements there are.
    pub len: i64,
    /// The elements in a block, and the indices from one block's start to the next. They are equal if there are no gaps.
    pub(crate) block: i64,
    pub(crate) step: i64,
    /// How many elements of the first block are left out.
    skipped: i64,
    /// The bytes from one element to the next in the rank's array.
    pub stride: i64,
}

// SAFETY: it is only integers, with no padding.
unsafe impl bytemuck::Zeroable for Axis {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Axis {}

/// Elements whose global and local indices are both consecutive.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub global: i64,
    pub local: i64,
    pub len: i64,
}

impl Axis {
    /// Consecutive indices.
    pub fn whole(start: i64, len: i64, stride: i64) -> Self {
        Self { start, len, block: 1, step: 1, skipped: 0, stride }
    }

    /// Deals the indices in blocks to so many `ranks`, of which this is one. It starts `skipped` elements into a block.
    pub fn dealt(self, block: i64, ranks: i64, skipped: i64) -> Self {
        if ranks == 1 || skipped + self.len <= block {
            return self;
        }
        Self { block, step: block * ranks, skipped, ..self }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.block == self.step
    }

    pub(super) fn global(&self, local: i64) -> i64 {
        if self.is_whole() {
            return self.start + local;
        }
        let place = local + self.skipped;
        self.start - self.skipped + place / self.block * self.step + place % self.block
    }

    /// Just past its last global index.
    pub(crate) fn end(&self) -> i64 {
        if self.len == 0 { self.start } else { self.global(self.len - 1) + 1 }
    }

    /// Its first stretch at or after a global index.
    pub(super) fn stretch_from(&self, global: i64) -> Option<Stretch> {
        let distance = (global - self.start).max(0);
        let (local, most) = if self.is_whole() {
            (distance, self.len)
        } else {
            let (cycle, within) =
                ((distance + self.skipped) / self.step, (distance + self.skipped) % self.step);
            let (cycle, within) = if within < self.block { (cycle, within) } else { (cycle + 1, 0) };
            (cycle * self.block + within - self.skipped, self.block - within)
        };
        (local < self.len).then(|| Stretch {
            global: self.global(local),
            local,
            len: most.min(self.len - local),
        })
    }

    /// How many of its elements come before a global index.
    pub(super) fn count_before(&self, global: i64) -> i64 {
        self.stretch_from(global).map_or(self.len, |stretch| stretch.local)
    }

    /// The elements with these local indices.
    pub(super) fn slice(&self, local: Range<i64>) -> Self {
        let (start, skipped) = (self.global(local.start), (self.skipped + local.start) % self.block);
        Self { start, len: local.end - local.start, skipped, ..*self }
    }

    /// The multiples of `period` that, added to its indices, may bring it to meet `other`. Both have elements.
    #[inline]
    pub(super) fn shifts_towards(&self, other: &Self, period: i64) -> impl Iterator<Item = i64> + use<> {
        let (least, most) = (other.start - self.end() + 1, other.end() - 1 - self.start);
        let multiples = match period {
            0 => 0..i64::from(least <= 0 && 0 <= most),
            _ => -(-least).div_euclid(period)..most.div_euclid(period) + 1,
        };
        multiples.map(move |multiple| multiple * period)
    }
}
