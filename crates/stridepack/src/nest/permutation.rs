//! Sees strided loops of any rank as a batch of matrices to transpose.
//!
//! The axes that lie end to end in the target are numbered through as the matrix's rows, and those that lie end to end
//! in the source as its columns. So both sides have long runs even where every axis is short, and a tile may start
//! anywhere in them.

use std::sync::Arc;

use super::strided::{Offsets, SOURCE, TARGET, merged};
use super::tree::{Axis, Nest};
use crate::element::Action;
use crate::sys::hardware::CACHE_LINE;

/// Element `(row, column)` of a matrix goes from `rows[row] + column × steps[0]` to `columns[column] + row × steps[1]`.
#[derive(Clone, Debug)]
pub(crate) struct Permutation {
    /// The bytes in an element, which may be a whole run that the permutation keeps together.
    pub element: u64,
    /// The bytes that an element takes in the target. It differs only in a cast.
    pub written: u64,
    pub action: Action,
    /// Neither is less than an element.
    pub steps: [i64; 2],
    /// Where each row starts in the source.
    pub rows: Offsets,
    /// Where each column starts in the target.
    pub columns: Offsets,
    /// Where each matrix starts in the source and in the target, in the source's order.
    pub matrices: [Offsets; 2],
}

impl Permutation {
    /// `None` unless the nest is only strided loops over one run, and different ones are the densest on its two sides.
    ///
    /// An axis that would lengthen the runs of either side goes to the target, until its runs are `long_run` bytes.
    pub fn of(nest: &Arc<Nest>, long_run: u64) -> Option<Self> {
        let (axes, run) = nest.axes();
        let (element, action) = (run.size, run.run_action()?);
        let written = action.written_len(element);
        let mut grouping = Grouping { free: merged(axes), groups: [vec![], vec![]], start: [0; 2] };
        let steps = [grouping.take_densest(SOURCE, element)?, grouping.take_densest(TARGET, written)?];
        if grouping.groups[TARGET][0].is_fill(element) {
            return None;
        }
        let run_len = |grouping: &Grouping, side: usize| {
            grouping.groups[side].iter().fold([element, written][side], |len, axis| len * axis.count)
        };
        // Whole cache lines on both sides come first.
        for wanted in [[CACHE_LINE; 2], [0, long_run], [u64::MAX; 2]] {
            for side in [SOURCE, TARGET] {
                while run_len(&grouping, side) < wanted[side] && grouping.extend(side) {}
            }
        }
        let Grouping { mut free, groups: [columns, rows], start } = grouping;
        free.sort_by_key(|axis| axis.from.unsigned_abs());
        Some(Self {
            element,
            written,
            action,
            steps,
            rows: Offsets::new(0, &rows, SOURCE),
            columns: Offsets::new(0, &columns, TARGET),
            matrices: [SOURCE, TARGET].map(|side| Offsets::new(start[side], &free, side)),
        })
    }

    /// Whether every column of the target starts at the same place in a cache line.
    pub fn are_columns_aligned_alike(&self) -> bool {
        self.columns
            .strides()
            .chain(self.matrices[TARGET].strides())
            .all(|stride| stride % CACHE_LINE as i64 == 0)
    }

    /// From a column of the target to the next, within the innermost of their axes.
    pub fn column_pitch(&self) -> i64 {
        self.columns.loops[0].1
    }

    /// Whether a column of the target starts where the last one ends, within the innermost of their axes.
    pub fn do_columns_adjoin(&self) -> bool {
        self.column_pitch() == (self.rows.len() * self.written) as i64
    }

    /// Whether the rows or the columns step by a multiple of `stride` along some axis.
    pub fn has_multiple_of(&self, stride: i64) -> bool {
        self.rows.strides().chain(self.columns.strides()).any(|each| each % stride == 0)
    }

    /// Whether a column of the target is one run.
    pub fn has_dense_columns(&self) -> bool {
        self.steps[TARGET] == self.written as i64
    }
}

struct Grouping {
    free: Vec<Axis>,
    /// For each side, the axes that are contiguous there, innermost first, with positive strides.
    groups: [Vec<Axis>; 2],
    /// Where the first element lies, now that some axes run backwards.
    start: [i64; 2],
}

impl Grouping {
    /// Starts a side's group, and gives its step. `None` if the other side has that axis, or it shares no cache lines.
    fn take_densest(&mut self, side: usize, element: u64) -> Option<i64> {
        // A stride shorter than the element only reads the same bytes again.
        let strides =
            self.free.iter().chain(&self.groups[1 - side]).map(|axis| axis.stride(side).unsigned_abs());
        let step = strides.filter(|&stride| stride >= element).min()?;
        (step < element + CACHE_LINE && self.take(side, step)).then_some(step as i64)
    }

    fn extend(&mut self, side: usize) -> bool {
        let end = self.groups[side].last().and_then(|last| last.end(side));
        end.is_some_and(|end| self.take(side, end as u64))
    }

    /// Moves the free axis that has this stride, if any, to a side's group.
    fn take(&mut self, side: usize, stride: u64) -> bool {
        let Some(at) = self.free.iter().position(|axis| axis.stride(side).unsigned_abs() == stride) else {
            return false;
        };
        let mut axis = self.free.remove(at);
        if axis.stride(side) < 0 {
            axis.reverse(&mut self.start);
        }
        self.groups[side].push(axis);
        true
    }
}
