//! A buffer of the program's whose datatype has been read, and the engine's pack and unpack of it.

use std::ops::Range;
use std::time::Instant;

use stridepack::{Source, Target, gpu};
use stridepack_host::{Address, Buffer};

use super::memory_space::{self, RuntimeSnapshot};
use super::verify;
use crate::profile::{Attribution, Reason, Role};
use crate::settings::SETTINGS;
use crate::state::forcing;
use crate::types::{HeldLayout, OwnedType};

/// Nothing is ever mapped below this address.
const NULL_PAGE: usize = 4096;

/// What the CPU has been found able to do with a buffer.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Access {
    Nothing,
    Read,
    Write,
}

/// At least one item of a known layout. The CPU moves them only once they have been [checked](Self::check_on_cpu).
#[derive(Clone)]
pub struct TypedBuffer<'a> {
    pub layout: HeldLayout,
    /// Its datatype is the program's handle, which another thread may free once the call has reached the host.
    buffer: Buffer<'a>,
    access: Access,
    /// The packed size. It is zero if the layout could not be read, or if the size overflows.
    pub len: usize,
    /// For the profile: the nanoseconds that converting them is estimated to save, for each byte.
    pub saving: f32,
    pub role: Role,
}

impl<'a> TypedBuffer<'a> {
    /// `layout` is that of the buffer's datatype.
    #[inline(always)]
    pub fn new(layout: HeldLayout, buffer: Buffer<'a>, role: Role) -> Self {
        let len = layout.sizes.len(buffer.count()).unwrap_or(0);
        Self { layout, buffer, access: Access::Nothing, len, saving: 0.0, role }
    }

    /// Another buffer of the same datatype.
    pub fn like<'b>(&self, buffer: Buffer<'b>) -> TypedBuffer<'b> {
        assert!(self.layout.host.same(buffer.datatype(), self.buffer.datatype()));
        TypedBuffer::new(self.layout.clone(), buffer, self.role)
    }

    /// Some of the items.
    pub fn part(&self, items: Range<usize>) -> Self {
        assert!(items.end <= self.count());
        let origin = self.origin().offset((items.start as i64).wrapping_mul(self.layout.sizes.extent));
        // SAFETY: they are among this buffer's items.
        let buffer = unsafe { Buffer::new(origin, items.len() as i64, self.buffer.datatype()) };
        Self { buffer, len: self.len / self.count() * items.len(), ..self.clone() }
    }

    /// Replaces the program's datatype by a copy, which must be kept for as long as the items are packed.
    pub fn copy_type(&mut self) -> Option<OwnedType> {
        let copy = OwnedType::copy_of(self.layout.host, self.buffer.datatype(), self.layout.levels())?;
        // SAFETY: the copy describes the same memory.
        self.buffer = unsafe { Buffer::new(self.origin(), self.buffer.count(), copy.handle) };
        Some(copy)
    }

    #[inline(always)]
    pub fn buffer(&self) -> Buffer<'a> {
        self.buffer
    }

    #[inline(always)]
    pub fn origin(&self) -> Address {
        self.buffer.address()
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.buffer.count() as usize
    }

    /// The displacements from the lowest byte to just past the highest. `None` if they overflow or start in the null
    /// page, and then the data must not be touched.
    ///
    /// This commits the type, so call it only once the buffer is likely to be converted.
    #[inline(always)]
    pub fn reach(&self) -> Option<Range<i64>> {
        let reach = self.layout.committed().reach(self.count()).ok();
        reach.filter(|reach| self.origin().offset(reach.start).number() >= NULL_PAGE)
    }

    #[inline(always)]
    fn first_byte(&self) -> Address {
        self.origin().offset(self.layout.sizes.true_lb)
    }

    /// Whether the first item starts in the null page, as it does when the program passes a null buffer by mistake.
    #[inline(always)]
    pub fn is_null(&self) -> bool {
        self.first_byte().number() < NULL_PAGE
    }

    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        self.layout.sizes.is_dense(self.count())
    }

    /// The GPU on which they are to be packed, if any.
    #[inline(always)]
    pub fn device(&self) -> Option<u32> {
        memory_space::device_holding(self.origin(), self.layout.sizes.true_lb, || self.reach())
    }

    /// Whether the items are known to lie in memory that the CPU can access.
    #[inline(always)]
    pub fn is_cpu_memory(&self, memory: RuntimeSnapshot) -> bool {
        memory.is_cpu_memory(self.origin(), || self.reach())
    }

    /// Checks that the engine accepts the items, to read them or, if they are to be written, to write them. This commits
    /// the type.
    #[inline(always)]
    pub fn check_bounds(&self, is_written: bool) -> Result<(), Reason> {
        if self.len == 0 || self.reach().is_none() {
            Err(Reason::BadArguments)
        } else if is_written && !self.layout.is_disjoint(self.count()) {
            Err(Reason::Overlap)
        } else {
            Ok(())
        }
    }

    /// As [`check_bounds`](Self::check_bounds), and that they are the CPU's memory.
    #[inline(always)]
    pub fn check_on_cpu(&mut self, memory: RuntimeSnapshot, is_written: bool) -> Result<(), Reason> {
        self.check_bounds(is_written)?;
        if !self.is_cpu_memory(memory) {
            return Err(Reason::Gpu);
        }
        self.access = if is_written { Access::Write } else { Access::Read };
        Ok(())
    }

    #[inline(always)]
    fn source(&self) -> Source<'a> {
        assert!(self.access >= Access::Read);
        // SAFETY: the operation may read its buffer during `'a`, and it was found to be the CPU's memory.
        unsafe { Source::from_raw(self.origin().0) }
    }

    #[inline(always)]
    fn target(&self) -> Target<'a> {
        assert!(self.access == Access::Write);
        // SAFETY: likewise, and it was checked as a buffer that the operation receives into.
        unsafe { Target::from_raw(self.origin().0) }
    }

    /// Describes a GPU operation: a pack into `packed`, or, if `unpacked` is given, an unpack of that many bytes from
    /// it.
    pub fn region(&self, packed: Address, unpacked: Option<usize>) -> gpu::Region<'_> {
        let (committed, count, origin) = (self.layout.committed(), self.count(), self.origin().0);
        match unpacked {
            None => {
                let packed = gpu::Target::from_raw_parts(packed.0, self.len);
                gpu::Region::pack(committed, count, gpu::Source::from_raw(origin), packed)
            }
            Some(len) => {
                let packed = gpu::Source::from_raw_parts(packed.0, len);
                gpu::Region::unpack(committed, count, packed, gpu::Target::from_raw(origin)).range_from(0)
            }
        }
    }

    /// Packs the items, records the pack for the report, and compares it with the host's under `STRIDEPACK_VERIFY`.
    #[inline(always)]
    pub fn pack(&self, packed: &mut [u8]) {
        let start = self.start_clock();
        self.pack_unrecorded(packed);
        self.record(self.len, start);
        if SETTINGS.verify {
            verify::compare(&self.layout, self.buffer, packed);
        }
    }

    #[inline(always)]
    pub fn pack_unrecorded(&self, packed: &mut [u8]) {
        self.layout
            .committed()
            .pack(self.count(), self.source(), packed)
            .expect("their size and reach were checked");
    }

    /// Unpacks the start of their packed stream, which may end inside an item.
    #[inline(always)]
    pub fn unpack(&self, packed: &[u8]) {
        let (start, committed) = (self.start_clock(), self.layout.committed());
        let outcome = match packed.len() == self.len {
            true => committed.unpack(self.count(), packed, self.target()).map(drop),
            false => committed.unpack_range(self.count(), 0, packed, self.target()),
        };
        outcome.expect("their size, reach and overlap were checked");
        self.record(packed.len(), start);
    }

    /// Copies these items into `target`, which has the same packed size. There is one pass over the data, unless the
    /// engine finds that the two signatures differ.
    pub fn copy_into(&self, target: &Self) {
        assert!(self.access >= Access::Read && target.access == Access::Write && self.len == target.len);
        if self.is_dense() {
            // SAFETY: dense items are `len` contiguous bytes, and MPI forbids a call's two buffers to overlap.
            return target.unpack(unsafe { std::slice::from_raw_parts(self.first_byte().0, self.len) });
        } else if target.is_dense() {
            // SAFETY: as above.
            return self.pack(unsafe { std::slice::from_raw_parts_mut(target.first_byte().0, self.len) });
        }
        let (start, committed) = (self.start_clock(), self.layout.committed());
        if committed
            .copy(self.count(), self.source(), target.layout.committed(), target.count(), target.target())
            .is_ok()
        {
            return self.record(self.len, start);
        }
        let mut packed = vec![0u8; self.len];
        self.pack_unrecorded(&mut packed);
        target.unpack(&packed);
    }

    #[inline(always)]
    pub fn start_clock(&self) -> Option<Instant> {
        self.layout.stats.is_some().then(Instant::now)
    }

    /// Records a pack or unpack of `len` bytes for the report.
    #[inline(always)]
    pub fn record(&self, len: usize, start: Option<Instant>) {
        if let (Some(start), Some(stats)) = (start, &self.layout.stats) {
            stats.moved(self.role, len, start.elapsed());
        }
    }

    /// Starts to time an operation of which this is the main buffer: see [`Attribution::begin_operation`].
    #[inline(always)]
    pub fn begin_operation(&self) -> bool {
        self.layout
            .stats
            .as_ref()
            .is_some_and(|stats| Attribution::begin_operation(stats, self.role, self.len))
    }

    /// Records for the report that the current call converts this buffer.
    #[inline(always)]
    pub fn note_converted(&self) {
        forcing::note_converted();
        if let Some(stats) = &self.layout.stats {
            Attribution::converted(stats, self.role, self.len, self.saving * self.len as f32);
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
