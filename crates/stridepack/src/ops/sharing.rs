//! Settles whether the source and the target of a copy share a byte.

use crate::committed::Committed;
use crate::datatype::Datatype;
use crate::element::Rule;
use crate::error::{Error, Result, fit};
use crate::memory::Region;
use crate::plan::{Effort, Plan};

/// The source or the target of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub committed: &'a Committed,
    pub count: usize,
    pub memory: Region,
}

/// From the source's origin to the target's. Origins may lie anywhere, so this may have wrapped.
#[inline]
pub(super) fn distance(from: &Operand, to: &Operand) -> i64 {
    to.memory.origin.addr().wrapping_sub(from.memory.origin.addr()) as i64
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
    // The quick way is to ask whether a struct of both overlaps itself. That fails if the struct is past a limit, and
    // tells nothing if the source alone names a byte twice.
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
    let (mut written, len) = (Vec::new(), target.segment_count(to.count)? as usize);
    written.try_reserve_exact(len).map_err(|_| Error::OutOfMemory {
        bytes: len.saturating_mul(size_of::<(i64, i64)>()),
        purpose: "check for overlap",
    })?;
    written
        .extend(target.segments(to.count, 0)?.map(|run| (run.displacement - to_low + gap, run.len as i64)));
    written.sort_unstable();
    Ok(source.segments(from.count, 0)?.any(|run| {
        let at = run.displacement - from_low;
        let next = written.partition_point(|&(start, len)| start + len <= at);
        written.get(next).is_some_and(|&(start, _)| start < at + run.len as i64)
    }))
}
