//! The reference back end, against which every fast path is tested.
//!
//! It walks the datatype itself, one element at a time, and shares nothing with the optimiser.

use std::ops::Range;

use stridepack_stack::with_room_for;

use super::problem::Items;
use crate::config::Isa;
use crate::cpu::Elementwise;
use crate::datatype::{ChosenIndices, Constructor, Datatype, Derived, Kind};
use crate::element::{Action, Predefined, Rule};
use crate::nest::{Direction, Pointers};

/// Calls `visit` with the displacement, the position in the native stream and the type of each predefined type
/// in `count` items that has a byte in `window` of that stream.
pub(crate) fn each_predefined(
    datatype: &Datatype,
    count: usize,
    window: Range<u64>,
    visit: &mut dyn FnMut(i64, u64, Predefined),
) {
    // The dimensions of an array are levels of the walk too, so the type's nesting does not bound its depth.
    with_room_for(usize::MAX, || Walk { position: 0, window, visit }.items(datatype, count as i64, 0));
}

/// # Safety
/// As for [`run`](super::run::run), for a problem with these parts.
#[cold]
pub(super) unsafe fn run(direction: Direction, items: Items, origins: Pointers, window: Range<usize>) {
    let (datatype, rule) = (&items.program.datatype, items.program.rule);
    let window = window.start as u64..window.end as u64;
    // Conversion changes sizes, so its stream is counted from the start.
    let converts = matches!(rule, Rule::Convert(_));
    let (native, mut position) =
        (if converts { 0..datatype.size() * items.count as u64 } else { window.clone() }, 0);
    each_predefined(datatype, items.count, native, &mut |at, native_position, predefined| {
        position = if converts { position } else { native_position };
        for piece in rule.pieces(predefined) {
            let next = position + piece.action.single_element_size().unwrap_or(piece.len);
            let (start, end) = (position.max(window.start), next.min(window.end));
            if start < end {
                let pointers = direction.advance(
                    origins,
                    at + piece.offset + (start - position) as i64,
                    start - window.start,
                );
                // SAFETY: the piece is part of the items and of the window, for which the caller vouches.
                unsafe { piece_of(direction, piece.action, pointers, (end - start) as usize) };
            }
            position = next;
        }
    });
}

unsafe fn piece_of(direction: Direction, action: Action, pointers: Pointers, len: usize) {
    // SAFETY: the caller vouches for one run of the action.
    unsafe {
        match direction.action(action) {
            Action::Copy => std::ptr::copy_nonoverlapping(pointers.from, pointers.to, len),
            Action::Swap { unit } => (0..len).for_each(|i| {
                pointers.to.add(i).write(pointers.from.add(i ^ (usize::from(unit) - 1)).read())
            }),
            Action::Convert { from, to } => {
                let converted = &mut [0; 16][..to.size.into()];
                from.convert(std::slice::from_raw_parts(pointers.from, from.size.into()), to, converted);
                std::ptr::copy_nonoverlapping(converted.as_ptr(), pointers.to, converted.len());
            }
            action => Elementwise::new(action, Isa::Baseline).run(pointers, len),
        }
    }
}

struct Walk<'a> {
    position: u64,
    window: Range<u64>,
    visit: &'a mut dyn FnMut(i64, u64, Predefined),
}

/// Wrapping, because a displacement on the way may pass 64 bits where an element's does not.
fn step(at: i64, index: i64, stride: i64) -> i64 {
    at.wrapping_add(index.wrapping_mul(stride))
}

impl Walk<'_> {
    /// Takes `count` steps of `size` packed bytes each, passing over those outside the window.
    fn steps(&mut self, count: i64, size: u64, mut take: impl FnMut(&mut Self, i64)) {
        if size == 0 {
            return;
        }
        let start = self.position;
        let first = self.window.start.saturating_sub(start) / size;
        let last = self.window.end.saturating_sub(start).div_ceil(size).min(count as u64);
        for index in first..last {
            self.position = start + index * size;
            take(self, index as i64);
        }
        self.position = start + count as u64 * size;
    }

    fn items(&mut self, item: &Datatype, count: i64, at: i64) {
        self.steps(count, item.size(), |walk, index| match item.kind() {
            Kind::Predefined(predefined) => {
                (walk.visit)(step(at, index, item.extent()), walk.position, *predefined)
            }
            Kind::Derived(derived) => walk.derived(derived, step(at, index, item.extent())),
        });
    }

    fn derived(&mut self, derived: &Derived, at: i64) {
        let item = &derived.items[0];
        match &derived.constructor {
            Constructor::Contiguous { count } => self.items(item, *count, at),
            Constructor::Vector { count, length, stride, unit } => {
                let stride = stride.wrapping_mul(unit.bytes(item));
                let size = *length as u64 * item.size();
                self.steps(*count, size, |walk, index| walk.items(item, *length, step(at, index, stride)));
            }
            Constructor::Indexed { lengths, displacements, unit } => {
                for (block, &displacement) in displacements.iter().enumerate() {
                    self.items(item, lengths.of(block), step(at, displacement, unit.bytes(item)));
                }
            }
            Constructor::Struct { lengths, displacements } => {
                for ((item, &length), &displacement) in derived.items.iter().zip(lengths).zip(displacements) {
                    self.items(item, length, step(at, displacement, 1));
                }
            }
            Constructor::Subarray(array) => self.array(&array.axes(), item, at),
            Constructor::Darray(array) => self.array(&array.axes(), item, at),
            Constructor::Resized { .. } | Constructor::Dup => self.items(item, 1, at),
        }
    }

    fn array(&mut self, mut axes: &[ChosenIndices], item: &Datatype, mut at: i64) {
        let chosen = |axis: &ChosenIndices| axis.blocks * axis.block + axis.tail;
        while let Some((slowest, faster)) = axes.split_last() {
            let pitch = faster.iter().fold(item.extent(), |pitch, axis| pitch * axis.size);
            let place = move |nth: i64| {
                step(at, slowest.first + nth / slowest.block * slowest.period + nth % slowest.block, pitch)
            };
            if chosen(slowest) != 1 {
                let size = faster.iter().fold(item.size(), |size, axis| size * chosen(axis) as u64);
                return self.steps(chosen(slowest), size, |walk, nth| walk.array(faster, item, place(nth)));
            }
            // A dimension with one index takes no recursion, since a type can have thousands of those.
            (axes, at) = (faster, place(0));
        }
        self.items(item, 1, at);
    }
}
