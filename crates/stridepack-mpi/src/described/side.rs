//! One buffer of a collective, as blocks that go to other ranks or come from them.

use std::ffi::c_int;
use std::ops::Range;

use smallvec::SmallVec;
use stridepack_host::{Address, Buffer, Handles, Host, Numbers, Outputs};

use super::collective_buffer::{CollectiveBuffer, Form};
use super::eligibility::{BufferUse, Declined, decline};
use crate::buffers::TypedBuffer;
use crate::profile::Reason;
use crate::state::fast_path::{self, Fingerprint};
use crate::types;

/// The ranks at the other end of a buffer.
#[derive(Clone, Default)]
pub(super) struct Peers {
    pub ranks: Range<c_int>,
    /// For a neighbourhood, `ranks` are positions in this list. A negative entry is `MPI_PROC_NULL`.
    pub listed: Option<Vec<c_int>>,
    /// A rank that is left out: this one, where its own block stays in place.
    pub except: Option<c_int>,
    /// All the peers get the same block. Otherwise each has its own.
    pub have_one_block: bool,
}

pub struct Side<'a> {
    pub buffer: CollectiveBuffer<'a>,
    /// It is zero for a buffer that is not significant on this rank.
    pub blocks: usize,
    pub(super) peers: Peers,
    counts: Numbers<'a>,
    displacements: Numbers<'a>,
    /// The program's array, which is only read.
    pub datatypes: Outputs<'a>,
}

/// The blocks of a side that hold data. Consecutive blocks of an even form are one entry, so that one call packs them.
#[derive(Clone, Default)]
pub struct Blocks<'a> {
    pub items: SmallVec<[TypedBuffer<'a>; 2]>,
    /// For each of `items`, the indices of its blocks.
    pub indices: SmallVec<[Range<usize>; 2]>,
}

impl<'a> Blocks<'a> {
    fn push(&mut self, items: TypedBuffer<'a>, indices: Range<usize>) {
        self.items.push(items);
        self.indices.push(indices);
    }

    fn entry_of(&self, block: usize) -> Option<(&TypedBuffer<'a>, &Range<usize>)> {
        let entry = self.indices.partition_point(|indices| indices.end <= block);
        self.items.get(entry).zip(self.indices.get(entry)).filter(|(_, indices)| indices.contains(&block))
    }

    /// The packed size of one block.
    pub fn len_of(&self, block: usize) -> usize {
        self.entry_of(block).map_or(0, |(items, indices)| items.len / indices.len())
    }

    pub fn only(&self, block: usize) -> Self {
        let mut only = Self::default();
        self.get(block).into_iter().for_each(|items| only.push(items, block..block + 1));
        only
    }

    pub fn get(&self, block: usize) -> Option<TypedBuffer<'a>> {
        let (items, indices) = self.entry_of(block)?;
        let (count, position) = (items.count() / indices.len(), block - indices.start);
        Some(items.part(position * count..(position + 1) * count))
    }
}

impl<'a> Side<'a> {
    /// `peers` must be those that MPI gives this buffer, since they say how long its arrays are.
    #[inline]
    pub(super) fn new(host: &Host, buffer: CollectiveBuffer<'a>, peers: Peers) -> Self {
        let blocks = peers.ranks.len().min(if peers.have_one_block { 1 } else { usize::MAX });
        // SAFETY: each array of a `CollectiveBuffer` is null, or has an entry for each block.
        let (counts, displacements, datatypes) = unsafe {
            (
                Numbers::new(buffer.counts, blocks, buffer.has_wide_counts),
                Numbers::new(buffer.displacements, blocks, buffer.has_wide_displacements),
                host.handles(Handles::new(buffer.datatypes, blocks as c_int)),
            )
        };
        Self { buffer, blocks, peers, counts, displacements, datatypes }
    }

    fn peer(&self, position: c_int) -> Option<c_int> {
        let rank = self.peers.listed.as_ref().map_or(position, |listed| listed[position as usize]);
        (rank >= 0 && Some(rank) != self.peers.except).then_some(rank)
    }

    /// Each transfer, as the index of a block and the rank at its other end.
    pub fn transfers(&self) -> impl Iterator<Item = (usize, c_int)> + Clone {
        let block = |index| if self.peers.have_one_block { 0 } else { index };
        self.peers
            .ranks
            .clone()
            .enumerate()
            .filter_map(move |(index, position)| Some((block(index), self.peer(position)?)))
    }

    /// The indices of the blocks that the call touches.
    fn active(&self) -> impl Iterator<Item = usize> + Clone {
        let blocks = self.transfers().map(|(block, _)| block);
        blocks.take(self.blocks)
    }

    /// The count of each block.
    pub fn counts(&self) -> impl Iterator<Item = i64> + Clone {
        (0..self.blocks).map(|block| self.counts.get(block).unwrap_or(self.buffer.count))
    }

    /// Whether staging is already known not to help, so that the host need not be asked about any type.
    pub fn passes(&self) -> bool {
        let passes = |block| {
            self.counts.get(block) == Some(0) || self.datatypes.handle(block).is_none_or(fast_path::passes)
        };
        self.blocks == 0
            || self.buffer.passes()
            || (self.buffer.form == Form::Typed && self.active().all(passes))
    }

    /// Adds the contents of its arrays.
    #[inline]
    pub(super) fn add_to(&self, fingerprint: Fingerprint) -> Fingerprint {
        let total = self.counts.iter().fold(0, i64::wrapping_add);
        let total = if self.buffer.passes() { total.leading_zeros().into() } else { total };
        let types = self.datatypes.iter().fold(0, |sum, handle| fast_path::hash(sum) ^ handle as usize);
        fingerprint.with(types, total as usize)
    }

    /// The blocks of a call that is only counted. Their types and counts are right, but not their addresses.
    pub fn to_count(&self) -> Vec<Buffer<'a>> {
        match self.buffer.form {
            Form::Even => self.whole().filter(|_| self.blocks > 0).into_iter().collect(),
            _ => self.nonempty(0).map(|(_, buffer)| buffer).collect(),
        }
    }

    /// All the blocks of an even form.
    fn whole(&self) -> Option<Buffer<'a>> {
        let total = self.buffer.count.checked_mul(self.blocks as i64)?;
        // SAFETY: the blocks of an even form follow one another.
        Some(unsafe { Buffer::new(self.buffer.address, total, self.buffer.datatype) })
    }

    /// Finds or reads the layouts, and checks the blocks.
    pub fn read(&self, usage: &BufferUse) -> Result<Blocks<'a>, Declined> {
        let has_arrays = self.counts.count() == self.blocks && self.displacements.count() == self.blocks;
        match self.buffer.form {
            _ if self.active().next().is_none() => Err(Declined::Empty),
            Form::Even => self.read_even(usage),
            _ if !has_arrays || self.counts().any(|count| count < 0) => Err(Declined::Passed),
            Form::Varying => self.read_varying(usage),
            Form::Typed if self.datatypes.count() == self.blocks => self.read_typed(usage),
            Form::Typed => Err(Declined::Passed),
        }
    }

    fn read_even(&self, usage: &BufferUse) -> Result<Blocks<'a>, Declined> {
        let whole = self.whole().ok_or(Declined::Passed)?;
        let all = usage.items(whole, whole.count())?;
        let mut indices = SmallVec::<[Range<usize>; 2]>::new();
        for block in self.active() {
            match indices.last_mut() {
                Some(last) if last.end == block => last.end += 1,
                _ => indices.push(block..block + 1),
            }
        }
        let count = self.buffer.count as usize;
        let items = indices.iter().map(|blocks| all.part(blocks.start * count..blocks.end * count)).collect();
        Ok(Blocks { items, indices })
    }

    /// The active blocks of a `v` or `w` form that have items. Displacements are in units of `unit` bytes.
    fn nonempty(&self, unit: i64) -> impl Iterator<Item = (usize, Buffer<'a>)> + Clone {
        self.active().filter_map(move |block| {
            let (count, displacement) = (self.counts.get(block)?, self.displacements.get(block)?);
            let origin: Address = self.buffer.address.offset(displacement.wrapping_mul(unit));
            let datatype = self.datatypes.handle(block).unwrap_or(self.buffer.datatype);
            // SAFETY: that is where MPI says that the block is. A caller that does not know the unit yet uses only the type.
            (count > 0).then(|| (block, unsafe { Buffer::new(origin, count, datatype) }))
        })
    }

    fn read_varying(&self, usage: &BufferUse) -> Result<Blocks<'a>, Declined> {
        let (_, first) = self.nonempty(0).next().ok_or(Declined::Empty)?;
        let model = usage.items(first, self.counts().fold(0, i64::saturating_add))?;
        let mut blocks = Blocks::default();
        for (block, buffer) in self.nonempty(model.layout.sizes.extent) {
            blocks.push(usage.check(model.like(buffer))?, block..block + 1);
        }
        Ok(blocks)
    }

    /// The blocks of a `w` form share one base address, so either all are converted or none.
    fn read_typed(&self, usage: &BufferUse) -> Result<Blocks<'a>, Declined> {
        let types = self.nonempty(1).map(|(_, buffer)| (buffer.datatype(), buffer.count()));
        if types.clone().any(|(datatype, _)| usage.host.key(datatype) == 0) {
            return Err(Declined::Passed);
        }
        let is_wanted = usage
            .is_worth_reading(types.filter(|&(datatype, _)| types::find(usage.host, datatype).is_none()))?;
        let (mut blocks, mut is_complete) = (Blocks::default(), true);
        for (block, buffer) in self.nonempty(1) {
            match usage.items_if(buffer, || Ok(is_wanted)) {
                Ok(items) => blocks.push(items, block..block + 1),
                Err(Declined::Empty) => {}
                Err(Declined::Passed | Declined::AlwaysPassed) => is_complete = false,
                Err(failed) => return Err(failed),
            }
        }
        match is_complete {
            true if blocks.items.is_empty() => Err(Declined::Empty),
            true => Ok(blocks),
            false => Err(decline(&blocks.items, Reason::OtherBlocks)),
        }
    }
}
