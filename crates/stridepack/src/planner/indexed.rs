//! Moves the items that a list of indices names.
//!
//! The list may be new at each call, so nothing is planned for it. It is turned into offsets a batch at a time, and the
//! items are moved in its order: by a kernel for rows where an item is one run, and otherwise by the item's executor.

use std::mem::MaybeUninit;

use stridepack_stack::with_room_for;

use super::cache::Work;
use super::context::Context;
use super::problem::{Hints, Items};
use super::reference;
use crate::config::Backend;
use crate::cpu::{Rows, list_offsets, row_function};
use crate::memory::indices::Indices;
use crate::nest::{Direction, Pointers};
use crate::plan::NodeKind;
use crate::sys::hardware::CACHE_LINE;

/// These size the list of offsets, which is on the stack.
const BATCH: usize = 512;
const MOST_AHEAD: usize = 64;

/// # Safety
/// Each index names one of the items, which are valid from their origin. The packed side has an item for each index, or
/// the one that they share. The two sides are apart, and items that are written do not overlap.
pub(crate) unsafe fn run_indexed(direction: Direction, items: Items, indices: Indices, origins: Pointers) {
    let (program, one) = (items.program, Items { count: 1, ..items });
    let Some(root) = program.plan.root.filter(|_| indices.len() > 0) else { return };
    let (node, settings, len) = (&program.plan[root.node], program.settings, program.size);
    let first_bytes = direction.advance(origins, program.start, 0);
    let packed_stride = if indices.shares_one_item && direction == Direction::Unpack { 0 } else { len };
    let each_batch = |pointers: Pointers, move_rows: &dyn Fn(Pointers, &Rows)| {
        let mut offsets = [MaybeUninit::uninit(); BATCH + MOST_AHEAD];
        let (prefetch_start, prefetch_len, ahead) = prefetching(items);
        for first in (0..indices.len()).step_by(BATCH) {
            let offsets = &mut offsets[..BATCH.min(indices.len() - first) + ahead];
            let offsets =
                list_offsets(indices, first, (items.count as u64, program.extent), offsets, settings.isa);
            let rows = Rows { offsets, ahead, prefetch_len, prefetch_start, len, packed_stride };
            move_rows(direction.advance(pointers, 0, (first * packed_stride) as u64), &rows);
        }
    };
    let streams = direction == Direction::Pack
        && len as u64 >= settings.machine.least_streamed_run
        && (len * indices.len()) as u64 >= settings.machine.streamed_from;
    // SAFETY: each way moves one item for each offset, and the rest is the caller's duty.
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
