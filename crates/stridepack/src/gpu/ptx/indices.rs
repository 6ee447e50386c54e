//! Lists of indices in a GPU's memory: how a kernel reads one, and the kernel that checks one.

use super::code::{Argument, Bits, Code, Register, THREADS, emit, value};
use crate::memory::indices::{Indices, Outside};

/// The extra arguments of a move with indices.
#[derive(Clone, Copy)]
pub enum ListArgument {
    Indices,
    /// Of the items that they choose among.
    Count,
    Starts,
    Positions,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct IndexKind {
    size: u8,
    is_signed: bool,
    counts_back: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct List {
    pub kind: IndexKind,
    pub address: u64,
    /// Where an index stands for several packed items: the addresses of two lists of `i64`. The second lists the packed
    /// items' positions, and the first says where each index's positions start in the second.
    pub segments: Option<[u64; 2]>,
}

/// A kernel that sets the first word of some zeroed memory if an index is out of range.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct IndexCheck {
    pub kind: IndexKind,
    /// Whether it also flags a repeated index. The flag word is then followed by a bitmap, with a bit for each item.
    pub finds_repeats: bool,
}

impl IndexKind {
    pub const I64: Self = Self { size: 8, is_signed: true, counts_back: false };

    pub fn of(indices: Indices) -> Self {
        let (size, is_signed) = indices.integer();
        Self { size: size as u8, is_signed, counts_back: is_signed && indices.outside == Outside::CountsBack }
    }
}

impl List {
    pub(super) fn arguments(&self, count: usize) -> impl Iterator<Item = u64> {
        [self.address, count as u64].into_iter().chain(self.segments.into_iter().flatten())
    }
}

impl Code {
    /// The entry at a position of one of the lists.
    pub fn listed(&mut self, list: ListArgument, kind: IndexKind, position: Register) -> Register {
        let start = self.extra_address(list as usize);
        let address = self.advance(start, position, kind.size.into());
        let (sign, digits) = (if kind.is_signed { 's' } else { 'u' }, 8 * kind.size);
        let index = value!(self, Bits::B64, "ld.global.nc.{sign}{digits}", "[{address}]");
        if !kind.counts_back {
            return index;
        }
        let count = self.extra(ListArgument::Count as usize, Bits::B64);
        let (from_end, is_negative) =
            (self.integer("add", index, count), value!(self, Bits::Predicate, "setp.lt.s64", "{index}, 0"));
        self.select(is_negative, from_end, index)
    }

    /// The item that the index at `position` names, clamped to the valid range, so that a list that changes after its
    /// check cannot cause a stray access.
    pub fn listed_item(&mut self, kind: IndexKind, position: Register) -> Register {
        let mut index = self.listed(ListArgument::Indices, kind, position);
        if kind.is_signed {
            index = value!(self, Bits::B64, "max.s64", "{index}, 0");
        }
        let count = self.extra(ListArgument::Count as usize, Bits::B64);
        let last = self.integer("sub", count, 1);
        self.integer("min", index, last)
    }
}

impl IndexCheck {
    pub fn arguments(
        list: u64,
        len: usize,
        count: usize,
        memory: u64,
    ) -> [u64; Argument::Extras as usize + 2] {
        [0, 0, memory, 0, len as u64, list, count as u64]
    }

    /// Each thread checks one index.
    pub(super) fn write(self, code: &mut Code) {
        let [block, thread] = code.block_and_thread().map(|number| code.resized(number, Bits::B64));
        let position = value!(code, Bits::B64, "mad.lo.u64", "{block}, {THREADS}, {thread}");
        let (len, memory) = (code.argument(Argument::Len, Bits::B64), code.address(Argument::To));
        let is_idle = code.test("ge", position, len);
        emit!(code, "@{is_idle} ret");
        let index = code.listed(ListArgument::Indices, self.kind, position);
        let count = code.extra(ListArgument::Count as usize, Bits::B64);
        let is_outside = code.test("ge", index, count);
        emit!(code, "@{is_outside} red.global.or.b32 [{memory}], 1");
        if self.finds_repeats {
            emit!(code, "@{is_outside} ret");
            let ((word, place), one) = (code.divide(index, 32), code.constant(Bits::B32, 1));
            let (address, bit) = (code.advance(memory, word, 4), code.bitwise("shl", one, place));
            let old = value!(code, Bits::B32, "atom.global.or.b32", "[{address}+4], {bit}");
            let seen = code.bitwise("and", old, bit);
            let is_repeat = code.test("ge", seen, 1);
            emit!(code, "@{is_repeat} red.global.or.b32 [{memory}], 1");
        }
    }
}
