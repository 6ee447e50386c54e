//! From a move to a kernel's problem. It gets the same checks as on the CPU.

use std::ops::Range;

use super::launch::CheckedMove;
use super::ptx::{KernelMove, Operation};
use crate::element::{Cast, Op, Scaling};
use crate::error::{Error, Result};
use crate::nest::Direction;
use crate::ops::{self, Action, Move, Operand, Overlap, Packed, Request, Side};
use crate::planner::{Endpoint, Items, Problem};

/// A move between items and their packed stream, of a kind that a GPU can do.
pub struct PackOrUnpack<'a> {
    pub items: Operand<'a>,
    pub packed: Packed<'a>,
    pub request: Request<'a>,
    /// `None` if the target stays as it is.
    pub operation: Option<Operation>,
}

fn unsupported<T>(what: &str) -> Result<T> {
    Err(Error::NotOnGpu { what: what.into() })
}

/// The move has no views. Its `scaling` has been checked against its target.
pub fn check<'a>(job: &Move<'a>, scaling: Option<Scaling>) -> Result<CheckedMove<'a>> {
    if let (Side::Items(from), Side::Items(to)) = (&job.from, &job.to) {
        check_as_on_cpu(job)?;
        return between_items(from, job.action, scaling, to);
    }
    let stream = PackOrUnpack::of(job)?;
    if stream.items.indices.is_some() {
        return unsupported("a batch with indices");
    }
    check_as_on_cpu(job)?;
    let problem = stream.request.check()?;
    let len = problem.window.len();
    stream.checked(problem, len)
}

fn check_as_on_cpu(job: &Move) -> Result<()> {
    // A kernel cannot read its source first.
    let overlap = if job.overlap == Overlap::ReadFirst { Overlap::Refused } else { job.overlap };
    // SAFETY: there is no converter, so no memory is read.
    unsafe { Move { overlap, ..*job }.check() }.map(drop)
}

/// `None` for `NoOp`.
fn combining(op: Op, target: &Operand) -> Result<Option<Operation>> {
    match op {
        Op::NoOp => Ok(None),
        Op::Replace => Ok(Some(Operation::Replace)),
        Op::Sum => Operation::sum_of(target.committed.datatype()).map(Some),
        _ => unsupported(&format!("the operation {op}")),
    }
}

impl<'a> PackOrUnpack<'a> {
    /// Checks only that a GPU can do it.
    pub fn of(job: &Move<'a>) -> Result<Self> {
        let (direction, items, packed, op) = match (job.from, job.action, job.to) {
            (Side::Items(items), Action::COPY, Side::Packed(packed)) => {
                (Direction::Pack, items, packed, Op::Replace)
            }
            (Side::Packed(packed), Action::Combine(op), Side::Items(items)) => {
                (Direction::Unpack, items, packed, op)
            }
            _ => return unsupported("this kind of move"),
        };
        if packed.converter.is_some() {
            return unsupported("external32");
        }
        let (committed, count) = (items.committed, items.count);
        let plain = Request::new(committed, direction, count, items.buffer.region, packed.buffer.region);
        let request = Request { program: committed.combining(op)?, offset: packed.offset, ..plain };
        Ok(Self { items, packed, request, operation: combining(op, &items)? })
    }

    /// Its packed buffer has `len` bytes.
    pub fn checked(&self, problem: Problem<'a>, len: usize) -> Result<CheckedMove<'a>> {
        let start = self.packed.buffer.region.origin.addr() as u64;
        let reaches =
            self.request.direction.sides(addresses(&self.items)?, start..start.wrapping_add(len as u64));
        Ok(CheckedMove { job: kernel_move(problem, self.operation)?, reaches: reaches.into() })
    }
}

fn between_items<'a>(
    from: &Operand<'a>,
    action: Action,
    scaling: Option<Scaling>,
    to: &Operand<'a>,
) -> Result<CheckedMove<'a>> {
    let (mut problem, mut factors) = (ops::state(from, to)?, [0; 4]);
    // Give both sides the same rule: their plans then split no number, and can be lined up into tiles.
    for (side, &Operand { committed, count, .. }) in [(&mut problem.from, from), (&mut problem.to, to)] {
        *side = Endpoint::Items(Items { program: action.program(committed)?, count });
    }
    let operation = match action {
        Action::Combine(op) => combining(op, to)?,
        Action::Cast => {
            let numbers = ops::number_of(from, "source")?.zip(ops::number_of(to, "target")?);
            numbers.map(
                |(from, to)| if from == to { Operation::Replace } else { Operation::Cast(Cast { from, to }) },
            )
        }
        Action::Scale => {
            let (Ok(number), Some(scaling)) = (ops::number_of(to, "target"), scaling) else {
                return unsupported("a scaling of several kinds of number");
            };
            let scaled = number.map(|number| Operation::scaling(number, scaling));
            factors = scaled.map_or(factors, |(_, bits)| bits);
            scaled.map(|(operation, _)| operation)
        }
    };
    let mut job = kernel_move(problem, operation)?;
    job.factors = factors;
    Ok(CheckedMove { job, reaches: [addresses(from)?, addresses(to)?] })
}

/// Without an operation, it moves nothing.
fn kernel_move(problem: Problem, operation: Option<Operation>) -> Result<KernelMove> {
    match operation {
        Some(operation) => KernelMove::new(problem, operation),
        None => KernelMove::new(Problem { window: 0..0, ..problem }, Operation::Replace),
    }
}

/// From the address of some items' lowest byte to just past their highest.
fn addresses(items: &Operand) -> Result<Range<u64>> {
    let at = |offset| (items.buffer.region.origin.addr() as u64).wrapping_add_signed(offset);
    items.committed.reach(items.count).map(|reach| at(reach.start)..at(reach.end))
}
