//! Moves the items that a list of indices names.
//!
//! The list may be new at each call, so nothing is planned for it. It is turned into offsets a batch at a time, and the
//! items are moved in its order: by a kernel for rows where an item is one run, and otherwise by the item's executor.
//! Short items that need no prefetching skip the offsets.

use std::mem::MaybeUninit;

use stridepack_stack::with_room_for;

use super::cache::Work;
use super::context::Context;
use super::problem::{Hints, Items};
use super::{reference, threads};
use crate::config::Backend;
use crate::cpu::{Lookup, Rows, list_offsets, row_function};
use crate::memory::indices::Indices;
use crate::nest::{Direction, Pointers};
use crate::plan::NodeKind;
use crate::sys::hardware::CACHE_LINE;

/// These size the list of offsets, which is on the stack.
const BATCH: usize = 512;
const MOST_AHEAD: usize = 64;

/// The method is chosen again after this many indices.
const STRETCH: usize = 8 * BATCH;

/// # Safety
/// Each index names one of the items, which are valid from their origin. The packed side has an item for each index, or
/// the one that they share. The two sides are apart, and items that are written do not overlap.
pub(crate) unsafe fn run_indexed(direction: Direction, items: Items, indices: Indices, origins: Pointers) {
    let (program, len) = (items.program, indices.len());
    let machine = program.settings.machine;
    let streams = direction == Direction::Pack
        && program.size as u64 >= machine.least_streamed_run
        && (program.size * len) as u64 >= machine.streamed_from;
    // Only a gather is split among threads, since the items of a repeated index must be written in order.
    let touched = program.footprint(len).saturating_add(indices.bytes().len() as u64);
    let threads = if direction == Direction::Pack {
        threads::worth_starting_for(touched, &program.settings)
    } else {
        1
    };
    // SAFETY: the parts divide the caller's list, and each has its own packed items.
    unsafe {
        if threads <= 1 {
            return run_list(direction, items, indices, origins, streams);
        }
        let part = len.div_ceil(threads * machine.parts_per_thread);
        threads::run_parts(threads, len.div_ceil(part), &|index| {
            let (first, end) = (index * part, len.min((index + 1) * part));
            run_list(
                direction,
                items,
                indices.part(first..end),
                origins.offset(0, (first * program.size) as i64),
                streams,
            )
        });
    }
}

/// # Safety
/// As for [`run_indexed`].
unsafe fn run_list(direction: Direction, items: Items, indices: Indices, origins: Pointers, streams: bool) {
    let (program, one) = (items.program, Items { count: 1, ..items });
    let Some(root) = program.plan.root.filter(|_| indices.len() > 0) else { return };
    let (node, settings, len) = (&program.plan[root.node], program.settings, program.size);
    let first_bytes = direction.advance(origins, program.start, 0);
    let packed_stride = if indices.shares_one_item && direction == Direction::Unpack { 0 } else { len };
    let lookup = match node.shape {
        NodeKind::Run { action, .. }
            if program.extent == len as i64 && settings.backend != Backend::Reference =>
        {
            Lookup::new(action, len, direction, items.count as u64, usize::from(packed_stride > 0))
        }
        _ => None,
    };
    let is_near = (items.count.saturating_mul(len) as u64) < settings.machine.least_prefetched_table;
    // SAFETY: the table is the items, and these are the caller's indices.
    let looked_up =
        lookup.as_ref().filter(|_| is_near).map_or(0, |lookup| unsafe { lookup.run(indices, first_bytes) });
    if looked_up == indices.len() {
        return;
    }
    let (prefetch_start, prefetch_len, ahead) = prefetching(items);
    let each_batch = |pointers: Pointers, move_rows: &dyn Fn(Pointers, &Rows)| {
        let (mut offsets, mut first) = ([MaybeUninit::uninit(); BATCH + MOST_AHEAD], looked_up);
        let at = |position: usize| direction.advance(pointers, 0, (position * packed_stride) as u64);
        while first < indices.len() {
            let stretch = indices.part(first..indices.len().min(first + STRETCH));
            if let Some(lookup) = lookup.as_ref().filter(|_| is_near || is_local(stretch, len)) {
                // SAFETY: the table is the items, and these are some of the caller's indices.
                let moved = unsafe { lookup.run(stretch, at(first)) };
                first += moved;
                if moved == stretch.len() {
                    continue;
                }
            }
            let end = indices.len().min(first + STRETCH);
            for first in (first..end).step_by(BATCH) {
                let offsets = &mut offsets[..BATCH.min(end - first) + ahead];
                let offsets =
                    list_offsets(indices, first, (items.count as u64, program.extent), offsets, settings.isa);
                move_rows(
                    at(first),
                    &Rows { offsets, ahead, prefetch_len, prefetch_start, len, packed_stride },
                );
            }
            first = end;
        }
    };
    // SAFETY: each method moves one item for each offset, and the caller guarantees that those items and their stream
    // are valid.
    unsafe {
        if settings.backend == Backend::Reference {
            let move_item = |item| reference::run(direction, one, item, 0..len);
            each_batch(origins, &|pointers, rows| rows.each(direction, pointers, move_item));
        } else if let NodeKind::Run { action, .. } = node.shape
            && let Some(function) = row_function(action, len, direction, streams, settings.isa)
        {
            each_batch(first_bytes, &|pointers, rows| function(pointers, rows));
        } else {
            with_room_for(node.depth, || {
                let executor =
                    Context::new(direction, one, len, Hints::default()).executor(Work::Node(root.node));
                each_batch(first_bytes, &|pointers, rows| {
                    rows.each(direction, pointers, |item| executor.run(item))
                });
            });
        }
    }
}

/// Whether a sample of the indices lie so near their neighbours that the hardware fetches their items in time.
fn is_local(indices: Indices, item_size: usize) -> bool {
    const SAMPLES: usize = 8;
    let positions = (1..indices.len()).step_by(indices.len().div_ceil(SAMPLES));
    positions
        .into_iter()
        .all(|at| indices.get(at).abs_diff(indices.get(at - 1)) * item_size as u128 <= CACHE_LINE.into())
}

/// Which bytes of each item to prefetch, as a start from its first packed byte and a length, and how many items ahead.
fn prefetching(Items { program, count }: Items) -> (i64, usize, usize) {
    let machine = program.settings.machine;
    let node = &program.plan[program.plan.root.expect("the items have data").node];
    if program.footprint(count) < machine.least_prefetched_rows {
        return (0, 0, 0);
    }
    // Of an item that is mostly gaps, only the first byte is known to be needed.
    let is_compact = node.span() <= node.size.saturating_add(CACHE_LINE).saturating_mul(2);
    let (start, len) =
        if is_compact { (node.low, node.span().min(machine.most_prefetched_of_row)) } else { (0, 1) };
    let ahead = (machine.row_lines_ahead / len.div_ceil(CACHE_LINE)).clamp(1, MOST_AHEAD as u64);
    (start, len as usize, ahead as usize)
}
