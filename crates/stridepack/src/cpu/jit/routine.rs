//! A nest as generated code sees it: small loops spelled out, and tables known only by their width.
//!
//! Equal routines get the same code, whatever their tables hold.

use std::sync::Arc;

use super::ragged;
use super::x86_64::can_encode;
use crate::config::Isa;
use crate::cpu::task::Conditions;
use crate::element::Action;
use crate::machine::Machine;
use crate::nest::{Addressing, Nest, NestKind, Segment};
use crate::plan::Table;
use crate::sys::hardware::CACHE_LINE;

/// Offsets in a block stay below this, so that they fit an instruction's 32-bit displacement even when unrolled.
pub(super) const NEAR: u64 = 1 << 29;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Routine {
    pub steps: Vec<Step>,
    pub has_tables: bool,
    pub conditions: Conditions,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Short runs, in any order.
    Block(Vec<Segment>),
    /// A run worth aligning its stores.
    Long(Segment),
    Loop(LoopStep),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct LoopStep {
    /// Where the loop lies on the side read and on the side written.
    pub offsets: [i64; 2],
    /// `None` takes the count, and the first table entry, from the call.
    pub count: Option<u64>,
    pub advances: [Advance; 2],
    pub body: Vec<Step>,
}

/// How one side of a loop gets from a trip to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Advance {
    Stride(i64),
    /// `slot` numbers the table within the routine, and `width` is the bytes in an entry. It is `sparse` where most
    /// entries have a cache line to themselves.
    Table {
        slot: usize,
        width: usize,
        sparse: bool,
    },
}

impl Advance {
    /// Zero for a table.
    pub fn stride(self) -> i64 {
        match self {
            Self::Stride(stride) => stride,
            Self::Table { .. } => 0,
        }
    }
}

impl LoopStep {
    pub fn strides(&self) -> Option<[i64; 2]> {
        match self.advances {
            [Advance::Stride(from), Advance::Stride(to)] => Some([from, to]),
            _ => None,
        }
    }
}

/// Whether code can be generated for a nest, and might beat the precompiled kernel.
pub(super) fn is_suitable(nest: &Arc<Nest>, conditions: &Conditions) -> bool {
    let machine = conditions.settings.machine;
    // Only the outermost loop can have a variable count.
    let (inner, mut budget) =
        (Conditions { has_variable_count: false, ..*conditions }, machine.routine_moves);
    let mut fits = |nest: &Arc<Nest>| charge(nest, &inner, &mut budget).is_some();
    match &nest.shape {
        _ if conditions.has_own_kernel(nest) => false,
        NestKind::Run(_) => {
            !conditions.has_variable_count && nest.size <= machine.longest_unaligned_run && fits(nest)
        }
        NestKind::Loop(each) => !conditions.wants_several_streams(each) && fits(&each.body),
        NestKind::Ragged(list) => {
            !conditions.has_variable_count && ragged::is_short(list, machine) && fits(&list.body)
        }
        NestKind::Transpose(_) => false,
        NestKind::Sequence(_) => fits(nest),
    }
}

/// About how many moves a nest takes when it is spelled out.
fn moves(nest: &Nest) -> u64 {
    nest.runs.max(nest.size / 32)
}

/// Takes a nest's moves from the budget. `None` if they are too many, or some part is better left precompiled.
fn charge(nest: &Arc<Nest>, conditions: &Conditions, budget: &mut u64) -> Option<()> {
    let machine = conditions.settings.machine;
    match &nest.shape {
        NestKind::Run(_)
            if nest.size > machine.longest_generated_run || conditions.streams_run(nest.size) =>
        {
            None
        }
        NestKind::Transpose(_) => None,
        _ if conditions.has_own_kernel(nest) => None,
        NestKind::Loop(each) if conditions.wants_several_streams(each) => None,
        _ if moves(nest) <= machine.block_moves || nest.run_action().is_some() => {
            let is_encodable = |run: &Segment| {
                run.action == Action::Copy
                    || (conditions.settings.isa >= Isa::Avx2
                        && run.len as u64 <= machine.longest_unaligned_run
                        && can_encode(run.action))
            };
            if !(nest.is_plain || nest.segments().iter().all(is_encodable)) {
                return None;
            }
            budget.checked_sub(moves(nest).min(machine.block_moves)).map(|left| *budget = left)
        }
        NestKind::Loop(each) => {
            *budget = budget.checked_sub(machine.block_moves)?;
            charge(&each.body, conditions, budget)
        }
        NestKind::Sequence(parts) => parts.iter().try_for_each(|part| charge(&part.nest, conditions, budget)),
        NestKind::Run(_) | NestKind::Ragged(_) => None,
    }
}

impl Routine {
    /// The routine of a suitable nest, and the tables that its slots stand for.
    pub fn of(nest: &Arc<Nest>, conditions: Conditions) -> (Self, Vec<Table>) {
        let mut lowering = Lowering { machine: conditions.settings.machine, tables: Vec::new() };
        let mut steps = Vec::new();
        match &nest.shape {
            NestKind::Loop(each) if conditions.has_variable_count => {
                steps.push(lowering.loop_step([0, 0], None, [&each.from, &each.to], &each.body))
            }
            NestKind::Ragged(each) => lowering.nest(&ragged::as_tables(each), [0, 0], &mut steps),
            _ => lowering.nest(nest, [0, 0], &mut steps),
        }
        (Self { steps, has_tables: !lowering.tables.is_empty(), conditions }, lowering.tables)
    }
}

struct Lowering {
    machine: &'static Machine,
    tables: Vec<Table>,
}

impl Lowering {
    fn nest(&mut self, nest: &Nest, [from, to]: [i64; 2], steps: &mut Vec<Step>) {
        let is_small = moves(nest) <= self.machine.block_moves
            && nest.size / nest.runs <= self.machine.longest_unaligned_run;
        match &nest.shape {
            NestKind::Loop(each) if !is_small => {
                steps.push(self.loop_step([from, to], Some(each.count), [&each.from, &each.to], &each.body))
            }
            NestKind::Sequence(parts) if !is_small => {
                parts.iter().for_each(|part| self.nest(&part.nest, [from + part.from, to + part.to], steps));
            }
            _ => nest.segments().into_iter().for_each(|run| {
                self.push_run(Segment { from: from + run.from, to: to + run.to, ..run }, steps)
            }),
        }
    }

    fn loop_step(
        &mut self,
        offsets: [i64; 2],
        count: Option<u64>,
        sides: [&Addressing; 2],
        body: &Nest,
    ) -> Step {
        let advances = sides.map(|addressing| match addressing {
            Addressing::Stride(stride) => Advance::Stride(*stride),
            Addressing::Table(table) => {
                let slot = self.tables.iter().position(|known| known == table).unwrap_or_else(|| {
                    self.tables.push(table.clone());
                    self.tables.len() - 1
                });
                let sparse = table.max().abs_diff(table.min()) / table.len() as u64 >= CACHE_LINE;
                Advance::Table { slot, width: table.width(), sparse }
            }
        });
        let mut steps = Vec::new();
        self.nest(body, [0, 0], &mut steps);
        Step::Loop(LoopStep { offsets, count, advances, body: steps })
    }

    fn push_run(&self, run: Segment, steps: &mut Vec<Step>) {
        if run.from.unsigned_abs().max(run.to.unsigned_abs()) >= NEAR {
            // The offset is too far for a displacement, so use a loop of one trip to advance the pointers.
            let mut body = Vec::new();
            self.push_run(Segment { from: 0, to: 0, ..run }, &mut body);
            return steps.push(Step::Loop(LoopStep {
                offsets: [run.from, run.to],
                count: Some(1),
                advances: [Advance::Stride(0); 2],
                body,
            }));
        }
        match steps.last_mut() {
            _ if run.len as u64 > self.machine.longest_unaligned_run => steps.push(Step::Long(run)),
            Some(Step::Block(runs)) => runs.push(run),
            _ => steps.push(Step::Block(vec![run])),
        }
    }
}
