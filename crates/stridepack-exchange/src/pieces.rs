//! Turns blocks into the engine's moves.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use stridepack::internal::{Action, Buffer, Move, Operand, Overlap, Packed, Side, commit_piece};
use stridepack::{Committed, Datatype, Op, Scaling};

use crate::arrays::{LocalArray, LocalArrays};
use crate::error::Result;
use crate::geometry::{Block, Flow, HAS, LocalIndices, Share, WANTS};

/// The shares of one rank with another, each with the index of its array.
pub type Dealings = [(usize, Share)];

/// What is done to each element that is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Combine(Op),
    Scale(Scaling),
}

/// The elements of a block on one side.
pub struct Piece {
    pub array: usize,
    side: usize,
    /// From the part's first element to the block's.
    offset: i64,
    pub layout: Committed,
    elements: usize,
    /// The side whose numbers it has in transit, and its size there.
    packed_as: usize,
    pub packed_bytes: usize,
}

/// Pieces that travel together, one after another.
pub type Parcel = Vec<Piece>;

/// For each axis, its stride and its indices.
type Selection = Vec<(i64, Vec<LocalIndices>)>;

/// Makes the pieces of one flow. Those that lie alike share a type, and so its compiled code.
pub struct Cutter {
    flow: Flow,
    /// By array, side and selection.
    layouts: HashMap<(usize, usize, Selection), Committed>,
}

/// The side whose number type is sent. Forwards that is the narrower. Backwards it is the target, since a move that
/// combines cannot also cast.
pub fn packed_side(array: &LocalArray, flow: Flow) -> usize {
    let is_narrower = array.sides[WANTS].element_size() < array.sides[HAS].element_size();
    if flow == Flow::Forwards && is_narrower { WANTS } else { HAS }
}

/// The type of some indices along an axis, at each of which lies an `item`.
fn along_axis(item: Datatype, (stride, patterns): &(i64, Vec<LocalIndices>)) -> stridepack::Result<Datatype> {
    let repeated = |count, step: i64, item| {
        if count == 1 { Ok(item) } else { Datatype::hvector(count, 1, step * stride, item) }
    };
    let one_pattern = |LocalIndices { runs, repeats, step }: &LocalIndices| {
        let (offsets, lengths): (Vec<_>, Vec<_>) =
            runs.iter().map(|&(start, len)| (start * stride, len)).unzip();
        let once = if offsets == [0] {
            repeated(lengths[0], 1, item.clone())?
        } else if lengths.iter().all(|&len| len == lengths[0]) {
            Datatype::hindexed_block(1, offsets, repeated(lengths[0], 1, item.clone())?)?
        } else {
            Datatype::hindexed(lengths, offsets, Datatype::resized(0, *stride, item.clone())?)?
        };
        repeated(*repeats, *step, once)
    };
    let mut types = patterns.iter().map(one_pattern).collect::<stridepack::Result<Vec<_>>>()?;
    match types.len() {
        1 => Ok(types.remove(0)),
        count => Datatype::structure(vec![1; count], vec![0; count], types),
    }
}

impl Cutter {
    pub fn new(flow: Flow) -> Self {
        Self { flow, layouts: HashMap::default() }
    }

    fn piece(
        &mut self,
        arrays: &LocalArrays,
        (array, share): &(usize, Share),
        block: &Block,
        side: usize,
    ) -> Result<Piece> {
        let (local, mut offset) = (&arrays.0[*array], 0);
        let select = |(list, &stride): (&crate::geometry::Matches, &i64)| {
            let (first, indices) = list.seen_from(side);
            offset += first * stride;
            (stride, indices)
        };
        let layout = match self.layouts.entry((
            *array,
            side,
            block.0.iter().zip(&share.strides[side]).map(select).collect(),
        )) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let element = local.sides[side].element.datatype().clone();
                let layout = place.key().2.iter().try_rfold(element, along_axis)?;
                place.insert(commit_piece(&layout, arrays.whole_bytes())?).clone()
            }
        };
        let (elements, packed_as) = (block.elements() as usize, packed_side(local, self.flow));
        let packed_bytes = elements * local.sides[packed_as].element_size() as usize;
        Ok(Piece { array: *array, side, offset, layout, elements, packed_as, packed_bytes })
    }

    /// Visits blocks of at most `most` packed bytes, or of one element. `is_own` says that both sides are this rank's.
    fn each_block(
        &mut self,
        arrays: &LocalArrays,
        dealings: &Dealings,
        (most, is_own): (usize, bool),
        mut visit: impl FnMut(&mut Self, &(usize, Share), &Block) -> Result<()>,
    ) -> Result<()> {
        for dealing @ (array, share) in dealings {
            let array = &arrays.0[*array];
            let most = (most / array.sides[packed_side(array, self.flow)].element_size() as usize)
                .min(i64::MAX as usize);
            for block in share.blocks(self.flow, is_own && array.is_in_place) {
                block
                    .cut(most as i64, &share.strides)
                    .iter()
                    .try_for_each(|block| visit(self, dealing, block))?;
            }
        }
        Ok(())
    }

    /// This rank's `side` of what travels between it and another. Both group the same pieces into parcels of at most
    /// `capacity` bytes.
    pub fn parcels(
        &mut self,
        arrays: &LocalArrays,
        dealings: &Dealings,
        side: usize,
        capacity: usize,
    ) -> Result<Vec<Parcel>> {
        let (mut parcels, mut room) = (Vec::<Parcel>::new(), 0);
        self.each_block(arrays, dealings, (capacity, false), |cutter, dealing, block| {
            let piece = cutter.piece(arrays, dealing, block, side)?;
            if piece.packed_bytes > room {
                parcels.push(Parcel::new());
                room = capacity;
            }
            room -= piece.packed_bytes;
            parcels.last_mut().expect("there was room in it").push(piece);
            Ok(())
        })?;
        Ok(parcels)
    }

    /// The source and the target of each copy, which has at most `most` packed bytes.
    pub fn copies(
        &mut self,
        arrays: &LocalArrays,
        dealings: &Dealings,
        most: usize,
        is_own: bool,
    ) -> Result<Vec<[Piece; 2]>> {
        let (mut copies, [from, to]) = (Vec::new(), self.flow.sides());
        self.each_block(arrays, dealings, (most, is_own), |cutter, dealing, block| {
            copies.push([
                cutter.piece(arrays, dealing, block, from)?,
                cutter.piece(arrays, dealing, block, to)?,
            ]);
            Ok(())
        })?;
        Ok(copies)
    }
}

impl Piece {
    /// Its origin in this rank's own array.
    #[inline]
    pub fn origin(&self, arrays: &LocalArrays) -> *mut u8 {
        arrays.0[self.array].sides[self.side].address(self.offset)
    }

    /// Its origin in an array whose first element is at `first`.
    pub fn origin_from(&self, first: *mut u8) -> *mut u8 {
        first.wrapping_offset(self.offset as isize)
    }

    #[inline(always)]
    fn items(&self, arrays: &LocalArrays, origin: *mut u8) -> Side<'_> {
        let is_swapped = arrays.0[self.array].sides[self.side].is_swapped();
        Side::Items(Operand { is_swapped, ..Operand::new(&self.layout, 1, Buffer::unbounded(origin)) })
    }

    /// Its packed data as numbers, if those differ from its own.
    #[inline(always)]
    fn other_numbers<'a>(&self, arrays: &'a LocalArrays, packed: Buffer<'a>) -> Option<Side<'a>> {
        let array = &arrays.0[self.array];
        let side =
            Some(&array.sides[self.packed_as]).filter(|_| self.packed_as != self.side && array.casts())?;
        Some(Side::Items(Operand {
            is_swapped: side.is_swapped(),
            ..Operand::new(&side.element, self.elements, packed)
        }))
    }

    /// # Safety
    /// The arrays are valid, and `packed` has room for the piece.
    #[inline]
    pub unsafe fn pack(&self, arrays: &LocalArrays, packed: *mut u8) -> Result<()> {
        let (from, packed) =
            (self.items(arrays, self.origin(arrays)), Buffer::bytes(packed, self.packed_bytes));
        // SAFETY: the piece names only elements of its array.
        unsafe {
            match self.other_numbers(arrays, packed) {
                Some(numbers) => run(from, Action::Cast, numbers),
                None => run(from, Action::COPY, Side::Packed(Packed::whole(packed))),
            }
        }
    }

    /// # Safety
    /// The arrays are valid, and `packed` holds the piece.
    #[inline]
    pub unsafe fn unpack(&self, arrays: &LocalArrays, update: Update, packed: *mut u8) -> Result<()> {
        let (to, packed) =
            (self.items(arrays, self.origin(arrays)), Buffer::bytes(packed, self.packed_bytes));
        // SAFETY: the piece names only elements of its array.
        unsafe {
            match self.other_numbers(arrays, packed) {
                Some(numbers) => run(numbers, Action::Cast, to),
                None => update.run(Side::Packed(Packed::whole(packed)), to),
            }
        }
    }

    /// Fills it from `source`, whose origin is given. If the array casts, the `update` only replaces.
    ///
    /// # Safety
    /// The arrays are valid, and so is the source.
    #[inline]
    pub unsafe fn copy_from(
        &self,
        arrays: &LocalArrays,
        update: Update,
        source: &Self,
        origin: *mut u8,
    ) -> Result<()> {
        let (from, to) = (source.items(arrays, origin), self.items(arrays, self.origin(arrays)));
        // SAFETY: each piece names only elements of its array.
        unsafe {
            if arrays.0[self.array].casts() { run(from, Action::Cast, to) } else { update.run(from, to) }
        }
    }
}

impl Update {
    pub const REPLACE: Self = Self::Combine(Op::Replace);

    /// # Safety
    /// As for [`run`].
    #[inline(always)]
    unsafe fn run(self, from: Side, to: Side) -> Result<()> {
        // SAFETY: the caller guarantees that the source is readable, the target writable, and neither used by another
        // thread.
        unsafe {
            match self {
                Self::Combine(op) => run(from, Action::Combine(op), to),
                Self::Scale(scaling) => {
                    Ok(Move::new(from, Action::Scale, to).run_scaled(scaling).map(drop)?)
                }
            }
        }
    }
}

/// # Safety
/// As for [`Move::run`]. A packed side lies apart from the other.
#[inline(always)]
unsafe fn run(from: Side, action: Action, to: Side) -> Result<()> {
    let mut job = Move::new(from, action, to);
    job.overlap = Overlap::RuledOut;
    // SAFETY: the caller guarantees that both sides are valid and that a packed one lies apart, as `RuledOut` needs.
    Ok(unsafe { job.run() }.map(drop)?)
}
