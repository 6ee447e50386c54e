//! Pack and unpack, of whole items or of a range of their stream.

use std::hint::{black_box, cold_path};

use super::Hints;
use super::stream::Items;
use crate::backend::Route;
use crate::committed::Committed;
use crate::error::{Error, Result};
use crate::memory::{Region, Source, Target};

impl Committed {
    /// Gathers `count` items from `memory` into the start of `packed`, and returns the bytes written.
    #[inline(always)]
    pub fn pack<'a>(
        &self,
        count: usize,
        memory: impl Into<Source<'a>>,
        packed: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let (memory, packed) = (memory.into(), packed.into());
        let hints =
            Hints { prefetch: memory.prefetched, streaming: packed.streaming, on_a_line: packed.on_a_line };
        self.hinted(hints, count).whole(Route::Pack, count, memory.region, packed.region)
    }

    /// Scatters `count` items from the start of `packed` into `memory`, and returns the bytes read.
    ///
    /// No byte outside the type map is written. Items that overlap are refused.
    #[inline(always)]
    pub fn unpack<'a>(
        &self,
        count: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let (memory, packed) = (memory.into(), packed.into());
        let hints = Hints { prefetch: packed.prefetched, streaming: memory.streaming, on_a_line: false };
        self.hinted(hints, count).whole(Route::Unpack, count, memory.region, packed.region)
    }

    /// As [`pack`](Self::pack), into a new vector.
    pub fn pack_to_vec<'a>(&self, count: usize, memory: impl Into<Source<'a>>) -> Result<Vec<u8>> {
        let memory = memory.into();
        let (bytes, mut packed) = (self.admit(count, &memory.region, false)?, Vec::new());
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

    #[inline(always)]
    fn whole(&self, route: Route, count: usize, memory: Region, packed: Region) -> Result<usize> {
        match self.items(count, memory).run_if_warm(route, packed) {
            Some(len) => Ok(len),
            None => {
                // Laid out of the way, for the small message's sake; the copies keep this call's stores here too.
                cold_path();
                self.whole_checked(route, count, black_box(memory), black_box(packed))
            }
        }
    }

    #[inline(never)]
    fn whole_checked(&self, route: Route, count: usize, memory: Region, packed: Region) -> Result<usize> {
        Ok(self.items(count, memory).whole(route, packed)?.run())
    }

    #[inline(always)]
    fn range(&self, route: Route, count: usize, memory: Region, offset: usize, packed: Region) -> Result<()> {
        if count == 1 && offset == 0 && packed.room() == self.0.bytes.size {
            return self.whole(route, count, memory, packed).map(drop);
        }
        self.items(count, memory).range(route, offset, packed)?.run();
        Ok(())
    }

    #[inline(always)]
    fn items(&self, count: usize, memory: Region) -> Items<'_> {
        Items { committed: self, program: &self.0.bytes, count, memory }
    }
}
