//! Cursors, for a pipeline that takes a stream one fragment after another.
//!
//! A small fragment of a transposing type covers too few columns to use the cache lines that it fetches. So for such a
//! type, a cursor moves a band of whole columns at a time through a buffer, and serves the fragments from that.

use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::agreement::{self, SOURCE, TARGET};
use super::sides::Operand;
use crate::committed::Committed;
use crate::error::{Error, Result};
use crate::memory::{Buffer, Region, Source, Target};
use crate::nest::Direction;
use crate::planner::{Bookmark, Items, Problem, StagingBuffer};

/// Packs a stream a fragment at a time. Made by [`Committed::packer`]; it is also a reader.
#[derive(Debug)]
pub struct Packer<'a> {
    state: CursorState,
    memory: Source<'a>,
}

/// Unpacks a stream a fragment at a time. Made by [`Committed::unpacker`]; it is also a writer.
#[derive(Debug)]
pub struct Unpacker<'a> {
    state: CursorState,
    memory: Target<'a>,
}

#[derive(Debug)]
struct CursorState {
    /// It is always initialised. It borrows from `committed`, and the wrapper lets those references dangle while a
    /// cursor is being dropped.
    bookmark: MaybeUninit<Bookmark<'static>>,
    committed: Committed,
    count: usize,
    size: usize,
    position: usize,
    /// For a transposing type, room for some whole columns, and the part of the stream that it now holds.
    buffer: StagingBuffer,
    buffered: Range<usize>,
}

impl Committed {
    /// A cursor at the start of the stream of `count` items. Everything that can fail is checked here.
    #[inline]
    pub fn packer<'a>(&self, count: usize, memory: impl Into<Source<'a>>) -> Result<Packer<'a>> {
        let memory = memory.into();
        agreement::check_items(Operand::new(self, count, memory.buffer()), SOURCE)?;
        let size = self.check_items(count, &memory.region, false)?;
        Ok(Packer { state: CursorState::new(self, count, size), memory })
    }

    /// As [`packer`](Self::packer), for unpacking.
    #[inline]
    pub fn unpacker<'a>(&self, count: usize, memory: impl Into<Target<'a>>) -> Result<Unpacker<'a>> {
        let memory = memory.into();
        agreement::check_items(Operand::new(self, count, memory.buffer()), TARGET)?;
        let size = self.check_items(count, &memory.region, true)?;
        Ok(Unpacker { state: CursorState::new(self, count, size), memory })
    }
}

impl CursorState {
    /// For items that have been checked, and pack to `size` bytes.
    #[inline(always)]
    fn new(committed: &Committed, count: usize, size: usize) -> Self {
        let buffer = StagingBuffer::new(Items { program: &committed.0.bytes, count }.column_buffer_len());
        let (bookmark, committed) = (MaybeUninit::new(Bookmark::default()), committed.clone());
        Self { bookmark, committed, count, size, position: 0, buffer, buffered: 0..0 }
    }

    #[inline(always)]
    fn transfer(&mut self, direction: Direction, memory: Region, offset: usize, packed: Region) {
        let len = packed.room().min(self.size - offset);
        // SAFETY: the program lies behind an `Arc` that this cursor holds, and only its bookmark keeps the reference.
        let program = unsafe { &*std::ptr::from_ref(&self.committed.0.bytes) };
        let items = Items { program, count: self.count };
        let pointers = direction.pointers(memory.origin, packed.origin);
        // SAFETY: the items were checked against this memory when the cursor was made, and the window lies in both the
        // stream and `packed`. A cursor has one direction.
        unsafe {
            self.bookmark.assume_init_mut().run(&Problem::new(
                direction,
                items,
                pointers,
                offset..offset + len,
            ))
        };
    }

    #[inline(always)]
    fn fragment(&self, fragment: Buffer, name: &'static str) -> Region {
        match agreement::check_fragment(&self.committed, self.count, fragment.element, name) {
            Ok(()) => fragment.region,
            Err(error) => panic!("{error}"),
        }
    }

    /// Moves the buffered part of the stream between the buffer and memory.
    fn transfer_buffer(&mut self, direction: Direction, memory: Region) {
        let buffer = &mut self.buffer[..self.buffered.len()];
        // SAFETY: the buffer is this cursor's own, and an unpacker has filled the buffered part.
        let buffer = unsafe { Target::from_raw_parts(buffer.as_mut_ptr().cast(), buffer.len()) }.region;
        self.transfer(direction, memory, self.buffered.start, buffer);
    }

    /// Where a band that starts at the position ends. That is a multiple of the buffer's length, so between columns.
    fn buffer_end(&self) -> usize {
        (self.position + 1).next_multiple_of(self.buffer.len()).min(self.size)
    }
}

impl Packer<'_> {
    /// Packs as much of what is left as fits, and returns how many bytes that was.
    ///
    /// # Panics
    /// If `packed` is a slice of other numbers than the type's.
    #[inline]
    pub fn pack<'b>(&mut self, packed: impl Into<Target<'b>>) -> usize {
        let packed = self.state.fragment(packed.into().buffer(), TARGET);
        let state = &mut self.state;
        let len = packed.room().min(state.size - state.position);
        if len >= state.buffer.len() {
            state.transfer(Direction::Pack, self.memory.region, state.position, packed);
            state.position += len;
            return len;
        }
        let mut done = 0;
        while done < len {
            if !state.buffered.contains(&state.position) {
                state.buffered = state.position..state.buffer_end();
                state.transfer_buffer(Direction::Pack, self.memory.region);
            }
            let part = &state.buffer[state.position - state.buffered.start..]
                [..(len - done).min(state.buffered.end - state.position)];
            // SAFETY: the buffered bytes have been packed, and the target, which is not the buffer, has room for `len`.
            unsafe {
                std::ptr::copy_nonoverlapping(part.as_ptr().cast(), packed.origin.add(done), part.len())
            };
            (done, state.position) = (done + part.len(), state.position + part.len());
        }
        len
    }
}

impl Unpacker<'_> {
    /// Unpacks as much of `packed` as the stream has left, and returns how many bytes that was.
    ///
    /// # Panics
    /// If `packed` is a slice of other numbers than the type's.
    #[inline]
    pub fn unpack<'b>(&mut self, packed: impl Into<Source<'b>>) -> usize {
        let packed = self.state.fragment(packed.into().buffer(), SOURCE);
        let len = packed.room().min(self.remaining());
        if len >= self.state.buffer.len() {
            self.flush();
            self.state.transfer(Direction::Unpack, self.memory.region, self.state.position, packed);
            self.state.position += len;
            return len;
        }
        let mut done = 0;
        while done < len {
            if self.state.buffered.end != self.state.position {
                self.flush();
                self.state.buffered = self.state.position..self.state.position;
            }
            let (end, state) = (self.state.buffer_end(), &mut self.state);
            let part = &mut state.buffer[state.buffered.len()..][..(len - done).min(end - state.position)];
            // SAFETY: the source has `len` bytes, and is not the buffer.
            unsafe {
                std::ptr::copy_nonoverlapping(packed.origin.add(done), part.as_mut_ptr().cast(), part.len())
            };
            (done, state.position) = (done + part.len(), state.position + part.len());
            state.buffered.end = state.position;
            if state.position == end {
                self.flush();
            }
        }
        len
    }

    /// Writes out the bytes that a transposing type is holding back. Reaching the end of the stream and dropping
    /// the cursor both do so.
    #[inline]
    pub fn flush(&mut self) {
        if !self.state.buffered.is_empty() {
            self.state.transfer_buffer(Direction::Unpack, self.memory.region);
            self.state.buffered.start = self.state.buffered.end;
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
                self.state.position
            }

            /// The bytes from there to the end.
            pub fn remaining(&self) -> usize {
                self.state.size - self.state.position
            }

            /// Moves to any byte of the stream, or to its end.
            pub fn seek(&mut self, offset: usize) -> Result<()> {
                if offset > self.state.size {
                    return Err(Error::RangeOutsideStream { offset, len: 0, size: self.state.size });
                }
                self.state.position = offset;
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
