//! *Folds* a type map onto one element of a buffer, by taking its displacements modulo the element's size. That shows
//! which fields of the element the type's numbers land on, so that the two can be checked against each other. The cost
//! depends on the size of the description and of the element, not on the amount of data.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use stridepack_stack::with_room_for;

use super::array::ChosenIndices;
use super::{Constructor, Datatype, Kind};
use crate::element::Number;

/// Consecutive numbers of one kind. They start within the element, but may go on into later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NumberRun {
    pub start: u64,
    pub len: u64,
    /// Normalised by [`Number::stored`], so a complex number appears as two reals.
    pub number: Number,
}

/// Folds `count` items onto an element of `size` bytes, with their origin at byte `origin` of it. The runs are sorted
/// by start. If `is_packed`, it folds the items' packed stream instead of their layout in memory.
pub(crate) fn fold(
    datatype: &Datatype,
    count: u64,
    origin: i64,
    size: u64,
    is_packed: bool,
) -> Vec<NumberRun> {
    let mut folder = Folder { size, is_packed, known: HashMap::default() };
    let items = folder.block(datatype, count as i64);
    let mut runs = merged(folder.shifted(&items, origin.into()).collect());
    runs.sort_by_key(|run| run.start);
    runs
}

struct Folder {
    size: u64,
    is_packed: bool,
    known: HashMap<usize, Rc<[NumberRun]>>,
}

impl Folder {
    fn item(&mut self, datatype: &Datatype) -> Rc<[NumberRun]> {
        if let Some(runs) = self.known.get(&datatype.identity()) {
            return runs.clone();
        }
        let runs: Rc<[_]> = merged(with_room_for(datatype.nesting(), || self.walk(datatype))).into();
        self.known.insert(datatype.identity(), runs.clone());
        runs
    }

    fn walk(&mut self, datatype: &Datatype) -> Vec<NumberRun> {
        let derived = match datatype.kind() {
            _ if datatype.size() == 0 => return Vec::new(),
            Kind::Derived(derived) => derived,
            Kind::Predefined(element) => {
                let Some([(value, _), (index, at)]) = element.members() else {
                    let number = Number::native(*element).stored();
                    return vec![NumberRun { start: 0, len: datatype.size(), number }];
                };
                return self.members([(&value.into(), 1, 0), (&index.into(), 1, at)].into_iter());
            }
        };
        let item = &derived.items[0];
        match &derived.constructor {
            Constructor::Struct { lengths, displacements } => {
                let blocks = derived.items.iter().zip(lengths).zip(displacements);
                self.members(blocks.map(|((item, &length), &at)| (item, length, at)))
            }
            _ if self.is_packed => self.block(item, (datatype.size() / item.size()) as i64),
            Constructor::Dup | Constructor::Resized { .. } => self.block(item, 1),
            Constructor::Contiguous { count } => self.block(item, *count),
            Constructor::Vector { count, length, stride, unit } => {
                let block = self.block(item, *length);
                self.repeated(block, *count, i128::from(*stride) * i128::from(unit.bytes(item)))
            }
            Constructor::Indexed { lengths, displacements, unit } => {
                let size = i128::from(self.size);
                let folded =
                    |at: i64| (i128::from(at) * i128::from(unit.bytes(item))).rem_euclid(size) as i64;
                let blocks = displacements.iter().enumerate().map(|(i, &at)| (lengths.of(i), folded(at)));
                let distinct: HashSet<_> = blocks.collect();
                self.members(distinct.into_iter().map(|(length, at)| (item, length, at)))
            }
            Constructor::Subarray(array) => self.chosen(item, &array.axes()),
            Constructor::Darray(array) => self.chosen(item, &array.axes()),
        }
    }

    /// Blocks, each given by its type, its length and its displacement.
    fn members<'a>(&mut self, blocks: impl Iterator<Item = (&'a Datatype, i64, i64)>) -> Vec<NumberRun> {
        let (mut runs, mut packed) = (Vec::new(), 0);
        for (item, length, displacement) in blocks {
            let block = self.block(item, length);
            runs.extend(self.shifted(&block, if self.is_packed { packed } else { displacement.into() }));
            packed += i128::from(length) * i128::from(item.size());
        }
        runs
    }

    fn chosen(&mut self, item: &Datatype, axes: &[ChosenIndices]) -> Vec<NumberRun> {
        let (mut inner, mut step) = (self.block(item, 1), i128::from(item.extent()));
        for axis in axes {
            let block = self.repeated(inner.clone(), axis.block, step);
            let blocks = self.repeated(block, axis.blocks, step * i128::from(axis.period));
            let tail = self.repeated(inner, axis.tail, step);
            let tail = self.shifted(&tail, step * i128::from(axis.tail_start().unwrap_or(0)));
            inner = merged(self.shifted(&blocks, step * i128::from(axis.first)).chain(tail).collect());
            step *= i128::from(axis.size);
        }
        inner
    }

    fn block(&mut self, item: &Datatype, length: i64) -> Vec<NumberRun> {
        let runs = self.item(item).to_vec();
        self.repeated(runs, length, if self.is_packed { item.size().into() } else { item.extent().into() })
    }

    /// Folds `count` copies, `stride` bytes apart, by repeated doubling. Offsets modulo `size` repeat after at most
    /// `size` copies, so no more are needed.
    fn repeated(&self, mut runs: Vec<NumberRun>, count: i64, stride: i128) -> Vec<NumberRun> {
        let stride = stride.rem_euclid(self.size.into());
        let count = (count as u64).min(if stride == 0 { 1 } else { self.size });
        let mut done = 1;
        while done < count {
            let more = done.min(count - done);
            runs =
                merged(self.shifted(&runs, stride * i128::from(more)).chain(runs.iter().copied()).collect());
            done += more;
        }
        if count == 0 { Vec::new() } else { runs }
    }

    fn shifted<'a>(&self, runs: &'a [NumberRun], by: i128) -> impl Iterator<Item = NumberRun> + use<'a> {
        let (size, by) = (self.size, by.rem_euclid(self.size.into()) as u64);
        runs.iter().map(move |run| NumberRun { start: (run.start + by) % size, ..*run })
    }
}

/// Joins the runs that touch, and whose numbers line up.
fn merged(mut runs: Vec<NumberRun>) -> Vec<NumberRun> {
    let kind = |run: &NumberRun| (run.number.element as u8, run.start % run.number.size() as u64);
    runs.sort_unstable_by_key(|run| (kind(run), run.start));
    runs.dedup_by(|next, last| {
        let touches = kind(next) == kind(last) && next.start <= last.start + last.len;
        if touches {
            last.len = last.len.max(next.start + next.len - last.start);
        }
        touches
    });
    runs
}
