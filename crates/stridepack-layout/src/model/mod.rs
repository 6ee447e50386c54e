//! The model of types as a build laid them out. A pointer refers to a record only by name, so types form no cycles.
//!
//! The variant names of the enums that derive `Serialize` appear in snapshots, and must not change.

mod fields;
mod meaning;
mod member;
mod padding;
mod pointee;
mod record;
mod target;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::fields::FlatMember;
pub use self::meaning::{Enumerator, Holds, Meaning, byte_order};
pub use self::member::{Declared, Member, Role};
pub use self::padding::{Gap, gaps_between};
pub use self::pointee::{Pointee, Signature, VirtualFunction};
pub use self::record::{StatedAlignment, record};
pub use self::target::{Language, Machine, Platform};
use crate::error::FormatError;
use crate::stack::with_stack_for_depth;

/// How deep types may nest. Each typedef, pointer and array dimension counts as a level. This bounds every recursion over a
/// type.
pub const MAX_DEPTH: u32 = 512;
/// The most members that a walk over one type may meet.
pub const MAX_MEMBERS: u64 = 1 << 20;
/// The largest size and alignment. Sums of offsets in bits then fit 64 bits with room to spare.
pub const MAX_SIZE: u64 = 1 << 48;

/// A shared reference to a type. Equality and hashing go by address, so they never recurse.
#[derive(Clone)]
pub struct TypeRef(pub Arc<Type>);

#[derive(PartialEq, Eq, Hash)]
pub struct Type {
    /// Empty for an anonymous record.
    pub name: String,
    pub size: u64,
    pub align: Alignment,
    pub kind: Kind,
    pub place: SourceLocation,
    pub meaning: Meaning,
    pub holds: Holds,
    pub complexity: Complexity,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Kind {
    Number(Class),
    Pointer,
    /// A flexible array has no count. A SIMD vector may be padded beyond its elements.
    Array {
        element: TypeRef,
        count: Option<u64>,
        vector: bool,
    },
    /// A typedef, or an atomic.
    Alias(TypeRef),
    /// The members are in the order of their declaration.
    Record {
        record_kind: RecordKind,
        members: Vec<Member>,
        virtual_bases: Vec<TypeRef>,
    },
    /// A type that is only declared, whose size is known only at run time, or that has attributes which we do not
    /// interpret.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordKind {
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
    pub origin: AlignmentSource,
    /// Whether it was inferred from the target's rules and the offsets, because neither DWARF nor the compiler stated
    /// it.
    pub inferred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlignmentSource {
    /// The target's rule for this kind of type.
    Target,
    /// That of its element, or of its strictest member.
    Content,
    Attribute,
    Packing,
}

/// The file and line of a declaration. Equality ignores it, since units may spell one header's path differently.
#[derive(Clone, Default)]
pub struct SourceLocation(pub Option<(Arc<str>, u64)>);

/// Measures of how much work a walk over a type takes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Complexity {
    pub depth: u32,
    /// The members at every level of nesting, counting one element of each array.
    pub members: u64,
    /// An upper bound on the length of `Type::fields`.
    fields: u64,
}

impl Type {
    /// Makes a type, checking that it is consistent and within the limits that the rest of the library relies on.
    pub fn new(
        name: String,
        size: u64,
        align: Alignment,
        kind: Kind,
        place: SourceLocation,
    ) -> Result<Self, FormatError> {
        let mut complexity = Complexity::default();
        let mut include = |inner: &Type, is_flattened: bool| {
            complexity.depth = complexity.depth.max(inner.complexity.depth + 1);
            complexity.members =
                complexity.members.saturating_add(inner.complexity.members).saturating_add(1);
            complexity.fields += 1 + if is_flattened { inner.complexity.fields } else { 0 };
        };
        let mut fits = size <= MAX_SIZE && align.bytes.is_power_of_two() && align.bytes <= MAX_SIZE;
        match &kind {
            Kind::Array { element, count, .. } => {
                fits &= element.size.checked_mul(count.unwrap_or(0)).is_some_and(|bytes| bytes <= size);
                // With zero-sized elements the size does not bound the count, which must still fit a TOML integer.
                fits &= count.is_none_or(|count| i64::try_from(count).is_ok());
                include(element, false);
            }
            Kind::Alias(inner) => {
                fits &= inner.size <= size;
                include(inner, true);
            }
            Kind::Record { members, virtual_bases, .. } => {
                for member in members {
                    fits = fits && member.start.saturating_add(member.bits) <= 8 * size;
                    fits &=
                        member.align.is_power_of_two() && member.align <= MAX_SIZE && member.holds_its_data();
                    include(&member.ty, member.name.is_empty() || member.role == Role::Base);
                }
                virtual_bases.iter().for_each(|base| include(base, false));
            }
            Kind::Number(_) | Kind::Pointer | Kind::Unknown => {}
        }
        if !fits {
            return Err(FormatError::new(format_args!(
                "the size, alignment or members of `{name}` are impossible"
            )));
        }
        if complexity.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if complexity.fields > MAX_MEMBERS {
            return Err(FormatError::new(format_args!("`{name}` has more than {MAX_MEMBERS} members")));
        }
        let holds = Holds::of(&kind, size);
        Ok(Self { name, size, align, kind, place, meaning: Meaning::default(), holds, complexity })
    }

    /// The type under any typedefs.
    pub fn without_aliases(&self) -> &Self {
        let mut ty = self;
        while let Kind::Alias(inner) = &ty.kind {
            ty = inner;
        }
        ty
    }

    /// The type under any typedefs and array dimensions.
    pub fn innermost(&self) -> &Self {
        let mut ty = self;
        while let Kind::Alias(inner) | Kind::Array { element: inner, .. } = &ty.kind {
            ty = inner;
        }
        ty
    }

    pub fn record_kind(&self) -> Option<RecordKind> {
        match self.without_aliases().kind {
            Kind::Record { record_kind, .. } => Some(record_kind),
            _ => None,
        }
    }

    pub fn members(&self) -> &[Member] {
        match &self.without_aliases().kind {
            Kind::Record { members, .. } => members,
            _ => &[],
        }
    }

    /// The bit at which its last member ends.
    pub fn data_end(&self) -> u64 {
        self.members().iter().map(Member::end).max().unwrap_or(0)
    }

    /// The types directly inside it.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &TypeRef> {
        let (inner, members, bases) = match &self.kind {
            Kind::Alias(inner) | Kind::Array { element: inner, .. } => (Some(inner), &[][..], &[][..]),
            Kind::Record { members, virtual_bases, .. } => (None, &members[..], &virtual_bases[..]),
            _ => (None, &[][..], &[][..]),
        };
        members.iter().map(|member| &member.ty).chain(bases).chain(inner)
    }

    /// These types and every type inside them, each once.
    pub fn all_within<'a>(roots: impl Iterator<Item = &'a Self>) -> Vec<&'a Self> {
        let (mut waiting, mut seen, mut found): (Vec<_>, _, _) =
            (roots.collect(), foldhash::HashSet::default(), Vec::new());
        while let Some(ty) = waiting.pop() {
            if seen.insert(std::ptr::from_ref(ty)) {
                found.push(ty);
                waiting.extend(ty.parts().rev().map(|it| &**it));
            }
        }
        found
    }

    pub fn is_known(&self) -> bool {
        self.innermost().kind != Kind::Unknown
    }

    pub fn is_vector(&self) -> bool {
        matches!(self.without_aliases().kind, Kind::Array { vector: true, .. })
    }

    /// Whether it or one of its bases has a virtual base, whose offset DWARF gives only as a run-time expression.
    pub fn has_virtual_base(&self) -> bool {
        let in_base = |member: &Member| member.role == Role::Base && member.ty.has_virtual_base();
        matches!(&self.without_aliases().kind, Kind::Record { virtual_bases, .. } if !virtual_bases.is_empty())
            || with_stack_for_depth(self.complexity.depth, || self.members().iter().any(in_base))
    }

    /// The name to show.
    pub fn display_name(&self) -> &str {
        match (&*self.name, self.record_kind()) {
            ("", Some(RecordKind::Union)) => "union {...}",
            ("", _) => "struct {...}",
            (name, _) => name,
        }
    }
}

/// Dropping a type recurses into its members' types, so a deep one needs the spare stack too.
impl Drop for Type {
    fn drop(&mut self) {
        with_stack_for_depth(self.complexity.depth, || {
            self.kind = Kind::Unknown;
            self.meaning = Meaning::default();
        });
    }
}

pub fn too_deep() -> FormatError {
    FormatError::new(format_args!("a type contains itself, or is nested more than {MAX_DEPTH} deep"))
}

impl Alignment {
    pub fn of_target(bytes: u64) -> Self {
        Self { bytes, origin: AlignmentSource::Target, inferred: bytes > 1 }
    }

    pub fn of_content(inner: &Type) -> Self {
        Self { origin: AlignmentSource::Content, ..inner.align }
    }

    /// Replaces this alignment with the one that the build stated, if it stated one.
    pub fn overridden_by(self, stated: Option<u64>) -> Self {
        let origin = if stated.is_none_or(|bytes| bytes == self.bytes) {
            self.origin
        } else {
            AlignmentSource::Attribute
        };
        stated.map_or(self, |bytes| Self { bytes, origin, inferred: false })
    }
}

impl fmt::Display for Alignment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.bytes, if self.inferred { " (inferred)" } else { "" })
    }
}

impl SourceLocation {
    pub fn file(&self) -> Option<&str> {
        self.0.as_ref().map(|(file, _)| &**file)
    }

    pub fn shared_file(&self) -> Option<Arc<str>> {
        self.0.as_ref().map(|(file, _)| file.clone())
    }
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |(file, line)| write!(f, "{file}:{line}"))
    }
}

impl PartialEq for SourceLocation {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for SourceLocation {}

impl Hash for SourceLocation {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl std::ops::Deref for TypeRef {
    type Target = Type;

    fn deref(&self) -> &Type {
        &self.0
    }
}

impl PartialEq for TypeRef {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for TypeRef {}

impl Hash for TypeRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
