//! The parts of a move: its two sides, what is done to each element, and its result.

use super::converter::Converter;
use crate::committed::Committed;
use crate::element::Op;
use crate::error::Result;
use crate::memory::{Buffer, Indices};
use crate::planner::Program;
use crate::view::View;

/// The source or the target of a move. At most one is packed.
#[derive(Clone, Copy, Debug)]
pub enum Side<'a> {
    /// The other side's stream.
    Packed(Packed<'a>),
    /// Items of a type.
    Items(Operand<'a>),
    /// All the elements of a strided array.
    View(&'a View<'a>),
}

/// A buffer for the stream of some items.
#[derive(Clone, Copy, Debug)]
pub struct Packed<'a> {
    /// The stream starts at its origin.
    pub buffer: Buffer<'a>,
    /// For a range, where it starts in the stream; it is as long as the buffer. `None` moves the whole stream.
    pub offset: Option<usize>,
    /// The stream's representation, if that is not this machine's. It must have been made from the items' type.
    pub converter: Option<&'a Converter>,
}

/// Items of a type, in their buffer.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// Their type.
    pub committed: &'a Committed,
    /// How many there are.
    pub count: usize,
    /// Their displacements count from its origin.
    pub buffer: Buffer<'a>,
    /// The indices of the items to move, if not all. The other side is then a whole stream.
    pub indices: Option<Indices<'a>>,
    /// Their numbers are in the other byte order than this machine's, which a cast honours.
    pub is_swapped: bool,
}

/// What is done to each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Each element is combined with the target's. A pack only replaces.
    Combine(Op),
    /// Each element is converted to the target's kind of number. Neither side is packed.
    Cast,
    /// Each element is scaled and added to the scaled target. [`Move::run_scaled`](super::Move::run_scaled) gives the
    /// factors.
    Scale,
}

/// What happens if the source and the target share memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// The caller knows that a packed buffer lies apart from its items, so only a copy is checked.
    RuledOut,
    /// The move fails.
    Refused,
    /// The result is as if the source had been read first. Views always behave so.
    ReadFirst,
}

/// What a move did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moved {
    /// The bytes of the source's data.
    pub bytes: usize,
    /// A cast met a floating-point value that its new type could not hold.
    pub was_out_of_range: bool,
}

impl Action {
    /// A plain copy.
    pub const COPY: Self = Self::Combine(Op::Replace);

    /// The target type's program for this action. A cast has no program of its own.
    #[inline(always)]
    pub(crate) fn program(self, target: &Committed) -> Result<&Program> {
        match self {
            Self::Combine(op) => target.combining(op),
            Self::Scale => target.scaling(),
            Self::Cast => Ok(&target.0.bytes),
        }
    }
}

impl<'a> Packed<'a> {
    /// The whole stream, in this machine's representation.
    #[inline(always)]
    pub fn whole(buffer: Buffer<'a>) -> Self {
        Self { buffer, offset: None, converter: None }
    }

    /// The range of the stream that starts at `offset`.
    #[inline(always)]
    pub(crate) fn range(buffer: Buffer<'a>, offset: usize) -> Self {
        Self { offset: Some(offset), ..Self::whole(buffer) }
    }
}

impl<'a> Operand<'a> {
    /// All of some items.
    #[inline(always)]
    pub fn new(committed: &'a Committed, count: usize, buffer: Buffer<'a>) -> Self {
        Self { committed, count, buffer, indices: None, is_swapped: buffer.element.is_swapped() }
    }
}
