//! Pack and unpack, of whole items or of a range of their stream.

use std::ops::Range;

use crate::backend::{Ends, Route, reference};
use crate::committed::Committed;
use crate::config::Backend;
use crate::error::{Error, Result};
use crate::memory::{Region, Source, Target};

impl Committed {
    /// Gathers `count` items from `memory` into the start of `packed`, and returns the bytes written.
    #[inline]
    pub fn pack<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        packed: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.whole(Route::Pack, count, memory.into().region, packed.into().region)
    }

    /// Scatters `count` items from the start of `packed` into `memory`, and returns the bytes read.
    ///
    /// No byte outside the type map is written. Items that overlap are refused.
    #[inline]
    pub fn unpack<'a>(
        &self,
        count: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.whole(Route::Unpack, count, memory.into().region, packed.into().region)
    }

    /// As [`pack`](Self::pack), into a new vector.
    pub fn pack_to_vec<'a>(&self, count: usize, memory: impl Into<Source<'a>>) -> Result<Vec<u8>> {
        let memory = memory.into();
        let (bytes, mut packed) = (self.admit(Route::Pack, count, &memory.region)?, Vec::new());
        packed
            .try_reserve_exact(bytes)
            .map_err(|_| Error::OutOfMemory { bytes, purpose: "hold the packed items" })?;
        // SAFETY: the vector has room for `bytes`, and a pack that succeeds writes them all.
        unsafe {
            self.pack(count, memory, Target::from_raw_parts(packed.as_mut_ptr(), bytes))?;
            packed.set_len(bytes);
        }
        Ok(packed)
    }

    /// Fills `packed` with the stream of `count` items from byte `offset` on. Either end may fall inside an element.
    #[inline]
    pub fn pack_range<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        offset: usize,
        packed: impl Into<Target<'a>>,
    ) -> Result<()> {
        self.range(Route::Pack, count, memory.into().region, offset, packed.into().region)
    }

    /// Scatters all of `packed`, which is the stream of `count` items from byte `offset` on.
    #[inline]
    pub fn unpack_range<'a>(
        &self,
        count: usize,
        offset: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<()> {
        self.range(Route::Unpack, count, memory.into().region, offset, packed.into().region)
    }

    /// One item whose kernel exists has passed every check but those of this call's buffers.
    #[inline(always)]
    fn whole(&self, route: Route, count: usize, memory: Region, packed: Region) -> Result<usize> {
        let inner = &*self.0;
        match inner.mover(route).one_item() {
            Some(kernel)
                if count == 1 && memory.covers(inner.low, inner.high) && packed.room() >= inner.size =>
            {
                // SAFETY: both buffers were just checked, and their constructors vouch for access to them.
                unsafe {
                    kernel.run(ends(
                        route,
                        memory.origin.wrapping_offset(inner.start as isize),
                        packed.origin,
                    ))
                };
                Ok(inner.size)
            }
            _ => self.whole_checked(route, count, memory, packed),
        }
    }

    #[inline(never)]
    fn whole_checked(&self, route: Route, count: usize, memory: Region, packed: Region) -> Result<usize> {
        let (needed, available) = (self.packed_size(count)?, packed.room());
        if needed > available {
            return Err(Error::BufferTooSmall { count, needed, available });
        }
        self.admit(route, count, &memory)?;
        // SAFETY: the items and their stream were just checked against the buffers.
        unsafe { self.transfer(route, count, memory.origin, 0..needed, packed.origin) };
        Ok(needed)
    }

    fn range(&self, route: Route, count: usize, memory: Region, offset: usize, packed: Region) -> Result<()> {
        let (size, len) = (self.packed_size(count)?, packed.room());
        if offset > size || len > size - offset {
            return Err(Error::RangeOutsideStream { offset, len, size });
        }
        self.admit(route, count, &memory)?;
        // SAFETY: the items were just checked against the memory, and the range is the packed buffer's own length.
        unsafe { self.transfer(route, count, memory.origin, offset..offset + len, packed.origin) };
        Ok(())
    }

    /// # Safety
    /// The items were admitted for the memory at `origin`, and `packed` holds `window` of their stream.
    #[inline(always)]
    unsafe fn transfer(
        &self,
        route: Route,
        count: usize,
        origin: *mut u8,
        window: Range<usize>,
        packed: *mut u8,
    ) {
        let inner = &*self.0;
        let Some(root) = inner.plan.root.filter(|_| !window.is_empty()) else { return };
        if inner.tuning.backend == Backend::Reference {
            // SAFETY: the caller's duty.
            return unsafe { self.transfer_plainly(route, count, origin, window, packed) };
        }
        let (mover, context) = (inner.mover(route), inner.context(route, count, window.len()));
        let ends =
            ends(route, origin.wrapping_offset(root.offset as isize), packed.wrapping_sub(window.start));
        // SAFETY: the caller's duty; one of the buffers is borrowed exclusively, so they are apart.
        unsafe {
            if window.len() == count * inner.size {
                mover.run(context, root.node, inner.extent, count, ends);
            } else {
                mover.run_range(
                    context,
                    root.node,
                    inner.extent,
                    window.start as u64,
                    window.len() as u64,
                    ends,
                );
            }
        }
    }

    #[cold]
    unsafe fn transfer_plainly(
        &self,
        route: Route,
        count: usize,
        origin: *mut u8,
        window: Range<usize>,
        packed: *mut u8,
    ) {
        reference::each_piece(
            self.datatype(),
            count,
            window.start as u64..window.end as u64,
            |at, position, len| {
                let ends = ends(route, origin.wrapping_offset(at as isize), packed.wrapping_add(position));
                // SAFETY: the piece is part of the items and of the window, for which the caller vouches.
                unsafe { std::ptr::copy_nonoverlapping(ends.from, ends.to, len) };
            },
        );
    }
}

#[inline(always)]
fn ends(route: Route, memory: *mut u8, packed: *mut u8) -> Ends {
    let (from, to) = route.sides(memory, packed);
    Ends { from, to }
}
