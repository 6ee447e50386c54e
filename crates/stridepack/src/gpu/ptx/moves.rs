//! A problem as a GPU's kernel sees it.

use smallvec::SmallVec;

use super::indices::List;
use super::locator::Locator;
use super::operation::Operation;
use super::tuning::Tuning;
use super::variant::Variant;
use crate::error::Result;
use crate::planner::{Items, Problem};

/// What one region of a launch moves. Its pointers are a kernel's addresses, and its window counts the source's bytes.
pub(crate) struct KernelMove<'a> {
    pub problem: Problem<'a>,
    pub operation: Operation,
    /// The bits of a scaling's factors.
    pub factors: [u64; 4],
    /// The items that are moved, if not all. The window then counts the packed bytes.
    pub list: Option<List>,
    pub(super) tuning: Tuning,
}

impl<'a> KernelMove<'a> {
    #[inline]
    pub fn new(problem: Problem<'a>, operation: Operation) -> Result<Self> {
        Ok(Self { problem, operation, factors: [0; 4], list: None, tuning: Tuning::from_env()? })
    }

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

    /// How to find a unit on one side, unless that is packed bytes.
    pub(super) fn locator(&self, variant: Variant, side: usize) -> Option<Locator> {
        let (program, unit) = (self.sides()[side]?.program, u64::from(variant.units[side]));
        let extent = (variant.is_repeated[side] && self.list.is_none()).then_some(program.extent);
        let body = Locator::of(&program.plan, extent, unit, self.operation.is_mixed());
        let Some(List { kind, .. }) = self.list else { return Some(body) };
        Some(Locator::Listed {
            size: program.size as u64 / unit,
            stride: program.extent,
            kind,
            body: body.into(),
        })
    }

    /// The arguments that only some moves have.
    pub(super) fn extras(&self) -> SmallVec<[u64; 4]> {
        match (self.operation, &self.list) {
            (Operation::Scale(_), _) => self.factors.into(),
            (_, Some(list)) => list.arguments(self.problem.subject().1.count).collect(),
            _ => SmallVec::new(),
        }
    }

    /// Its arguments, up to the tables.
    pub fn arguments(&self, variant: Variant, first_block: u64) -> impl Iterator<Item = u64> {
        let ([from, to], shift) = (self.addresses(), variant.units[0].trailing_zeros());
        let window = [self.problem.window.start as u64 >> shift, self.bytes() >> shift];
        [first_block, from, to, window[0], window[1]].into_iter().chain(self.extras())
    }
}
