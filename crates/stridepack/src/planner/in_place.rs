//! Copies between two strided arrays that share memory, a block at a time, with a buffer for one block.
//!
//! In a shift both arrays have the same strides, and the blocks go in the order of their addresses. In a flip, a transpose
//! or a rotation both are the same elements. Each block's source is then another block's target, so the blocks form
//! cycles, and one block of each cycle waits in the buffer. Long runs, and plain square transposes, need no buffer.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::rc::Rc;

use smallvec::SmallVec;

use super::staging::StagingBuffer;
use super::strided::{StridedCopy, StridedPair};
use crate::cpu::mirror_function;
use crate::element::Action;
use crate::nest::{Axes, Axis, Pointers, SOURCE, TARGET};

/// A number for each axis.
type Place = SmallVec<[u64; 4]>;

pub(crate) struct InPlace {
    pair: StridedPair,
    cuts: Vec<Cuts>,
    /// Unless it is a shift: for each axis, the target's axis that the source steps along.
    images: Option<Vec<usize>>,
    /// The bytes of a block, if each is one run and no cycle has more than two. They then need no buffer.
    whole_run: Option<u64>,
    /// The cached copies for each shape of block. Blocks have at most two lengths along each axis.
    blocks: RefCell<Vec<(Place, Rc<BlockCopies>)>>,
}

struct BlockCopies {
    to_buffer: StridedCopy,
    from_buffer: StridedCopy,
    direct: StridedCopy,
}

/// An axis, cut alike from both ends so that a flip maps its pieces onto one another.
#[derive(Clone, Copy)]
struct Cuts {
    count: u64,
    side: u64,
    /// The pieces of that side at each end. What is left between them, if anything, is one more.
    pairs: u64,
}

impl Cuts {
    fn new(count: u64, side: u64) -> Self {
        Self { count, side, pairs: count / (2 * side) }
    }

    fn middle(self) -> u64 {
        self.count - 2 * self.pairs * self.side
    }

    fn pieces(self) -> u64 {
        2 * self.pairs + u64::from(self.middle() > 0)
    }

    /// Where a piece starts, and its length.
    fn piece(self, index: u64) -> (u64, u64) {
        match self.pieces() - index {
            from_end if from_end <= self.pairs => (self.count - from_end * self.side, self.side),
            _ => (index * self.side, if index < self.pairs { self.side } else { self.middle() }),
        }
    }
}

impl InPlace {
    /// `None` unless the strides are those of a shift, or are the same but for their order and signs.
    pub fn new(pair: &StridedPair) -> Option<Self> {
        let axes = &pair.axes.list;
        let image =
            |axis: &Axis| axes.iter().position(|it| (it.to, it.count) == (axis.from.abs(), axis.count));
        let images: Vec<_> = axes.iter().map(image).collect::<Option<_>>()?;
        if !(0..axes.len()).all(|axis| images.contains(&axis)) {
            return None;
        }

        let (element, machine) = (pair.element, pair.settings.machine);
        let run = axes
            .first()
            .filter(|densest| [densest.from, densest.to] == [element as i64; 2])
            .map_or(1, |it| it.count);
        let is_shift = axes.iter().all(|axis| axis.from == axis.to);
        let is_swap = (0..axes.len()).all(|axis| {
            images[images[axis]] == axis && axes[axis].from.signum() == axes[images[axis]].from.signum()
        });
        let has_long_runs = run * element >= machine.least_run_in_place || axes.len() == usize::from(run > 1);
        let whole_run = ((is_shift || is_swap) && has_long_runs).then_some(run * element);

        // A block takes the densest axes first. Those that change places have one length, and are cut alike.
        let mut room = if whole_run.is_some() { run } else { machine.block_in_place / element };
        let mut sides = vec![0; axes.len()];
        for first in 0..axes.len() {
            if sides[first] == 0 {
                let cycle =
                    std::iter::successors(Some(first), |&axis| Some(images[axis]).filter(|&it| it != first));
                let rank = cycle.clone().count() as u32;
                let longest = ((room as f64).powf(1.0 / f64::from(rank)) + 1e-6) as u64;
                // Whole vectors suit the kernels best.
                let side = if longest >= axes[first].count {
                    axes[first].count
                } else {
                    1 << longest.max(1).ilog2()
                };
                room = if side < axes[first].count { 1 } else { room / side.pow(rank) };
                cycle.for_each(|axis| sides[axis] = side);
            }
        }
        Some(Self {
            cuts: axes.iter().zip(sides).map(|(axis, side)| Cuts::new(axis.count, side)).collect(),
            images: (!is_shift).then_some(images),
            whole_run,
            pair: pair.clone(),
            blocks: RefCell::default(),
        })
    }

    /// Returns false, having written nothing, if the two do not lie so that they can be copied in place, or if there is
    /// no memory for the buffer.
    ///
    /// # Safety
    /// Both arrays are valid from their first elements.
    pub unsafe fn run(&self, first_elements: Pointers) -> bool {
        let StridedPair { ref axes, element, settings } = self.pair;
        let pointers = first_elements.offset(axes.start[SOURCE], axes.start[TARGET]);
        let distance = pointers.to.addr().wrapping_sub(pointers.from.addr()) as i64;
        if self.images.is_some() && distance != axes.reach(SOURCE, element).start {
            return false;
        }
        if let [densest, rows, batch @ ..] = &axes.list[..]
            && [densest.from, densest.to, rows.from] == [rows.to, element as i64, element as i64]
            && batch.iter().all(|axis| axis.from == axis.to)
            && let Some(mirror) = mirror_function(element, settings.isa)
        {
            each_place(&batch.iter().map(|axis| axis.count).collect::<Place>(), false, |place| {
                let offset: i64 = batch.iter().zip(place).map(|(axis, &index)| axis.to * index as i64).sum();
                // SAFETY: this is one of the caller's matrices.
                unsafe { mirror(pointers.offset(0, offset).to, rows.count as usize, rows.to as isize) }
            });
            return true;
        }
        let pieces: Place = self.cuts.iter().map(|it| it.pieces()).collect();
        if let Some(len) = self.whole_run {
            each_place(&pieces, distance > 0, |block| {
                let Pointers { from, to } = self.start_of(block, pointers);
                // SAFETY: these are runs of the caller's arrays. Outside a shift they are the same run, or lie apart.
                unsafe {
                    if self.images.is_none() {
                        std::ptr::copy(from, to, len as usize);
                    } else if from > to.cast_const() {
                        std::ptr::swap_nonoverlapping(
                            from.cast_mut().cast::<MaybeUninit<u8>>(),
                            to.cast(),
                            len as usize,
                        );
                    }
                }
            });
            return true;
        }
        let largest = self.cuts.iter().fold(element, |size, cuts| size * cuts.side.max(cuts.middle()));
        let mut buffer = StagingBuffer::new(largest as usize);
        if buffer.is_empty() {
            return false;
        }
        let buffer = buffer.as_mut_ptr();
        // SAFETY: the buffer holds any block. A shift's block overwrites only the sources of those that have gone before.
        each_place(&pieces, distance > 0, |block| unsafe { self.move_cycle(block, pointers, buffer.cast()) });
        true
    }

    /// The block whose target is this one's source. In a shift each block is a cycle by itself.
    fn next(&self, block: &Place) -> Place {
        let mut next = block.clone();
        for (axis, &image) in self.images.iter().flatten().enumerate() {
            let is_flipped = self.pair.axes.list[axis].from < 0;
            next[image] = if is_flipped { self.cuts[axis].pieces() - 1 - block[axis] } else { block[axis] };
        }
        next
    }

    /// Moves the cycle of blocks that `first` lies on, unless another of them comes before it.
    unsafe fn move_cycle(&self, first: &Place, pointers: Pointers, buffer: *mut u8) {
        let others = || {
            std::iter::successors(Some(self.next(first)), |it| Some(self.next(it)))
                .take_while(|it| it != first)
        };
        if others().any(|other| other < *first) {
            return;
        }
        let (copies, place) = self.block(first, pointers);
        // SAFETY: each block's target has been read by the time that it is written, and lies apart from its own source.
        unsafe {
            copies.to_buffer.run(Pointers { to: buffer, ..place });
            for other in others() {
                let (copies, place) = self.block(&other, pointers);
                copies.direct.run(place);
            }
            copies.from_buffer.run(Pointers { from: buffer, ..place });
        }
    }

    /// The copies that move a block, and where it starts.
    fn block(&self, block: &Place, pointers: Pointers) -> (Rc<BlockCopies>, Pointers) {
        let lengths: Place = self.cuts.iter().zip(block).map(|(cuts, &index)| cuts.piece(index).1).collect();
        let mut known = self.blocks.borrow_mut();
        let index = known.iter().position(|(its, _)| *its == lengths).unwrap_or_else(|| {
            known.push((lengths.clone(), Rc::new(self.copies(&lengths))));
            known.len() - 1
        });
        (known[index].1.clone(), self.start_of(block, pointers))
    }

    #[inline]
    fn start_of(&self, block: &Place, pointers: Pointers) -> Pointers {
        let starts = self.cuts.iter().zip(block).map(|(cuts, &index)| cuts.piece(index).0 as i64);
        self.pair
            .axes
            .list
            .iter()
            .zip(starts)
            .fold(pointers, |at, (axis, start)| at.offset(axis.from * start, axis.to * start))
    }

    #[cold]
    fn copies(&self, lengths: &[u64]) -> BlockCopies {
        let copy = |with_buffer: fn(Axis, i64) -> Axis| {
            let mut dense = self.pair.element;
            let axes = self.pair.axes.list.iter().zip(lengths).map(|(axis, &count)| {
                dense *= count;
                with_buffer(Axis { count, ..*axis }, (dense / count) as i64)
            });
            StridedCopy::new(&StridedPair { axes: Axes::new(axes.collect()), ..self.pair }, Action::Copy)
        };
        BlockCopies {
            to_buffer: copy(|axis, to| Axis { to, ..axis }),
            from_buffer: copy(|axis, from| Axis { from, ..axis }),
            direct: copy(|axis, _| axis),
        }
    }
}

/// Visits every place among these counts, the first fastest.
pub(super) fn each_place(counts: &[u64], is_backwards: bool, mut visit: impl FnMut(&Place)) {
    let ends = |axis: usize| if is_backwards { [counts[axis] - 1, 0] } else { [0, counts[axis] - 1] };
    let mut place: Place = (0..counts.len()).map(|axis| ends(axis)[0]).collect();
    loop {
        visit(&place);
        let Some(axis) = (0..counts.len()).find(|&axis| place[axis] != ends(axis)[1]) else { return };
        (0..axis).for_each(|faster| place[faster] = ends(faster)[0]);
        place[axis] = if is_backwards { place[axis] - 1 } else { place[axis] + 1 };
    }
}
