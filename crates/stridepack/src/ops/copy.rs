//! From one layout straight into another.

use std::mem::MaybeUninit;

use super::pairing::{Method, Pairing, Side, are_far_apart};
use super::stage::Stage;
use crate::backend::{Ends, Job, Program, Route};
use crate::committed::Committed;
use crate::element::Op;
use crate::error::Result;
use crate::memory::{Region, Source, Target};

/// Layouts that cannot be lined up go through a buffer that stays in the first cache, or, so that a transpose has
/// enough columns to work on, in the second.
const STAGE: usize = 16 << 10;

impl Committed {
    /// Copies `count` items from `from` into the first of `to_count` items of another type, and returns the bytes
    /// copied.
    ///
    /// The signatures must [match](crate::Datatype::compare_signatures). The source may be the shorter, which
    /// leaves the rest of the target as it is; a longer one is [`Error::Truncated`](crate::Error::Truncated).
    pub fn copy<'a>(
        &self,
        count: usize,
        from: impl Into<Source<'a>>,
        to_type: &Self,
        to_count: usize,
        to: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.accumulate_copy(Op::Replace, count, from, to_type, to_count, to)
    }

    /// As [`copy`](Self::copy), between two places in the same memory, as for ghost cells. The origins count in
    /// bytes from the memory's own. The two may interleave, but share no byte.
    ///
    /// ```
    /// let column = stridepack::Datatype::parse("int32[2, 4][:, 0]")?.commit()?;
    /// let mut grid = [0, 1, 2, 0, 0, 3, 4, 0];
    /// column.copy_within(1, 8, &column, 1, 0, &mut grid)?;
    /// assert_eq!(grid, [2, 1, 2, 0, 4, 3, 4, 0]);
    /// # Ok::<(), stridepack::Error>(())
    /// ```
    pub fn copy_within<'a>(
        &self,
        count: usize,
        from_origin: i64,
        to_type: &Self,
        to_count: usize,
        to_origin: i64,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.accumulate_within(Op::Replace, count, from_origin, to_type, to_count, to_origin, memory)
    }

    /// As [`copy`](Self::copy), but [combines](Self::accumulate) each element with the one in the target.
    pub fn accumulate_copy<'a>(
        &self,
        op: Op,
        count: usize,
        from: impl Into<Source<'a>>,
        to_type: &Self,
        to_count: usize,
        to: impl Into<Target<'a>>,
    ) -> Result<usize> {
        transfer(op, (self, count), from.into().region, (to_type, to_count), to.into().region)
    }

    /// As [`copy_within`](Self::copy_within), but [combines](Self::accumulate) each element with the one in the target.
    #[allow(clippy::too_many_arguments, reason = "each side has a type, a count and a place")]
    pub fn accumulate_within<'a>(
        &self,
        op: Op,
        count: usize,
        from_origin: i64,
        to_type: &Self,
        to_count: usize,
        to_origin: i64,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let memory = memory.into().region;
        transfer(op, (self, count), memory.moved(from_origin), (to_type, to_count), memory.moved(to_origin))
    }
}

/// Checks each side against its memory. Gives the source's size, and the distance from its origin to the target's.
#[inline(always)]
fn admit_sides(from: Side, source: Region, to: Side, target: Region) -> Result<(usize, i64)> {
    let size = from.0.admit(from.1, &source, false)?;
    to.0.admit(to.1, &target, true)?;
    Ok((size, target.origin.addr().wrapping_sub(source.origin.addr()) as i64))
}

/// All the checks of a copy, for one that a GPU makes. Gives its size.
pub(crate) fn admit_copy(from: Side, source: Region, to: Side, target: Region) -> Result<usize> {
    let (size, distance) = admit_sides(from, source, to, target)?;
    let pairing = Pairing::of(from, to)?;
    if size > 0 {
        pairing.check_apart(from, to, distance)?;
    }
    Ok(size)
}

fn transfer(op: Op, from: Side, source: Region, to: Side, target: Region) -> Result<usize> {
    let (size, distance) = admit_sides(from, source, to, target)?;
    let (reader, writer) = (&from.0.0.bytes, to.0.combining(op)?);
    let origins = Ends { from: source.origin, to: target.origin };
    let job = |route: Route, count: usize, ends: Ends| Job { route, count, window: 0..size, ends };
    // One type in two separate places needs nothing looked up.
    if op == Op::Replace
        && std::ptr::eq(reader, writer)
        && from.1 <= to.1
        && are_far_apart(from, to, distance)?
    {
        // SAFETY: both sides were checked against their memory, and the target overlaps neither itself nor the source.
        unsafe { writer.run(job(Route::Copy, from.1, origins)) };
        return Ok(size);
    }
    let pairing = Pairing::of(from, to)?;
    if size == 0 || op == Op::NoOp {
        return Ok(size);
    }
    writer.check_boundary(size)?;
    pairing.check_apart(from, to, distance)?;
    // SAFETY: both sides were checked against their memory, the target overlaps neither itself nor the source, and
    // the source's stream ends between elements of the target's.
    unsafe {
        match (&pairing.method, op) {
            (Method::Pack, Op::Replace) => {
                reader.run(job(Route::Pack, from.1, origins.offset(0, writer.start)))
            }
            (Method::Direct(direct), Op::Replace) => direct.run(origins),
            (Method::Unpack | Method::Pack, _) if from.0.datatype().is_contiguous(from.1) => {
                writer.run(job(Route::Unpack, to.1, origins.offset(reader.start, 0)));
            }
            // A pair's kernel reads it packed, without the gap that it may have in memory.
            (Method::Alike, _) if !matches!(op, Op::Minloc | Op::Maxloc) => {
                writer.run(job(
                    Route::Copy,
                    from.1,
                    origins.offset(reader.start.wrapping_sub(writer.start), 0),
                ));
            }
            _ => staged((reader, from.1), (writer, to.1), origins, size),
        }
    }
    Ok(size)
}

/// # Safety
/// As for [`Program::run`], for the first `size` bytes of both streams.
unsafe fn staged(
    (reader, from_count): (&Program, usize),
    (writer, to_count): (&Program, usize),
    origins: Ends,
    size: usize,
) {
    let mut on_stack = [MaybeUninit::<u8>::uninit(); STAGE];
    let mut columns = Stage::new(reader.stage_len(from_count).max(writer.stage_len(to_count)));
    let stage: &mut [_] = if columns.len() > STAGE { &mut columns } else { &mut on_stack };
    let (buffer, mut start) = (stage.as_mut_ptr().cast::<u8>(), 0);
    while start < size {
        let window = start..writer.element_start(size.min(start + stage.len()));
        start = window.end;
        // SAFETY: the window fits the stage and lies between elements; the rest is the caller's duty.
        unsafe {
            reader.run(Job {
                route: Route::Pack,
                count: from_count,
                window: window.clone(),
                ends: Ends { to: buffer, ..origins },
            });
            writer.run(Job {
                route: Route::Unpack,
                count: to_count,
                window,
                ends: Ends { from: buffer, ..origins },
            });
        }
    }
}
