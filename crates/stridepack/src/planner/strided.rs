//! Copies between two strided arrays, with no datatype.
//!
//! Their axes are a nest already, so a shape that is seen for the first time costs little more than its kernel.

use std::ops::Range;

use stridepack_stack::SHALLOW;

use super::threads;
use crate::config::Backend;
use crate::cpu::{self, Conditions, Executor, Task};
use crate::element::Action;
use crate::machine::{Settings, WorkingSet};
use crate::nest::{Axes, Axis, Interleaving, Nest, Pointers, SOURCE, TARGET};
use crate::sys::hardware::CACHE_LINE;

/// The elements of two arrays of one shape, of which the target names no byte twice.
#[derive(Clone)]
pub(crate) struct StridedPair {
    pub axes: Axes,
    /// The bytes in one.
    pub element: u64,
    pub settings: Settings,
}

impl StridedPair {
    /// `None` unless the strides plainly show that the target names no byte twice. The move then goes through
    /// datatypes, which report any error.
    pub fn new(
        axes: impl Iterator<Item = (i64, [i64; 2])>,
        element: usize,
        settings: Settings,
    ) -> Option<Self> {
        // The total of the size and both spans bounds every offset and product that is formed from them.
        let (mut size, mut spans) = (i64::try_from(element).ok().filter(|&size| size > 0)?, 0_i64);
        let mut list = Vec::with_capacity(axes.size_hint().0);
        for (length, [from, to]) in axes.filter(|&(length, _)| length != 1) {
            size = size.checked_mul(length).filter(|&size| size > 0)?;
            spans = spans
                .checked_add(from.checked_abs()?.checked_add(to.checked_abs()?)?.checked_mul(length)?)?;
            list.push(Axis { count: length as u64, from, to });
        }
        size.checked_add(spans)?.checked_mul(CACHE_LINE as i64)?;
        let (axes, element) = (Axes::new(list), element as u64);
        let is_plain = axes.list.len() < SHALLOW && axes.is_target_nested(element);
        (is_plain && settings.backend != Backend::Reference).then_some(Self { axes, element, settings })
    }

    pub fn size(&self) -> u64 {
        self.axes.list.iter().fold(self.element, |size, axis| size * axis.count)
    }

    /// The bytes of one side from its lowest to its highest, counted from its first element.
    pub fn reach(&self, side: usize) -> Range<i64> {
        let (reach, start) = (self.axes.reach(side, self.element), self.axes.start[side]);
        reach.start + start..reach.end + start
    }
}

pub(crate) struct StridedCopy {
    executor: Executor,
    start: [i64; 2],
    /// About the bytes of cache lines that it touches.
    footprint: u64,
}

impl StridedCopy {
    /// The action copies or combines.
    pub fn new(pair: &StridedPair, action: Action) -> Self {
        let StridedPair { ref axes, element, settings } = *pair;
        let nest = axes.nest(Nest::run(element, action), cpu::reordering(settings.machine));
        let by_runs = nest.runs * CACHE_LINE + nest.size;
        let touched = |side| by_runs.min(pair.reach(side).end.abs_diff(pair.reach(side).start));
        let footprint = touched(SOURCE) + touched(TARGET);
        let conditions = Conditions::new(settings, WorkingSet::of(nest.size, footprint, settings.machine));
        let executor =
            cpu::solve(Task::new(nest, conditions), || format!("{action:?} along {:?}", axes.list));
        Self { executor, start: axes.start, footprint }
    }

    /// # Safety
    /// Both arrays are valid from their first elements, and share no byte.
    #[inline(always)]
    pub unsafe fn run(&self, first_elements: Pointers) {
        let (settings, pointers) =
            (&self.executor.task.conditions.settings, first_elements.offset(self.start[0], self.start[1]));
        let threads = threads::worth_starting_for(self.footprint, settings);
        // SAFETY: the executor moves exactly those arrays.
        unsafe {
            if !(threads > 1 && threads::share_executor(&self.executor, threads, pointers)) {
                self.executor.run(pointers);
            }
        }
    }
}

/// Fills `to` with `pixels` of which each has an element of every plane in turn. Returns false, having written nothing, if
/// there is no kernel for such elements or so few of them.
///
/// # Safety
/// Each plane has that many elements, and `to` has room for them all and lies apart from them.
pub(crate) unsafe fn interleave(
    planes: &[*const u8],
    element: usize,
    pixels: usize,
    to: *mut u8,
    settings: Settings,
) -> bool {
    let size = (planes.len() * element * pixels) as u64;
    let conditions = Conditions::new(settings, WorkingSet::of(size, 2 * size, settings.machine));
    // As for a type with absolute addresses, the planes are offsets from null.
    let offsets = planes.iter().map(|plane| plane.expose_provenance() as i64).collect();
    let pointers = Pointers { from: std::ptr::with_exposed_provenance(0), to };
    // SAFETY: the interleaving is the caller's planes and pixels.
    settings.backend != Backend::Reference
        && unsafe {
            cpu::run_interleaving(Interleaving::of_planes(offsets, element, pixels), &conditions, pointers)
        }
}
