//! Turns a datatype into its plan, from the leaves up, visiting a shared subtype once.

use std::sync::Arc;

use foldhash::HashMap;
use stridepack_stack::with_room_for;

use super::builder::Builder;
use super::passes::Blocks;
use super::{Placed, Plan};
use crate::datatype::{ChosenIndices, Constructor, Datatype, Derived, Kind, Lengths};
use crate::element::{Predefined, Rule};

impl Plan {
    pub fn of(datatype: &Datatype, rule: Rule) -> Self {
        let mut lowering = Lowering { builder: Builder::default(), rule, shared: HashMap::default() };
        let root = with_room_for(datatype.nesting(), || lowering.datatype(datatype));
        let plan = Self { root, ..lowering.builder.plan };
        if cfg!(debug_assertions) {
            plan.verify(datatype, rule);
        }
        plan
    }
}

struct Lowering {
    builder: Builder,
    rule: Rule,
    /// Subtypes that may be reached again.
    shared: HashMap<usize, Option<Placed>>,
}

impl Lowering {
    fn datatype(&mut self, datatype: &Datatype) -> Option<Placed> {
        match datatype.kind() {
            _ if datatype.size() == 0 => None,
            Kind::Predefined(predefined) => self.predefined(*predefined),
            Kind::Derived(derived) if Arc::strong_count(derived) == 1 => self.derived(derived),
            Kind::Derived(derived) => self.shared.get(&datatype.identity()).copied().unwrap_or_else(|| {
                let placed = self.derived(derived);
                self.shared.insert(datatype.identity(), placed);
                placed
            }),
        }
    }

    fn predefined(&mut self, predefined: Predefined) -> Option<Placed> {
        let mut runs = self
            .rule
            .pieces(predefined)
            .map(|piece| self.builder.run(piece.len, piece.action).shifted(piece.offset));
        match (runs.next()?, runs.next()) {
            (only, None) => Some(only),
            (first, Some(second)) => self.builder.sequence(vec![first, second]),
        }
    }

    fn derived(&mut self, derived: &Derived) -> Option<Placed> {
        if let Constructor::Struct { lengths, displacements } = &derived.constructor {
            let blocks =
                lengths.iter().zip(displacements).zip(&derived.items).filter(|((length, _), _)| **length > 0);
            let parts = blocks.filter_map(|((&length, &at), item)| {
                let body = self.datatype(item)?;
                Some(self.builder.repeat(length as u64, item.extent(), body).shifted(at))
            });
            let parts = parts.collect();
            return self.builder.sequence(parts);
        }
        let item = &derived.items[0];
        let (body, extent) = (self.datatype(item)?, item.extent());
        let builder = &mut self.builder;
        match &derived.constructor {
            Constructor::Contiguous { count } => Some(builder.repeat(*count as u64, extent, body)),
            Constructor::Vector { count, length, stride, unit } => {
                let block = builder.repeat(*length as u64, extent, body);
                Some(builder.repeat(*count as u64, stride.wrapping_mul(unit.bytes(item)), block))
            }
            Constructor::Indexed { lengths, displacements, unit } => {
                let counts = match lengths {
                    Lengths::All(length) => std::slice::from_ref(length),
                    Lengths::Each(lengths) => lengths,
                };
                builder.list(Blocks::new(displacements, unit.bytes(item), counts), extent, body)
            }
            Constructor::Subarray(array) => self.array(&array.axes(), extent, body),
            Constructor::Darray(array) => self.array(&array.axes(), extent, body),
            Constructor::Resized { .. } | Constructor::Dup | Constructor::Struct { .. } => Some(body),
        }
    }

    fn array(&mut self, axes: &[ChosenIndices], mut step: i64, mut inner: Placed) -> Option<Placed> {
        let builder = &mut self.builder;
        for axis in axes {
            let blocks = (axis.blocks > 0).then(|| {
                let block = builder.repeat(axis.block as u64, step, inner);
                builder.repeat(axis.blocks as u64, axis.period * step, block).shifted(axis.first * step)
            });
            inner = match axis.tail_start() {
                Some(start) => {
                    let tail = builder.repeat(axis.tail as u64, step, inner).shifted(start * step);
                    builder.sequence(blocks.into_iter().chain([tail]).collect())?
                }
                None => blocks?,
            };
            step *= axis.size;
        }
        Some(inner)
    }
}
