//! Walks the blocks of a ragged list.

use super::offsets::{AnyCursor, Cursor, Entries};
use crate::nest::{Pointers, Ragged};
use crate::plan::Table;

/// Calls `visit` with the place and the number of trips of `count` blocks, from block `first` on.
///
/// # Safety
/// The list has those blocks.
#[inline(always)]
pub(in crate::cpu) unsafe fn each_block(
    list: &Ragged,
    pointers: Pointers,
    first: usize,
    count: usize,
    visit: impl FnMut(Pointers, usize),
) {
    let usual = |table: &Table| Entries::<i32>::of(table, first);
    let any = |table: &Table| AnyCursor::of(table, first);
    let (from, to, before) = (list.from.starts.as_ref(), list.to.starts.as_ref(), &list.before);
    // SAFETY: each cursor matches its table's width, and the caller vouches for the blocks.
    unsafe {
        match (from.map(Table::width), to.map(Table::width), before.width()) {
            (Some(4), None, 4) => walk(list, pointers, count, usual(before), [from.map(usual), None], visit),
            (None, Some(4), 4) => walk(list, pointers, count, usual(before), [None, to.map(usual)], visit),
            _ => walk(list, pointers, count, any(before), [from.map(any), to.map(any)], visit),
        }
    }
}

#[inline(always)]
unsafe fn walk<C: Cursor>(
    list: &Ragged,
    pointers: Pointers,
    count: usize,
    before: C,
    [from, to]: [Option<C>; 2],
    mut visit: impl FnMut(Pointers, usize),
) {
    let (from_stride, to_stride) = (list.from.stride, list.to.stride);
    // SAFETY: the caller vouches for the blocks, and `before` has one entry more than there are of them.
    unsafe {
        let (skipped, mut done) = (before.at(0), 0);
        for i in 0..count {
            let start =
                |starts: Option<C>, stride: i64| starts.map_or_else(|| done * stride, |starts| starts.at(i));
            let block = pointers.offset(start(from, from_stride), start(to, to_stride));
            let next = before.at(i + 1) - skipped;
            visit(block, (next - done) as usize);
            done = next;
        }
    }
}
