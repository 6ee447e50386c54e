//! Cursors, for a pipeline that takes a stream one fragment after another.
//!
//! A small fragment of a transpose has too few columns to use its cache lines, so for such types a cursor works a
//! bounded window of columns at a time.

use std::io;
use std::ops::Range;

use super::stage::Stage;
use super::stream::ends;
use crate::backend::{Job, Route};
use crate::committed::Committed;
use crate::error::{Error, Result};
use crate::memory::{Region, Source, Target};

/// Packs a stream a fragment at a time. Made by [`Committed::packer`]; it is also a reader.
#[derive(Debug)]
pub struct Packer<'a> {
    place: Place,
    memory: Source<'a>,
}

/// Unpacks a stream a fragment at a time. Made by [`Committed::unpacker`]; it is also a writer.
#[derive(Debug)]
pub struct Unpacker<'a> {
    place: Place,
    memory: Target<'a>,
}

#[derive(Debug)]
struct Place {
    committed: Committed,
    count: usize,
    size: usize,
    position: usize,
    /// For a transposing type, a window of whole columns, and the part of the stream that is in it.
    stage: Stage,
    staged: Range<usize>,
}

impl Committed {
    /// A cursor at the start of the stream of `count` items. Everything that can fail is checked here.
    pub fn packer<'a>(&self, count: usize, memory: impl Into<Source<'a>>) -> Result<Packer<'a>> {
        let memory = memory.into();
        Ok(Packer { place: self.start(count, &memory.region, false)?, memory })
    }

    /// As [`packer`](Self::packer), for unpacking.
    pub fn unpacker<'a>(&self, count: usize, memory: impl Into<Target<'a>>) -> Result<Unpacker<'a>> {
        let memory = memory.into();
        Ok(Unpacker { place: self.start(count, &memory.region, true)?, memory })
    }

    fn start(&self, count: usize, memory: &Region, written: bool) -> Result<Place> {
        let size = self.admit(count, memory, written)?;
        let stage = Stage::new(self.0.bytes.stage_len(count));
        Ok(Place { committed: self.clone(), count, size, position: 0, stage, staged: 0..0 })
    }
}

impl Place {
    #[inline(always)]
    fn transfer(&self, route: Route, memory: Region, offset: usize, packed: Region) -> usize {
        let len = packed.room().min(self.size - offset);
        let job = Job {
            route,
            count: self.count,
            window: offset..offset + len,
            ends: ends(route, memory.origin, packed.origin),
        };
        // SAFETY: the items were admitted for this memory when the cursor was made, and the window lies in both the
        // stream and `packed`.
        unsafe { self.committed.0.bytes.run(job) };
        len
    }

    /// Moves the staged part of the stream between the stage and memory.
    fn transfer_stage(&mut self, route: Route, memory: Region) {
        let stage = &mut self.stage[..self.staged.len()];
        // SAFETY: the stage is this cursor's own, and an unpacker has filled the staged part.
        let stage = unsafe { Target::from_raw_parts(stage.as_mut_ptr().cast(), stage.len()) }.region;
        self.transfer(route, memory, self.staged.start, stage);
    }

    /// Where the stage, if it starts at the position, ends: at a multiple of its length, so on whole columns.
    fn stage_end(&self) -> usize {
        (self.position + 1).next_multiple_of(self.stage.len()).min(self.size)
    }
}

impl Packer<'_> {
    /// Packs as much of what is left as fits, and returns how many bytes that was.
    #[inline]
    pub fn pack<'b>(&mut self, packed: impl Into<Target<'b>>) -> usize {
        let (place, packed) = (&mut self.place, packed.into().region);
        let len = packed.room().min(place.size - place.position);
        if len >= place.stage.len() {
            place.position += place.transfer(Route::Pack, self.memory.region, place.position, packed);
            return len;
        }
        let mut done = 0;
        while done < len {
            if !place.staged.contains(&place.position) {
                place.staged = place.position..place.stage_end();
                place.transfer_stage(Route::Pack, self.memory.region);
            }
            let part = &place.stage[place.position - place.staged.start..]
                [..(len - done).min(place.staged.end - place.position)];
            // SAFETY: the staged bytes have been packed, and the target, which is not the stage, has room for `len`.
            unsafe {
                std::ptr::copy_nonoverlapping(part.as_ptr().cast(), packed.origin.add(done), part.len())
            };
            (done, place.position) = (done + part.len(), place.position + part.len());
        }
        len
    }
}

impl Unpacker<'_> {
    /// Unpacks as much of `packed` as the stream has left, and returns how many bytes that was.
    #[inline]
    pub fn unpack<'b>(&mut self, packed: impl Into<Source<'b>>) -> usize {
        let packed = packed.into().region;
        let len = packed.room().min(self.remaining());
        if len >= self.place.stage.len() {
            self.flush();
            self.place.position +=
                self.place.transfer(Route::Unpack, self.memory.region, self.place.position, packed);
            return len;
        }
        let mut done = 0;
        while done < len {
            if self.place.staged.end != self.place.position {
                self.flush();
                self.place.staged = self.place.position..self.place.position;
            }
            let (end, place) = (self.place.stage_end(), &mut self.place);
            let part = &mut place.stage[place.staged.len()..][..(len - done).min(end - place.position)];
            // SAFETY: the source has `len` bytes, and is not the stage.
            unsafe {
                std::ptr::copy_nonoverlapping(packed.origin.add(done), part.as_mut_ptr().cast(), part.len())
            };
            (done, place.position) = (done + part.len(), place.position + part.len());
            place.staged.end = place.position;
            if place.position == end {
                self.flush();
            }
        }
        len
    }

    /// Writes out the bytes that a transposing type is holding back. Reaching the end of the stream and dropping
    /// the cursor both do so.
    #[inline]
    pub fn flush(&mut self) {
        if !self.place.staged.is_empty() {
            self.place.transfer_stage(Route::Unpack, self.memory.region);
            self.place.staged.start = self.place.staged.end;
        }
    }
}

impl Drop for Unpacker<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

macro_rules! positioning {
    ($($cursor:ident),*) => {$(
        impl $cursor<'_> {
            /// The offset in the stream of the next byte.
            pub fn position(&self) -> usize {
                self.place.position
            }

            /// The bytes from there to the end.
            pub fn remaining(&self) -> usize {
                self.place.size - self.place.position
            }

            /// Moves to any byte of the stream, or to its end.
            pub fn seek(&mut self, offset: usize) -> Result<()> {
                if offset > self.place.size {
                    return Err(Error::RangeOutsideStream { offset, len: 0, size: self.place.size });
                }
                self.place.position = offset;
                Ok(())
            }
        }
    )*};
}

positioning!(Packer, Unpacker);

impl io::Read for Packer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.pack(buffer))
    }
}

impl io::Write for Unpacker<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        Ok(self.unpack(buffer))
    }

    fn flush(&mut self) -> io::Result<()> {
        Unpacker::flush(self);
        Ok(())
    }
}
