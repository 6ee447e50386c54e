//! Some of the program's data, and the engine's moves of it.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::time::Instant;

use stridepack::{Source, Target, gpu};

use super::space::{self, Memory};
use super::verify;
use crate::arguments::{Address, Buffer, Handle};
use crate::profile::{Bill, Reason, Role, forcing};
use crate::settings::SETTINGS;
use crate::types::{Found, Layout};

/// Nothing is ever mapped below this address.
const NULL_PAGE: usize = 4096;

/// Items of a type that has been read. Only those with a `len` above zero can be moved.
#[derive(Clone, Copy)]
pub struct Items<L = Found> {
    pub layout: L,
    pub origin: Address,
    pub count: usize,
    /// Their packed size.
    pub len: usize,
    /// The program's handle, which holds for as long as a [`Found`] does.
    pub datatype: Handle,
    /// For the profile: the nanoseconds that converting them is estimated to save, for each byte.
    pub saving: f32,
    pub role: Role,
}

impl Items {
    /// `buffer` has at least one item.
    #[inline(always)]
    pub fn new(layout: Found, buffer: Buffer, role: Role) -> Self {
        let Buffer { address: origin, count, datatype } = buffer;
        let len = layout.measures.len(count).unwrap_or(0);
        Self { layout, origin, count: count as usize, len, datatype, saving: 0.0, role }
    }

    #[inline]
    pub fn keep(self) -> Items<Arc<Layout>> {
        let Self { layout, origin, count, len, datatype, saving, role } = self;
        Items { layout: layout.keep(), origin, count, len, datatype, saving, role }
    }

    /// At most as many items of the same type, starting `first` extents on.
    pub fn part(self, first: i64, count: usize) -> Self {
        let origin = self.origin.offset(first.wrapping_mul(self.layout.measures.extent));
        Self { origin, count, len: self.len / self.count * count, ..self }
    }
}

impl<L: Deref<Target = Layout>> Items<L> {
    pub fn as_buffer(&self) -> Buffer {
        Buffer::new(self.origin, self.count as i64, self.datatype)
    }

    /// The displacements from the lowest byte to just past the highest. `None` if they overflow or start in the null
    /// page, and then the data must not be touched.
    ///
    /// This commits the type, so call it only once the buffer is likely to be converted.
    #[inline(always)]
    pub fn reach(&self) -> Option<Range<i64>> {
        let reach = self.layout.committed().reach(self.count).ok();
        reach.filter(|reach| self.origin.offset(reach.start).number() >= NULL_PAGE)
    }

    /// Whether the first item starts in the null page, as it does when the program passes a null buffer by mistake.
    #[inline(always)]
    pub fn is_null(&self) -> bool {
        self.origin.offset(self.layout.measures.true_lb).number() < NULL_PAGE
    }

    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        self.layout.measures.is_dense(self.count)
    }

    /// The GPU on which they are to be packed, if any.
    #[inline(always)]
    pub fn device(&self) -> Option<u32> {
        space::device_holding(self.origin, self.layout.measures.true_lb, || self.reach())
    }

    /// Whether the CPU can be shown to reach them.
    #[inline(always)]
    pub fn is_on_host(&self, memory: Memory) -> bool {
        memory.is_host(self.origin, || self.reach())
    }

    /// For a GPU: their pack, or with a length the unpack of so many bytes.
    pub fn region(&self, packed: Address, unpacked: Option<usize>) -> gpu::Region<'_> {
        let (committed, count, origin) = (self.layout.committed(), self.count, self.origin.0);
        match unpacked {
            None => gpu::Region::pack(
                committed,
                count,
                gpu::Source::from_raw(origin),
                gpu::Target::from_raw_parts(packed.0, self.len),
            ),
            Some(len) => gpu::Region::unpack(
                committed,
                count,
                gpu::Source::from_raw_parts(packed.0, len),
                gpu::Target::from_raw(origin),
            )
            .range_from(0),
        }
    }

    /// Packs them, counts that, and verifies it if asked to.
    ///
    /// # Safety
    /// As for [`gather`](Self::gather), and `datatype` is alive if packs are verified.
    #[inline(always)]
    pub unsafe fn pack(&self, packed: Address) {
        let start = self.start_clock();
        // SAFETY: the caller's duty.
        unsafe { self.gather(packed) };
        self.record(self.len, start);
        if SETTINGS.verify {
            // SAFETY: the caller's duty.
            unsafe { verify::compare(&self.layout, self.as_buffer(), packed, self.len) };
        }
    }

    /// # Safety
    /// The CPU can read the items, and can write `len` bytes at `packed`.
    #[inline(always)]
    pub unsafe fn gather(&self, packed: Address) {
        // SAFETY: the caller's duty.
        let (memory, packed) =
            unsafe { (Source::from_raw(self.origin.0), Target::from_raw_parts(packed.0, self.len)) };
        self.layout.committed().pack(self.count, memory, packed).expect("their size and reach were checked");
    }

    /// Scatters the first `len` bytes of the stream, which may end inside an item.
    ///
    /// # Safety
    /// The CPU can write that much of the items, which do not overlap, and can read `len` bytes at `packed`.
    #[inline(always)]
    pub unsafe fn unpack(&self, packed: Address, len: usize) {
        // SAFETY: the caller's duty.
        let (packed, memory) =
            unsafe { (Source::from_raw_parts(packed.0, len), Target::from_raw(self.origin.0)) };
        let (start, committed) = (self.start_clock(), self.layout.committed());
        let outcome = match len == self.len {
            true => committed.unpack(self.count, packed, memory).map(drop),
            false => committed.unpack_range(self.count, 0, packed, memory),
        };
        outcome.expect("their size, reach and overlap were checked");
        self.record(len, start);
    }

    #[inline(always)]
    pub fn start_clock(&self) -> Option<Instant> {
        self.layout.row.is_some().then(Instant::now)
    }

    /// Counts a move of `len` bytes.
    #[inline(always)]
    pub fn record(&self, len: usize, start: Option<Instant>) {
        if let (Some(start), Some(row)) = (start, &self.layout.row) {
            row.moved(self.role, len, start.elapsed(), self.saving * len as f32);
        }
    }

    /// Notes for the report that the call under way converts them.
    #[inline(always)]
    pub fn note_converted(&self) {
        forcing::note_converted();
        if let Some(row) = &self.layout.row {
            Bill::converted(row, self.role, self.len);
        }
    }

    /// Notes for the report that the call under way leaves them to the host.
    #[inline(always)]
    pub fn note_passed(&self, reason: Reason) {
        if let Some(row) = &self.layout.row {
            Bill::passed(row, self.role, reason, self.len);
        }
    }
}
