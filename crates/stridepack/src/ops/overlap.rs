//! Settles whether the source and the target of a move share memory.

use std::ops::Range;

use super::request::Request;
use super::sides::Operand;
use crate::datatype::Datatype;
use crate::element::Rule;
use crate::error::allocation::reserve;
use crate::error::{Error, Result, fit};
use crate::nest::Direction;
use crate::plan::{Effort, Plan};
use crate::sys::pages::reserve_to_fill;

/// Room to read a source into before its target is written.
pub(super) fn temporary(bytes: usize) -> Result<Vec<u8>> {
    reserve_to_fill(bytes, "hold an overlapping source")
}

/// Whether any of `len` bytes from `start` lie within a reach from `origin`.
#[inline(always)]
fn reaches(origin: *mut u8, reach: Range<i64>, start: usize, len: usize) -> bool {
    let distance = start.wrapping_sub(origin.addr()) as i64;
    distance < reach.end && reach.start < distance.saturating_add(len as i64) && len > 0 && !reach.is_empty()
}

/// Whether the first `len` bytes of a request's stream lie between its items' lowest byte and their highest.
#[inline(always)]
pub(super) fn reaches_stream(
    &Request { committed, count, memory, packed, .. }: &Request,
    len: usize,
) -> bool {
    let reach = if count == 1 { Ok(committed.0.low..committed.0.high) } else { committed.reach(count) };
    reach.is_ok_and(|reach| reaches(memory.origin, reach, packed.origin.addr(), len.min(packed.room())))
}

/// Refuses a request whose target holds its source or its indices. Its stream has `len` bytes, and `list` is the
/// indices' addresses.
pub(super) fn refuse_with_indices(request: &Request, len: usize, list: Range<usize>) -> Result<()> {
    let (origin, written) = match request.direction {
        Direction::Pack => (request.packed.origin, 0..len as i64),
        _ => (request.memory.origin, request.committed.reach(request.count)?),
    };
    if reaches(origin, written, list.start, list.len()) {
        return Err(Error::argument(
            "indices",
            None,
            "lie in the memory that is written; pass a copy of them".into(),
        ));
    }
    if reaches_stream(request, len) { Err(Error::SourceOverlapsTarget) } else { Ok(()) }
}

/// From the source's origin to the target's. Origins may lie anywhere, so this may have wrapped.
#[inline]
pub(super) fn distance(from: &Operand, to: &Operand) -> i64 {
    to.buffer.region.origin.addr().wrapping_sub(from.buffer.region.origin.addr()) as i64
}

/// From the source's lowest byte to the target's, given the displacements of both. The two bytes are in memory, so
/// this has not wrapped.
#[inline]
fn gap(from_low: i64, to_low: i64, distance: i64) -> i64 {
    to_low.wrapping_add(distance).wrapping_sub(from_low)
}

/// Whether the target lies wholly before or after the source.
#[inline]
pub(super) fn are_far_apart(from: &Operand, to: &Operand) -> Result<bool> {
    let (read, written) = (from.committed.reach(from.count)?, to.committed.reach(to.count)?);
    let gap = gap(read.start, written.start, distance(from, to));
    Ok(gap >= read.end - read.start || gap <= written.start - written.end)
}

/// The target is known not to overlap itself.
#[cold]
pub(super) fn share_a_byte(from: &Operand, to: &Operand) -> Result<bool> {
    let (source, target) = (from.committed, to.committed);
    let (from_low, to_low) = (source.reach(from.count)?.start, target.reach(to.count)?.start);
    let gap = gap(from_low, to_low, distance(from, to));
    // First try the fast test: whether a struct of both sides overlaps itself. It cannot decide if the struct exceeds a
    // limit, or if the source itself names a byte twice.
    let both = fit(i128::from(from_low) + i128::from(gap) - i128::from(to_low), "extent").and_then(|at| {
        Datatype::structure(
            [from.count as i64, to.count as i64],
            [0, at],
            [source.datatype(), target.datatype()],
        )
    });
    if let Ok(both) = both
        && source.0.settle_overlap(from.count, Effort::Exact)? == Some(false)
    {
        return Ok(Plan::of(&both, Rule::Bytes).overlaps(1, 0, Effort::Exact)? != Some(false));
    }

    // Otherwise each segment read is looked up among those written. Places count from the source's lowest byte.
    let mut written = reserve(target.segment_count(to.count)? as usize, "check for overlap")?;
    written
        .extend(target.segments(to.count, 0)?.map(|run| (run.displacement - to_low + gap, run.len as i64)));
    written.sort_unstable();
    Ok(source.segments(from.count, 0)?.any(|run| {
        let at = run.displacement - from_low;
        let next = written.partition_point(|&(start, len)| start + len <= at);
        written.get(next).is_some_and(|&(start, _)| start < at + run.len as i64)
    }))
}
