//! A move that has a view on one side, or on both.

use super::agreement;
use super::items;
use super::overlap::share_a_byte;
use super::sides::{Action, Moved, Operand, Overlap, Packed};
use super::stream::StreamMove;
use crate::committed::Committed;
use crate::error::{Error, Result};
use crate::machine::Settings;
use crate::memory::{Buffer, Element};
use crate::nest::{Direction, Pointers};
use crate::planner::{self, Hints};
use crate::view::{Direct, Layouts, Types, View};

/// The one item that is all of a view's elements. Its type was made from their own, so they need no check against it.
#[inline(always)]
pub(super) fn whole_item<'a>(view: &View, committed: &'a Committed) -> Result<Operand<'a>> {
    if view.first.is_null() && committed.0.bytes.size > 0 {
        return Err(Error::argument(
            "view",
            None,
            "has a null address; allocate it, or associate it, first".into(),
        ));
    }
    let buffer = Buffer { indexing: view.indexing, ..Buffer::unbounded(view.first) };
    Ok(Operand { is_swapped: view.element.is_swapped(), ..Operand::new(committed, 1, buffer) })
}

/// # Safety
/// As for `Move::run` if it `writes`, and otherwise as for `Move::check`.
#[inline(always)]
pub(super) unsafe fn run_with_stream(
    direction: Direction,
    view: &View,
    action: Action,
    packed: Packed,
    writes: bool,
) -> Result<Moved> {
    let committed = view.cached_type()?;
    let (items, overlap) = (whole_item(view, &committed)?, Overlap::ReadFirst);
    // SAFETY: the item is the view's elements.
    unsafe { StreamMove { direction, items, packed, action, overlap, hints: Hints::default(), writes }.run() }
}

/// # Safety
/// As for [`run_with_stream`].
#[inline(always)]
pub(super) unsafe fn run_between(
    from: &View,
    action: Action,
    to: &View,
    reshapes: bool,
    writes: bool,
) -> Result<Moved> {
    let layouts = Layouts::between(from, to, reshapes)?;
    let distance = to.first.addr().wrapping_sub(from.first.addr()) as i64;
    // SAFETY: each way moves the views' elements, and a direct one runs only between views that share no byte.
    unsafe {
        if let Some(direct) =
            layouts.direct.as_ref().filter(|_| writes && !from.first.is_null() && !to.first.is_null())
        {
            let pointers = Pointers { from: from.first, to: to.first };
            let overlaps =
                direct.near.contains(&distance) && overlap(&layouts, direct, [from, to], distance)?;
            let is_done = match action {
                Action::COPY | Action::Cast if overlaps => {
                    direct.in_place().is_some_and(|it| it.run(pointers))
                }
                Action::COPY | Action::Cast => {
                    direct.copy().run(pointers);
                    true
                }
                Action::Combine(op) if !overlaps => {
                    direct.combining(op, to.element).map(|it| it.run(pointers)).is_some()
                }
                _ => false,
            };
            if is_done {
                return Ok(Moved { bytes: direct.bytes, was_out_of_range: false });
            }
        }
        run_by_types(layouts.types(from, to)?, from, action, to, distance, writes)
    }
}

/// Whether two views whose spans meet share a byte.
#[inline(never)]
fn overlap(layouts: &Layouts, direct: &Direct, [from, to]: [&View; 2], distance: i64) -> Result<bool> {
    let mut settled = direct.settled.get();
    if let Some(&(_, overlaps)) = settled.iter().flatten().find(|&&(known, _)| known == distance) {
        return Ok(overlaps);
    }
    let types = layouts.types(from, to)?;
    let overlaps = from.span() == to.span()
        || share_a_byte(&whole_item(from, &types.from.committed)?, &whole_item(to, &types.to.committed)?)?;
    settled.rotate_right(1);
    settled[0] = Some((distance, overlaps));
    direct.settled.set(settled);
    Ok(overlaps)
}

/// # Safety
/// As for [`run_with_stream`].
#[inline(never)]
unsafe fn run_by_types(
    types: &Types,
    from: &View,
    action: Action,
    to: &View,
    distance: i64,
    writes: bool,
) -> Result<Moved> {
    let Types { from: reader, to: writer, are_alike, cast } = types;
    let (source, target) = (whole_item(from, &reader.committed)?, whole_item(to, &writer.committed)?);
    if action != Action::Cast && !are_alike {
        return Err(agreement::unlike_views(from.element, to.element));
    }
    let is_apart = distance >= reader.reach.end.saturating_sub(writer.reach.start)
        || distance <= reader.reach.start.saturating_sub(writer.reach.end);
    // If one side is a single run, it is the other's stream, and the two types need not be paired.
    let is_plain = *are_alike && is_apart && (action == Action::COPY || action == Action::Cast);
    let stream = |direction, items, first: *mut u8| {
        let packed = Packed::whole(Buffer::unbounded(first));
        let (action, overlap, hints) = (Action::COPY, Overlap::RuledOut, Hints::default());
        StreamMove { direction, items, packed, action, overlap, hints, writes }
    };
    // SAFETY: each item is its view's elements, and so is the run that stands for one.
    unsafe {
        if is_plain && writer.is_packed {
            stream(Direction::Pack, source, to.first.wrapping_offset(writer.reach.start as isize)).run()
        } else if is_plain && reader.is_packed {
            stream(Direction::Unpack, target, from.first.wrapping_offset(reader.reach.start as isize)).run()
        } else if action == Action::Cast && is_apart && writes {
            items::cast_apart(&source, &target, cast)
        } else {
            items::run(&source, action, &target, Overlap::ReadFirst, writes)
        }
    }
}

/// Copies the elements whose byte in `mask` is not zero, and stores no other. All three have one shape.
///
/// Returns false, having written nothing, unless the elements are alike and have no fields, and the target lies apart from
/// the other two and plainly names no byte twice.
///
/// # Safety
/// As for [`Move::run`](super::Move::run), and the mask can be read.
pub unsafe fn copy_where(from: &View, mask: &View, to: &View) -> Result<bool> {
    let is_plain = Layouts::between(from, to, false)?.direct.is_some()
        && mask.lengths == to.lengths
        && mask.element.size() == 1
        && !matches!(mask.element, Element::Record(_))
        && !(to.may_overlap(from) || to.may_overlap(mask));
    if is_plain {
        let axis = |axis: usize| (to.lengths[axis] as u64, [from, to, mask].map(|view| view.strides[axis]));
        let (axes, pointers) =
            ((0..to.lengths.len()).map(axis).collect(), Pointers { from: from.first, to: to.first });
        // SAFETY: a direct copy has no empty axis, and its target names no byte twice.
        unsafe {
            planner::run_masked(axes, to.element.size(), pointers, mask.first, Settings::from_env()?.isa)
        };
    }
    Ok(is_plain)
}

/// Stacks arrays along a new last axis: `to` gets the first element of each, then the second of each, and so on. Returns
/// false, having written nothing, if there is no kernel for such elements or so few of them.
///
/// # Safety
/// Each part is `count` elements of `element` bytes, end to end. `to` has room for them all, and lies apart from them.
pub unsafe fn interleave(parts: &[*const u8], element: usize, count: usize, to: *mut u8) -> Result<bool> {
    // SAFETY: the caller passes `count` elements in each part, and a separate target with room for them all.
    Settings::from_env().map(|settings| unsafe { planner::interleave(parts, element, count, to, settings) })
}
