//! Flattens a type into its numbers and their offsets, so that types can be compared regardless of grouping and names.

use crate::model::{Class, FlatMember, Float, Kind, Member, Platform, RecordKind, Role, Type};

/// Flattening gives up after this many steps, and the two types are then taken to differ.
const MAX_STEPS: u32 = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberFamily {
    /// Integers, and also enums, characters and pointers.
    Integer,
    Float(Float),
    /// Decimal numbers and the like.
    Other,
}

/// Consecutive numbers of one width, family and byte order. `start` and `width` are in bits.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Run {
    start: u64,
    width: u64,
    count: u64,
    family: NumberFamily,
    is_big_endian: bool,
}

/// A type's numbers, in order of offset.
#[derive(PartialEq, Eq)]
pub struct FlatNumbers(Vec<Run>);

/// What is part of a shape.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    /// Given where each number's byte order is.
    pub target: Option<Platform>,
    /// Rust has no `long double`, so beside Rust one counts as the `u128` that stores it.
    pub is_beside_rust: bool,
}

struct Flattener {
    detail: Detail,
    runs: Vec<Run>,
    steps: u32,
}

impl NumberFamily {
    pub fn of(ty: &Type) -> Self {
        match ty.kind {
            Kind::Number(Class::Float(format) | Class::Complex(format)) => Self::Float(format),
            Kind::Number(Class::Other) => Self::Other,
            _ => Self::Integer,
        }
    }
}

impl FlatNumbers {
    pub fn of(ty: &Type, detail: Detail) -> Option<Self> {
        let mut flattener = Flattener { detail, runs: Vec::new(), steps: 0 };
        flattener.add(ty, 0).map(|()| flattener.finish())
    }

    pub fn of_fields(fields: &[&FlatMember], detail: Detail) -> Option<Self> {
        let mut flattener = Flattener { detail, runs: Vec::new(), steps: 0 };
        fields.iter().try_for_each(|field| flattener.add_member(field.member, field.start))?;
        Some(flattener.finish())
    }

    /// Whether this is all integers, which between them hold every bit of `bit_fields`.
    pub fn holds(&self, bit_fields: &Self) -> bool {
        let is_held = |field: &Run| {
            let reach = |end: u64, run: &Run| if run.start <= end { end.max(run.end()) } else { end };
            !field.is_big_endian && self.0.iter().fold(field.start, reach) >= field.end()
        };
        self.0.iter().all(|run| run.family == NumberFamily::Integer) && bit_fields.0.iter().all(is_held)
    }
}

/// Whether the type has any number that is not exactly one byte, so that byte order matters.
pub fn has_wide_numbers(ty: &Type) -> bool {
    FlatNumbers::of(ty.innermost(), Detail::default())
        .is_none_or(|shape| shape.0.iter().any(|run| run.width != 8))
}

impl Run {
    fn end(&self) -> u64 {
        self.start + self.width * self.count
    }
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
            Kind::Number(Class::Complex(_)) => self.push(ty, start, 4 * ty.size, 2),
            _ => self.push(ty, start, 8 * ty.size, 1),
        }
        Some(())
    }

    fn add_member(&mut self, member: &Member, start: u64) -> Option<()> {
        if member.role == Role::BitField || !member.ty.is_known() {
            self.push(member.ty.without_aliases(), start, member.bits, 1);
            return Some(());
        }
        self.add(&member.ty, start)
    }

    fn push(&mut self, ty: &Type, start: u64, width: u64, count: u64) {
        let is_one_byte = width == 8 && start.is_multiple_of(8);
        let is_big_endian =
            !is_one_byte && self.detail.target.is_some_and(|target| ty.is_big_endian_on(target));
        let family = if self.detail.is_beside_rust && width > 64 {
            NumberFamily::Integer
        } else {
            NumberFamily::of(ty)
        };
        self.runs.extend((width > 0).then_some(Run { start, width, count, family, is_big_endian }));
    }

    fn finish(mut self) -> FlatNumbers {
        self.runs.sort_by_key(|run| (run.start, run.width, run.count, run.family == NumberFamily::Integer));
        self.runs.dedup_by(|next, run| {
            let goes_on = Run { count: run.count, ..*next } == Run { start: run.end(), ..*run };
            run.count += if goes_on { next.count } else { 0 };
            goes_on
        });
        FlatNumbers(self.runs)
    }
}
