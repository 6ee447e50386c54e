//! The one call that every language makes.

use super::sides::{Action, Moved, Operand, Overlap, Packed, Side};
use super::stream::StreamMove;
use super::{agreement, items, views};
use crate::committed::Committed;
use crate::element::Op;
use crate::error::{Error, Result};
use crate::nest::Direction;
use crate::planner::Hints;
use crate::view::{Layouts, View};

/// Data to move, and what is done to each element. Pack, unpack, copy, cast and accumulate differ only in these.
#[derive(Clone, Copy, Debug)]
pub struct Move<'a> {
    /// The side that is read.
    pub from: Side<'a>,
    /// The side that is written.
    pub to: Side<'a>,
    /// What is done to each element.
    pub action: Action,
    /// What happens if the two share memory.
    pub overlap: Overlap,
    /// Two views need only have equally many elements, and not one shape.
    pub reshapes: bool,
    pub(crate) hints: Hints,
}

impl<'a> Move<'a> {
    /// A move that is refused if its sides overlap, unless one is a view.
    #[inline(always)]
    pub fn new(from: Side<'a>, action: Action, to: Side<'a>) -> Self {
        Self { from, to, action, overlap: Overlap::Refused, reshapes: false, hints: Hints::default() }
    }

    /// A pack between a [`Source`](crate::Source) and a [`Target`](crate::Target), which cannot overlap.
    #[inline(always)]
    pub(crate) fn pack(from: Operand<'a>, to: Packed<'a>) -> Self {
        Self { overlap: Overlap::RuledOut, ..Self::new(Side::Items(from), Action::COPY, Side::Packed(to)) }
    }

    /// Likewise for an unpack.
    #[inline(always)]
    pub(crate) fn unpack(from: Packed<'a>, op: Op, to: Operand<'a>) -> Self {
        Self {
            overlap: Overlap::RuledOut,
            ..Self::new(Side::Packed(from), Action::Combine(op), Side::Items(to))
        }
    }

    /// Checks everything, and then moves the data. After an error nothing has been written.
    ///
    /// # Safety
    /// Every byte that the source names within its bounds can be read, and every such byte of the target can be written
    /// with any value. No other thread uses them meanwhile. A view has no bounds but its lengths.
    #[inline(always)]
    pub unsafe fn run(self) -> Result<Moved> {
        // SAFETY: the caller guarantees that the source is readable, the target writable, and neither used by another
        // thread.
        unsafe { self.dispatch(true) }
    }

    /// Runs a move whose buffers are those of a [`Source`](crate::Source) and a [`Target`](crate::Target), and returns the
    /// bytes of the source's data.
    #[inline(always)]
    pub(super) fn run_borrowed(self) -> Result<usize> {
        // SAFETY: those borrow their memory, or were made by a caller who vouched for it.
        unsafe { self.run() }.map(|moved| moved.bytes)
    }

    /// Fails if [`run`](Self::run) would, unless only for want of memory. It writes nothing.
    ///
    /// # Safety
    /// If there is a converter, the source can be read, since its values are checked.
    #[inline]
    pub unsafe fn check(self) -> Result<Moved> {
        // SAFETY: nothing else touches the memory of a move that does not write.
        unsafe { self.dispatch(false) }
    }

    /// It is inlined so that a caller whose sides are constants keeps only its own arm.
    ///
    /// # Safety
    /// As for `run` if it `writes`, and otherwise as for `check`.
    #[inline(always)]
    unsafe fn dispatch(self, writes: bool) -> Result<Moved> {
        let Self { action, overlap, hints, .. } = self;
        let stream = |direction, items, packed| StreamMove {
            direction,
            items,
            packed,
            action,
            overlap,
            hints,
            writes,
        };
        // SAFETY: each arm touches only the caller's two sides. A view's type names its elements and nothing else.
        unsafe {
            match (self.from, self.to) {
                (Side::Items(from), Side::Packed(to)) => stream(Direction::Pack, from, to).run(),
                (Side::Packed(from), Side::Items(to)) => stream(Direction::Unpack, to, from).run(),
                (Side::Items(from), Side::Items(to)) => {
                    agreement::check_copy(&from, action, &to)?;
                    items::run(&from, action, &to, overlap, writes)
                }
                (Side::View(from), Side::Packed(to)) => {
                    views::run_with_stream(Direction::Pack, from, action, to, writes)
                }
                (Side::Packed(from), Side::View(to)) => {
                    views::run_with_stream(Direction::Unpack, to, action, from, writes)
                }
                (Side::View(from), Side::View(to)) => {
                    views::run_between(from, action, to, self.reshapes, writes)
                }
                _ => Err(Error::argument(
                    "to",
                    None,
                    "is not of a kind that this source can be moved to".into(),
                )),
            }
        }
    }
}

impl Move<'_> {
    /// Calls `work` with this move, restated so that each view is one item of its type.
    #[inline]
    pub(crate) fn without_views<T>(self, work: impl FnOnce(Move) -> Result<T>) -> Result<T> {
        fn item<'a>(view: &View, committed: &'a Committed) -> Result<Side<'a>> {
            views::whole_item(view, committed).map(Side::Items)
        }
        match (self.from, self.to) {
            (Side::View(from), Side::View(to)) => {
                let layouts = Layouts::between(from, to, self.reshapes)?;
                let types = layouts.types(from, to)?;
                if self.action != Action::Cast && !types.are_alike {
                    return Err(agreement::unlike_views(from.element, to.element));
                }
                work(Move {
                    from: item(from, &types.from.committed)?,
                    to: item(to, &types.to.committed)?,
                    ..self
                })
            }
            (Side::View(view), _) => work(Move { from: item(view, &*view.cached_type()?)?, ..self }),
            (_, Side::View(view)) => work(Move { to: item(view, &*view.cached_type()?)?, ..self }),
            _ => work(self),
        }
    }
}
