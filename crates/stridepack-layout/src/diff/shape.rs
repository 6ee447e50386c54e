//! The numbers that a type holds and where, however they are grouped and named.

use crate::model::{Class, Flat, Float, Form, Kind, Member, Role, Type};

/// Past this many steps, two types that are built differently are taken to differ.
const MOST_STEPS: u32 = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// With enums, characters and pointers.
    Integer,
    Float(Float),
}

/// Equal numbers side by side. The first two are in bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Run {
    start: u64,
    width: u64,
    count: u64,
    family: Family,
}

#[derive(Default)]
struct Shape {
    runs: Vec<Run>,
    steps: u32,
}

impl Family {
    pub fn of(ty: &Type) -> Self {
        match ty.kind {
            Kind::Number(Class::Float(format) | Class::Complex(format)) => Self::Float(format),
            _ => Self::Integer,
        }
    }
}

pub fn is_same(types: [&Type; 2]) -> bool {
    let [first, second] = types.map(|ty| {
        let mut shape = Shape::default();
        shape.add(ty, 0).map(|()| shape.finish())
    });
    types[0].size == types[1].size && first.is_some() && first == second
}

pub fn of_fields<'a>(fields: impl Iterator<Item = &'a Flat<'a>>) -> Option<Vec<Run>> {
    let mut shape = Shape::default();
    fields.into_iter().try_for_each(|field| shape.add_member(field.member, field.start))?;
    Some(shape.finish())
}

/// Whether byte order matters to it.
pub fn has_wide_numbers(ty: &Type) -> bool {
    let mut shape = Shape::default();
    shape.add(ty.innermost(), 0).is_none() || shape.runs.iter().any(|run| run.width != 8)
}

impl Shape {
    fn add(&mut self, ty: &Type, start: u64) -> Option<()> {
        self.steps = Some(self.steps + 1).filter(|&steps| steps < MOST_STEPS)?;
        let ty = ty.peeled();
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
            // Rust lays out an `Option` of a pointer as the pointer.
            Kind::Record { form: Form::Struct | Form::Union, members, .. } => {
                members.iter().try_for_each(|member| self.add_member(member, start + member.start))?;
            }
            Kind::Number(Class::Complex(_)) => self.push(start, 4 * ty.size, 2, Family::of(ty)),
            _ => self.push(start, 8 * ty.size, 1, Family::of(ty)),
        }
        Some(())
    }

    fn add_member(&mut self, member: &Member, start: u64) -> Option<()> {
        if member.role == Role::BitField || !member.ty.is_known() {
            self.push(start, member.bits, 1, Family::Integer);
            return Some(());
        }
        self.add(&member.ty, start)
    }

    fn push(&mut self, start: u64, width: u64, count: u64, family: Family) {
        self.runs.extend((width > 0).then_some(Run { start, width, count, family }));
    }

    fn finish(mut self) -> Vec<Run> {
        self.runs.sort_by_key(|run| (run.start, run.width, run.count, run.family == Family::Integer));
        self.runs.dedup_by(|next, run| {
            let goes_on = (next.width, next.family, next.start)
                == (run.width, run.family, run.start + run.width * run.count);
            run.count += if goes_on { next.count } else { 0 };
            goes_on
        });
        self.runs
    }
}
