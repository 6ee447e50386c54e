//! Cursors, for a pipeline that takes a stream one fragment after another.

use std::io;

use crate::backend::Route;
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
        Ok(Place { committed: self.clone(), count, size: self.admit(count, memory, written)?, position: 0 })
    }
}

impl Place {
    fn step(&mut self, route: Route, memory: Region, packed: Region) -> usize {
        let call = self.committed.items(self.count, memory).range(
            route,
            self.position,
            packed.first(self.size - self.position),
        );
        let len = call.expect("the items were admitted when the cursor was made").run();
        self.position += len;
        len
    }
}

impl Packer<'_> {
    /// Packs as much of what is left as fits, and returns how many bytes that was.
    pub fn pack<'b>(&mut self, packed: impl Into<Target<'b>>) -> usize {
        self.place.step(Route::Pack, self.memory.region, packed.into().region)
    }
}

impl Unpacker<'_> {
    /// Unpacks as much of `packed` as the stream has left, and returns how many bytes that was.
    pub fn unpack<'b>(&mut self, packed: impl Into<Source<'b>>) -> usize {
        self.place.step(Route::Unpack, self.memory.region, packed.into().region)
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
        Ok(())
    }
}
