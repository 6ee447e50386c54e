//! Finds the tiles of a permutation.
//!
//! A tile has two edges. Along one the source is dense, and along the other the target. An edge may run through several
//! short axes in turn, so that it is long enough for whole warps and is cut with little waste.

use stridepack_stack::with_room_for;

use super::code::{NARROW, SECTOR, THREADS, WORD};
use super::moves::KernelMove;
use super::operation::Operation;
use super::variant::Variant;
use crate::nest::{Axis, Reordering, cast_nest};
use crate::plan;
use crate::planner::Items;

/// A smaller move fits the first cache, so the kernel without tiles is as fast.
const LEAST_ELEMENTS: u64 = 1024;
/// With a smaller matrix, a warp touches few sectors on either side even without tiles.
const LEAST_MATRIX: u64 = 128;
/// An edge this long loses at most an eighth to its last tile.
const LONG_EDGE: u64 = 1024;

/// Some axes that are counted as one.
pub struct Edge {
    /// The fastest comes first.
    pub axes: Vec<Axis>,
    /// How many of its trips a block takes.
    pub tile: u64,
    /// How many neighbouring elements share an access, on the side where it is dense.
    pub group: u64,
}

pub struct Tiling {
    /// The bytes of each side's element.
    pub elements: [u64; 2],
    /// The edge along which the source is dense, and then the one along which the target is.
    pub edges: [Edge; 2],
    pub outer: Vec<Axis>,
}

pub fn stride(axis: &Axis, side: usize) -> i64 {
    [axis.from, axis.to][side]
}

/// The counts and strides of some axes on one side, with those that follow on there merged.
pub fn merged(axes: &[Axis], side: usize) -> Vec<(u64, i64)> {
    let mut loops = Vec::<(u64, i64)>::new();
    for axis in axes {
        match loops.last_mut() {
            Some((count, step)) if step.checked_mul(*count as i64) == Some(stride(axis, side)) => {
                *count *= axis.count
            }
            _ => loops.push((axis.count, stride(axis, side))),
        }
    }
    loops
}

/// How many loops some items have, if they are nothing but strided loops over one run.
fn strided_loops(items: Items) -> Option<usize> {
    let (plan, mut loops) = (&items.program.plan, usize::from(items.count > 1));
    let mut node = plan.root?.node;
    while let plan::NodeKind::Loop { body, .. } = plan[node].shape {
        (node, loops) = (body, loops + 1);
    }
    matches!(plan[node].shape, plan::NodeKind::Run { .. }).then_some(loops)
}

/// A move's loops and the run inside them, if that is all it is.
fn axes_of(job: &KernelMove) -> Option<(Vec<Axis>, u64)> {
    // This runs at every launch of several items, so rule out non-permutations before building a nest.
    let mut sides = job.sides().into_iter().flatten();
    let loops = sides.try_fold(0, |most, items| Some(strided_loops(items)?.max(most)))?;
    if loops < 2 || job.bytes() < LEAST_ELEMENTS || job.operation.is_mixed() {
        return None;
    }
    with_room_for(2 * loops, || {
        let strides =
            |side: usize| job.sides()[side].and_then(|items| items.program.plan.strides(items.copies()?));
        let nest = match job.operation {
            Operation::Cast(cast) => cast_nest(strides(0)?, strides(1)?, cast),
            _ => job.problem.nest(Reordering { can_transpose: |_| false, cpu: None }),
        }?;
        let (axes, body) = nest.axes();
        body.run_action().map(|_| (axes, body.size))
    })
}

impl Edge {
    pub fn count(&self) -> u64 {
        self.axes.iter().map(|axis| axis.count).product()
    }

    pub fn tiles(&self) -> u64 {
        self.count().div_ceil(self.tile)
    }

    /// Chooses a tile of at most `most` trips, which is a power of two. A full tile gives the cheapest code, so a
    /// shorter one must waste much less.
    fn fit(&mut self, most: u64, element: u64) {
        let (count, tiles) = (self.count(), self.count().div_ceil(most));
        // Neighbouring tiles should not share a sector.
        let step = if tiles > 1 { SECTOR >> element.trailing_zeros() } else { self.group };
        let shorter = count.div_ceil(tiles).next_multiple_of(step).min(most);
        self.tile = if 8 * count >= 7 * tiles * most { most } else { shorter };
    }
}

impl Tiling {
    /// `None` unless the two sides are dense along different axes.
    pub fn of(job: &KernelMove, variant: Variant) -> Option<Self> {
        let (axes, element) = axes_of(job)?;
        let (elements, units) = ([element, job.operation.written_len(element)], variant.units.map(u64::from));
        // Longer elements waste little of a sector without tiles.
        if elements[0].max(elements[1]) > SECTOR || job.bytes() / element < LEAST_ELEMENTS {
            return None;
        }
        let mut tiling = Self::with_edges(axes, elements)?;
        for (side, element) in elements.into_iter().enumerate() {
            let is_narrow = element < WORD && u64::from(variant.widths[side]) == element;
            if variant.are_words_aligned && is_narrow && tiling.has_whole_words(side) {
                tiling.edges[side].group = WORD / element;
            }
        }
        let room_on = |side: usize| {
            let access = (units[side] * tiling.edges[side].group).min(WORD);
            u64::from(THREADS) * u64::from(job.tuning.words) * access / elements[side]
        };
        let (room, aspect) = (1 << room_on(0).min(room_on(1)).ilog2(), job.tuning.aspect.into());
        tiling.choose_tile(room, aspect);
        // Arithmetic takes registers, and so does finding each place in an uneven tile.
        let is_even = tiling.edges.iter().all(|edge| (edge.tile * element / units[0]).is_power_of_two());
        if !is_even || job.operation != Operation::Replace {
            tiling.choose_tile(room / 2, aspect);
        }
        let fits =
            tiling.edges.iter().all(|edge| edge.count() + edge.tile < NARROW) && tiling.blocks() < NARROW;
        fits.then_some(tiling)
    }

    pub fn blocks(&self) -> u64 {
        self.edges.iter().map(Edge::tiles).chain(self.outer.iter().map(|axis| axis.count)).product()
    }

    /// Each edge takes its side's densest axes, until it is long or the other edge has the next. The shorter goes first.
    fn with_edges(axes: Vec<Axis>, elements: [u64; 2]) -> Option<Self> {
        let mut orders = [0, 1].map(|side| {
            let mut order: Vec<_> = (0..axes.len()).collect();
            order.sort_by_key(|&axis| stride(&axes[axis], side).unsigned_abs());
            order.into_iter().peekable()
        });
        let mut edges = [(); 2].map(|()| Edge { axes: Vec::new(), tile: 1, group: 1 });
        let mut is_taken = vec![false; axes.len()];
        loop {
            let mut can_grow = |&side: &usize| {
                edges[side].count() < LONG_EDGE && orders[side].peek().is_some_and(|&axis| !is_taken[axis])
            };
            let Some(side) = (0..2).filter(&mut can_grow).min_by_key(|&side| edges[side].count()) else {
                break;
            };
            let axis = orders[side].next()?;
            is_taken[axis] = true;
            edges[side].axes.push(axes[axis]);
        }
        let is_dense = |side: usize| {
            edges[side].axes.first().is_some_and(|it| stride(it, side).unsigned_abs() <= SECTOR)
        };
        let outer = orders[0].clone().filter(|&axis| !is_taken[axis]).map(|axis| axes[axis]).collect();
        let is_worthwhile = is_dense(0) && is_dense(1) && edges[0].count() * edges[1].count() >= LEAST_MATRIX;
        is_worthwhile.then_some(Self { elements, edges, outer })
    }

    /// Whether one side is made of aligned words, each within one dense stretch of its edge.
    fn has_whole_words(&self, side: usize) -> bool {
        let own = merged(&self.edges[side].axes, side);
        let others = self.edges[1 - side].axes.iter().chain(&self.outer).map(|axis| stride(axis, side));
        let (count, step) = own[0];
        step == self.elements[side] as i64
            && (count * self.elements[side]).is_multiple_of(WORD)
            && own[1..].iter().map(|&(_, step)| step).chain(others).all(|step| step % WORD as i64 == 0)
    }

    /// A tile has at most `room` elements, and with an `aspect` of 0 is as square as the edges allow.
    fn choose_tile(&mut self, room: u64, aspect: i32) {
        let longer = usize::from(self.edges[1].count() >= self.edges[0].count());
        // A block takes several small matrices.
        while self.edges[0].count() * self.edges[1].count() < room && !self.outer.is_empty() {
            self.edges[longer].axes.push(self.outer.remove(0));
        }
        let shorter = 1 - longer;
        let doublings =
            room.ilog2().div_ceil(2).saturating_add_signed(if shorter == 0 { aspect } else { -aspect });
        let most = (1 << doublings).max(self.edges[shorter].group).min(room / self.edges[longer].group);
        self.edges[shorter].fit(most, self.elements[shorter]);
        self.edges[longer].fit(1 << (room / self.edges[shorter].tile).ilog2(), self.elements[longer]);
    }
}
