//! What is done to the elements as they move: nothing, a change of representation, or arithmetic.

mod architecture;
mod format;
mod op;

pub use self::architecture::{Architecture, ByteOrder, LongDouble};
pub(crate) use self::format::Format;
pub use self::op::Op;
use crate::datatype::{Class, Predefined};

/// What is done to one run of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Leaf {
    Copy,
    /// Reverses each `unit` bytes.
    Swap {
        unit: u8,
    },
    /// Rewrites one number. In a plan, `from` is its format in memory.
    Convert {
        from: Format,
        to: Format,
    },
    /// Combines values, or one pair, with those already in the place written.
    Combine {
        op: Op,
        value: Predefined,
    },
}

impl Leaf {
    /// For a leaf that is always one element, because its two sides differ, the bytes that it packs to.
    pub fn single(self) -> Option<u64> {
        match self {
            Self::Convert { to, .. } => Some(to.size.into()),
            Self::Combine { value, .. } if value.class() == Class::Pair => Some(value.size() as u64),
            _ => None,
        }
    }

    /// The packed bytes that cannot be cut.
    pub fn unit(self) -> u64 {
        match self {
            Self::Copy => 1,
            Self::Swap { unit } => unit.into(),
            Self::Convert { to, .. } => to.size.into(),
            Self::Combine { value, .. } => value.size() as u64,
        }
    }

    /// Whether doing it twice to the same bytes is harmless, so that moves may overlap.
    pub fn is_repeatable(self) -> bool {
        matches!(self, Self::Copy | Self::Swap { .. })
    }

    /// The leaf of the opposite direction.
    pub fn reversed(self) -> Self {
        match self {
            Self::Convert { from, to } => Self::Convert { from: to, to: from },
            _ => self,
        }
    }
}

/// Some bytes of a predefined type, in memory.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub offset: i64,
    pub len: u64,
    pub leaf: Leaf,
}

/// Gives each predefined type its leaves, and so decides which neighbours fuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Bytes,
    Convert(Architecture),
    Combine(Op),
}

impl Rule {
    pub fn pieces(self, predefined: Predefined) -> impl Iterator<Item = Piece> {
        let pieces = match (self, predefined.members(), predefined.class()) {
            (Self::Combine(op @ (Op::Minloc | Op::Maxloc)), Some([_, (index, at)]), _) => {
                let len = at as u64 + index.size() as u64;
                [Some(Piece { offset: 0, len, leaf: Leaf::Combine { op, value: predefined } }), None]
            }
            (_, Some(members), _) => members.map(|(member, at)| Some(self.piece(member, at))),
            (Self::Convert(_), _, Class::LongDoubleComplex) => [0, Predefined::LongDouble.size() as i64]
                .map(|at| Some(self.piece(Predefined::LongDouble, at))),
            _ => [Some(self.piece(predefined, 0)), None],
        };
        pieces.into_iter().flatten()
    }

    fn piece(self, scalar: Predefined, offset: i64) -> Piece {
        let leaf = match self {
            Self::Bytes => Leaf::Copy,
            Self::Combine(op) => Leaf::Combine { op, value: scalar.canonical() },
            Self::Convert(peer) => match (Architecture::NATIVE.format(scalar), peer.format(scalar)) {
                (from, to) if from == to || to.size == 1 => Leaf::Copy,
                (from, to) if (from.kind, from.size) == (to.kind, to.size) => Leaf::Swap { unit: to.size },
                (from, to) => Leaf::Convert { from, to },
            },
        };
        Piece { offset, len: scalar.size() as u64, leaf }
    }
}
