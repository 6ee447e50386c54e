//! Counts a type's runs of contiguous bytes, by the way in which a host finds each. The cost model estimates a call's
//! time from these counts and its size.
//!
//! The counts come from the constructors' arguments alone, so blocks that happen to touch count as two runs.

use std::ops::{Add, Mul};

use stridepack::{Combiner, Datatype, Distribution};

const CACHE_LINE: i64 = 64;
/// In a transpose, each column touches the same cache lines and pages as the one before. They have been evicted by then
/// if a column has more runs than the first limit, or more than the second if its pitch maps all the runs to a few
/// cache sets.
const MAX_CACHED_RUNS: f32 = 1024.0;
const MAX_CACHED_ALIASED_RUNS: f32 = 64.0;
const ALIASING_PITCH: i64 = 512;
const SHARE_EVICTED_ANYWAY: f32 = 1.0 / 16.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Runs {
    /// Runs at a constant stride.
    pub strided: f32,
    /// Runs whose displacements come from a list.
    pub listed: f32,
    /// Runs that are members of a struct.
    pub members: f32,
    /// How many of all those runs are part of a transpose, and miss the cache when visited in packed order.
    pub transposed: f32,
}

impl Add for Runs {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            strided: self.strided + other.strided,
            listed: self.listed + other.listed,
            members: self.members + other.members,
            transposed: self.transposed + other.transposed,
        }
    }
}

impl Mul<f32> for Runs {
    type Output = Self;

    #[inline(always)]
    fn mul(self, by: f32) -> Self {
        let Self { strided, listed, members, transposed } = self;
        Self {
            strided: strided * by,
            listed: listed * by,
            members: members * by,
            transposed: transposed * by,
        }
    }
}

impl Runs {
    pub const NONE: Self = Self { strided: 0.0, listed: 0.0, members: 0.0, transposed: 0.0 };
    pub const ONE: Self = Self { strided: 1.0, ..Self::NONE };
    pub const LISTED: Self = Self { listed: 1.0, ..Self::NONE };
    pub const MEMBER: Self = Self { members: 1.0, ..Self::NONE };

    #[inline(always)]
    pub fn total(self) -> f32 {
        self.strided + self.listed + self.members
    }

    /// Given the runs of `item`, returns those of each of several copies that lie `step` bytes apart. Copies that
    /// interleave form a transpose.
    pub(super) fn interleaved(self, item: &Datatype, step: i64) -> Self {
        let (span, runs) = (item.true_ub() - item.true_lb(), self.total());
        if runs < 2.0 || step.unsigned_abs() >= span as u64 {
            return self;
        }
        let pitch = (span - (item.size() as f32 / runs) as i64) / (runs as i64 - 1);
        let is_evicted =
            runs > MAX_CACHED_RUNS || (runs > MAX_CACHED_ALIASED_RUNS && pitch % ALIASING_PITCH == 0);
        let share = if pitch < CACHE_LINE {
            0.0
        } else if is_evicted {
            1.0
        } else {
            SHARE_EVICTED_ANYWAY
        };
        Self { transposed: self.transposed.max(share * runs), ..self }
    }

    /// Counts the runs of `datatype`, which `combiner` made from `integers` and `types`. `runs` has the counts for each
    /// of `types`.
    pub(super) fn of(
        datatype: &Datatype,
        combiner: Combiner,
        integers: &[i64],
        types: &[Datatype],
        runs: &[Self],
    ) -> Self {
        if datatype.is_contiguous(1) {
            return Self::ONE;
        } else if combiner == Combiner::Struct {
            let members = types.iter().zip(runs).zip(&integers[1..]).filter(|(_, length)| **length > 0);
            let of_member = |((item, &runs), &length): ((&Datatype, &Self), &i64)| match length {
                _ if item.is_contiguous(length as usize) => Self::MEMBER,
                1 => runs,
                _ => runs.interleaved(item, item.extent()) * length as f32,
            };
            return members.map(of_member).fold(Self::NONE, Add::add);
        }
        let (item, runs) = (&types[0], runs[0]);
        let (items, is_dense) = ((datatype.size() / item.size()) as f32, item.is_contiguous(2));
        let is_list = matches!(
            combiner,
            Combiner::Indexed | Combiner::Hindexed | Combiner::IndexedBlock | Combiner::HindexedBlock
        );
        match (combiner, integers) {
            _ if items <= 1.0 => runs,
            (_, [blocks, ..]) if is_dense && is_list => Self::LISTED * *blocks as f32,
            (Combiner::Vector | Combiner::Hvector, [blocks, ..]) if is_dense => Self::ONE * *blocks as f32,
            (Combiner::Subarray, _) if is_dense => Self::ONE * (items / subarray_run(integers)),
            (Combiner::Darray, _) if is_dense => Self::ONE * (items / darray_run(integers)),
            _ if is_list && item.is_contiguous(1) => Self::LISTED * items,
            (Combiner::Hvector, &[_, 1, step]) => runs.interleaved(item, step) * items,
            _ => runs.interleaved(item, item.extent()) * items,
        }
    }
}

/// The items in one run of an array, from each dimension's size and the length of its blocks.
fn array_run(dimensions: usize, order: i64, size_and_block: impl Fn(usize) -> (i64, i64)) -> f32 {
    let mut run = 1.0;
    for i in 0..dimensions {
        // In C's order, which is 0, the last dimension is the fastest.
        let (size, block) = size_and_block(if order == 0 { dimensions - 1 - i } else { i });
        run *= block.min(size) as f32;
        if block < size {
            break;
        }
    }
    run
}

fn subarray_run(integers: &[i64]) -> f32 {
    let n = integers[0] as usize;
    array_run(n, integers[1 + 3 * n], |i| (integers[1 + i], integers[1 + n + i]))
}

fn darray_run(integers: &[i64]) -> f32 {
    const CYCLIC: i64 = 1;
    let n = integers[2] as usize;
    array_run(n, integers[3 + 4 * n], |i| {
        let [size, kind, argument, processes] = [0, 1, 2, 3].map(|list| integers[3 + list * n + i]);
        let block = match argument {
            _ if processes == 1 => size,
            Distribution::DEFAULT_ARG if kind == CYCLIC => 1,
            Distribution::DEFAULT_ARG => (size - 1) / processes + 1,
            _ => argument,
        };
        (size, block)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_of(datatype: &Datatype) -> Runs {
        let contents = datatype.contents();
        let runs: Vec<Runs> = contents.types.iter().map(runs_of).collect();
        Runs::of(datatype, contents.combiner, &contents.integers, contents.types, &runs)
    }

    #[test]
    fn runs_are_counted_by_kind() {
        for (notation, [strided, listed, members, transposed]) in [
            ("contiguous(100, float64)", [1, 0, 0, 0]),
            ("vector(0, 4, 9, float64)", [1, 0, 0, 0]),
            ("hvector(3, 1, 9000, vector(10, 4, 9, float64))", [30, 0, 0, 0]),
            ("contiguous(7, resized(0, 16, float64))", [7, 0, 0, 0]),
            ("indexed([1, 5, 2], [0, 9, 30], int32)", [0, 3, 0, 0]),
            ("indexed_block(2, [0, 9, 30], resized(0, 8, int32))", [0, 6, 0, 0]),
            ("contiguous(5, struct([1, 2, 0], [0, 8, 40], [int32, float64, char]))", [0, 0, 10, 0]),
            ("subarray([8, 9, 10], [3, 4, 10], [0, 0, 0], c, int32)", [3, 0, 0, 0]),
            ("subarray([8, 9, 10], [3, 4, 10], [0, 0, 0], fortran, int32)", [40, 0, 0, 0]),
            ("darray(2, 0, [6, 16], [none, cyclic], [-1, 2], [1, 2], c, int32)", [24, 0, 0, 0]),
            ("darray(2, 0, [6, 16], [none, block], [-1, -1], [1, 2], c, int32)", [6, 0, 0, 0]),
            ("hvector(50, 1, 4, vector(160, 1, 50, float32))", [8000, 0, 0, 500]),
            ("hvector(5, 1, 4, vector(2000, 1, 50, float32))", [10000, 0, 0, 10000]),
            ("contiguous(50, resized(0, 4, vector(160, 1, 256, float32)))", [8000, 0, 0, 8000]),
            ("contiguous(3, resized(0, 4, vector(100, 1, 3, float32)))", [300, 0, 0, 0]),
        ] {
            let runs = runs_of(&Datatype::parse(notation).unwrap());
            let counts = [runs.strided, runs.listed, runs.members, runs.transposed].map(|count| count as u32);
            assert_eq!(counts, [strided, listed, members, transposed], "{notation}");
        }
    }
}
