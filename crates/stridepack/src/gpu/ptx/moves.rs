//! A problem as a GPU's kernel sees it.

use super::code::Argument;
use super::values::{Combine, Scalar, Scalars};
use crate::element::Rule;
use crate::planner::{Items, Problem};

/// What one region of a launch moves. Its rule is a plain copy or a sum, and its pointers are a kernel's addresses.
pub(crate) struct KernelMove<'a> {
    pub problem: Problem<'a>,
}

/// All that a move's code depends on, besides its plans.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    /// The bytes that are found with one address.
    pub(super) unit: u8,
    /// The bytes of each access.
    pub(super) width: u8,
    /// How many units share one access to packed bytes.
    pub(super) group: u8,
    /// How many such groups a thread moves, without tiles.
    pub(super) depth: u8,
    /// Positions need 64 bits.
    pub(super) is_wide: bool,
    /// For each side, whether it has several items.
    pub(super) is_repeated: [bool; 2],
    /// Narrow units are copied, and both sides start at a word. A tile may then move them as words.
    pub(super) are_words_aligned: bool,
    /// The counts, for a move that may go by tiles.
    pub(super) tiled: Option<[usize; 2]>,
}

impl<'a> KernelMove<'a> {
    pub fn bytes(&self) -> u64 {
        self.problem.window.len() as u64
    }

    /// The source and the target, with `None` for packed bytes.
    pub fn sides(&self) -> [Option<Items<'a>>; 2] {
        [self.problem.from.items(), self.problem.to.items()]
    }

    /// For items, the address of the first byte packed. For packed bytes, that of the window's start.
    pub(super) fn addresses(&self) -> [u64; 2] {
        let [from, to] = self.sides().map(|side| side.map_or(0, |items| items.program.start));
        let first = self.problem.pointers.offset(from, to);
        [first.from.addr() as u64, first.to.addr() as u64]
    }

    pub(super) fn combine(&self) -> Combine {
        let program = self.problem.subject().1.program;
        if program.rule == Rule::Bytes {
            return Combine::Replace;
        }
        let mut scalars = Scalars::default();
        program.datatype.uses().iter().filter_map(Scalar::of).for_each(|scalar| scalars.insert(scalar));
        Combine::Sum(scalars)
    }

    /// Its arguments, up to the tables.
    pub fn arguments(&self, variant: Variant, first_block: u64) -> [u64; Argument::Tables as usize] {
        let ([from, to], shift) = (self.addresses(), variant.unit.trailing_zeros());
        [first_block, from, to, self.problem.window.start as u64 >> shift, self.bytes() >> shift]
    }
}
