//! Turns a datatype into its plan, from the leaves up, visiting a shared subtype once.

use foldhash::HashMap;

use super::builder::Builder;
use super::passes::Blocks;
use super::{Placed, Plan};
use crate::datatype::{Axis, Constructor, Datatype, Derived, Kind, Lengths, Predefined};

impl Plan {
    pub fn of(datatype: &Datatype) -> Self {
        let mut lowering = Lowering::default();
        let root = lowering.datatype(datatype);
        let plan = Self { root, ..lowering.builder.plan };
        if cfg!(debug_assertions) {
            plan.verify(datatype);
        }
        plan
    }
}

#[derive(Default)]
struct Lowering {
    builder: Builder,
    /// The members of structs, which is the only way for a subtype to be reached twice.
    members: HashMap<usize, Option<Placed>>,
}

impl Lowering {
    fn datatype(&mut self, datatype: &Datatype) -> Option<Placed> {
        match datatype.kind() {
            _ if datatype.size() == 0 => None,
            Kind::Predefined(predefined) => self.predefined(*predefined),
            Kind::Derived(derived) => self.derived(derived),
        }
    }

    fn predefined(&mut self, predefined: Predefined) -> Option<Placed> {
        let Some(members) = predefined.members() else {
            return Some(self.builder.run(predefined.size() as u64));
        };
        let parts =
            members.iter().filter_map(|&(member, at)| Some(self.predefined(member)?.shifted(at))).collect();
        self.builder.sequence(parts)
    }

    fn derived(&mut self, derived: &Derived) -> Option<Placed> {
        if let Constructor::Struct { lengths, displacements } = &derived.constructor {
            let blocks =
                lengths.iter().zip(displacements).zip(&derived.items).filter(|((length, _), _)| **length > 0);
            let parts = blocks.filter_map(|((&length, &at), item)| {
                let body = self.member(item)?;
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

    fn member(&mut self, item: &Datatype) -> Option<Placed> {
        if let Some(&known) = self.members.get(&item.identity()) {
            return known;
        }
        let placed = self.datatype(item);
        self.members.insert(item.identity(), placed);
        placed
    }

    fn array(&mut self, axes: &[Axis], mut step: i64, mut inner: Placed) -> Option<Placed> {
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
