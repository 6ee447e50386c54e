//! What a type's bytes mean, beyond its size and its class of number.

use std::fmt;

use super::{Class, Kind, MAX_DEPTH, Platform, Pointee, Role, Type, VirtualFunction, too_deep};
use crate::error::FormatError;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Meaning {
    /// Whether a number is stored in the opposite byte order to its target's, as under GCC's `scalar_storage_order`.
    pub is_reversed: bool,
    /// For a plain `char`, whether it is signed in this build.
    pub is_char_signed: Option<bool>,
    /// An enum's values, or the tags of a Rust enum's variants. `None` if the build does not list them.
    pub enumerators: Option<Vec<Enumerator>>,
    /// What else the build says about the bytes, such as a decimal encoding or a stride in bits. It is compared as text,
    /// and never interpreted.
    pub format: String,
    /// For a pointer or a Fortran array descriptor. `None` for `void *`, and where the build does not say.
    pub pointee: Option<Pointee>,
    pub virtual_functions: Vec<VirtualFunction>,
    /// Whether a C++ class is always passed and returned through a hidden pointer, and so never in registers.
    pub is_passed_by_reference: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Enumerator {
    pub name: String,
    pub value: i128,
}

/// What a type contains at any depth. It is computed once, so that queries need not walk the type.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Holds {
    pub reversed_numbers: bool,
    pub enumerators: bool,
    pub undescribed_types: bool,
    /// Pointees or virtual functions.
    pub referents: bool,
    /// The offset in bits at which the type's data ends. C++ may put another member in the tail padding after it.
    pub value_bits: u64,
}

impl Holds {
    pub(super) fn of(kind: &Kind, size: u64) -> Self {
        let mut holds = Self::default();
        let mut include = |inner: &Type, end: u64| {
            holds.reversed_numbers |= inner.holds.reversed_numbers;
            holds.enumerators |= inner.holds.enumerators;
            holds.referents |= inner.holds.referents;
            holds.undescribed_types |= inner.holds.undescribed_types;
            holds.value_bits = holds.value_bits.max(end);
        };
        match kind {
            Kind::Alias(inner) => include(inner, inner.holds.value_bits),
            Kind::Array { element, .. } => include(element, size.saturating_mul(8)),
            Kind::Record { members, virtual_bases, .. } => {
                for member in members {
                    let bits =
                        if member.role == Role::BitField { member.bits } else { member.ty.holds.value_bits };
                    include(&member.ty, if bits == 0 { 0 } else { member.start.saturating_add(bits) });
                }
                virtual_bases.iter().for_each(|base| include(base, 0));
            }
            Kind::Number(_) | Kind::Pointer => holds.value_bits = size.saturating_mul(8),
            Kind::Unknown => holds.undescribed_types = true,
        }
        holds
    }
}

impl Type {
    pub fn with_meaning(mut self, meaning: Meaning) -> Result<Self, FormatError> {
        self.holds.reversed_numbers |= meaning.is_reversed;
        self.holds.enumerators |= meaning.enumerators.is_some();
        self.meaning = meaning;
        if let Some(deepest) = self.referents().map(|ty| ty.complexity.depth).max() {
            self.complexity.depth = self.complexity.depth.max(deepest + 1);
        }
        self.holds.referents |= self.meaning.pointee.is_some() || !self.meaning.virtual_functions.is_empty();
        if self.complexity.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(self) }
    }

    pub fn is_enum(&self) -> bool {
        matches!(self.without_aliases().kind, Kind::Number(Class::SignedEnum | Class::UnsignedEnum))
    }

    pub fn enumerators(&self) -> Option<&[Enumerator]> {
        self.without_aliases().meaning.enumerators.as_deref()
    }

    /// The byte order of a number, or of an array's numbers.
    pub fn is_big_endian_on(&self, target: Platform) -> bool {
        target.big_endian != self.innermost().meaning.is_reversed
    }
}

pub fn byte_order(is_big_endian: bool) -> &'static str {
    if is_big_endian { "big-endian" } else { "little-endian" }
}

/// `NAME = value`, as in reports and snapshots.
impl fmt::Display for Enumerator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} = {}", self.name, self.value)
    }
}

impl Enumerator {
    pub(crate) fn parse(text: &str) -> Result<Self, FormatError> {
        let parts = text.rsplit_once(" = ").and_then(|(name, value)| Some((name, value.parse().ok()?)));
        let (name, value) = parts
            .ok_or_else(|| FormatError::new(format_args!("the enumerator `{text}` is not `NAME = value`")))?;
        Ok(Self { name: name.into(), value })
    }
}
