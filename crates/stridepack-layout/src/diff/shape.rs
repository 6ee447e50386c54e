//! Flattens a type into its numbers and their offsets, so that types can be compared regardless of grouping and names.

use crate::model::{Class, FlatMember, Float, Kind, Member, RecordKind, Role, Type};

/// Flattening gives up after this many steps, and the two types are then taken to differ.
const MAX_STEPS: u32 = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberFamily {
    /// Integers, and also enums, characters and pointers.
    Integer,
    Float(Float),
}

/// Consecutive numbers of one width and family. `start` and `width` are in bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Run {
    start: u64,
    width: u64,
    count: u64,
    family: NumberFamily,
}

#[derive(Default)]
struct Flattener {
    runs: Vec<Run>,
    steps: u32,
}

impl NumberFamily {
    pub fn of(ty: &Type) -> Self {
        match ty.kind {
            Kind::Number(Class::Float(format) | Class::Complex(format)) => Self::Float(format),
            _ => Self::Integer,
        }
    }
}

pub fn is_same(types: [&Type; 2]) -> bool {
    let [first, second] = types.map(|ty| {
        let mut shape = Flattener::default();
        shape.add(ty, 0).map(|()| shape.finish())
    });
    types[0].size == types[1].size && first.is_some() && first == second
}

pub fn of_fields<'a>(fields: impl Iterator<Item = &'a FlatMember<'a>>) -> Option<Vec<Run>> {
    let mut shape = Flattener::default();
    fields.into_iter().try_for_each(|field| shape.add_member(field.member, field.start))?;
    Some(shape.finish())
}

/// Whether the type has any number that is not exactly one byte, so that byte order matters.
pub fn has_wide_numbers(ty: &Type) -> bool {
    let mut shape = Flattener::default();
    shape.add(ty.innermost(), 0).is_none() || shape.runs.iter().any(|run| run.width != 8)
}

impl Flattener {
    fn add(&mut self, ty: &Type, start: u64) -> Option<()> {
        self.steps = Some(self.steps + 1).filter(|&steps| steps < MAX_STEPS)?;
        let ty = ty.without_aliases();
        match &ty.kind {
            Kind::Array { element, count, .. } => {
                let (before, count) = (self.runs.len(), count.unwrap_or(0));
                for index in 0..count {
                    self.add(element, start + 8 * index * element.size)?;
                    if let [run] = &mut self.runs[before..]
                        && run.width * run.count == 8 * element.size
                    {
                        run.count *= count;
                        break;
                    }
                }
            }
            // A Rust enum falls to the last arm and counts as one integer, so that an `Option` of a pointer equals the
            // pointer.
            Kind::Record { record_kind: RecordKind::Struct | RecordKind::Union, members, .. } => {
                members.iter().try_for_each(|member| self.add_member(member, start + member.start))?;
            }
            Kind::Number(Class::Complex(_)) => self.push(start, 4 * ty.size, 2, NumberFamily::of(ty)),
            _ => self.push(start, 8 * ty.size, 1, NumberFamily::of(ty)),
        }
        Some(())
    }

    fn add_member(&mut self, member: &Member, start: u64) -> Option<()> {
        if member.role == Role::BitField || !member.ty.is_known() {
            self.push(start, member.bits, 1, NumberFamily::Integer);
            return Some(());
        }
        self.add(&member.ty, start)
    }

    fn push(&mut self, start: u64, width: u64, count: u64, family: NumberFamily) {
        self.runs.extend((width > 0).then_some(Run { start, width, count, family }));
    }

    fn finish(mut self) -> Vec<Run> {
        self.runs.sort_by_key(|run| (run.start, run.width, run.count, run.family == NumberFamily::Integer));
        self.runs.dedup_by(|next, run| {
            let goes_on = (next.width, next.family, next.start)
                == (run.width, run.family, run.start + run.width * run.count);
            run.count += if goes_on { next.count } else { 0 };
            goes_on
        });
        self.runs
    }
}
