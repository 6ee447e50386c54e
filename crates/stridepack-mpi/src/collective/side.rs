//! One buffer of a collective, and its staged stand-in.

use super::group::Blocks;
use crate::arguments::{Address, Buffer, Handle, Numbers, address_of};
use crate::choice::{self, Choice};
use crate::gpu::Memory;
use crate::host::{Host, gate};
use crate::items::{Declined, Intent, Items};
use crate::report::{Reason, Role};
use crate::stage::Stage;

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

/// The arguments that describe one buffer. Staging changes these, and never the counts.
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
    displacements: Vec<u64>,
    datatypes: Vec<u64>,
}

/// Some items, and where they go in the stage.
struct Placed {
    items: Items,
    offset: usize,
    block: usize,
}

fn decline_all(placed: &[Placed], reason: Reason) -> Declined {
    for each in placed {
        each.items.decline(reason);
    }
    Declined::Passed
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

    /// Stages the data if that is safe and gains, and then describes the stage instead. Packs nothing.
    pub fn stage(
        &mut self,
        host: &'static Host,
        blocks: &Blocks,
        comm: Handle,
        written: bool,
    ) -> Result<StandIn, Declined> {
        // A host may pass on what it has received.
        let intent = Intent { role: Role::Collective, written, sent: true, urgent: false };
        let (placed, len) = match self.form {
            _ if blocks.count == 0 || self.passes() => return Err(Declined::Passed),
            Form::Even { count } => self.place_even(host, blocks, count, comm, intent)?,
            Form::Varying { counts } | Form::Typed { counts }
                if counts.is_null() || self.displacements.is_null() =>
            {
                return Err(Declined::Passed);
            }
            Form::Varying { counts } => self.place_varying(host, blocks, counts, comm, intent)?,
            Form::Typed { counts } => self.place_typed(host, blocks, counts, comm, intent)?,
        };
        let decline = |reason| decline_all(&placed, reason);
        let all = || placed.iter().map(|each| &each.items);
        let device = all().next().and_then(Items::device);
        let device =
            device.filter(|_| all().all(|items| items.device() == device) && !all().all(Items::is_dense));
        if device.is_none() {
            self.check_on_host(&placed).map_err(decline)?;
        }
        let twins: Option<Vec<Handle>> = placed.iter().map(|each| each.items.known.twin()).collect();
        let twins = twins.ok_or_else(|| decline(Reason::NoTwin))?;
        let mut stage = Stage::with_room(len, device).ok_or_else(|| decline(Reason::NoRoom))?;
        placed.iter().for_each(|each| stage.add(each.items, each.offset));
        if !stage.is_usable() {
            return Err(decline(Reason::GpuFailed));
        }
        Ok(self.describe(host, stage, blocks.count, &placed, &twins))
    }

    /// Whether it is safe for the CPU to stage them, and gains.
    fn check_on_host(&self, placed: &[Placed]) -> Result<(), Reason> {
        let ((leader, choice), memory) = (self.choose(placed)?, Memory::now());
        if !placed.iter().all(|each| memory.is_host(each.items.origin, || each.items.reach())) {
            return Err(Reason::Gpu);
        }
        if matches!(choice, Choice::Race) && !choice::race(&leader) {
            Err(Reason::HostIsFast)
        } else {
            Ok(())
        }
    }

    /// The largest block speaks for all, unless the types differ and most of the data is dense.
    fn choose(&self, placed: &[Placed]) -> Result<(Items, Choice), Reason> {
        let all = placed.iter().map(|each| each.items);
        let leader = all.clone().max_by_key(|items| (!items.is_dense(), items.len)).ok_or(Reason::NoData)?;
        let bytes = |dense: bool| {
            all.clone().filter(|items| items.is_dense() == dense).map(|items| items.len).sum::<usize>()
        };
        match choice::choose_among(&leader, bytes(false), bytes(true), || false) {
            Choice::Pass(reason) => Err(reason),
            choice => Ok((leader, choice)),
        }
    }

    fn place_even(
        &self,
        host: &'static Host,
        blocks: &Blocks,
        count: i64,
        comm: Handle,
        intent: Intent,
    ) -> Result<(Vec<Placed>, usize), Declined> {
        let total = count.checked_mul(blocks.count as i64).ok_or(Declined::Passed)?;
        let all = Items::admit(host, Buffer::new(self.address, total, self.datatype), comm, intent)?;
        let (count, len) = (count as usize, all.len / blocks.count);
        // The stretches between idle blocks each move as one.
        let starts = std::iter::once(0).chain(blocks.idle.iter().map(|idle| idle + 1));
        let stretches =
            starts.zip(blocks.idle.iter().copied().chain([blocks.count])).filter(|(start, end)| start < end);
        let place = |(start, end): (usize, usize)| Placed {
            items: all.part((start * count) as i64, (end - start) * count),
            offset: start * len,
            block: start,
        };
        Ok((stretches.map(place).collect(), all.len))
    }

    fn place_varying(
        &self,
        host: &'static Host,
        blocks: &Blocks,
        counts: Numbers,
        comm: Handle,
        intent: Intent,
    ) -> Result<(Vec<Placed>, usize), Declined> {
        let counts = (0..blocks.count).map(|block| counts.get(block));
        let most = counts
            .clone()
            .max()
            .filter(|_| counts.clone().all(|count| count >= 0))
            .ok_or(Declined::Passed)?;
        let largest = Items::admit(host, Buffer::new(self.address, most, self.datatype), comm, intent)?;
        let (mut placed, mut offset) = (Vec::new(), 0usize);
        for (block, count) in counts.enumerate().filter(|&(_, count)| count > 0) {
            let items = largest.part(self.displacements.get(block), count as usize);
            if blocks.idle.binary_search(&block).is_err() {
                placed.push(Placed { items, offset, block });
            }
            offset = offset.checked_add(items.len).ok_or(Declined::Passed)?;
        }
        Ok((placed, offset))
    }

    fn place_typed(
        &self,
        host: &'static Host,
        blocks: &Blocks,
        counts: Numbers,
        comm: Handle,
        intent: Intent,
    ) -> Result<(Vec<Placed>, usize), Declined> {
        let datatypes =
            Some(host.handles(self.datatypes)).filter(|list| !list.is_null()).ok_or(Declined::Passed)?;
        let used = (0..blocks.count)
            .filter(|block| counts.get(*block) != 0 && blocks.idle.binary_search(block).is_err());
        if used.clone().all(|block| gate::passes(datatypes.handle(block))) {
            return Err(Declined::Passed);
        }
        // All the blocks share one base address, so all are staged or none. Each counts the call, to be ready
        // together with the others.
        let (mut placed, mut offset, mut is_complete) = (Vec::new(), 0usize, true);
        for block in used {
            let buffer = Buffer::new(
                self.address.offset(self.displacements.get(block)),
                counts.get(block),
                datatypes.handle(block),
            );
            match Items::admit(host, buffer, comm, Intent { urgent: gate::passes(buffer.datatype), ..intent })
            {
                Ok(items) => {
                    placed.push(Placed { items, offset, block });
                    offset = offset
                        .checked_add(items.len.next_multiple_of(BLOCK_ALIGNMENT))
                        .ok_or(Declined::Passed)?;
                }
                Err(Declined::Passed) => is_complete = false,
                Err(failed) => return Err(failed),
            }
        }
        if !is_complete {
            return Err(decline_all(&placed, Reason::OtherBlocks));
        }
        Ok((placed, offset))
    }

    fn describe(
        &mut self,
        host: &Host,
        stage: Stage,
        blocks: usize,
        placed: &[Placed],
        twins: &[Handle],
    ) -> StandIn {
        let mut stand_in = StandIn { stage, displacements: Vec::new(), datatypes: Vec::new() };
        (self.address, self.datatype) = (stand_in.stage.address(), twins[0]);
        if !matches!(self.form, Form::Even { .. }) {
            stand_in.displacements.resize(blocks, 0);
            self.displacements = self.displacements.like(&mut stand_in.displacements);
        }
        match self.form {
            Form::Even { .. } => {}
            Form::Varying { counts } => (1..blocks)
                .for_each(|i| self.displacements.set(i, self.displacements.get(i - 1) + counts.get(i - 1))),
            Form::Typed { .. } => {
                stand_in.datatypes.resize(blocks, 0);
                let (theirs, ours) =
                    (host.handles(self.datatypes), host.handles(address_of(&mut stand_in.datatypes[..])));
                (0..blocks).for_each(|block| ours.set(block, theirs.get(block)));
                for (each, twin) in placed.iter().zip(twins) {
                    ours.set(each.block, twin.0 as i64);
                    self.displacements.set(each.block, each.offset as i64);
                }
                self.datatypes = ours.start;
            }
        }
        stand_in
    }
}
