//! The nodes of a nest.

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use super::direction::Pointers;
use crate::element::Action;
use crate::plan::Table;
use crate::sys::hardware::CACHE_LINE;

/// Where a loop's trips lie on one side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Addressing {
    Stride(i64),
    Table(Table),
}

impl Addressing {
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
pub(crate) struct Loop {
    pub count: u64,
    pub from: Addressing,
    pub to: Addressing,
    pub body: Arc<Nest>,
}

/// A strided loop without its body.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub count: u64,
    pub from: i64,
    pub to: i64,
}

impl Axis {
    pub fn of(each: &Loop) -> Option<Self> {
        Some(Self { count: each.count, from: each.from.stride()?, to: each.to.stride()? })
    }

    /// Whether it repeats one short element along a long run of the target.
    pub fn is_fill(&self, element: u64) -> bool {
        (self.from, self.to) == (0, element as i64)
            && element <= CACHE_LINE
            && self.count * element >= 2 * CACHE_LINE
    }
}

/// Loops of different lengths over one body. Loop `i` makes `before[i + 1] - before[i]` trips.
#[derive(Clone, Debug)]
pub(crate) struct Ragged {
    pub before: Table,
    pub from: BlockStarts,
    pub to: BlockStarts,
    pub body: Arc<Nest>,
}

/// Where the loops of a ragged list lie on one side.
#[derive(Clone, Debug)]
pub(crate) struct BlockStarts {
    /// Where each loop starts; without them, each carries on from the last.
    pub starts: Option<Table>,
    pub stride: i64,
}

/// Element `(row, column)` goes from `row × from_pitch + column × steps[0]` to `column × to_pitch + row × steps[1]`.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Transpose {
    pub rows: u64,
    pub columns: u64,
    /// The bytes in one.
    pub element: u64,
    pub from_pitch: i64,
    pub to_pitch: i64,
    /// From one element to the next along a row of the source, and along a column of the target.
    pub steps: [i64; 2],
    pub action: Action,
}

#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub from: i64,
    pub to: i64,
    pub nest: Arc<Nest>,
}

/// One run, with both its places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Segment {
    pub from: i64,
    pub to: i64,
    /// Packed bytes.
    pub len: i64,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub(crate) enum NestKind {
    Run(Action),
    Loop(Loop),
    Ragged(Ragged),
    Transpose(Transpose),
    Sequence(Vec<Part>),
}

#[derive(Clone, Debug)]
pub(crate) struct Nest {
    pub shape: NestKind,
    pub size: u64,
    pub runs: u64,
    /// Every run is a plain copy.
    pub is_plain: bool,
    /// Equal for nests that differ at most in the contents of their tables.
    pub shape_hash: u64,
    /// If this is a loop whose order has been changed, that loop as it was.
    original: Option<(Axis, Arc<Nest>)>,
}

impl Nest {
    pub fn run(len: u64, action: Action) -> Arc<Self> {
        Self::new(NestKind::Run(action), len, 1, (len, action))
    }

    /// The loop just as it is given.
    pub fn plain_loop(each: Loop) -> Arc<Self> {
        let (size, runs) =
            (each.body.size.saturating_mul(each.count), each.body.runs.saturating_mul(each.count));
        let shape_hash = (each.count, each.from.stride(), each.to.stride(), each.body.shape_hash);
        Self::new(NestKind::Loop(each), size, runs, shape_hash)
    }

    pub fn ragged(ragged: Ragged) -> Arc<Self> {
        let (trips, body) = (ragged.before.max() as u64, &ragged.body);
        let runs = if ragged.fused().is_some() { ragged.blocks() } else { trips * body.runs };
        let (size, shape_hash) = (trips * body.size, (trips, runs, body.shape_hash));
        Self::new(NestKind::Ragged(ragged), size, runs, shape_hash)
    }

    pub(super) fn transpose(transpose: Transpose) -> Arc<Self> {
        Self::new(
            NestKind::Transpose(transpose),
            transpose.size(),
            transpose.rows * transpose.columns,
            transpose,
        )
    }

    pub fn sequence(parts: Vec<Part>) -> Arc<Self> {
        let (size, runs) =
            parts.iter().fold((0, 0), |(size, runs), part| (size + part.nest.size, runs + part.nest.runs));
        let shape_hash = parts
            .iter()
            .fold(0, |shape_hash, part| hash((shape_hash, part.from, part.to, part.nest.shape_hash)));
        Self::new(NestKind::Sequence(parts), size, runs, shape_hash)
    }

    fn new(shape: NestKind, size: u64, runs: u64, shape_hash: impl Hash) -> Arc<Self> {
        let is_plain = match &shape {
            NestKind::Run(action) | NestKind::Transpose(Transpose { action, .. }) => *action == Action::Copy,
            NestKind::Loop(Loop { body, .. }) | NestKind::Ragged(Ragged { body, .. }) => body.is_plain,
            NestKind::Sequence(parts) => parts.iter().all(|part| part.nest.is_plain),
        };
        Arc::new(Self { shape, size, runs, is_plain, shape_hash: hash(shape_hash), original: None })
    }

    /// Notes that a nest is another order for a loop of `outer` over `body`.
    pub(super) fn reordered_from(mut nest: Arc<Self>, outer: Axis, body: Arc<Self>) -> Arc<Self> {
        Arc::make_mut(&mut nest).original = Some((outer, body));
        nest
    }

    /// The strided loops that this is made of, outermost first, and what is inside them all.
    pub fn axes(self: &Arc<Self>) -> (Vec<Axis>, &Arc<Self>) {
        let (mut axes, mut nest) = (Vec::new(), self);
        loop {
            let (axis, body) = match (&nest.original, &nest.shape) {
                (Some((outer, body)), _) => (*outer, body),
                (_, NestKind::Loop(each)) if let Some(axis) = Axis::of(each) => (axis, &each.body),
                _ => return (axes, nest),
            };
            axes.push(axis);
            nest = body;
        }
    }

    /// What is inside all its outer loops.
    pub fn innermost(&self) -> &Self {
        match &self.shape {
            NestKind::Loop(each) => each.body.innermost(),
            NestKind::Sequence(parts) if parts.len() == 1 => parts[0].nest.innermost(),
            _ => self,
        }
    }

    /// The action, if this is one run.
    pub fn run_action(&self) -> Option<Action> {
        if let NestKind::Run(action) = self.shape { Some(action) } else { None }
    }

    /// Whether it is the nest of a cast, which is always loops over one run.
    pub fn casts(&self) -> bool {
        matches!(self.innermost().shape, NestKind::Run(Action::Cast(_)))
    }

    /// The action, if copies of this at such strides make one run.
    pub fn fused_at(&self, strides: [i64; 2]) -> Option<Action> {
        let lens = |action: Action| [self.size, action.written_len(self.size)].map(|len| len as i64);
        self.run_action().filter(|&action| action.single_element_size().is_none() && strides == lens(action))
    }

    /// How many trips the outermost loop makes. The blocks of a ragged list count as its trips.
    pub fn trips(&self) -> usize {
        match &self.shape {
            NestKind::Loop(each) => each.count as usize,
            NestKind::Ragged(ragged) => ragged.blocks() as usize,
            _ => 1,
        }
    }

    /// The transpose that this is, or is a strided loop over, with that loop's strides.
    #[inline]
    pub fn as_transposes(&self) -> Option<(Transpose, [i64; 2])> {
        match &self.shape {
            NestKind::Transpose(matrix) => Some((*matrix, [0, 0])),
            NestKind::Loop(each) => match each.body.shape {
                NestKind::Transpose(matrix) => Some((matrix, [each.from.stride()?, each.to.stride()?])),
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
            &NestKind::Run(action) => segments.push(Segment { from, to, len: self.size as i64, action }),
            NestKind::Loop(each) => {
                (0..each.count).for_each(|i| {
                    each.body.push_segments(from + each.from.at(i), to + each.to.at(i), segments)
                });
            }
            NestKind::Ragged(ragged) => {
                for (start, end, trips) in ragged.each_block() {
                    let (from, to, body) = (from + start, to + end, &ragged.body);
                    if let Some(action) = ragged.fused() {
                        segments.push(Segment { from, to, len: trips * body.size as i64, action });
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
            NestKind::Transpose(matrix) => segments.extend(matrix.segments().map(|run| Segment {
                from: from + run.from,
                to: to + run.to,
                ..run
            })),
            NestKind::Sequence(parts) => parts
                .iter()
                .for_each(|part| part.nest.push_segments(from + part.from, to + part.to, segments)),
        }
    }
}

impl Transpose {
    pub fn size(&self) -> u64 {
        self.rows * self.columns * self.element
    }

    /// A run for each element.
    pub fn segments(self) -> impl Iterator<Item = Segment> {
        let Self { rows, columns, element, from_pitch, to_pitch, steps, action } = self;
        (0..columns as i64).flat_map(move |column| {
            (0..rows as i64).map(move |row| Segment {
                from: row * from_pitch + column * steps[0],
                to: column * to_pitch + row * steps[1],
                len: element as i64,
                action,
            })
        })
    }

    /// Where an element lies on both sides.
    pub fn at(&self, pointers: Pointers, row: u64, column: u64) -> Pointers {
        let (row, column, [across, down]) = (row as i64, column as i64, self.steps);
        pointers.offset(row * self.from_pitch + column * across, column * self.to_pitch + row * down)
    }
}

impl Ragged {
    pub fn blocks(&self) -> u64 {
        self.before.len() as u64 - 1
    }

    /// The action, if each of the loops is one run.
    pub fn fused(&self) -> Option<Action> {
        self.body.fused_at([self.from.stride, self.to.stride])
    }

    /// Where each loop starts on the two sides, and its trips.
    pub fn each_block(&self) -> impl Iterator<Item = (i64, i64, i64)> + Clone {
        (0..self.blocks() as usize).map(|i| {
            let before = self.before.get(i);
            let start = |side: &BlockStarts| {
                side.starts.as_ref().map_or_else(|| before * side.stride, |starts| starts.get(i))
            };
            (start(&self.from), start(&self.to), self.before.get(i + 1) - before)
        })
    }
}

/// The outermost level alone, which is enough to tell the nests of a program apart in a dump.
impl fmt::Display for Nest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match &self.shape {
            NestKind::Run(_) => "run",
            NestKind::Loop(_) => "loop",
            NestKind::Ragged(_) => "ragged list",
            NestKind::Transpose(_) => "transpose",
            NestKind::Sequence(_) => "sequence",
        };
        write!(f, "{kind} {:04x} ({} bytes in {} runs)", self.shape_hash as u16, self.size, self.runs)
    }
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    foldhash::fast::FixedState::default().hash_one(value)
}
