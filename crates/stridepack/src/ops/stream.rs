//! A move between items and their packed stream.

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
        agreement::check_stream(direction, items, packed)?;
        let plain = Request::new(committed, direction, count, items.buffer.region, packed.buffer.region);
        let request = Request { program, offset: packed.offset, hints, ..plain };
        let writes = self.writes && self.action != Action::Combine(Op::NoOp);
        let bytes = if let Some(indices) = items.indices {
            // SAFETY: the caller vouches for both sides.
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

/// Moves the items that `indices` names.
///
/// # Safety
/// If it `writes`, the request's two sides are as `Move::run` requires.
unsafe fn run_at(request: Request, indices: Indices, overlap: Overlap, writes: bool) -> Result<usize> {
    let Request { committed, program, direction, count, memory, packed, .. } = request;
    let unpacks = direction == Direction::Unpack;
    let packed_items = if unpacks && indices.shares_one_item { indices.len().min(1) } else { indices.len() };
    let size = program.packed_size(packed_items)?;
    if size > packed.room() {
        return Err(Error::BufferTooSmall { count: packed_items, needed: size, available: packed.room() });
    }
    committed.check_items(count, &memory, unpacks)?;
    if overlap != Overlap::RuledOut {
        overlap::refuse_with_indices(&request, size, indices)?;
    }
    // Only items without data can be more than this.
    let named = count.min(isize::MAX as usize) as u64;
    if let Some(position) = first_out_of_range(indices, named, program.settings.isa) {
        return Err(Error::IndexOutOfRange { position, index: indices.get(position), count });
    }
    if writes {
        let origins = direction.pointers(memory.origin, packed.origin);
        // SAFETY: the items, the indices and the packed bytes were all checked, and are apart.
        unsafe { run_indexed(direction, Items { program, count }, indices, origins) };
    }
    Ok(size)
}
