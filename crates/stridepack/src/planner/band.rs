//! How much of a transposing type's stream must be moved at once for its cache lines to be used whole.

use super::problem::Items;
use crate::nest::is_interleaved;
use crate::plan::{Copies, NodeKind};

/// Neighbouring columns of a matrix, enough of them to use the whole of the cache lines that they lie in.
#[derive(Clone, Copy)]
struct Band {
    columns: usize,
    column_size: usize,
}

impl Band {
    fn size(self) -> usize {
        self.columns * self.column_size
    }
}

impl Items<'_> {
    /// The shortest range of their stream that moves at full speed: a band, or one byte if they do not transpose.
    pub fn least_fast_range(self) -> usize {
        self.band().map_or(1, Band::size)
    }

    /// The length of a buffer for a band, or for as many whole columns as are allowed. It is 0 if they gain nothing
    /// from one.
    #[inline]
    pub fn column_buffer_len(self) -> usize {
        let (least, most) = self.program.settings.machine.column_buffer.clone().into_inner();
        let fitting = |band: Band| Band { columns: band.columns.min(most / band.column_size), ..band };
        let band = if self.size() > least { self.band().map(fitting) } else { None };
        band.filter(|band| band.columns > 1 && band.size() > least).map_or(0, Band::size)
    }

    /// The largest band among the loops that transpose.
    fn band(self) -> Option<Band> {
        let (plan, machine) = (&self.program.plan, self.program.settings.machine);
        let loops = plan.shapes().filter_map(|shape| match *shape {
            NodeKind::Loop { count, stride, body } => Some(Copies { count, stride, node: body }),
            _ => None,
        });
        loops
            .chain(self.copies().filter(|_| self.count > 1))
            .filter(|each| is_interleaved(plan, each.stride, each.node, machine))
            .map(|Copies { count, stride, node }| Band {
                columns: count.min(machine.tile_width / stride.unsigned_abs().max(1)) as usize,
                column_size: plan[node].size as usize,
            })
            .max_by_key(|band| band.size())
    }
}
