//! Cuts a permutation into tiles, and says where each one lies.
//!
//! A matrix is cut into panels of columns, a panel into bands of rows, and a band into tiles. So the source is read as
//! a few streams at a time, and the target's pages are few enough to stay in the TLB.

use std::ops::Range;

use super::kernels::ListedRuns;
use crate::hardware::CACHE_LINE;
use crate::machine::{Blocking, TileStore};
use crate::nest::{Permutation, Pointers};

/// These size the lists and the buffer, which are on the stack. A tile's lead counts towards them.
const MOST_ROWS: usize = 192;
pub(super) const MOST_COLUMNS: usize = 128;
pub(super) const BUFFER_BYTES: usize = 24 << 10;

#[derive(Clone)]
pub(super) struct Tiles {
    pub permutation: Permutation,
    /// The rows and columns of a full tile.
    pub height: u64,
    pub width: u64,
    panel_columns: u64,
    /// Every column of the target starts at the same place in a cache line, and a full tile's is whole lines long.
    is_regular: bool,
    /// The rows that hold the last cache line of a band's columns, if whole lines are to be written, and otherwise 0.
    most_lead: u64,
}

/// Where the bands are cut, for one address of the target.
#[derive(Clone, Copy)]
pub(super) struct Bands {
    /// The first band is this many rows short, so that the others start on a cache line.
    shift: u64,
    /// Where no cut does that, each band also reads this many rows of the one before, and completes its last lines.
    pub lead: usize,
    /// Every column is whole cache lines, from its first row to its last.
    pub has_whole_lines: bool,
}

/// Where one tile lies.
pub(super) struct Place {
    /// Those of its first column in the source, and of its first row in the target.
    pub pointers: Pointers,
    /// The rows before its own that are listed.
    pub lead: usize,
    /// Both are 0 after the last tile.
    pub height: usize,
    pub width: usize,
    /// Whether it has the matrix's first row, and its last.
    pub is_top: bool,
    pub is_bottom: bool,
    rows: [i64; MOST_ROWS],
    columns: [i64; MOST_COLUMNS],
}

/// The pointers of a matrix, with some of its rows and columns.
type Rectangle = (Pointers, Range<u64>, Range<u64>);

impl Tiles {
    /// An element is at most a sixth of the buffer.
    pub fn new(permutation: Permutation, blocking: Blocking) -> Self {
        let (element, rows, columns) =
            (permutation.element, permutation.rows.len(), permutation.columns.len());
        // The fewest elements that make whole cache lines. Runs have lines of their own, and need no rounding.
        let unit = if element < CACHE_LINE { CACHE_LINE >> element.trailing_zeros() } else { 1 };
        let is_alike = permutation.are_columns_aligned_alike();
        let lead = if blocking.store == TileStore::Streamed { CACHE_LINE.div_ceil(element) } else { 0 };
        let most_elements = BUFFER_BYTES as u64 / element;

        // A lead is wasted work, so a tile that needs one is taller.
        let column_bytes = blocking.column_bytes * if is_alike || lead == 0 { 1 } else { 2 };
        let tallest = most_elements.min(MOST_ROWS as u64);
        let usual = (column_bytes / element).max(blocking.least_rows).max(lead).min(tallest - lead);
        let rounded = Some(usual.next_multiple_of(unit)).filter(|&rows| is_alike && rows + lead <= tallest);
        let usual = rounded.unwrap_or(usual);
        let is_whole = rows <= tallest && rows < 2 * usual;
        let (height, most_lead) = if is_whole { (rows, 0) } else { (usual, lead) };

        let widest = (most_elements / (height + most_lead)).min(MOST_COLUMNS as u64);
        let width =
            (blocking.tile_bytes / height).max(blocking.least_row_bytes).div_ceil(element).min(widest);
        // Tiles of equal width, in whole vectors where they can be, leave no sliver at the end.
        let even = columns.div_ceil(columns.div_ceil(width));
        let width = even.next_multiple_of(if element.is_power_of_two() { unit } else { 1 }).min(width);
        Self {
            height,
            width,
            panel_columns: blocking.panel_columns.next_multiple_of(width),
            is_regular: is_alike && (height * element).is_multiple_of(CACHE_LINE),
            most_lead,
            permutation,
        }
    }

    pub fn bands(&self, pointers: Pointers) -> Bands {
        let Permutation { element, rows, matrices, .. } = &self.permutation;
        let address = pointers.offset(0, matrices[1].get(0)).to.addr() as u64;
        let starts_a_line = |row: &u64| address.wrapping_add(row * element).is_multiple_of(CACHE_LINE);
        let can_align = self.is_regular && self.permutation.has_dense_columns();
        let first_cut = (0..self.height.min(CACHE_LINE)).find(starts_a_line).filter(|_| can_align);
        let has_whole_lines = first_cut == Some(0) && starts_a_line(&rows.len());
        match first_cut {
            Some(row) if self.height < rows.len() => {
                Bands { shift: (self.height - row) % self.height, lead: 0, has_whole_lines }
            }
            _ => Bands { shift: 0, lead: self.most_lead as usize, has_whole_lines },
        }
    }

    /// The tiles of share `index` of `count`, in the order in which to move them.
    #[inline(always)]
    pub fn rectangles(
        &self,
        pointers: Pointers,
        Bands { shift, .. }: Bands,
        (index, count): (usize, usize),
    ) -> impl Iterator<Item = Rectangle> {
        let Permutation { rows, columns, matrices: [sources, targets], .. } = &self.permutation;
        let (bands, panels) =
            ((rows.len() + shift).div_ceil(self.height), columns.len().div_ceil(self.panel_columns));
        let all = u128::from(sources.len() * panels * bands);
        let [first, end] = [index, index + 1].map(|index| (all * index as u128 / count as u128) as u64);
        (first..end).flat_map(move |number| {
            let (matrix, panel, band) = (number / bands / panels, number / bands % panels, number % bands);
            let pointers = pointers.offset(sources.get(matrix), targets.get(matrix));
            let band =
                (band * self.height).saturating_sub(shift)..rows.len().min((band + 1) * self.height - shift);
            let right = columns.len().min((panel + 1) * self.panel_columns);
            let lefts = (panel * self.panel_columns..right).step_by(self.width as usize);
            lefts.map(move |left| (pointers, band.clone(), left..right.min(left + self.width)))
        })
    }

    #[inline(always)]
    pub fn locate(&self, rectangle: Option<Rectangle>, bands: Bands, place: &mut Place) {
        let Some((pointers, rows, columns)) = rectangle else {
            return (place.lead, place.height, place.width) = (0, 0, 0);
        };
        let whole = &self.permutation;
        place.pointers =
            pointers.offset(columns.start as i64 * whole.steps[0], rows.start as i64 * whole.steps[1]);
        (place.is_top, place.is_bottom) = (rows.start == 0, rows.end == whole.rows.len());
        (place.height, place.width) =
            ((rows.end - rows.start) as usize, (columns.end - columns.start) as usize);
        place.lead = if place.is_top { 0 } else { bands.lead };
        whole.rows.list(rows.start - place.lead as u64, &mut place.rows[..place.lead + place.height]);
        whole.columns.list(columns.start, &mut place.columns[..place.width]);
    }
}

impl Place {
    pub const NONE: Self = Self {
        pointers: Pointers { from: std::ptr::null(), to: std::ptr::null_mut() },
        lead: 0,
        height: 0,
        width: 0,
        is_top: false,
        is_bottom: false,
        rows: [0; MOST_ROWS],
        columns: [0; MOST_COLUMNS],
    };

    /// Where each row starts in the source, the lead's first.
    #[inline(always)]
    pub fn rows(&self) -> &[i64] {
        &self.rows[..self.lead + self.height]
    }

    /// Where each column starts in the target.
    #[inline(always)]
    pub fn columns(&self) -> &[i64] {
        &self.columns[..self.width]
    }

    /// What it reads and what it writes.
    #[inline(always)]
    pub fn runs(&self, &Permutation { element, steps, .. }: &Permutation) -> [ListedRuns<'_>; 2] {
        let span = |count: usize, step: i64| count.saturating_sub(1) * step as usize + element as usize;
        // A long element of the lead was read whole by the last band, and only its end is needed again.
        let rows = &self.rows()[if element < CACHE_LINE { 0 } else { self.lead }..];
        [
            ListedRuns { origin: self.pointers.from, offsets: rows, len: span(self.width, steps[0]) },
            ListedRuns {
                origin: self.pointers.to,
                offsets: self.columns(),
                len: span(self.height, steps[1]),
            },
        ]
    }
}
