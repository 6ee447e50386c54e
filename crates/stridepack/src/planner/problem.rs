//! The one form in which every operation, for the CPU or a GPU, says what is to be moved.

use std::ops::Range;
use std::sync::Arc;

use super::program::Program;
use crate::nest::{Direction, Nest, NestBuilder, Pointers, Reordering, paired};
use crate::plan::Copies;

/// Some bytes of one side's stream, to be moved to the same bytes of the other's. At least one side is items.
///
/// What is done to each element is the rule of the items' program; where both sides are items, the target's.
#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub from: Endpoint<'a>,
    pub to: Endpoint<'a>,
    /// For items, their origin. For packed bytes, the start of the window.
    pub pointers: Pointers,
    /// The bytes of the stream to move.
    pub window: Range<usize>,
    pub hints: Hints,
}

#[derive(Clone, Copy)]
pub(crate) enum Endpoint<'a> {
    /// The stream itself.
    Packed,
    Items(Items<'a>),
}

/// Consecutive items of one type.
#[derive(Clone, Copy)]
pub(crate) struct Items<'a> {
    pub program: &'a Program,
    pub count: usize,
}

/// What the caller knows about its memory. Hints choose between kernels that are all correct for any memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hints {
    /// The source is not in the caches.
    pub prefetch: bool,
    /// The target will not be read soon.
    pub streaming: bool,
    /// The target is the packed stream, and starts on a cache line.
    pub is_line_aligned: bool,
}

impl<'a> Endpoint<'a> {
    #[inline(always)]
    pub fn items(self) -> Option<Items<'a>> {
        match self {
            Self::Packed => None,
            Self::Items(items) => Some(items),
        }
    }
}

impl Items<'_> {
    /// The bytes that they pack to, which has been checked not to overflow.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.count * self.program.size
    }

    /// As copies of their plan's root, unless they hold no data.
    #[inline(always)]
    pub fn copies(self) -> Option<Copies> {
        let root = self.program.plan.root?;
        Some(Copies { count: self.count as u64, stride: self.program.extent, node: root.node })
    }
}

impl<'a> Problem<'a> {
    /// A move between some items and their stream or, for [`Direction::Copy`], other items that lie alike.
    #[inline(always)]
    pub fn new(direction: Direction, items: Items<'a>, pointers: Pointers, window: Range<usize>) -> Self {
        let (from, to) = direction.sides(Endpoint::Items(items), Endpoint::Packed);
        Self { from, to, pointers, window, hints: Hints::default() }
    }

    /// The direction, and the items whose rule applies.
    #[inline(always)]
    pub fn subject(&self) -> (Direction, Items<'a>) {
        match (self.from, self.to) {
            (Endpoint::Items(items), Endpoint::Packed) => (Direction::Pack, items),
            (Endpoint::Packed, Endpoint::Items(items)) => (Direction::Unpack, items),
            (Endpoint::Items(_), Endpoint::Items(items)) => (Direction::Copy, items),
            (Endpoint::Packed, Endpoint::Packed) => unreachable!("a problem has items on some side"),
        }
    }

    /// One nest that moves it all, from the first byte packed on each side. There is none unless the window is whole
    /// items on both sides, and they can be lined up.
    pub fn nest(&self, reordering: Reordering) -> Option<Arc<Nest>> {
        let whole = |items: Items| {
            let count = self.window.end.checked_div(items.program.size)?;
            (self.window.start == 0 && count > 0 && count * items.program.size == self.window.end)
                .then(|| Items { count, ..items }.copies())?
        };
        if let (Endpoint::Items(from), Endpoint::Items(to)) = (self.from, self.to) {
            return paired([(&from.program.plan, whole(from)?), (&to.program.plan, whole(to)?)], reordering);
        }
        let (direction, items) = self.subject();
        let plan = &items.program.plan;
        Some(NestBuilder::new(plan, direction, reordering).reordered_loop(plan.merged(whole(items)?)))
    }
}
