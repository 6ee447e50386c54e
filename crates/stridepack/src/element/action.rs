//! What is done to the elements as they move: nothing, a change of representation, or arithmetic.

use super::architecture::Architecture;
use super::cast::Cast;
use super::format::Format;
use super::op::Op;
use super::predefined::{Class, Predefined};

/// What is done to one run of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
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
    /// Reduces values into the target by `op`. For `minloc` and `maxloc`, the run is one value-index pair.
    Combine {
        op: Op,
        value: Predefined,
    },
    /// Sets the target to `alpha * source + beta * target`, with the factors that the thread has set.
    Scale {
        value: Predefined,
    },
    /// Converts each number to another type. It never appears in a plan, only in a cast's loop nest, where run lengths
    /// are in source bytes.
    Cast(Cast),
}

impl Action {
    /// For an action whose runs hold exactly one element, that element's packed size. Such runs cannot be merged,
    /// because the size in memory may differ from the packed size.
    pub fn single_element_size(self) -> Option<u64> {
        match self {
            Self::Convert { to, .. } => Some(to.size.into()),
            Self::Combine { value, .. } if value.class() == Class::Pair => Some(value.size() as u64),
            _ => None,
        }
    }

    /// The packed size of the smallest piece that the action can work on.
    pub fn unit(self) -> u64 {
        match self {
            Self::Copy => 1,
            Self::Swap { unit } => unit.into(),
            Self::Convert { to, .. } => to.size.into(),
            Self::Combine { value, .. } | Self::Scale { value } => value.size() as u64,
            Self::Cast(cast) => cast.from.size() as u64,
        }
    }

    pub fn cast(self) -> Option<Cast> {
        if let Self::Cast(cast) = self { Some(cast) } else { None }
    }

    /// The bytes that a run of `len` becomes: the same, unless it is cast.
    pub fn written_len(self, len: u64) -> u64 {
        self.cast().map_or(len, |cast| len / cast.from.size() as u64 * cast.to.size() as u64)
    }

    /// Whether applying it twice to the same bytes is harmless, so that a kernel may use overlapping loads and stores.
    pub fn is_repeatable(self) -> bool {
        matches!(self, Self::Copy | Self::Swap { .. })
    }

    /// The action of the opposite direction.
    pub fn reversed(self) -> Self {
        match self {
            Self::Convert { from, to } => Self::Convert { from: to, to: from },
            _ => self,
        }
    }
}

/// One contiguous part of a predefined type in memory, such as a pair's value or index, with its action.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub offset: i64,
    pub len: u64,
    pub action: Action,
}

/// What an operation does to elements. It gives each predefined type its actions, and since only runs with equal
/// actions fuse, each rule has a plan of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Bytes,
    Convert(Architecture),
    Combine(Op),
    Scale,
}

impl Rule {
    pub fn pieces(self, predefined: Predefined) -> impl Iterator<Item = Piece> {
        let pieces = match (self, predefined.members(), predefined.class()) {
            (Self::Combine(op @ (Op::Minloc | Op::Maxloc)), Some([_, (index, at)]), _) => {
                let len = at as u64 + index.size() as u64;
                [Some(Piece { offset: 0, len, action: Action::Combine { op, value: predefined } }), None]
            }
            (_, Some(members), _) => members.map(|(member, at)| Some(self.piece(member, at))),
            (Self::Convert(_), _, Class::LongDoubleComplex) => [0, Predefined::LongDouble.size() as i64]
                .map(|at| Some(self.piece(Predefined::LongDouble, at))),
            _ => [Some(self.piece(predefined, 0)), None],
        };
        pieces.into_iter().flatten()
    }

    fn piece(self, scalar: Predefined, offset: i64) -> Piece {
        let action = match self {
            Self::Bytes => Action::Copy,
            Self::Combine(op) => Action::Combine { op, value: scalar.canonical() },
            Self::Scale => Action::Scale { value: scalar.canonical() },
            Self::Convert(peer) => match (Architecture::NATIVE.format(scalar), peer.format(scalar)) {
                (from, to) if from == to || to.size == 1 => Action::Copy,
                (from, to) if (from.kind, from.size) == (to.kind, to.size) => Action::Swap { unit: to.size },
                (from, to) => Action::Convert { from, to },
            },
        };
        Piece { offset, len: scalar.size() as u64, action }
    }
}
