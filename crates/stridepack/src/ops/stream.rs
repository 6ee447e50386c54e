//! A move between items and their packed stream.

use std::ops::Range;

use super::request::Request;
use super::sides::{Action, Moved, Operand, Overlap, Packed};
use super::{agreement, overlap};
use crate::cpu::first_out_of_range;
use crate::element::Op;
use crate::error::{Error, Result};
use crate::memory::{Indices, Region};
use crate::nest::Direction;
use crate::planner::{Hints, Items, run_indexed};

#[derive(Clone, Copy)]
pub(super) struct StreamMove<'a> {
    /// A pack or an unpack.
    pub direction: Direction,
    pub items: Operand<'a>,
    pub packed: Packed<'a>,
    pub action: Action,
    pub overlap: Overlap,
    pub hints: Hints,
    /// If not, it is only checked.
    pub writes: bool,
}

impl StreamMove<'_> {
    /// # Safety
    /// As for `Move::run` if it `writes`, and otherwise as for `Move::check`.
    #[inline(always)]
    pub unsafe fn run(self) -> Result<Moved> {
        let Self { direction, items, packed, overlap, hints, .. } = self;
        let Operand { committed, count, .. } = items;
        let program = match (self.action, packed.converter) {
            (Action::COPY, Some(converter)) => &*converter.program,
            (Action::COPY, None) => &committed.0.bytes,
            (Action::Combine(_) | Action::Scale, None) if direction == Direction::Unpack => {
                self.action.program(committed)?
            }
            _ => return Err(Error::argument("op", None, "cannot be applied to this packed data".into())),
        };
        agreement::check_stream(
            direction,
            items,
            packed,
            items.indices.map_or(count, |indices| indices.len()),
        )?;
        let plain = Request::new(committed, direction, count, items.buffer.region, packed.buffer.region);
        let request = Request { program, offset: packed.offset, hints, ..plain };
        let writes = self.writes && self.action != Action::Combine(Op::NoOp);
        let bytes = if let Some(indices) = items.indices {
            // SAFETY: the caller guarantees that the items and the packed buffer are valid within their bounds.
            unsafe { run_at(request, indices, overlap, writes) }?
        } else {
            if let Some(converter) = packed.converter {
                converter.check_values(request)?;
            }
            let stream_len =
                if packed.offset.is_some() { usize::MAX } else { program.size.saturating_mul(count) };
            let overlaps = overlap != Overlap::RuledOut && overlap::reaches_stream(&request, stream_len);
            if overlaps || !writes {
                run_unusual(request, overlaps.then_some(overlap), writes)?
            } else {
                request.run()?
            }
        };
        Ok(Moved { bytes, was_out_of_range: false })
    }
}

/// For a move that is only checked, or whose stream lies among its items.
#[inline(never)]
fn run_unusual(request: Request, overlap: Option<Overlap>, writes: bool) -> Result<usize> {
    let len = request.check()?.window.len();
    if overlap == Some(Overlap::Refused) {
        return Err(Error::SourceOverlapsTarget);
    } else if !writes {
        return Ok(len);
    }
    let mut temporary = overlap::temporary(len)?;
    let apart = Request { packed: Region::new(temporary.as_mut_ptr(), len), ..request };
    // SAFETY: the stream's `len` bytes were checked, and the temporary has room for them.
    unsafe {
        if request.direction == Direction::Unpack {
            std::ptr::copy_nonoverlapping(request.packed.origin, apart.packed.origin, len);
        }
        apart.run()?;
        if request.direction == Direction::Pack {
            std::ptr::copy_nonoverlapping(apart.packed.origin, request.packed.origin, len);
        }
    }
    Ok(len)
}

impl Request<'_> {
    /// Checks the buffers of a move with indices, and returns the bytes of its stream. With the addresses of the `list`, it
    /// also checks that they are apart.
    #[inline]
    pub fn check_listed(&self, packed_items: usize, list: Option<Range<usize>>) -> Result<usize> {
        let (size, available) = (self.program.packed_size(packed_items)?, self.packed.room());
        if size > available {
            return Err(Error::BufferTooSmall { count: packed_items, needed: size, available });
        }
        self.committed.check_items(self.count, &self.memory, self.direction == Direction::Unpack)?;
        list.map_or(Ok(()), |list| overlap::refuse_with_indices(self, size, list)).map(|()| size)
    }

    #[inline]
    pub fn check_range_of(&self, indices: Indices) -> Result<()> {
        // The count can exceed `isize::MAX` only if the items hold no data.
        let named = self.count.min(isize::MAX as usize) as u64;
        match first_out_of_range(indices, named, self.program.settings.isa) {
            Some(position) => {
                Err(Error::IndexOutOfRange { position, index: indices.get(position), count: self.count })
            }
            None => Ok(()),
        }
    }
}

/// Moves the items that `indices` names.
///
/// # Safety
/// If it `writes`, the request's two sides are as `Move::run` requires.
unsafe fn run_at(request: Request, indices: Indices, overlap: Overlap, writes: bool) -> Result<usize> {
    let Request { program, direction, count, memory, packed, .. } = request;
    let list = indices.bytes().as_ptr_range();
    let list = (overlap != Overlap::RuledOut).then(|| list.start.addr()..list.end.addr());
    let size =
        request.check_listed(indices.packed_items(indices.len(), direction == Direction::Unpack), list)?;
    request.check_range_of(indices)?;
    if writes {
        let origins = direction.pointers(memory.origin, packed.origin);
        // SAFETY: the items, the indices and the packed bytes were all checked, and are apart.
        unsafe { run_indexed(direction, Items { program, count }, indices, origins) };
    }
    Ok(size)
}
