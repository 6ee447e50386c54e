//! Types as a build laid them out. A pointer does not lead to its target, so they form no cycle.
//!
//! The variants of the enums that derive `Serialize` are words of the snapshot format, and must keep their spelling.

mod fields;
mod record;
mod target;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::fields::{Flat, Gap, gaps_between};
pub use self::record::{Evidence, record};
pub use self::target::{Language, Machine, Target};
use crate::error::Fault;

/// How deep types may nest, each typedef and array dimension counting as a level. It makes recursion safe.
pub const MAX_DEPTH: u32 = 512;
/// The most members that a walk over one type may meet.
pub const MAX_MEMBERS: u64 = 1 << 20;
/// The largest size and alignment. Sums of offsets in bits then fit 64 bits with room to spare.
pub const MAX_SIZE: u64 = 1 << 48;

/// A shared type. Two are equal only if they are the same one, so comparing never descends.
#[derive(Clone)]
pub struct Shared(pub Arc<Type>);

#[derive(PartialEq, Eq, Hash)]
pub struct Type {
    /// Empty for an anonymous record.
    pub name: String,
    pub size: u64,
    pub align: Alignment,
    pub kind: Kind,
    pub place: Place,
    pub bulk: Bulk,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Kind {
    Number(Class),
    Pointer,
    /// A flexible array has no count. A vector may be longer than its elements.
    Array {
        element: Shared,
        count: Option<u64>,
        vector: bool,
    },
    /// A typedef, or an atomic.
    Alias(Shared),
    /// The members are in the order of their declaration.
    Record {
        form: Form,
        members: Vec<Member>,
        virtual_bases: Vec<Shared>,
    },
    /// Only declared, or sized at run time.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Struct,
    Union,
    /// A Rust enum with data: a tag, and one member for each variant.
    Enum,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Signed,
    Unsigned,
    SignedEnum,
    UnsignedEnum,
    Bool,
    Char,
    Float(Float),
    Complex(Float),
    /// Decimal, fixed-point and the like.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Float {
    /// The IEEE 754 binary format of its size.
    Ieee,
    Bfloat,
    X87,
    DoubleDouble,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alignment {
    pub bytes: u64,
    pub origin: Origin,
    /// Worked out from the target and the offsets; neither the DWARF nor the compiler said so.
    pub inferred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The target's rule for this kind of type.
    Target,
    /// That of its element, or of its strictest member.
    Content,
    Attribute,
    Packing,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Member {
    /// Empty for a base, and for an anonymous struct or union.
    pub name: String,
    pub role: Role,
    pub ty: Shared,
    /// In bits, counted in the target's order.
    pub start: u64,
    /// What it occupies, which is less than its type's size where a later member reuses its padding.
    pub bits: u64,
    /// Its alignment here, after attributes and packing.
    pub align: u64,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Plain,
    BitField,
    Base,
    VirtualTable,
}

/// Where something was declared. It takes no part in equality, as each unit spells a header's path its own way.
#[derive(Clone, Default)]
pub struct Place(pub Option<(Arc<str>, u64)>);

/// What it costs to walk a type.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Bulk {
    pub depth: u32,
    /// Members at every level, with one element for each array.
    pub members: u64,
    /// Members that are named without a dot, or belong to a base.
    fields: u64,
}

impl Type {
    /// Checks the limits on which every walk relies.
    pub fn new(name: String, size: u64, align: Alignment, kind: Kind, place: Place) -> Result<Self, Fault> {
        let mut bulk = Bulk::default();
        let mut hold = |inner: &Type, is_open: bool| {
            bulk.depth = bulk.depth.max(inner.bulk.depth + 1);
            bulk.members = bulk.members.saturating_add(inner.bulk.members).saturating_add(1);
            bulk.fields += 1 + if is_open { inner.bulk.fields } else { 0 };
        };
        let mut fits = size <= MAX_SIZE && align.bytes.is_power_of_two() && align.bytes <= MAX_SIZE;
        match &kind {
            Kind::Array { element, count, .. } => {
                fits &= element.size.checked_mul(count.unwrap_or(0)).is_some_and(|bytes| bytes <= size);
                // Empty elements leave the count unbounded, and a snapshot must be able to state it.
                fits &= count.is_none_or(|count| i64::try_from(count).is_ok());
                hold(element, false);
            }
            Kind::Alias(inner) => {
                fits &= inner.size <= size;
                hold(inner, true);
            }
            Kind::Record { members, virtual_bases, .. } => {
                for member in members {
                    fits = fits && member.start.saturating_add(member.bits) <= 8 * size;
                    fits &=
                        member.align.is_power_of_two() && member.align <= MAX_SIZE && member.holds_its_data();
                    hold(&member.ty, member.name.is_empty() || member.role == Role::Base);
                }
                virtual_bases.iter().for_each(|base| hold(base, false));
            }
            Kind::Number(_) | Kind::Pointer | Kind::Unknown => {}
        }
        if !fits {
            return Err(Fault::new(format_args!(
                "the size, alignment or members of `{name}` are impossible"
            )));
        }
        if bulk.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if bulk.fields > MAX_MEMBERS {
            return Err(Fault::new(format_args!("`{name}` has more than {MAX_MEMBERS} members")));
        }
        Ok(Self { name, size, align, kind, place, bulk })
    }

    /// The type under any typedefs.
    pub fn peeled(&self) -> &Self {
        match &self.kind {
            Kind::Alias(inner) => inner.peeled(),
            _ => self,
        }
    }

    /// The type under any typedefs and array dimensions.
    pub fn innermost(&self) -> &Self {
        match &self.kind {
            Kind::Alias(inner) | Kind::Array { element: inner, .. } => inner.innermost(),
            _ => self,
        }
    }

    pub fn form(&self) -> Option<Form> {
        match self.peeled().kind {
            Kind::Record { form, .. } => Some(form),
            _ => None,
        }
    }

    pub fn members(&self) -> &[Member] {
        match &self.peeled().kind {
            Kind::Record { members, .. } => members,
            _ => &[],
        }
    }

    /// The bit at which its last member ends.
    pub fn data_end(&self) -> u64 {
        self.members().iter().map(Member::end).max().unwrap_or(0)
    }

    pub fn is_known(&self) -> bool {
        self.innermost().kind != Kind::Unknown
    }

    pub fn is_vector(&self) -> bool {
        matches!(self.peeled().kind, Kind::Array { vector: true, .. })
    }

    /// Whether it, or a base, has a virtual base, which DWARF places only at run time.
    pub fn has_virtual_base(&self) -> bool {
        matches!(&self.peeled().kind, Kind::Record { virtual_bases, .. } if !virtual_bases.is_empty())
            || self.members().iter().any(|member| member.role == Role::Base && member.ty.has_virtual_base())
    }

    /// The name to show.
    pub fn title(&self) -> &str {
        match (&*self.name, self.form()) {
            ("", Some(Form::Union)) => "union {...}",
            ("", _) => "struct {...}",
            (name, _) => name,
        }
    }
}

pub fn too_deep() -> Fault {
    Fault::new(format_args!("a type contains itself, or is nested more than {MAX_DEPTH} deep"))
}

impl Alignment {
    pub fn of_target(bytes: u64) -> Self {
        Self { bytes, origin: Origin::Target, inferred: bytes > 1 }
    }

    pub fn of_content(inner: &Type) -> Self {
        Self { origin: Origin::Content, ..inner.align }
    }

    /// The same, unless the build has said otherwise.
    pub fn unless_told(self, told: Option<u64>) -> Self {
        let origin =
            if told.is_none_or(|bytes| bytes == self.bytes) { self.origin } else { Origin::Attribute };
        told.map_or(self, |bytes| Self { bytes, origin, inferred: false })
    }
}

impl fmt::Display for Alignment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.bytes, if self.inferred { " (inferred)" } else { "" })
    }
}

impl Member {
    /// Only a bit-field, or a record whose padding is reused, occupies less than its type.
    fn holds_its_data(&self) -> bool {
        self.bits >= 8 * self.ty.size
            || if self.ty.form().is_some() {
                self.ty.data_end() <= self.bits
            } else {
                self.role == Role::BitField
            }
    }

    pub fn end(&self) -> u64 {
        self.start + self.bits
    }

    pub fn title(&self) -> &str {
        if self.name.is_empty() { self.ty.title() } else { &self.name }
    }
}

impl Place {
    pub fn file(&self) -> Option<&str> {
        self.0.as_ref().map(|(file, _)| &**file)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |(file, line)| write!(f, "{file}:{line}"))
    }
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Place {}

impl Hash for Place {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl std::ops::Deref for Shared {
    type Target = Type;

    fn deref(&self) -> &Type {
        &self.0
    }
}

impl PartialEq for Shared {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Shared {}

impl Hash for Shared {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
