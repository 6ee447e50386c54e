//! A buffer of the program's whose datatype has been read, and the engine's pack and unpack of it.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::time::Instant;

use stridepack::{Source, Target, gpu};

use super::memory_space::{self, RuntimeSnapshot};
use super::verify;
use crate::arguments::{Address, Buffer, Handle, address_of};
use crate::profile::{Attribution, Reason, Role, forcing};
use crate::settings::SETTINGS;
use crate::types::{Layout, LayoutRef};

/// Nothing is ever mapped below this address.
const NULL_PAGE: usize = 4096;

/// `count` items of a known layout at `origin`. They can be packed or unpacked only if `len` is above zero.
#[derive(Clone, Copy)]
pub struct TypedBuffer<L = LayoutRef> {
    pub layout: L,
    pub origin: Address,
    pub count: usize,
    /// Their packed size.
    pub len: usize,
    /// The program's handle for the type. Like a [`LayoutRef`], it is valid only until the call reaches the host.
    pub datatype: Handle,
    /// For the profile: the nanoseconds that converting them is estimated to save, for each byte.
    pub saving: f32,
    pub role: Role,
}

impl TypedBuffer {
    /// `buffer.count` must be at least one.
    #[inline(always)]
    pub fn new(layout: LayoutRef, buffer: Buffer, role: Role) -> Self {
        let Buffer { address: origin, count, datatype } = buffer;
        let len = layout.sizes.len(count).unwrap_or(0);
        Self { layout, origin, count: count as usize, len, datatype, saving: 0.0, role }
    }

    /// Takes a reference count on the layout, so that the result may outlive the program's type.
    #[inline]
    pub fn into_shared(self) -> TypedBuffer<Arc<Layout>> {
        let Self { layout, origin, count, len, datatype, saving, role } = self;
        TypedBuffer { layout: layout.into_shared(), origin, count, len, datatype, saving, role }
    }

    /// `count` items of the same type, starting `first` extents after the origin. `count` is at most `self.count`.
    pub fn part(self, first: i64, count: usize) -> Self {
        let origin = self.origin.offset(first.wrapping_mul(self.layout.sizes.extent));
        Self { origin, count, len: self.len / self.count * count, ..self }
    }
}

impl<L: Deref<Target = Layout>> TypedBuffer<L> {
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
        self.origin.offset(self.layout.sizes.true_lb).number() < NULL_PAGE
    }

    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        self.layout.sizes.is_dense(self.count)
    }

    /// The GPU on which they are to be packed, if any.
    #[inline(always)]
    pub fn device(&self) -> Option<u32> {
        memory_space::device_holding(self.origin, self.layout.sizes.true_lb, || self.reach())
    }

    /// Whether the items are known to lie in memory that the CPU can access.
    #[inline(always)]
    pub fn is_cpu_memory(&self, memory: RuntimeSnapshot) -> bool {
        memory.is_cpu_memory(self.origin, || self.reach())
    }

    /// Whether the engine may read them on the CPU and, if they are to be `written`, write them. This commits the type.
    #[inline(always)]
    pub fn is_accessible(&self, memory: RuntimeSnapshot, written: bool) -> bool {
        self.len > 0
            && self.reach().is_some()
            && self.is_cpu_memory(memory)
            && (!written || self.layout.is_disjoint(self.count))
    }

    /// Describes a GPU operation: a pack into `packed`, or, if `unpacked` is given, an unpack of that many bytes from
    /// it.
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

    /// Packs the items, records the pack for the report, and compares it with the host's under `STRIDEPACK_VERIFY`.
    ///
    /// # Safety
    /// As for [`pack_unrecorded`](Self::pack_unrecorded), and `datatype` is alive if packs are verified.
    #[inline(always)]
    pub unsafe fn pack(&self, packed: Address) {
        let start = self.start_clock();
        // SAFETY: guaranteed by the caller.
        unsafe { self.pack_unrecorded(packed) };
        self.record(self.len, start);
        if SETTINGS.verify {
            // SAFETY: guaranteed by the caller.
            unsafe { verify::compare(&self.layout, self.as_buffer(), packed, self.len) };
        }
    }

    /// # Safety
    /// The CPU can read the items, and can write `len` bytes at `packed`.
    #[inline(always)]
    pub unsafe fn pack_unrecorded(&self, packed: Address) {
        // SAFETY: guaranteed by the caller.
        let (memory, packed) =
            unsafe { (Source::from_raw(self.origin.0), Target::from_raw_parts(packed.0, self.len)) };
        self.layout.committed().pack(self.count, memory, packed).expect("their size and reach were checked");
    }

    /// Unpacks the first `len` packed bytes, which may end inside an item.
    ///
    /// # Safety
    /// The CPU can write that much of the items, which do not overlap, and can read `len` bytes at `packed`.
    #[inline(always)]
    pub unsafe fn unpack(&self, packed: Address, len: usize) {
        // SAFETY: guaranteed by the caller.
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

    /// Copies the first packed bytes into `start`, which is no longer than the items.
    ///
    /// # Safety
    /// The CPU can read that much of the items.
    pub unsafe fn pack_start(&self, start: &mut [u8]) {
        // SAFETY: guaranteed by the caller.
        let memory = unsafe { Source::from_raw(self.origin.0) };
        self.layout.committed().pack_range(self.count, memory, 0, start).expect("their reach was checked");
    }

    /// Copies these items into `target`, or as many bytes as fit. There is one pass over the data, unless the engine
    /// finds that the two signatures differ.
    ///
    /// # Safety
    /// Both are [accessible](Self::is_accessible), `target` for writing.
    pub unsafe fn copy_into(&self, target: &Self) {
        let first_byte = |items: &Self| items.origin.offset(items.layout.sizes.true_lb);
        let (start, len) = (self.start_clock(), self.len.min(target.len));
        // SAFETY: guaranteed by the caller. Dense items are `len` contiguous bytes from their first.
        unsafe {
            if self.is_dense() {
                return target.unpack(first_byte(self), len);
            } else if target.is_dense() && len == self.len {
                return self.pack(first_byte(target));
            }
            let (from, to) = (Source::from_raw(self.origin.0), Target::from_raw(target.origin.0));
            if self
                .layout
                .committed()
                .copy(self.count, from, target.layout.committed(), target.count, to)
                .is_ok()
            {
                return self.record(len, start);
            }
            let mut packed = vec![0u8; self.len];
            self.pack_unrecorded(address_of(&mut packed[..]));
            target.unpack(address_of(&mut packed[..]), len);
        }
    }

    #[inline(always)]
    pub fn start_clock(&self) -> Option<Instant> {
        self.layout.stats.is_some().then(Instant::now)
    }

    /// Records a pack or unpack of `len` bytes for the report.
    #[inline(always)]
    pub fn record(&self, len: usize, start: Option<Instant>) {
        if let (Some(start), Some(stats)) = (start, &self.layout.stats) {
            stats.moved(self.role, len, start.elapsed(), self.saving * len as f32);
        }
    }

    /// Records for the report that the current call converts this buffer.
    #[inline(always)]
    pub fn note_converted(&self) {
        forcing::note_converted();
        if let Some(stats) = &self.layout.stats {
            Attribution::converted(stats, self.role, self.len);
        }
    }

    /// Records for the report that the current call passes this buffer through.
    #[inline(always)]
    pub fn note_passed(&self, reason: Reason) {
        if let Some(stats) = &self.layout.stats {
            Attribution::passed(stats, self.role, reason, self.len);
        }
    }
}
