//! One buffer of a collective, and its staged stand-in.

use smallvec::SmallVec;

use super::group::{Blocks, Pattern};
use super::hazard::{Hazard, Remedy};
use crate::arguments::{Address, Buffer, Handle, List, Numbers};
use crate::buffers::{Items, Stage};
use crate::convert::admission::{Declined, Intent, decline};
use crate::host::{Family, Host, gate};
use crate::profile::Reason;
use crate::types::{self, Owned};

/// Where each block of a `w` form starts in a stage: enough for any element.
const BLOCK_ALIGNMENT: usize = 16;

#[derive(Clone, Copy)]
enum Form {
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

/// The arguments that describe one buffer. Staging changes these, and the counts only for a [`Hazard`].
#[derive(Clone, Copy)]
pub struct Side {
    pub address: Address,
    pub displacements: Numbers,
    pub datatype: Handle,
    pub datatypes: Address,
    form: Form,
}

/// A stage, with the lists that describe it.
pub struct StandIn {
    pub stage: Stage,
    displacements: List,
    datatypes: List,
    /// Where each block has become one item: the counts, and the item's type.
    _regrouped: Option<(List, Owned)>,
}

/// A buffer's items, and where they go in a stage.
#[derive(Default)]
struct Placed {
    items: SmallVec<[Items; 2]>,
    /// For each of `items`: its offset in the stage, and its first block.
    places: SmallVec<[(usize, usize); 2]>,
    /// Of the whole stage.
    len: usize,
}

impl Placed {
    fn push(&mut self, items: Items, offset: usize, block: usize) {
        self.items.push(items);
        self.places.push((offset, block));
    }
}

impl Side {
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
            Form::Typed { .. } => gate::is_open(),
            _ => gate::passes(self.datatype),
        }
    }

    /// The list of a `v` or `w` form.
    #[inline(always)]
    pub fn counts(&self) -> Address {
        match self.form {
            Form::Even { .. } => Address::NULL,
            Form::Varying { counts } | Form::Typed { counts } => counts.start,
        }
    }

    /// Those of the two sides of a call.
    pub fn hazards(host: &Host, pattern: Pattern, send: &Self, receive: &Self) -> [Option<Hazard>; 2] {
        match (pattern, send.form, receive.form) {
            (Pattern::Allgather, _, Form::Varying { .. }) if host.family != Family::OpenMpi => {
                [None, Some(Hazard::PiecesByExtent)]
            }
            (Pattern::Allgather, Form::Even { count: sent }, Form::Even { count: received })
                if host.family == Family::Intel
                    && sent != received
                    && send.address.number() != host.abi.in_place =>
            {
                [Some(Hazard::UnlikeCounts); 2]
            }
            _ => [None; 2],
        }
    }

    /// Stages the data if that is safe and gains, and then describes the stage instead. Packs nothing.
    ///
    /// # Safety
    /// The arguments are as MPI requires for these `blocks`, and the call has not yet reached the host.
    pub unsafe fn stage(
        &mut self,
        blocks: &Blocks,
        intent: Intent,
        hazard: Option<Hazard>,
    ) -> Result<StandIn, Declined> {
        // SAFETY: the caller's duty.
        let mut placed = unsafe {
            match self.form {
                _ if blocks.count == 0 || self.passes() => return Err(Declined::Passed),
                Form::Even { count } => self.place_even(blocks, count, intent)?,
                Form::Varying { counts } | Form::Typed { counts }
                    if counts.is_null() || self.displacements.is_null() =>
                {
                    return Err(Declined::Passed);
                }
                Form::Varying { counts } => self.place_varying(blocks, counts, intent)?,
                Form::Typed { counts } => self.place_typed(blocks, counts, intent)?,
            }
        };
        if placed.items.is_empty() || intent.host.unsafe_collectives.is_some() {
            return Err(decline(&placed.items, Reason::Component));
        }
        let remedy = hazard.map_or(Remedy::SameCounts, |hazard| hazard.remedy(&placed.items, blocks.count));
        if remedy == Remedy::Pass {
            return Err(decline(&placed.items, Reason::Algorithm));
        }
        // SAFETY: the caller's duty.
        let (placement, _) = unsafe { intent.approve(&mut placed.items) }?;
        let refuse = |reason| decline(&placed.items, reason);
        let twins: Option<SmallVec<[&Owned; 2]>> =
            placed.items.iter().map(|items| items.layout.twin()).collect();
        let twins = twins.ok_or_else(|| refuse(Reason::NoTwin))?;
        let whole_block = match remedy {
            Remedy::OneItemOf(count) => {
                let block = Owned::repeat(intent.host, count, twins[0].handle, twins[0].levels);
                Some(block.ok_or_else(|| refuse(Reason::NoTwin))?)
            }
            _ => None,
        };
        let mut stage =
            Stage::new(intent.host, placed.len, placement).ok_or_else(|| refuse(Reason::NoRoom))?;
        placed.items.iter().zip(&placed.places).for_each(|(&items, &(offset, _))| stage.add(items, offset));
        // SAFETY: the caller's duty.
        unsafe {
            if !stage.is_usable() {
                return Err(refuse(Reason::GpuFailed));
            }
            placed.items.iter().for_each(Items::note_converted);
            Ok(match whole_block {
                Some(item) => self.describe_as_one_item_each(stage, blocks.count, item),
                None => self.describe(intent.host, stage, blocks.count, &placed, &twins),
            })
        }
    }

    fn place_even(&self, blocks: &Blocks, count: i64, intent: Intent) -> Result<Placed, Declined> {
        let total = count.checked_mul(blocks.count as i64).ok_or(Declined::Passed)?;
        let all = intent.items(Buffer::new(self.address, total, self.datatype), total)?;
        let (count, len, mut placed) =
            (count as usize, all.len / blocks.count, Placed { len: all.len, ..Placed::default() });
        // The stretches between idle blocks each move as one.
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
        intent: Intent,
    ) -> Result<Placed, Declined> {
        // SAFETY: the caller's duty.
        let counts = (0..blocks.count).map(|block| unsafe { counts.get(block) });
        let add = |(most, total): (i64, i64), count| {
            (count >= 0).then(|| (most.max(count), total.saturating_add(count)))
        };
        let (most, total) = counts.clone().try_fold((0, 0), add).ok_or(Declined::Passed)?;
        let (largest, mut placed) =
            (intent.items(Buffer::new(self.address, most, self.datatype), total)?, Placed::default());
        for (block, count) in counts.enumerate().filter(|&(_, count)| count > 0) {
            // SAFETY: the caller's duty.
            let items = largest.part(unsafe { self.displacements.get(block) }, count as usize);
            if blocks.idle.binary_search(&block).is_err() {
                placed.push(items, placed.len, block);
            }
            placed.len = placed.len.checked_add(items.len).ok_or(Declined::Passed)?;
        }
        Ok(placed)
    }

    /// All the blocks share one base address, so all are staged or none.
    ///
    /// # Safety
    /// The counts, the displacements and any datatypes have an entry for each block.
    unsafe fn place_typed(
        &self,
        blocks: &Blocks,
        counts: Numbers,
        intent: Intent,
    ) -> Result<Placed, Declined> {
        let host = intent.host;
        let datatypes =
            Some(host.handles(self.datatypes)).filter(|list| !list.is_null()).ok_or(Declined::Passed)?;
        // SAFETY: the caller's duty.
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
        if buffers().all(|buffer| gate::passes(buffer.datatype))
            || buffers().any(|buffer| buffer.count < 0 || host.key(buffer.datatype) == 0)
        {
            return Err(Declined::Passed);
        }
        let is_unread =
            |buffer: &Buffer| !gate::passes(buffer.datatype) && types::find(host, buffer.datatype).is_none();
        let wanted = intent
            .is_worth_reading(buffers().filter(is_unread).map(|buffer| (buffer.datatype, buffer.count)))?;
        let (mut placed, mut is_complete) = (Placed::default(), true);
        for (block, buffer) in used.clone() {
            let items = match types::find(host, buffer.datatype) {
                Some(layout) => intent.check(Items::new(layout, buffer, intent.role)),
                None => intent.read(buffer, wanted),
            };
            match items {
                Ok(items) => {
                    placed.push(items, placed.len, block);
                    let len = items.len.next_multiple_of(BLOCK_ALIGNMENT);
                    placed.len = placed.len.checked_add(len).ok_or(Declined::Passed)?;
                }
                Err(Declined::Passed | Declined::Settled) => is_complete = false,
                Err(failed) => return Err(failed),
            }
        }
        if is_complete { Ok(placed) } else { Err(decline(&placed.items, Reason::OtherBlocks)) }
    }

    /// For a `v` form whose blocks are all alike.
    fn describe_as_one_item_each(&mut self, stage: Stage, blocks: usize, item: Owned) -> StandIn {
        let wide = self.displacements.wide;
        let mut counts = List::new(wide, std::iter::repeat_n(1, blocks));
        let mut displacements = List::new(wide, 0..blocks as i64);
        (self.address, self.datatype) = (stage.address(), item.handle);
        (self.form, self.displacements) =
            (Form::Varying { counts: counts.numbers() }, displacements.numbers());
        StandIn { stage, displacements, datatypes: List::default(), _regrouped: Some((counts, item)) }
    }

    /// # Safety
    /// The lists of this side's form have an entry for each of the `blocks`.
    unsafe fn describe(
        &mut self,
        host: &Host,
        stage: Stage,
        blocks: usize,
        placed: &Placed,
        twins: &[&Owned],
    ) -> StandIn {
        let mut stand_in =
            StandIn { stage, displacements: List::default(), datatypes: List::default(), _regrouped: None };
        (self.address, self.datatype) = (stand_in.stage.address(), twins[0].handle);
        let wide = self.displacements.wide;
        match self.form {
            Form::Even { .. } => return stand_in,
            Form::Varying { counts } => {
                // SAFETY: the caller's duty.
                let counts = (0..blocks).map(|block| unsafe { counts.get(block) });
                let before = counts.scan(0, |total, count| Some(std::mem::replace(total, *total + count)));
                stand_in.displacements = List::new(wide, before);
            }
            Form::Typed { .. } => {
                stand_in.displacements = List::new(wide, std::iter::repeat_n(0, blocks));
                // SAFETY: the caller's duty.
                unsafe { stand_in.datatypes.copy_from(host.handles(self.datatypes), blocks) };
                for (&(offset, block), twin) in placed.places.iter().zip(twins) {
                    stand_in.datatypes.set(block, twin.handle.0 as i64);
                    stand_in.displacements.set(block, offset as i64);
                }
                self.datatypes = stand_in.datatypes.numbers().start;
            }
        }
        self.displacements = stand_in.displacements.numbers();
        stand_in
    }
}
