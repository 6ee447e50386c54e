//! A plan with a direction: every loop and part knows its place on the side it reads and on the side it writes.
//!
//! Since no position depends on what was moved before, loops may be run in any order.

mod from_plan;
mod paired;
mod reorder;

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

pub(crate) use self::from_plan::Route;
pub(super) use self::from_plan::{Director, is_interleaved};
pub(super) use self::paired::{Side, paired};
use super::context::Ends;
use crate::element::Leaf;
use crate::plan::Table;

/// Where a loop's trips lie on one side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Walk {
    Stride(i64),
    Table(Table),
}

impl Walk {
    pub fn at(&self, trip: u64) -> i64 {
        match self {
            Self::Stride(stride) => stride * trip as i64,
            Self::Table(table) => table.get(trip as usize),
        }
    }

    pub fn stride(&self) -> Option<i64> {
        match self {
            Self::Stride(stride) => Some(*stride),
            Self::Table(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Loop {
    pub count: u64,
    pub from: Walk,
    pub to: Walk,
    pub body: Arc<Nest>,
}

/// Loops of different lengths over one body. Loop `i` makes `before[i + 1] - before[i]` trips.
#[derive(Debug)]
pub(super) struct Ragged {
    pub before: Table,
    pub from: RaggedSide,
    pub to: RaggedSide,
    pub body: Arc<Nest>,
}

#[derive(Clone, Debug)]
pub(super) struct RaggedSide {
    /// Where each loop starts; without them, each carries on from the last.
    pub starts: Option<Table>,
    pub stride: i64,
}

/// Element `(row, column)` goes from `row × from_pitch + column × element` to `column × to_pitch + row × element`.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Transpose {
    pub rows: u64,
    pub columns: u64,
    pub element: u64,
    pub from_pitch: i64,
    pub to_pitch: i64,
    /// A copy or a swap.
    pub leaf: Leaf,
}

#[derive(Clone, Debug)]
pub(super) struct Part {
    pub from: i64,
    pub to: i64,
    pub nest: Arc<Nest>,
}

/// One run, with both its places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Segment {
    pub from: i64,
    pub to: i64,
    /// Packed bytes.
    pub len: i64,
    pub leaf: Leaf,
}

#[derive(Debug)]
pub(super) enum Shape {
    Run(Leaf),
    Loop(Loop),
    Ragged(Ragged),
    Transpose(Transpose),
    Sequence(Vec<Part>),
}

#[derive(Debug)]
pub(super) struct Nest {
    pub shape: Shape,
    pub size: u64,
    pub runs: u64,
    /// Every run is a plain copy.
    pub is_plain: bool,
    /// Equal for nests that differ at most in the contents of their tables.
    pub outline: u64,
}

impl Nest {
    pub fn run(len: u64, leaf: Leaf) -> Arc<Self> {
        Self::new(Shape::Run(leaf), len, 1, (len, leaf))
    }

    /// The loop just as it is given.
    pub fn plain_loop(each: Loop) -> Arc<Self> {
        let (size, runs) =
            (each.body.size.saturating_mul(each.count), each.body.runs.saturating_mul(each.count));
        let outline = (each.count, each.from.stride(), each.to.stride(), each.body.outline);
        Self::new(Shape::Loop(each), size, runs, outline)
    }

    pub fn ragged(ragged: Ragged) -> Arc<Self> {
        let (trips, body) = (ragged.before.max() as u64, &ragged.body);
        let runs = if ragged.fused().is_some() { ragged.blocks() } else { trips * body.runs };
        let (size, outline) = (trips * body.size, (trips, runs, body.outline));
        Self::new(Shape::Ragged(ragged), size, runs, outline)
    }

    fn transpose(transpose: Transpose) -> Arc<Self> {
        Self::new(
            Shape::Transpose(transpose),
            transpose.size(),
            transpose.rows * transpose.columns,
            transpose,
        )
    }

    pub fn sequence(parts: Vec<Part>) -> Arc<Self> {
        let (size, runs) =
            parts.iter().fold((0, 0), |(size, runs), part| (size + part.nest.size, runs + part.nest.runs));
        let outline =
            parts.iter().fold(0, |outline, part| hash((outline, part.from, part.to, part.nest.outline)));
        Self::new(Shape::Sequence(parts), size, runs, outline)
    }

    fn new(shape: Shape, size: u64, runs: u64, outline: impl Hash) -> Arc<Self> {
        let is_plain = match &shape {
            Shape::Run(leaf) | Shape::Transpose(Transpose { leaf, .. }) => *leaf == Leaf::Copy,
            Shape::Loop(Loop { body, .. }) | Shape::Ragged(Ragged { body, .. }) => body.is_plain,
            Shape::Sequence(parts) => parts.iter().all(|part| part.nest.is_plain),
        };
        Arc::new(Self { shape, size, runs, is_plain, outline: hash(outline) })
    }

    /// The leaf, if this is one run.
    pub fn leaf(&self) -> Option<Leaf> {
        if let Shape::Run(leaf) = self.shape { Some(leaf) } else { None }
    }

    /// The leaf, if copies of this at such strides make one run.
    pub fn fused_at(&self, strides: [i64; 2]) -> Option<Leaf> {
        self.leaf().filter(|leaf| leaf.single().is_none() && strides == [self.size as i64; 2])
    }

    /// The transpose that this is, or is a strided loop over, with that loop's strides.
    #[inline]
    pub fn as_transposes(&self) -> Option<(Transpose, [i64; 2])> {
        match &self.shape {
            Shape::Transpose(matrix) => Some((*matrix, [0, 0])),
            Shape::Loop(each) => match each.body.shape {
                Shape::Transpose(matrix) => Some((matrix, [each.from.stride()?, each.to.stride()?])),
                _ => None,
            },
            _ => None,
        }
    }

    /// Every run. Meant for nests with few of them.
    pub fn segments(&self) -> Vec<Segment> {
        let mut segments = Vec::with_capacity(self.runs as usize);
        self.push_segments(0, 0, &mut segments);
        segments
    }

    fn push_segments(&self, from: i64, to: i64, segments: &mut Vec<Segment>) {
        match &self.shape {
            &Shape::Run(leaf) => segments.push(Segment { from, to, len: self.size as i64, leaf }),
            Shape::Loop(each) => {
                (0..each.count).for_each(|i| {
                    each.body.push_segments(from + each.from.at(i), to + each.to.at(i), segments)
                });
            }
            Shape::Ragged(ragged) => {
                for (start, end, trips) in ragged.each_block() {
                    let (from, to, body) = (from + start, to + end, &ragged.body);
                    if let Some(leaf) = ragged.fused() {
                        segments.push(Segment { from, to, len: trips * body.size as i64, leaf });
                    } else {
                        (0..trips).for_each(|i| {
                            body.push_segments(
                                from + i * ragged.from.stride,
                                to + i * ragged.to.stride,
                                segments,
                            )
                        });
                    }
                }
            }
            Shape::Transpose(matrix) => segments.extend(matrix.segments().map(|run| Segment {
                from: from + run.from,
                to: to + run.to,
                ..run
            })),
            Shape::Sequence(parts) => parts
                .iter()
                .for_each(|part| part.nest.push_segments(from + part.from, to + part.to, segments)),
        }
    }
}

impl Transpose {
    /// A square in registers is a lane of 16 bytes a side, and fewer than four elements would not repay the loop.
    pub const fn least_side_for(element: u64) -> u64 {
        if element < 4 { 16 / element } else { 4 }
    }

    pub fn least_side(&self) -> u64 {
        Self::least_side_for(self.element)
    }

    pub fn size(&self) -> u64 {
        self.rows * self.columns * self.element
    }

    /// A run for each element.
    pub fn segments(self) -> impl Iterator<Item = Segment> {
        let Self { rows, columns, element, from_pitch, to_pitch, leaf } = self;
        let len = element as i64;
        (0..columns as i64).flat_map(move |column| {
            (0..rows as i64).map(move |row| Segment {
                from: row * from_pitch + column * len,
                to: column * to_pitch + row * len,
                len,
                leaf,
            })
        })
    }

    /// Where an element lies on both sides.
    pub fn at(&self, ends: Ends, row: u64, column: u64) -> Ends {
        let (row, column, element) = (row as i64, column as i64, self.element as i64);
        ends.offset(row * self.from_pitch + column * element, column * self.to_pitch + row * element)
    }
}

impl Ragged {
    pub fn blocks(&self) -> u64 {
        self.before.len() as u64 - 1
    }

    /// The leaf, if each of the loops is one run.
    pub fn fused(&self) -> Option<Leaf> {
        self.body.fused_at([self.from.stride, self.to.stride])
    }

    /// Where each loop starts on the two sides, and its trips.
    pub fn each_block(&self) -> impl Iterator<Item = (i64, i64, i64)> + Clone {
        (0..self.blocks() as usize).map(|i| {
            let before = self.before.get(i);
            let start = |side: &RaggedSide| {
                side.starts.as_ref().map_or_else(|| before * side.stride, |starts| starts.get(i))
            };
            (start(&self.from), start(&self.to), self.before.get(i + 1) - before)
        })
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    foldhash::fast::FixedState::default().hash_one(value)
}
