//! The part of a distributed submatrix that this rank holds.

use super::library::Grid;

/// No sum or product of a few such sizes overflows.
const LARGEST_SIZE: i64 = 1 << 40;

/// A descriptor's entries for one axis.
#[derive(Clone, Copy)]
pub struct Distribution {
    pub len: i64,
    pub first_block: i64,
    pub block: i64,
    /// The place in the grid that has the first block, or -1 if every place has the whole axis.
    pub source: i64,
}

/// A rank's elements along one axis of a submatrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalAxis {
    /// The index of the first in the submatrix, and how many there are.
    pub start: i64,
    pub len: i64,
    /// Blocks of so many are dealt to so many ranks. The submatrix leaves out the first few of this rank's first block.
    pub block: i64,
    pub ranks: i64,
    pub skipped: i64,
}

/// A rank's elements of a submatrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalMatrix {
    pub axes: [LocalAxis; 2],
    pub leading_dimension: i64,
}

/// What a routine does with a matrix that several ranks hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replicas {
    Refused,
    /// Each is read for a share of the elements.
    Read,
    Written,
}

impl Distribution {
    fn is_valid(&self, ranks: i64, replicas: Replicas) -> bool {
        let least_source = if replicas == Replicas::Refused { 0 } else { -1 };
        [self.len, self.first_block, self.block].iter().all(|size| (1..LARGEST_SIZE).contains(size))
            && (least_source..ranks).contains(&self.source)
    }

    /// How many of the elements before a global index a rank holds.
    fn held_before(&self, index: i64, place: i64, ranks: i64) -> i64 {
        let turn = (place - self.source).rem_euclid(ranks);
        if self.source < 0 {
            return index;
        }
        let first = if turn == 0 { index.min(self.first_block) } else { 0 };
        // The later blocks start at the next rank.
        let (later, turn) = ((index - self.first_block).max(0), (turn - 1).rem_euclid(ranks));
        let cycle = self.block * ranks;
        first + later / cycle * self.block + (later % cycle - turn * self.block).clamp(0, self.block)
    }

    /// A rank's part of `len` elements from `offset`, and the local index of its first. `None` if they start in a first
    /// block whose remainder is longer than a regular block.
    fn part(
        &self,
        [offset, len]: [i64; 2],
        [place, ranks]: [i64; 2],
        replicas: Replicas,
    ) -> Option<(LocalAxis, i64)> {
        if self.source < 0 || ranks == 1 {
            let [start, end] = if replicas == Replicas::Read {
                [place, place + 1].map(|it| len * it / ranks)
            } else {
                [0, len]
            };
            return Some((
                LocalAxis { start, len: end - start, block: 1, ranks: 1, skipped: 0 },
                offset + start,
            ));
        }
        // Adding this to an index makes the first block as long as the others.
        let (shift, turn, block) =
            (self.block - self.first_block, (place - self.source).rem_euclid(ranks), self.block);
        if offset + shift < 0 {
            return None;
        }
        let [first, end] = [offset, offset + len].map(|index| self.held_before(index, place, ranks));
        let shifted = first + if turn == 0 { shift } else { 0 };
        let (cycles, skipped) = (shifted / block, shifted % block);
        let start = (cycles * ranks + turn) * block + skipped - shift - offset;
        Some((LocalAxis { start, len: end - first, block, ranks, skipped }, first))
    }
}

impl LocalMatrix {
    /// That of a rank outside the matrix's grid.
    pub const EMPTY: Self = Self {
        axes: [LocalAxis { start: 0, len: 0, block: 1, ranks: 1, skipped: 0 }; 2],
        leading_dimension: 1,
    };

    /// This rank's part of the submatrix with this `shape` at these `offsets`, and the index of its first element in the
    /// local array. `None` if ScaLAPACK would refuse the arguments, or we do not understand them.
    pub fn new(
        (distributions, leading_dimension): ([Distribution; 2], i64),
        [offsets, shape]: [[i64; 2]; 2],
        Grid { ranks, place }: Grid,
        replicas: Replicas,
    ) -> Option<(Self, i64)> {
        let fits = |axis: usize| {
            let it = &distributions[axis];
            it.is_valid(ranks[axis], replicas)
                && (1..=it.len).contains(&shape[axis])
                && (0..=it.len - shape[axis]).contains(&offsets[axis])
        };
        if !(fits(0) && fits(1) && ranks[0].max(ranks[1]) < 1 << 20) {
            return None;
        }
        let [rows, columns] = [0, 1]
            .map(|axis| distributions[axis].held_before(distributions[axis].len, place[axis], ranks[axis]));
        // Unlike the redistribution, PBLAS lets a rank without columns give any leading dimension.
        let least = if columns == 0 && replicas != Replicas::Refused { 1 } else { rows.max(1) };
        if !(least..LARGEST_SIZE).contains(&leading_dimension)
            || leading_dimension.checked_mul(columns)? >= 1 << 56
        {
            return None;
        }
        let [down, across] = [0, 1].map(|axis| {
            distributions[axis].part([offsets[axis], shape[axis]], [place[axis], ranks[axis]], replicas)
        });
        let ((down, row), (across, column)) = (down?, across?);
        match down.len == 0 || across.len == 0 {
            true => Some((Self::EMPTY, 0)),
            false => {
                Some((Self { axes: [down, across], leading_dimension }, column * leading_dimension + row))
            }
        }
    }
}
