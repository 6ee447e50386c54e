//! A nest as generated code sees it: small loops spelled out, and tables known only by their width.
//!
//! Equal routines get the same code, whatever their tables hold.

use std::sync::Arc;

use super::x86_64::can_encode;
use super::{Setting, ragged};
use crate::backend::kernels::Braid;
use crate::backend::nest::{Loop, Nest, Segment, Shape, Walk};
use crate::backend::tuning::{CACHE_LINE, Scale};
use crate::config::Isa;
use crate::element::Leaf;
use crate::plan::Table;

/// The most moves that one straight-line block may take.
pub(super) const BLOCK_MOVES: u64 = 64;

/// The most moves in a routine, counting each loop as a full block. It bounds the time to generate one.
const ROUTINE_MOVES: u64 = 12 * BLOCK_MOVES;

/// Offsets in a block stay well within the 32 bits of an instruction's displacement, even when unrolled.
pub(super) const NEAR: u64 = 1 << 29;

/// Longer runs gain nothing over a precompiled vector loop.
const LONGEST_RUN: u64 = 4096;

/// Longer runs repay aligning their stores (the `blocks` and `rows` sweeps).
const LONGEST_IN_BLOCK: u64 = 320;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Routine {
    pub steps: Vec<Step>,
    pub has_tables: bool,
    pub setting: Setting,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Short runs, in any order.
    Block(Vec<Segment>),
    /// A run worth aligning its stores.
    Long(Segment),
    Loop(Repeat),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Repeat {
    /// Where the loop lies on the side read and on the side written.
    pub offsets: [i64; 2],
    /// `None` takes the count, and the first table entry, from the call.
    pub count: Option<u64>,
    pub paces: [Pace; 2],
    pub body: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pace {
    Stride(i64),
    /// `sparse` where most entries have a cache line to themselves.
    Table {
        slot: usize,
        width: usize,
        sparse: bool,
    },
}

impl Pace {
    /// Zero for a table.
    pub fn stride(self) -> i64 {
        match self {
            Self::Stride(stride) => stride,
            Self::Table { .. } => 0,
        }
    }
}

impl Repeat {
    pub fn strides(&self) -> Option<[i64; 2]> {
        match self.paces {
            [Pace::Stride(from), Pace::Stride(to)] => Some([from, to]),
            _ => None,
        }
    }
}

/// Whether code can be generated for a nest, and might beat the precompiled kernel.
pub(super) fn is_suitable(nest: &Nest, setting: Setting) -> bool {
    let mut budget = ROUTINE_MOVES;
    match &nest.shape {
        Shape::Run(_) => {
            !setting.open && nest.size <= LONGEST_IN_BLOCK && fits(nest, setting, &mut budget).is_some()
        }
        Shape::Loop(each) => {
            !is_braided(each, setting.open, setting) && fits(&each.body, setting, &mut budget).is_some()
        }
        Shape::Ragged(each) => {
            !setting.open && ragged::is_short(each) && fits(&each.body, setting, &mut budget).is_some()
        }
        Shape::Transpose(_) => false,
        Shape::Sequence(_) => fits(nest, setting, &mut budget).is_some(),
    }
}

/// Such a loop keeps its precompiled kernel, and code is generated for that one's child.
fn is_braided(each: &Loop, open: bool, setting: Setting) -> bool {
    Braid::of(each, open, &setting.tuning, setting.scale).is_some()
}

fn moves(nest: &Nest) -> u64 {
    nest.runs.max(nest.size / 32)
}

fn fits(nest: &Nest, setting: Setting, budget: &mut u64) -> Option<()> {
    match &nest.shape {
        Shape::Run(_)
            if nest.size > LONGEST_RUN
                || (setting.scale == Scale::Streamed && nest.size >= setting.tuning.least_streamed_run) =>
        {
            None
        }
        Shape::Transpose(_) => None,
        Shape::Loop(each) if is_braided(each, false, setting) => None,
        _ if moves(nest) <= BLOCK_MOVES || nest.leaf().is_some() => {
            let is_encodable = |run: &Segment| {
                run.leaf == Leaf::Copy
                    || (setting.tuning.isa >= Isa::Avx2
                        && run.len as u64 <= LONGEST_IN_BLOCK
                        && can_encode(run.leaf))
            };
            (nest.is_plain || nest.segments().iter().all(is_encodable)).then_some(())?;
            budget.checked_sub(moves(nest).min(BLOCK_MOVES)).map(|left| *budget = left)
        }
        Shape::Loop(each) => {
            *budget = budget.checked_sub(BLOCK_MOVES)?;
            fits(&each.body, setting, budget)
        }
        Shape::Sequence(parts) => parts.iter().try_for_each(|part| fits(&part.nest, setting, budget)),
        Shape::Run(_) | Shape::Ragged(_) => None,
    }
}

impl Routine {
    /// The routine of a suitable nest, and the tables that its slots stand for.
    pub fn of(nest: &Arc<Nest>, setting: Setting) -> (Self, Vec<Table>) {
        let (mut lowering, mut steps) = (Lowering { tables: Vec::new() }, Vec::new());
        match &nest.shape {
            Shape::Loop(each) if setting.open => {
                steps.push(lowering.repeat([0, 0], None, [&each.from, &each.to], &each.body))
            }
            Shape::Ragged(each) => lowering.nest(&ragged::as_tables(each), [0, 0], &mut steps),
            _ => lowering.nest(nest, [0, 0], &mut steps),
        }
        (Self { steps, has_tables: !lowering.tables.is_empty(), setting }, lowering.tables)
    }
}

struct Lowering {
    tables: Vec<Table>,
}

impl Lowering {
    fn nest(&mut self, nest: &Nest, [from, to]: [i64; 2], steps: &mut Vec<Step>) {
        let is_small = moves(nest) <= BLOCK_MOVES && nest.size / nest.runs <= LONGEST_IN_BLOCK;
        match &nest.shape {
            Shape::Loop(each) if !is_small => {
                steps.push(self.repeat([from, to], Some(each.count), [&each.from, &each.to], &each.body))
            }
            Shape::Sequence(parts) if !is_small => {
                parts.iter().for_each(|part| self.nest(&part.nest, [from + part.from, to + part.to], steps));
            }
            _ => nest
                .segments()
                .into_iter()
                .for_each(|run| push_run(Segment { from: from + run.from, to: to + run.to, ..run }, steps)),
        }
    }

    fn repeat(&mut self, offsets: [i64; 2], count: Option<u64>, walks: [&Walk; 2], body: &Nest) -> Step {
        let paces = walks.map(|walk| match walk {
            Walk::Stride(stride) => Pace::Stride(*stride),
            Walk::Table(table) => {
                let slot = self.tables.iter().position(|known| known == table).unwrap_or_else(|| {
                    self.tables.push(table.clone());
                    self.tables.len() - 1
                });
                let sparse = table.max().abs_diff(table.min()) / table.len() as u64 >= CACHE_LINE;
                Pace::Table { slot, width: table.width(), sparse }
            }
        });
        let mut steps = Vec::new();
        self.nest(body, [0, 0], &mut steps);
        Step::Loop(Repeat { offsets, count, paces, body: steps })
    }
}

fn push_run(run: Segment, steps: &mut Vec<Step>) {
    if run.from.unsigned_abs().max(run.to.unsigned_abs()) >= NEAR {
        // A loop of one trip is the way to move the pointers.
        let mut body = Vec::new();
        push_run(Segment { from: 0, to: 0, ..run }, &mut body);
        return steps.push(Step::Loop(Repeat {
            offsets: [run.from, run.to],
            count: Some(1),
            paces: [Pace::Stride(0); 2],
            body,
        }));
    }
    match steps.last_mut() {
        _ if run.len as u64 > LONGEST_IN_BLOCK => steps.push(Step::Long(run)),
        Some(Step::Block(runs)) => runs.push(run),
        _ => steps.push(Step::Block(vec![run])),
    }
}
