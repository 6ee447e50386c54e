//! Which side of a move is read and which is written.

use crate::element::Action;

/// Where a move reads and writes. Each points to offset 0 of some node, which need not be in bounds.
#[derive(Clone, Copy)]
pub(crate) struct Pointers {
    pub from: *const u8,
    pub to: *mut u8,
}

// SAFETY: these are only addresses. Whoever moves data through them vouches for who else may.
unsafe impl Send for Pointers {}
// SAFETY: as above.
unsafe impl Sync for Pointers {}

impl Pointers {
    #[inline(always)]
    pub fn offset(self, from: i64, to: i64) -> Self {
        Self { from: self.from.wrapping_offset(from as isize), to: self.to.wrapping_offset(to as isize) }
    }
}

/// Which sides of a move are laid out by the plan; the other, if any, is the packed stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Pack,
    Unpack,
    /// Between two places in memory that have the same layout.
    Copy,
}

impl Direction {
    pub const COUNT: usize = 3;

    /// Moves the pointers on by so many bytes of memory and of the stream.
    #[inline(always)]
    pub fn advance(self, pointers: Pointers, memory: i64, packed: u64) -> Pointers {
        let (from, to) = self.sides(memory, packed as i64);
        pointers.offset(from, to)
    }

    /// Turns a value for memory and one for the stream into one for the side read and one for the side written.
    #[inline(always)]
    pub fn sides<T: Clone>(self, memory: T, packed: T) -> (T, T) {
        match self {
            Self::Pack => (memory, packed),
            Self::Unpack => (packed, memory),
            Self::Copy => (memory.clone(), memory),
        }
    }

    #[inline(always)]
    pub fn pointers(self, memory: *mut u8, packed: *mut u8) -> Pointers {
        let (from, to) = self.sides(memory, packed);
        Pointers { from, to }
    }

    /// A plan's action, which is stated for packing, as it is run in this direction.
    #[inline]
    pub fn action(self, action: Action) -> Action {
        match self {
            Self::Unpack => action.reversed(),
            Self::Pack | Self::Copy => action,
        }
    }
}
