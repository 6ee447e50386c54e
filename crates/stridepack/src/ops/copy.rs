//! From one layout straight into another.

use std::sync::Arc;

use super::sharing::{Operand, are_far_apart, distance, share_a_byte};
use crate::committed::Committed;
use crate::element::Op;
use crate::error::{Error, Result};
use crate::memory::{Source, Target};
use crate::nest::{Direction, Pointers};
use crate::planner::{self, Hints, Items, Pairing, Problem, Side};

impl Committed {
    /// Copies `count` items from `from` into the first of `to_count` items of another type, and returns the bytes
    /// copied.
    ///
    /// The signatures must [match](crate::Datatype::compare_signatures). The source may be the shorter, which
    /// leaves the rest of the target as it is; a longer one is [`Error::Truncated`].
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
        let from = Operand { committed: self, count, memory: from.into().region };
        transfer(op, &from, &Operand { committed: to_type, count: to_count, memory: to.into().region })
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
        let from = Operand { committed: self, count, memory: memory.moved(from_origin) };
        transfer(op, &from, &Operand { committed: to_type, count: to_count, memory: memory.moved(to_origin) })
    }
}

/// The problem of a plain copy, with each side checked against its memory but not yet against the other.
#[inline(always)]
pub(super) fn state<'a>(from: &Operand<'a>, to: &Operand<'a>) -> Result<Problem<'a>> {
    let size = from.committed.check_items(from.count, &from.memory, false)?;
    to.committed.check_items(to.count, &to.memory, true)?;
    let side = |operand: &Operand<'a>| {
        Side::Items(Items { program: &operand.committed.0.bytes, count: operand.count })
    };
    let pointers = Pointers { from: from.memory.origin, to: to.memory.origin };
    Ok(Problem { from: side(from), to: side(to), pointers, window: 0..size, hints: Hints::default() })
}

/// Checks the signatures.
fn pair(from: &Operand, plain: &Problem) -> Result<Arc<Pairing>> {
    from.committed.lazy().pairings.find(plain, None)
}

pub(super) fn check_apart(from: &Operand, to: &Operand, pairing: &Pairing) -> Result<()> {
    if !are_far_apart(from, to)? && !pairing.is_known_apart(distance(from, to)) {
        if share_a_byte(from, to)? {
            return Err(Error::SourceOverlapsTarget);
        }
        pairing.remember_apart(distance(from, to));
    }
    Ok(())
}

/// The problem of a plain copy that has passed every check, for a GPU to run.
pub(crate) fn check_copy<'a>(from: &Operand<'a>, to: &Operand<'a>) -> Result<Problem<'a>> {
    let plain = state(from, to)?;
    let pairing = pair(from, &plain)?;
    if !plain.window.is_empty() {
        check_apart(from, to, &pairing)?;
    }
    Ok(plain)
}

fn transfer(op: Op, from: &Operand, to: &Operand) -> Result<usize> {
    let plain = state(from, to)?;
    let (size, target) = (plain.window.len(), to.committed.combining(op)?);
    // One type in two separate places needs no pairing.
    let is_one_type = op == Op::Replace && Arc::ptr_eq(&from.committed.0, &to.committed.0);
    if is_one_type && from.count <= to.count && are_far_apart(from, to)? {
        let items = Items { program: target, count: from.count };
        // SAFETY: both sides were checked against their memory, and the target overlaps neither itself nor the source.
        unsafe { planner::run(&Problem::new(Direction::Copy, items, plain.pointers, 0..size)) };
        return Ok(size);
    }
    let pairing = pair(from, &plain)?;
    if size > 0 && op != Op::NoOp {
        target.check_boundary(size)?;
        check_apart(from, to, &pairing)?;
        let copy = Problem { to: Side::Items(Items { program: target, count: to.count }), ..plain };
        let (pairing, copy) = in_one_pass(op, from, &copy).unwrap_or((pairing, copy));
        // SAFETY: as above, and the source's stream ends between elements of the target's.
        unsafe { pairing.run(&copy) };
    }
    Ok(size)
}

/// A large copy that combines, restated with the operation's rule on both sides. Their plans can then be lined up as
/// those of a plain copy are, where it would otherwise pass through a buffer.
#[inline]
fn in_one_pass<'a>(op: Op, from: &Operand<'a>, copy: &Problem<'a>) -> Option<(Arc<Pairing>, Problem<'a>)> {
    let is_large = copy.window.len() as u64 >= from.committed.0.bytes.settings.machine.least_permuted;
    // The kernel for a pair reads it packed, without the gap that it may have in memory.
    (is_large && !matches!(op, Op::Replace | Op::Minloc | Op::Maxloc)).then_some(())?;
    let source = Items { program: from.committed.combining(op).ok()?, count: from.count };
    let copy = Problem { from: Side::Items(source), ..copy.clone() };
    let pairing = pair(from, &copy).ok()?;
    (!pairing.is_buffered()).then_some((pairing, copy))
}
