//! Cuts a permutation into tiles, and walks through them.
//!
//! A matrix is cut into panels of columns, a panel into bands of rows, and a band into narrow tiles. So the source is
//! read as a few long streams that advance together, which the hardware prefetchers follow, and the target's pages are
//! few enough to stay in the TLB.

use std::ops::Range;

use crate::machine::{Blocking, TileStore};
use crate::nest::{Permutation, Pointers};
use crate::sys::hardware::CACHE_LINE;

/// These size the lists and the buffer, which are on the stack.
const MOST_ROWS: usize = 256;
pub(super) const MOST_COLUMNS: usize = 128;
pub(super) const MOST_TILE_BYTES: usize = 12 << 10;
/// A tile that is cast shares the buffer with its result.
pub(super) const MOST_CAST_TILE_BYTES: usize = MOST_TILE_BYTES / 2;

#[derive(Clone)]
pub(super) struct Tiles {
    pub permutation: Permutation,
    /// The rows and columns of a usual tile. The last of a band may be up to half as wide again.
    pub height: u64,
    pub width: u64,
    pub panel_columns: u64,
    /// Every column of the target starts at the same place in a cache line, and a usual tile's is whole lines long.
    is_regular: bool,
}

/// Where the bands are cut, for one address of the target.
#[derive(Clone, Copy)]
pub(super) struct Bands {
    /// The first band is this many rows short, so that the others start on a cache line.
    shift: u64,
    /// Some cut between two bands falls inside a cache line.
    pub splits_lines: bool,
    /// Every column is whole cache lines, from its first row to its last.
    pub has_whole_lines: bool,
}

impl Tiles {
    /// An element is at most a third of [`MOST_TILE_BYTES`].
    pub fn new(permutation: Permutation, blocking: Blocking) -> Self {
        // A tile's height suits the target's elements, and its width the source's.
        let Permutation { element: read, written: element, .. } = permutation;
        let (rows, columns) = (permutation.rows.len(), permutation.columns.len());
        // The fewest elements that make whole cache lines. Longer ones have lines of their own, and need no rounding.
        let unit = if element < CACHE_LINE { CACHE_LINE >> element.trailing_zeros() } else { 1 };
        let is_alike = permutation.are_columns_aligned_alike();
        let room = if permutation.action.cast().is_some() { MOST_CAST_TILE_BYTES } else { MOST_TILE_BYTES };
        // Such a tile needs no buffer.
        let is_direct = blocking.store == TileStore::Direct && permutation.action.cast().is_none();
        let most_elements = if is_direct { u64::MAX } else { room as u64 / element.max(read) };

        let tallest = most_elements.min(MOST_ROWS as u64);
        let usual = (blocking.column_bytes / element).clamp(blocking.rows[0], blocking.rows[1]);
        let usual = usual.max(CACHE_LINE.div_ceil(element)).min(tallest);
        let rounded = Some(usual.next_multiple_of(unit)).filter(|&it| is_alike && it <= blocking.rows[1]);
        let usual = rounded.unwrap_or(usual).min(tallest);
        let is_kept_whole = 2 * rows <= 3 * usual
            || (rows * element <= blocking.whole_column_bytes && permutation.do_columns_adjoin());
        let height = if rows <= tallest && is_kept_whole { rows } else { usual };

        let widest = ((most_elements / height).min(MOST_COLUMNS as u64) * 2 / 3).max(1);
        // A taller tile is narrower, so that no more cache lines are prefetched at once.
        let row_bytes = if height > usual { blocking.row_bytes.min(CACHE_LINE) } else { blocking.row_bytes };
        let width = (row_bytes / read).max(blocking.least_columns).min(widest);
        // Panels of equal width leave no sliver at the end.
        let panels = columns.div_ceil(blocking.panel_columns);
        Self {
            height,
            width,
            panel_columns: columns.div_ceil(panels).next_multiple_of(width),
            is_regular: is_alike && (height * element).is_multiple_of(CACHE_LINE),
            permutation,
        }
    }

    pub fn bands(&self, pointers: Pointers) -> Bands {
        let Permutation { written: element, rows, matrices, .. } = &self.permutation;
        let address = pointers.offset(0, matrices[1].get(0)).to.addr() as u64;
        let starts_a_line = |row: &u64| address.wrapping_add(row * element).is_multiple_of(CACHE_LINE);
        let can_align = self.is_regular && self.permutation.has_dense_columns();
        let first_cut = (0..self.height.min(CACHE_LINE)).find(starts_a_line).filter(|_| can_align);
        let has_cuts = self.height < rows.len();
        Bands {
            shift: first_cut.filter(|_| has_cuts).map_or(0, |row| (self.height - row) % self.height),
            splits_lines: has_cuts && first_cut.is_none(),
            has_whole_lines: first_cut == Some(0) && starts_a_line(&rows.len()),
        }
    }

    /// A walk through share `index` of `count`, which stands before its first tile.
    #[inline(always)]
    pub fn walk(&self, origin: Pointers, bands: Bands, (index, count): (usize, usize)) -> Walk<'_> {
        let Permutation { rows, columns, matrices, .. } = &self.permutation;
        let bands_per_panel = (rows.len() + bands.shift).div_ceil(self.height);
        let panels = columns.len().div_ceil(self.panel_columns);
        let all = u128::from(matrices[0].len() * panels * bands_per_panel);
        let [first, end] = [index, index + 1].map(|index| (all * index as u128 / count as u128) as u64);
        Walk {
            tiles: self,
            origin,
            shift: bands.shift,
            bands_per_panel,
            panels,
            first_band: first,
            bands_left: first..end,
            columns_left: 0..0,
            tile: Place {
                pointers: origin,
                height: 0,
                width: 0,
                column_in_panel: 0,
                is_top: false,
                is_bottom: false,
                row_above: 0,
                rows: [0; MOST_ROWS],
                columns: [0; MOST_COLUMNS],
            },
        }
    }
}

pub(super) struct Walk<'a> {
    tiles: &'a Tiles,
    origin: Pointers,
    shift: u64,
    bands_per_panel: u64,
    panels: u64,
    /// Bands are numbered through all the panels of all the matrices.
    first_band: u64,
    bands_left: Range<u64>,
    columns_left: Range<u64>,
    tile: Place,
}

impl Walk<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Option<&Place> {
        let Tiles { permutation, width, .. } = self.tiles;
        if self.columns_left.is_empty() {
            self.start_band()?;
        } else {
            self.tile.pointers = self.tile.pointers.offset(self.tile.width as i64 * permutation.steps[0], 0);
            self.tile.column_in_panel += self.tile.width;
        }
        let left = self.columns_left.end - self.columns_left.start;
        self.tile.width = if 2 * left <= 3 * width { left } else { *width } as usize;
        permutation.columns.list(self.columns_left.start, &mut self.tile.columns[..self.tile.width]);
        self.columns_left.start += self.tile.width as u64;
        Some(&self.tile)
    }

    #[inline(never)]
    fn start_band(&mut self) -> Option<()> {
        let &Tiles { ref permutation, height, panel_columns, .. } = self.tiles;
        let Permutation { rows, columns, matrices: [sources, targets], steps, .. } = permutation;
        let number = self.bands_left.next()?;
        let (panel, band) = (number / self.bands_per_panel, number % self.bands_per_panel);
        let (matrix, left) = (panel / self.panels, panel % self.panels * panel_columns);
        let top = (band * height).saturating_sub(self.shift);
        let bottom = rows.len().min((band + 1) * height - self.shift);
        self.columns_left = left..columns.len().min(left + panel_columns);

        let tile = &mut self.tile;
        tile.pointers = (self.origin.offset(sources.get(matrix), targets.get(matrix)))
            .offset(left as i64 * steps[0], top as i64 * steps[1]);
        (tile.height, tile.column_in_panel) = ((bottom - top) as usize, 0);
        tile.is_top = top == 0 || number == self.first_band;
        tile.is_bottom = bottom == rows.len() || self.bands_left.is_empty();
        tile.row_above = rows.get(top.saturating_sub(1));
        rows.list(top, &mut tile.rows[..tile.height]);
        Some(())
    }
}

/// Where one tile lies.
pub(super) struct Place {
    /// The pointers to the tile's first column in the source, and to its first row in the target.
    pub pointers: Pointers,
    pub height: usize,
    pub width: usize,
    pub column_in_panel: usize,
    /// Whether the walk has no tile above it, and none below.
    pub is_top: bool,
    pub is_bottom: bool,
    /// Where the row before its first starts in the source, unless it is at the top.
    pub row_above: i64,
    rows: [i64; MOST_ROWS],
    columns: [i64; MOST_COLUMNS],
}

impl Place {
    /// Where each row starts in the source.
    #[inline(always)]
    pub fn rows(&self) -> &[i64] {
        &self.rows[..self.height]
    }

    /// Where each column starts in the target.
    #[inline(always)]
    pub fn columns(&self) -> &[i64] {
        &self.columns[..self.width]
    }
}
