//! A move from items of one type straight to items of another: a copy, with or without an operation, a cast or a scaling.

use std::cell::OnceCell;
use std::sync::Arc;

use super::overlap::{self, are_far_apart, distance, share_a_byte};
use super::request::Request;
use super::sides::{Action, Moved, Operand, Overlap};
use crate::cpu::take_out_of_range;
use crate::datatype::Datatype;
use crate::element::{Cast, Number, Op, Predefined};
use crate::error::{Error, Result};
use crate::memory::{Buffer, Region};
use crate::nest::{Direction, Pointers};
use crate::planner::{self, Endpoint, Hints, Items, Pairing, Problem};

/// The types have been checked against what their buffers hold.
///
/// # Safety
/// If it `writes`, the two sides are as `Move::run` requires.
#[inline(never)]
pub(super) unsafe fn run(
    from: &Operand,
    action: Action,
    to: &Operand,
    overlap: Overlap,
    writes: bool,
) -> Result<Moved> {
    let run_from = |from: &Operand, writes| match action {
        Action::Combine(op) if op != Op::Replace && to.is_swapped => {
            Err(Error::UndefinedOp { op, element: Predefined::Byte })
        }
        Action::Combine(_) | Action::Scale => {
            combine(action, from, to, writes).map(|bytes| Moved { bytes, was_out_of_range: false })
        }
        Action::Cast => cast(from, to, writes),
    };
    match run_from(from, writes) {
        // Every other check has passed.
        Err(Error::SourceOverlapsTarget) if overlap == Overlap::ReadFirst => {
            let len = from.committed.packed_size(from.count)?;
            if !writes {
                return Ok(Moved { bytes: len, was_out_of_range: false });
            }
            let mut temporary = overlap::temporary(len)?;
            let region = Region::new(temporary.as_mut_ptr(), len);
            Request::new(from.committed, Direction::Pack, from.count, from.buffer.region, region).run()?;
            let number = from.committed.datatype().uses().iter().next().filter(|_| action == Action::Cast);
            let element = number.unwrap_or(Predefined::Packed);
            let stream = Datatype::from(element).commit()?;
            let (count, buffer) = (len / element.size(), Buffer { region, ..from.buffer });
            run_from(&Operand { committed: &stream, count, buffer, ..*from }, true)
        }
        outcome => outcome,
    }
}

/// The problem of a plain copy, with each side checked against its memory but not yet against the other.
#[inline(always)]
pub(crate) fn state<'a>(from: &Operand<'a>, to: &Operand<'a>) -> Result<Problem<'a>> {
    let size = from.committed.check_items(from.count, &from.buffer.region, false)?;
    to.committed.check_items(to.count, &to.buffer.region, true)?;
    let side = |operand: &Operand<'a>| {
        Endpoint::Items(Items { program: &operand.committed.0.bytes, count: operand.count })
    };
    let pointers = Pointers { from: from.buffer.region.origin, to: to.buffer.region.origin };
    Ok(Problem { from: side(from), to: side(to), pointers, window: 0..size, hints: Hints::default() })
}

/// Checks the signatures.
fn pair(from: &Operand, plain: &Problem) -> Result<Arc<Pairing>> {
    from.committed.lazy().pairings.find(plain, None)
}

fn check_apart(from: &Operand, to: &Operand, pairing: &Pairing) -> Result<()> {
    if !are_far_apart(from, to)? && !pairing.is_known_apart(distance(from, to)) {
        if share_a_byte(from, to)? {
            return Err(Error::SourceOverlapsTarget);
        }
        pairing.remember_apart(distance(from, to));
    }
    Ok(())
}

fn combine(action: Action, from: &Operand, to: &Operand, writes: bool) -> Result<usize> {
    let plain = state(from, to)?;
    let (size, target) = (plain.window.len(), action.program(to.committed)?);
    // One type in two separate places needs no pairing.
    let is_one_type = action == Action::COPY && Arc::ptr_eq(&from.committed.0, &to.committed.0);
    if writes && is_one_type && from.count <= to.count && are_far_apart(from, to)? {
        let items = Items { program: target, count: from.count };
        // SAFETY: both sides were checked against their memory, and the target overlaps neither itself nor the source.
        unsafe { planner::run(&Problem::new(Direction::Copy, items, plain.pointers, 0..size)) };
        return Ok(size);
    }
    let pairing = pair(from, &plain)?;
    let changes_target = size > 0 && action != Action::Combine(Op::NoOp);
    if changes_target {
        target.check_boundary(size)?;
        check_apart(from, to, &pairing)?;
    }
    if changes_target && writes {
        let copy = Problem { to: Endpoint::Items(Items { program: target, count: to.count }), ..plain };
        let (pairing, copy) = in_one_pass(action, from, &copy).unwrap_or((pairing, copy));
        // SAFETY: both sides were checked, and are apart. The source's stream ends between elements of the target's.
        unsafe { pairing.run(&copy) };
    }
    Ok(size)
}

/// A large copy that combines, restated with the operation's rule on both sides. Their plans can then be lined up as
/// those of a plain copy are, where it would otherwise pass through a buffer.
#[inline]
fn in_one_pass<'a>(
    action: Action,
    from: &Operand<'a>,
    copy: &Problem<'a>,
) -> Option<(Arc<Pairing>, Problem<'a>)> {
    let is_large = copy.window.len() as u64 >= from.committed.0.bytes.settings.machine.least_permuted;
    // The kernels for `minloc` and `maxloc` read a packed pair, without the gap that it may have in memory.
    if !is_large || matches!(action, Action::Combine(Op::Replace | Op::Minloc | Op::Maxloc)) {
        return None;
    }
    let source = Items { program: action.program(from.committed).ok()?, count: from.count };
    let copy = Problem { from: Endpoint::Items(source), ..copy.clone() };
    let pairing = pair(from, &copy).ok()?;
    (!pairing.is_buffered()).then_some((pairing, copy))
}

/// The one kind of number that some items hold, or `None` if they have no data.
pub(crate) fn number_of(items: &Operand, side: &'static str) -> Result<Option<Number>> {
    let mut elements = items.committed.datatype().uses().iter();
    let Some(element) = elements.next() else { return Ok(None) };
    let number = Number { element: element.canonical(), is_swapped: items.is_swapped && element.size() > 1 };
    match elements.find(|&other| other.canonical() != number.element) {
        _ if !number.is_castable() => Err(Error::NotCastable { side, element }),
        Some(other) => Err(Error::MixedCast { side, element, other }),
        None => Ok(Some(number)),
    }
}

fn cast(from: &Operand, to: &Operand, writes: bool) -> Result<Moved> {
    let plain = state(from, to)?;
    let Some(pairing) = pair_for_cast(from, to, &plain)? else { return Ok(Moved::default()) };
    check_apart(from, to, &pairing)?;
    if writes {
        // SAFETY: both sides were checked against their memory, and the target overlaps neither itself nor the source.
        unsafe { pairing.run(&plain) };
    }
    Ok(Moved { bytes: plain.window.len(), was_out_of_range: take_out_of_range() })
}

/// As [`run`], for a cast between items that lie apart. `known` keeps their pairing, so a small call need not look it up.
///
/// # Safety
/// The two sides are as `Move::run` requires, and `known` is used only for these types, counts and byte orders.
#[inline(always)]
pub(super) unsafe fn cast_apart(
    from: &Operand,
    to: &Operand,
    known: &OnceCell<Option<Arc<Pairing>>>,
) -> Result<Moved> {
    let plain = state(from, to)?;
    let pairing = match known.get() {
        Some(pairing) => pairing,
        None => pair_for_cast(from, to, &plain).map(|pairing| known.get_or_init(|| pairing))?,
    };
    // SAFETY: both sides were checked against their memory, and the target does not overlap itself.
    pairing.iter().for_each(|pairing| unsafe { pairing.run(&plain) });
    Ok(Moved { bytes: plain.window.len(), was_out_of_range: take_out_of_range() })
}

/// Checks the numbers of a cast. `None` if there are none to move.
fn pair_for_cast(from: &Operand, to: &Operand, plain: &Problem) -> Result<Option<Arc<Pairing>>> {
    let numbers = (number_of(from, "source")?, number_of(to, "target")?);
    // Neither overflows, since the bytes did not.
    let [elements, room] = [from, to].map(|side| side.committed.datatype().elements() as usize * side.count);
    if elements > room {
        return Err(Error::CastTruncated { elements, room });
    }
    let (Some(read), Some(written), 1..) = (numbers.0, numbers.1, elements) else {
        return Ok(None);
    };
    from.committed
        .lazy()
        .pairings
        .find(plain, (read != written).then_some(Cast { from: read, to: written }))
        .map(Some)
}
