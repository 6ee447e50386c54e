//! The send or receive buffer of a collective, and the staging buffer that replaces it.

use smallvec::SmallVec;

use super::group::{Blocks, Pattern};
use super::quirks::{HostQuirk, Workaround};
use crate::arguments::{Address, Buffer, Handle, List, Numbers};
use crate::buffers::{StagingBuffer, TypedBuffer};
use crate::convert::eligibility::{BufferUse, Declined, decline};
use crate::host::{Family, Host, fast_path};
use crate::profile::Reason;
use crate::types::{self, OwnedType};

/// The alignment of each block of a `w` form in a staging buffer. It is enough for any element.
const BLOCK_ALIGNMENT: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Even {
        count: i64,
    },
    /// The `v` forms: displacements count items.
    Varying {
        counts: Numbers,
    },
    /// The `w` forms: displacements count bytes.
    Typed {
        counts: Numbers,
    },
}

impl Form {
    pub const COUNT: usize = 3;

    #[inline(always)]
    pub fn number(self) -> usize {
        match self {
            Self::Even { .. } => 0,
            Self::Varying { .. } => 1,
            Self::Typed { .. } => 2,
        }
    }
}

/// The arguments that describe one buffer of a collective. Converting rewrites them, except that the counts change only
/// for a [`HostQuirk`].
#[derive(Clone, Copy)]
pub struct CollectiveBuffer {
    pub address: Address,
    pub displacements: Numbers,
    pub datatype: Handle,
    pub datatypes: Address,
    pub(super) form: Form,
}

/// A staging buffer, with the arrays that describe it to the host.
pub struct StagedBlocks {
    pub staging: StagingBuffer,
    displacements: List,
    datatypes: List,
    /// For [`Workaround::OneItemOf`]: the new counts, and the type of the one item.
    _regrouped: Option<(List, OwnedType)>,
}

/// The blocks of a buffer that hold data, and their places in its staging buffer.
#[derive(Default)]
struct PlacedBlocks {
    items: SmallVec<[TypedBuffer; 2]>,
    /// For each of `items`: its offset in the staging buffer, and the index of its first block.
    places: SmallVec<[(usize, usize); 2]>,
    /// The size of the whole staging buffer.
    len: usize,
}

impl PlacedBlocks {
    fn push(&mut self, items: TypedBuffer, offset: usize, block: usize) {
        self.items.push(items);
        self.places.push((offset, block));
    }
}

impl CollectiveBuffer {
    #[inline(always)]
    pub fn even(address: Address, count: impl Into<i64>, datatype: Handle) -> Self {
        let (displacements, form) = (Numbers::of::<i32>(Address::NULL), Form::Even { count: count.into() });
        Self { address, displacements, datatype, datatypes: Address::NULL, form }
    }

    #[inline(always)]
    pub fn varying(address: Address, counts: Numbers, displacements: Numbers, datatype: Handle) -> Self {
        Self { address, displacements, datatype, datatypes: Address::NULL, form: Form::Varying { counts } }
    }

    #[inline(always)]
    pub fn typed(address: Address, counts: Numbers, displacements: Numbers, datatypes: Address) -> Self {
        Self { address, displacements, datatype: Handle::default(), datatypes, form: Form::Typed { counts } }
    }

    /// Whether it is known, without asking the host anything, that there is nothing to gain.
    #[inline(always)]
    pub fn passes(&self) -> bool {
        match self.form {
            Form::Typed { .. } => fast_path::passes_everything(),
            _ => fast_path::passes(self.datatype),
        }
    }

    /// The array of counts of a `v` or `w` form.
    #[inline(always)]
    pub fn counts(&self) -> Address {
        match self.form {
            Form::Even { .. } => Address::NULL,
            Form::Varying { counts } | Form::Typed { counts } => counts.start,
        }
    }

    /// The quirks of this host that affect the send buffer and the receive buffer of a call.
    pub fn quirks(host: &Host, pattern: Pattern, send: &Self, receive: &Self) -> [Option<HostQuirk>; 2] {
        match (pattern, send.form, receive.form) {
            (Pattern::Allgather, _, Form::Varying { .. }) if host.family != Family::OpenMpi => {
                [None, Some(HostQuirk::PiecesByExtent)]
            }
            (Pattern::Allgather, Form::Even { count: sent }, Form::Even { count: received })
                if host.family == Family::Intel
                    && sent != received
                    && send.address.number() != host.abi.in_place =>
            {
                [Some(HostQuirk::UnequalCounts); 2]
            }
            _ => [None; 2],
        }
    }

    /// Allocates a staging buffer if converting is safe and faster, and rewrites these arguments to describe it. The
    /// caller does the packing.
    ///
    /// # Safety
    /// The arguments are as MPI requires for these `blocks`, and the call has not yet reached the host.
    pub unsafe fn stage(
        &mut self,
        blocks: &Blocks,
        usage: BufferUse,
        quirk: Option<HostQuirk>,
    ) -> Result<StagedBlocks, Declined> {
        // SAFETY: guaranteed by the caller.
        let mut placed = unsafe {
            match self.form {
                _ if blocks.count == 0 || self.passes() => return Err(Declined::Passed),
                Form::Even { count } => self.place_even(blocks, count, usage)?,
                Form::Varying { counts } | Form::Typed { counts }
                    if counts.is_null() || self.displacements.is_null() =>
                {
                    return Err(Declined::Passed);
                }
                Form::Varying { counts } => self.place_varying(blocks, counts, usage)?,
                Form::Typed { counts } => self.place_typed(blocks, counts, usage)?,
            }
        };
        if placed.items.is_empty() || usage.host.unsafe_collectives.is_some() {
            return Err(decline(&placed.items, Reason::Component));
        }
        let workaround =
            quirk.map_or(Workaround::SameCounts, |quirk| quirk.workaround(&placed.items, blocks.count));
        if workaround == Workaround::Pass {
            return Err(decline(&placed.items, Reason::Algorithm));
        }
        // SAFETY: guaranteed by the caller.
        let (placement, _) = unsafe { usage.approve(&mut placed.items) }?;
        let refuse = |reason| decline(&placed.items, reason);
        let dense_types: Option<SmallVec<[&OwnedType; 2]>> =
            placed.items.iter().map(|items| items.layout.dense_type()).collect();
        let dense_types = dense_types.ok_or_else(|| refuse(Reason::NoDenseType))?;
        let whole_block = match workaround {
            Workaround::OneItemOf(count) => {
                let block =
                    OwnedType::repeat(usage.host, count, dense_types[0].handle, dense_types[0].levels);
                Some(block.ok_or_else(|| refuse(Reason::NoDenseType))?)
            }
            _ => None,
        };
        let mut staging =
            StagingBuffer::new(usage.host, placed.len, placement).ok_or_else(|| refuse(Reason::NoRoom))?;
        placed.items.iter().zip(&placed.places).for_each(|(&items, &(offset, _))| staging.add(items, offset));
        // SAFETY: guaranteed by the caller.
        unsafe {
            if !staging.is_usable() {
                return Err(refuse(Reason::GpuFailed));
            }
            placed.items.iter().for_each(TypedBuffer::note_converted);
            Ok(match whole_block {
                Some(item) => self.describe_as_one_item_each(staging, blocks.count, item),
                None => self.describe(usage.host, staging, blocks.count, &placed, &dense_types),
            })
        }
    }

    fn place_even(&self, blocks: &Blocks, count: i64, usage: BufferUse) -> Result<PlacedBlocks, Declined> {
        let total = count.checked_mul(blocks.count as i64).ok_or(Declined::Passed)?;
        let all = usage.items(Buffer::new(self.address, total, self.datatype), total)?;
        let (count, len, mut placed) = (
            count as usize,
            all.len / blocks.count,
            PlacedBlocks { len: all.len, ..PlacedBlocks::default() },
        );
        // Each range of blocks between two idle ones is packed in one call.
        let starts = std::iter::once(0).chain(blocks.idle.iter().map(|idle| idle + 1));
        let stretches = starts.zip(blocks.idle.iter().copied().chain([blocks.count]));
        for (start, end) in stretches.filter(|(start, end)| start < end) {
            placed.push(all.part((start * count) as i64, (end - start) * count), start * len, start);
        }
        Ok(placed)
    }

    /// # Safety
    /// The counts and the displacements have an entry for each block.
    unsafe fn place_varying(
        &self,
        blocks: &Blocks,
        counts: Numbers,
        usage: BufferUse,
    ) -> Result<PlacedBlocks, Declined> {
        // SAFETY: guaranteed by the caller.
        let counts = (0..blocks.count).map(|block| unsafe { counts.get(block) });
        let add = |(most, total): (i64, i64), count| {
            (count >= 0).then(|| (most.max(count), total.saturating_add(count)))
        };
        let (most, total) = counts.clone().try_fold((0, 0), add).ok_or(Declined::Passed)?;
        let (largest, mut placed) =
            (usage.items(Buffer::new(self.address, most, self.datatype), total)?, PlacedBlocks::default());
        for (block, count) in counts.enumerate().filter(|&(_, count)| count > 0) {
            // SAFETY: guaranteed by the caller.
            let items = largest.part(unsafe { self.displacements.get(block) }, count as usize);
            if blocks.idle.binary_search(&block).is_err() {
                placed.push(items, placed.len, block);
            }
            placed.len = placed.len.checked_add(items.len).ok_or(Declined::Passed)?;
        }
        Ok(placed)
    }

    /// Places the blocks of a `w` form. They share one base address, so either all are converted or none.
    ///
    /// # Safety
    /// The counts, the displacements and any datatypes have an entry for each block.
    unsafe fn place_typed(
        &self,
        blocks: &Blocks,
        counts: Numbers,
        usage: BufferUse,
    ) -> Result<PlacedBlocks, Declined> {
        let host = usage.host;
        let datatypes =
            Some(host.handles(self.datatypes)).filter(|list| !list.is_null()).ok_or(Declined::Passed)?;
        // SAFETY: guaranteed by the caller.
        let buffer = |block| unsafe {
            Buffer::new(
                self.address.offset(self.displacements.get(block)),
                counts.get(block),
                datatypes.handle(block),
            )
        };
        let active = (0..blocks.count).filter(|block| blocks.idle.binary_search(block).is_err());
        let used = active.map(|block| (block, buffer(block))).filter(|(_, buffer)| buffer.count != 0);
        let buffers = || used.clone().map(|(_, buffer)| buffer);
        if buffers().all(|buffer| fast_path::passes(buffer.datatype))
            || buffers().any(|buffer| buffer.count < 0 || host.key(buffer.datatype) == 0)
        {
            return Err(Declined::Passed);
        }
        let is_unread = |buffer: &Buffer| {
            !fast_path::passes(buffer.datatype) && types::find(host, buffer.datatype).is_none()
        };
        let wanted = usage
            .is_worth_reading(buffers().filter(is_unread).map(|buffer| (buffer.datatype, buffer.count)))?;
        let (mut placed, mut is_complete) = (PlacedBlocks::default(), true);
        for (block, buffer) in used.clone() {
            let items = match types::find(host, buffer.datatype) {
                Some(layout) => usage.check(TypedBuffer::new(layout, buffer, usage.role)),
                None => usage.read(buffer, wanted),
            };
            match items {
                Ok(items) => {
                    placed.push(items, placed.len, block);
                    let len = items.len.next_multiple_of(BLOCK_ALIGNMENT);
                    placed.len = placed.len.checked_add(len).ok_or(Declined::Passed)?;
                }
                Err(Declined::Passed | Declined::AlwaysPassed) => is_complete = false,
                Err(failed) => return Err(failed),
            }
        }
        if is_complete { Ok(placed) } else { Err(decline(&placed.items, Reason::OtherBlocks)) }
    }

    /// Rewrites the arguments of a `v` form with equal counts, so that each block is one `item`.
    fn describe_as_one_item_each(
        &mut self,
        staging: StagingBuffer,
        blocks: usize,
        item: OwnedType,
    ) -> StagedBlocks {
        let wide = self.displacements.wide;
        let mut counts = List::new(wide, std::iter::repeat_n(1, blocks));
        let mut displacements = List::new(wide, 0..blocks as i64);
        (self.address, self.datatype) = (staging.address(), item.handle);
        (self.form, self.displacements) =
            (Form::Varying { counts: counts.numbers() }, displacements.numbers());
        StagedBlocks { staging, displacements, datatypes: List::default(), _regrouped: Some((counts, item)) }
    }

    /// # Safety
    /// The arrays of this buffer's form have an entry for each of the `blocks`.
    unsafe fn describe(
        &mut self,
        host: &Host,
        staging: StagingBuffer,
        blocks: usize,
        placed: &PlacedBlocks,
        dense_types: &[&OwnedType],
    ) -> StagedBlocks {
        let mut staged = StagedBlocks {
            staging,
            displacements: List::default(),
            datatypes: List::default(),
            _regrouped: None,
        };
        (self.address, self.datatype) = (staged.staging.address(), dense_types[0].handle);
        let wide = self.displacements.wide;
        match self.form {
            Form::Even { .. } => return staged,
            Form::Varying { counts } => {
                // SAFETY: guaranteed by the caller.
                let counts = (0..blocks).map(|block| unsafe { counts.get(block) });
                let before = counts.scan(0, |total, count| Some(std::mem::replace(total, *total + count)));
                staged.displacements = List::new(wide, before);
            }
            Form::Typed { .. } => {
                staged.displacements = List::new(wide, std::iter::repeat_n(0, blocks));
                // SAFETY: guaranteed by the caller.
                unsafe { staged.datatypes.copy_from(host.handles(self.datatypes), blocks) };
                for (&(offset, block), dense_type) in placed.places.iter().zip(dense_types) {
                    staged.datatypes.set(block, dense_type.handle.0 as i64);
                    staged.displacements.set(block, offset as i64);
                }
                self.datatypes = staged.datatypes.numbers().start;
            }
        }
        self.displacements = staged.displacements.numbers();
        staged
    }
}
