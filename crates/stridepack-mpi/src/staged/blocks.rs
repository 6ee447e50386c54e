//! The staging buffer that replaces one buffer of a collective, and the arguments that describe it to the host.

use smallvec::SmallVec;
use stridepack_host::{Handle, List};

use super::allgatherv::{self, Workaround};
use crate::buffers::{StagingBuffer, TypedBuffer};
use crate::described::{
    Arguments, Blocks, BufferUse, Collective, CollectiveBuffer, Declined, Form, Pattern, Side, decline,
};
use crate::profile::Reason;
use crate::types::{Guard, OwnedType};

/// The alignment of each block of a `w` form in a staging buffer. It is enough for any element.
const BLOCK_ALIGNMENT: usize = 16;
/// From this size on, guarding each item costs little beside copying it.
const LARGE_ITEM: i64 = 1024;

pub struct StagedBlocks<'a> {
    pub staging: StagingBuffer<'a>,
    arguments: Arguments,
    /// What `arguments` points to.
    _arrays: SmallVec<[List; 2]>,
    _whole_block: Option<OwnedType>,
}

impl<'a> StagedBlocks<'a> {
    /// Allocates a staging buffer for `side`, if that is safe and faster. The caller does the packing.
    pub fn new(
        collective: &Collective,
        side: &Side,
        mut blocks: Blocks<'a>,
        usage: &BufferUse,
    ) -> Result<Self, Declined> {
        let host = usage.host;
        if host.quirks.unsafe_collectives.is_some() {
            return Err(decline(&blocks.items, Reason::Component));
        }
        let workaround = workaround(collective, side, &blocks.items, usage);
        if workaround == Workaround::Pass {
            return Err(decline(&blocks.items, Reason::Algorithm));
        }
        let (placement, _) = usage.approve(&mut blocks.items)?;
        let refuse = |reason| decline(&blocks.items, reason);
        let has_single_item = side.counts().any(|count| count == 1);
        let dense_type = |items: &'_ TypedBuffer| {
            let guard = match host.quirks.overruns_receives && usage.transfer.is_written {
                false => Guard::None,
                true if has_single_item || items.layout.sizes.size >= LARGE_ITEM => Guard::EachItem,
                true => Guard::SeveralItems,
            };
            items.layout.dense_type(guard).map(|dense_type| (dense_type.handle, dense_type.levels))
        };
        let dense_types: Option<SmallVec<[_; 2]>> = blocks.items.iter().map(dense_type).collect();
        let dense_types = dense_types.ok_or_else(|| refuse(Reason::NoDenseType))?;
        let whole_block = match (workaround, dense_types[0]) {
            (Workaround::OneItemOf(count), (dense_type, levels)) => Some(
                OwnedType::repeat(host, count, dense_type, levels)
                    .ok_or_else(|| refuse(Reason::NoDenseType))?,
            ),
            _ => None,
        };
        let offsets = offsets(side, &blocks).ok_or_else(|| refuse(Reason::NoRoom))?;
        let placed = blocks
            .items
            .iter()
            .zip(&blocks.indices)
            .map(|(items, indices)| (items.clone(), offsets[indices.start]));
        let staging =
            StagingBuffer::new(host, offsets[side.blocks], placement, placed).ok_or(Declined::Passed)?;
        staging.note_converted();

        let mut arguments =
            Arguments { address: staging.address(), datatype: dense_types[0].0, ..*side.buffer };
        let mut arrays = SmallVec::new();
        let mut keep = |mut list: List| {
            let address = list.address();
            arrays.push(list);
            address
        };
        let displacements = |unit: usize| {
            List::new(
                side.buffer.has_wide_displacements,
                offsets[..side.blocks].iter().map(|offset| (offset / unit) as i64),
            )
        };
        match (side.buffer.form, &whole_block) {
            (Form::Even, _) => {}
            (Form::Varying, None) => {
                arguments.displacements = keep(displacements(blocks.items[0].layout.sizes.size as usize))
            }
            (Form::Varying, Some(whole_block)) => {
                arguments.datatype = whole_block.handle;
                arguments.counts = keep(List::new(side.buffer.has_wide_counts, side.counts().map(|_| 1)));
                arguments.displacements = keep(displacements(blocks.items[0].len));
            }
            (Form::Typed, _) => {
                let mut datatypes: Vec<_> =
                    side.datatypes.iter().map(|handle| Handle(handle as usize)).collect();
                blocks
                    .indices
                    .iter()
                    .zip(&dense_types)
                    .for_each(|(block, dense_type)| datatypes[block.start] = dense_type.0);
                arguments.datatypes = keep(host.list_of(datatypes));
                arguments.displacements = keep(displacements(1));
            }
        }
        Ok(Self { staging, arguments, _arrays: arrays, _whole_block: whole_block })
    }

    pub fn buffer(&self) -> CollectiveBuffer<'_> {
        // SAFETY: each block that the call touches has a dense type and lies at its offset in the staging buffer.
        unsafe { CollectiveBuffer::new(self.arguments) }
    }
}

fn workaround(collective: &Collective, side: &Side, items: &[TypedBuffer], usage: &BufferUse) -> Workaround {
    let (quirks, sent, received) = (&usage.host.quirks, &collective.sent.buffer, &collective.received.buffer);
    let has_unequal_counts =
        received.form == Form::Even && !collective.is_in_place && sent.count != received.count;
    match (collective.pattern, side.buffer.form, quirks.allgatherv_piece) {
        (Pattern::Allgather, Form::Varying, Some(piece)) => allgatherv::workaround(piece, items, side.blocks),
        (Pattern::Allgather, ..) if quirks.allgather_needs_equal_counts && has_unequal_counts => {
            Workaround::Pass
        }
        _ => Workaround::SameCounts,
    }
}

/// Where each block starts in the staging buffer, and then where the last ends. `None` if that overflows.
fn offsets(side: &Side, blocks: &Blocks) -> Option<SmallVec<[usize; 9]>> {
    let (mut offsets, item_size) =
        (SmallVec::from_elem(0usize, 1), blocks.items[0].layout.sizes.size as usize);
    for (block, count) in side.counts().enumerate() {
        let len = match side.buffer.form {
            Form::Typed => blocks.len_of(block).next_multiple_of(BLOCK_ALIGNMENT),
            _ => item_size.checked_mul(count as usize)?,
        };
        offsets.push(len.checked_add(offsets[block])?);
    }
    Some(offsets)
}
