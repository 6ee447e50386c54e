//! Flattens a type into its numbers and their offsets, so that types can be compared regardless of grouping and names.

use std::ops::Range;

use crate::model::{Class, FlatMember, Float, Kind, Language, Member, Platform, RecordKind, Role, Type};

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IntegerKind {
    Sign(bool),
    /// A plain `char`, and whether it is signed in this build.
    Text(Option<bool>),
    Enum,
    Boolean,
    Pointer,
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
pub struct FlatNumbers {
    runs: Vec<Run>,
    /// The bits of each integer, or array of them.
    integers: Vec<(Range<u64>, IntegerKind)>,
}

/// Ignores the kinds of integer, since matching those is not transitive. `has_integers_of` compares them.
impl PartialEq for FlatNumbers {
    fn eq(&self, other: &Self) -> bool {
        self.runs == other.runs
    }
}

/// Options for flattening a type.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    /// The target, if the numbers' byte orders are to be compared.
    pub target: Option<Platform>,
    /// Whether one build is Rust and the other is not. Rust has no `long double`, so one then counts as the `u128` that
    /// stores it.
    pub is_beside_rust: bool,
}

struct Flattener {
    detail: Detail,
    runs: Vec<Run>,
    integers: Vec<(Range<u64>, IntegerKind)>,
    steps: u32,
}

impl IntegerKind {
    pub fn of(ty: &Type) -> Option<Self> {
        Some(match ty.kind {
            Kind::Number(Class::Signed) => Self::Sign(true),
            Kind::Number(Class::Unsigned) => Self::Sign(false),
            Kind::Number(Class::Char) => Self::Text(ty.meaning.is_char_signed),
            Kind::Number(Class::SignedEnum | Class::UnsignedEnum) | Kind::Record { .. } => Self::Enum,
            Kind::Number(Class::Bool) => Self::Boolean,
            Kind::Pointer => Self::Pointer,
            _ => return None,
        })
    }

    pub fn matches(self, other: Self, languages: [Language; 2]) -> bool {
        match (self, other) {
            (Self::Boolean | Self::Pointer, _) | (_, Self::Boolean | Self::Pointer) => self == other,
            // Fortran has no unsigned integers.
            (Self::Sign(ours), Self::Sign(theirs)) => {
                ours == theirs || languages.contains(&Language::Fortran)
            }
            // Only C and C++ have a plain `char`. Rust's text is `u8` on every target.
            (Self::Sign(ours), Self::Text(Some(theirs))) | (Self::Text(Some(theirs)), Self::Sign(ours)) => {
                ours == theirs || languages[0].is_foreign_to(languages[1])
            }
            // An enum stands for an integer of either sign, and text is text whatever its sign on each target.
            _ => true,
        }
    }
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
        let mut flattener = Flattener::new(detail);
        flattener.add(ty, 0).map(|()| flattener.finish())
    }

    pub fn of_fields(fields: &[&FlatMember], detail: Detail) -> Option<Self> {
        let mut flattener = Flattener::new(detail);
        fields.iter().try_for_each(|field| flattener.add_member(field.member, field.start))?;
        Some(flattener.finish())
    }

    fn spans(&self) -> impl Iterator<Item = Range<u64>> {
        self.runs.iter().map(|run| run.start..run.end())
    }

    /// Whether this is all integers, which between them hold every bit of `bit_fields`.
    pub fn holds(&self, bit_fields: &Self) -> bool {
        let is_held =
            |field: &Run| !field.is_big_endian && first_gap(self.spans(), field.start) >= field.end();
        self.runs.iter().all(|run| run.family == NumberFamily::Integer) && bit_fields.runs.iter().all(is_held)
    }

    /// Whether `other`, which has the same shape, has integers of matching kinds. In a union, any alternative may be
    /// the match.
    pub fn has_integers_of(&self, other: &Self, languages: [Language; 2]) -> bool {
        [(self, other), (other, self)].into_iter().all(|(ours, theirs)| {
            let (mut later, mut open) = (theirs.integers.iter().peekable(), Vec::new());
            ours.integers.iter().all(|(bits, kind)| {
                open.extend(std::iter::from_fn(|| later.next_if(|(other, _)| other.start <= bits.start)));
                open.retain(|(other, _)| other.end > bits.start);
                open.is_empty() || open.iter().any(|(_, other)| kind.matches(*other, languages))
            })
        })
    }

    /// Whether all the numbers that touch these bits are floating-point ones. `None` if there are none.
    pub fn are_floats_in(&self, bits: Range<u64>) -> Option<bool> {
        let touching = self.runs.iter().filter(|run| run.start < bits.end && bits.start < run.end());
        touching.map(|run| matches!(run.family, NumberFamily::Float(_))).reduce(|all, it| all && it)
    }

    /// Whether at most `most` floating-point numbers of one width fill this many bits.
    pub fn is_homogeneous(&self, bits: u64, most: u64) -> bool {
        let Some(width) = self.runs.first().map(|run| run.width) else { return false };
        self.are_floats_in(0..bits) == Some(true)
            && self.runs.iter().all(|run| run.width == width)
            && first_gap(self.spans(), 0) == bits
            && bits <= most * width
    }
}

/// The first bit from `start` on that none of the ranges holds. They are sorted by their starts.
pub fn first_gap(ranges: impl Iterator<Item = Range<u64>>, start: u64) -> u64 {
    ranges.fold(start, |end, range| if range.start <= end { end.max(range.end) } else { end })
}

/// Whether the type has any number that is not exactly one byte, so that byte order matters.
pub fn has_wide_numbers(ty: &Type) -> bool {
    FlatNumbers::of(ty.innermost(), Detail::default())
        .is_none_or(|shape| shape.runs.iter().any(|run| run.width != 8))
}

impl Run {
    fn end(&self) -> u64 {
        self.start + self.width * self.count
    }
}

impl Flattener {
    fn new(detail: Detail) -> Self {
        Self { detail, runs: Vec::new(), integers: Vec::new(), steps: 0 }
    }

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
                        if let Some((bits, _)) =
                            self.integers.last_mut().filter(|(bits, _)| bits.start >= start)
                        {
                            bits.end = run.end();
                        }
                        break;
                    }
                }
            }
            // Rust's `AtomicBool` wraps a `u8`, but counts as a boolean.
            Kind::Record { .. }
                if ["::AtomicBool", "::Atomic<bool>"].iter().any(|it| ty.name.ends_with(it)) =>
            {
                self.push(ty, start, 8, 1);
                self.integers.last_mut()?.1 = IntegerKind::Boolean;
            }
            // A Rust enum counts as one integer. If its tag is a niche in its only payload, it takes the payload's
            // kind, so that an `Option` of a pointer equals the pointer.
            Kind::Record { record_kind: RecordKind::Enum, .. } => {
                self.push(sole_payload(ty).unwrap_or(ty), start, 8 * ty.size, 1)
            }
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
        if width > 0 {
            self.runs.push(Run { start, width, count, family, is_big_endian });
            self.integers.extend(IntegerKind::of(ty).map(|kind| (start..start + width, kind)));
        }
    }

    fn finish(mut self) -> FlatNumbers {
        self.runs.sort_by_key(|run| (run.start, run.width, run.count, run.family == NumberFamily::Integer));
        self.runs.dedup_by(|next, run| {
            let goes_on = Run { count: run.count, ..*next } == Run { start: run.end(), ..*run };
            run.count += if goes_on { next.count } else { 0 };
            goes_on
        });
        self.integers.sort_by_key(|(bits, _)| bits.start);
        FlatNumbers { runs: self.runs, integers: self.integers }
    }
}

/// The number or the pointer that fills a Rust enum, if it holds nothing else.
fn sole_payload(whole: &Type) -> Option<&Type> {
    let mut ty = whole;
    while ty.record_kind().is_some() {
        let mut parts = ty.members().iter().filter(|it| it.name != "(tag)" && it.ty.holds.value_bits > 0);
        let (Some(only), None) = (parts.next(), parts.next()) else { return None };
        ty = only.ty.without_aliases();
    }
    (ty.size == whole.size && IntegerKind::of(ty).is_some()).then_some(ty)
}
