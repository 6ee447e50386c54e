//! Writes the tiles of a permutation with non-temporal stores.
//!
//! Those are quick only for whole cache lines. So a run leaves its last, partial line to whichever run comes next in the
//! target: the same column of the next band, or an adjoining column.

use std::mem::MaybeUninit;

use super::kernels::{ByLength, Copier, Streamed, Vector};
use super::tiles::Place;
use crate::nest::Pointers;
use crate::sys::hardware::CACHE_LINE;

const LINE: usize = CACHE_LINE as usize;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Line {
    _bytes: MaybeUninit<[u8; LINE]>,
}

impl Line {
    pub const UNINIT: Self = Self { _bytes: MaybeUninit::uninit() };
}

/// A turned tile in a buffer.
#[derive(Clone, Copy)]
pub(super) struct Turned {
    pub start: *mut u8,
    /// From one column to the next.
    pub pitch: usize,
    /// The bytes in a column.
    pub len: usize,
}

impl Turned {
    /// Where a column of the tile starts in the buffer, and in the target.
    #[inline(always)]
    pub fn column(self, tile: &Place, index: usize) -> Pointers {
        Pointers { from: self.start, ..tile.pointers }
            .offset((index * self.pitch) as i64, tile.columns()[index])
    }
}

/// The last 64 bytes written to each column of a panel, kept to complete a cache line that two bands share.
pub(super) struct Carry(Vec<Line>);

impl Carry {
    /// If there is no memory for it, the partial lines take ordinary stores.
    pub fn new(columns: usize) -> Self {
        let mut lines = Vec::new();
        if lines.try_reserve_exact(columns).is_ok() {
            lines.resize(columns, Line::UNINIT);
        }
        Self(lines)
    }

    #[inline(always)]
    pub fn is_used(&self) -> bool {
        !self.0.is_empty()
    }

    /// Keeps the end of a column for the band below.
    ///
    /// # Safety
    /// The tile is valid in the buffer, and its columns are at least a line long.
    #[inline(always)]
    unsafe fn save(&mut self, tile: &Place, turned: Turned, index: usize) {
        if let Some(line) = self.0.get_mut(tile.column_in_panel + index) {
            // SAFETY: the caller guarantees that the column is in the buffer and at least a line long.
            *line = unsafe {
                turned.start.add(index * turned.pitch + turned.len - LINE).cast::<Line>().read_unaligned()
            };
        }
    }

    /// Puts what the band above left in front of each column.
    ///
    /// # Safety
    /// Unless the carry is empty, the buffer has a spare line before each column.
    #[inline(always)]
    pub unsafe fn restore(&self, tile: &Place, turned: Turned) {
        if self.is_used() && !tile.is_top {
            for (column, line) in self.0[tile.column_in_panel..][..tile.width].iter().enumerate() {
                // SAFETY: the carry is in use, so the caller has left a spare line before each column.
                unsafe {
                    turned.start.add(column * turned.pitch).cast::<Line>().sub(1).write_unaligned(*line)
                };
            }
        }
    }
}

/// Streams a tile that is whole cache lines in every column, once each is moved back to the start of its first line.
/// Most tiles are such, as they lie inside their panel.
///
/// # Safety
/// As for [`stream_columns`]. The columns start on cache lines, or else both take a carry and leave one.
#[inline(always)]
pub(super) unsafe fn stream_whole_lines<V: Vector>(tile: &Place, turned: Turned, carry: &mut Carry) {
    for index in 0..tile.width {
        let column = turned.column(tile, index);
        let back = -((column.to.addr() % LINE) as i64);
        // SAFETY: the bytes before the column, if any are taken, are its carry.
        unsafe {
            Streamed::lines::<V>(column.offset(back, back), turned.len / LINE);
            carry.save(tile, turned, index);
        }
    }
}

/// `may_adjoin` says that the columns are whole, and lie end to end in the buffer.
///
/// # Safety
/// The CPU has `V`. The tile is valid in the target and in the buffer, and [`Carry::restore`] has been called for it.
/// A column that leaves a carry, or that may adjoin the next, is at least a line long.
#[inline(always)]
pub(super) unsafe fn stream_columns<V: Vector>(
    tile: &Place,
    turned: Turned,
    may_adjoin: bool,
    carry: &mut Carry,
) {
    let (takes_carry, leaves_carry) = (carry.is_used() && !tile.is_top, carry.is_used() && !tile.is_bottom);
    let (len, mut left_by_neighbour) = (turned.len, 0);
    for (index, &offset) in tile.columns().iter().enumerate() {
        let column = turned.column(tile, index);
        let adjoins = may_adjoin && tile.columns().get(index + 1) == Some(&(offset + len as i64));
        let taken_over = if takes_carry { column.to.addr() % LINE } else { left_by_neighbour };
        let left = if adjoins || leaves_carry { (column.to.addr() + len) % LINE } else { 0 };
        left_by_neighbour = if adjoins { left } else { 0 };
        let (run, run_len) =
            (column.offset(-(taken_over as i64), -(taken_over as i64)), taken_over + len - left);
        // SAFETY: the run is a column of the tile, with its start moved back into bytes that come just before it both in
        // the buffer and in the target.
        unsafe {
            match (run.to.addr() | run_len) % LINE {
                0 => Streamed::lines::<V>(run, run_len / LINE),
                _ => Streamed.copy::<V>(run, run_len),
            }
            if leaves_carry {
                carry.save(tile, turned, index);
            }
        }
    }
}

/// Streams elements of `len` bytes from where they lie. A line that two of them share is joined on the stack.
///
/// # Safety
/// The CPU has `V`, and `len` is at least a line. The tile is valid, and so is the row above it unless it is at the top.
#[inline(always)]
pub(super) unsafe fn stream_runs<V: Vector>(tile: &Place, len: usize, across: i64) {
    let mut joint = [Line::UNINIT; 2];
    for (index, &offset) in (0..).zip(tile.columns()) {
        let mut place = tile.pointers.offset(index * across, offset);
        let mut above = (!tile.is_top).then_some(tile.row_above);
        for (row, &start) in tile.rows().iter().enumerate() {
            let (run, head) = (place.offset(start, 0), place.to.addr().wrapping_neg() % LINE);
            let (lines, tail) = ((len - head) / LINE, (len - head) % LINE);
            // SAFETY: these are elements of the tile or of the row above, which lie end to end in the target.
            unsafe {
                match above.replace(start) {
                    _ if head == 0 => {}
                    None => ByLength::SHORT.copy::<V>(run, head),
                    Some(above) => {
                        joint[0] =
                            place.offset(above, 0).from.add(len - LINE).cast::<Line>().read_unaligned();
                        joint[1] = run.from.cast::<Line>().read_unaligned();
                        let from = joint.as_ptr().cast::<u8>().add(head);
                        Streamed::lines::<V>(Pointers { from, to: run.to.add(head).sub(LINE) }, 1);
                    }
                }
                Streamed::lines::<V>(run.offset(head as i64, head as i64), lines);
                if tile.is_bottom && row + 1 == tile.height {
                    ByLength::SHORT.copy::<V>(run.offset((len - tail) as i64, (len - tail) as i64), tail);
                }
            }
            place = place.offset(0, len as i64);
        }
    }
}
