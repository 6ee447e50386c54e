//! What a solver is asked to solve.

use std::sync::Arc;

use super::kernels::{Interleaver, LANE, has_shuffles, is_turned_in_registers};
use crate::element::Action;
use crate::machine::{Machine, Settings, WorkingSet};
use crate::nest::{Addressing, Axis, Interleaving, Loop, Nest, NestKind, Permutation, Ragged, Segment};
use crate::sys::hardware::CACHE_LINE;

/// The longest trip that the `multi_stream` solver accepts. It sizes that kernel's buffer.
pub(super) const LONGEST_MULTI_STREAM_TRIP: u64 = 128;

/// The longest element, on either side, that is cast in a tile. The tile's buffer must hold a cache line's worth of
/// them in each column.
const LONGEST_CAST_ELEMENT: u64 = 256;

#[derive(Clone)]
pub(crate) struct Task {
    pub nest: Arc<Nest>,
    pub conditions: Conditions,
    /// False for the parts of a kernel that generated code will replace as a whole.
    pub may_generate: bool,
}

/// All that the choice of a kernel depends on, besides its nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Conditions {
    pub settings: Settings,
    pub working_set: WorkingSet,
    /// Every run is written as whole, aligned cache lines.
    pub writes_whole_lines: bool,
    /// Each call says which trips of the outermost loop to make. Otherwise the nest is always run whole.
    pub has_variable_count: bool,
    /// False for the loops that a trial times against the `permute` and `interleave` solvers.
    pub may_permute: bool,
}

impl Task {
    pub fn new(nest: Arc<Nest>, conditions: Conditions) -> Self {
        Self { nest, conditions, may_generate: true }
    }

    pub fn machine(&self) -> &'static Machine {
        self.conditions.settings.machine
    }

    /// The task of running a part of this one's nest whole.
    pub fn part(&self, nest: &Arc<Nest>) -> Self {
        let conditions = Conditions { has_variable_count: false, ..self.conditions };
        Self { nest: nest.clone(), conditions, may_generate: self.may_generate }
    }

    /// The task of running any trips of a loop, as a part of this one.
    pub fn variable_loop(&self, each: Loop) -> Self {
        let conditions = Conditions { has_variable_count: true, ..self.conditions };
        Self { nest: Nest::plain_loop(each), conditions, may_generate: self.may_generate }
    }

    /// The task of running any trips of one block of a ragged list.
    pub fn ragged_block(&self, list: &Ragged) -> Self {
        let (from, to) = (Addressing::Stride(list.from.stride), Addressing::Stride(list.to.stride));
        self.variable_loop(Loop { count: 1, from, to, body: list.body.clone() })
    }
}

impl Conditions {
    /// For a nest that is always run whole, with nothing known of its alignment.
    pub fn new(settings: Settings, working_set: WorkingSet) -> Self {
        Self {
            settings,
            working_set,
            writes_whole_lines: false,
            has_variable_count: false,
            may_permute: true,
        }
    }

    /// Whether a solver has a kernel for the whole nest that generated code should leave alone.
    pub fn has_own_kernel(&self, nest: &Arc<Nest>) -> bool {
        self.filling(nest).is_some() || self.interleaving(nest).is_some() || self.permutation(nest).is_some()
    }

    /// The bytes in the element, if a nest fills a long run with it.
    pub fn filling(&self, nest: &Nest) -> Option<u64> {
        let NestKind::Loop(each) = &nest.shape else { return None };
        let (axis, element) = (Axis::of(each)?, each.body.size);
        let count = if self.has_variable_count { 2 * CACHE_LINE } else { axis.count };
        (each.body.run_action()? == Action::Copy && Axis { count, ..axis }.is_fill(element))
            .then_some(element)
    }

    /// The interleaving that a nest makes, if its pixels are too narrow for square tiles.
    pub fn interleaving(&self, nest: &Arc<Nest>) -> Option<Interleaving> {
        let is_large = nest.size >= self.settings.machine.least_interleaved;
        if !self.may_permute || self.has_variable_count || !is_large {
            return None;
        }
        let is_narrow = |found: &Interleaving| found.pixel() < LANE || found.planes.len() == 2;
        Interleaving::of(nest, LANE as u64).filter(|found| is_narrow(found) && self.can_interleave(found))
    }

    pub(super) fn can_interleave(&self, Interleaving { element, planes, pixels, .. }: &Interleaving) -> bool {
        matches!(element, 1 | 2 | 4 | 8)
            && planes.len() > 1
            && pixels * element >= Interleaver::LEAST_PLANE
            && has_shuffles(self.settings.isa)
    }

    /// Whether tiles would be transposed in vector registers, while the nest's own loops would move single elements.
    pub(super) fn only_tiles_have_vectors(&self, nest: &Nest, found: &Permutation) -> bool {
        let shorter_side = found.rows.len().min(found.columns.len());
        !matches!(nest.innermost().shape, NestKind::Transpose(_))
            && found.action.single_element_size().is_none()
            // A small cast is quicker if it is packed first. Any but a plain tile leaves its buffer a column at a time.
            && !nest.casts()
            && (nest.is_plain || found.rows.len() * found.written >= CACHE_LINE)
            && is_turned_in_registers(found.element, found.steps, shorter_side, self.settings.isa)
    }

    /// The permutation that a nest makes, if it should be moved in tiles: because it is large and scattered, or for the
    /// sake of their vectors.
    pub fn permutation(&self, nest: &Arc<Nest>) -> Option<Permutation> {
        let machine = self.settings.machine;
        let is_large = nest.size >= machine.least_permuted;
        let may_gain = is_large || nest.size >= machine.least_permuted_for_vectors;
        if !self.may_permute || self.has_variable_count || !may_gain {
            return None;
        }
        let found = Permutation::of(nest, machine.long_target_run)?;
        if self.only_tiles_have_vectors(nest, &found) {
            return Some(found);
        }
        let (element, rows, columns) = (found.element, found.rows.len(), found.columns.len());
        let suits_element = match self.working_set {
            _ if found.action.single_element_size().is_some() => false,
            _ if nest.casts() => {
                found.has_dense_columns() && element.max(found.written) <= LONGEST_CAST_ELEMENT
            }
            WorkingSet::Streamed if nest.is_plain => element <= machine.longest_streamed_permuted_run,
            _ if nest.as_transposes().is_some() => element >= machine.least_permuted_matrix_element,
            _ => element <= machine.longest_permuted_run,
        };
        let is_long = |side: u64, size: u64| side >= machine.least_permuted_side && side * size >= CACHE_LINE;
        let is_one_tile = rows * columns * element <= machine.largest_single_tile;
        (is_large
            && suits_element
            && is_long(rows, found.written)
            && is_long(columns, element)
            && !is_one_tile)
            .then_some(found)
    }

    /// Whether a run of `len` bytes takes non-temporal stores.
    pub fn streams_run(&self, len: u64) -> bool {
        self.working_set == WorkingSet::Streamed
            && (self.writes_whole_lines || len >= self.settings.machine.least_streamed_run)
    }

    /// Whether a loop is long enough, and its runs short and close enough, to gain from reading several streams at
    /// once. Generated code leaves such a loop to the `multi_stream` solver.
    pub fn wants_several_streams(&self, each: &Loop) -> bool {
        let (Some(from), Some(to)) = (each.from.stride(), each.to.stride()) else { return false };
        let (machine, body) = (self.settings.machine, &each.body);
        let widest = machine.widest_multi_stream_stride;
        let is_near = |run: &Segment| run.from.unsigned_abs().max(run.to.unsigned_abs()) < widest;
        self.working_set == WorkingSet::Streamed
            && body.is_plain
            && body.size <= LONGEST_MULTI_STREAM_TRIP
            && body.runs <= machine.record_runs
            && from.unsigned_abs().max(to.unsigned_abs()) <= widest
            && (self.has_variable_count || each.count * body.size >= machine.least_multi_stream)
            && body.segments().iter().all(is_near)
    }
}
