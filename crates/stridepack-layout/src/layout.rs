//! One type of one build.

use std::fmt;
use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use crate::definitions::Definitions;
use crate::error::{Error, Result};
use crate::model::{FlatMember, Language, Platform, RecordKind, Role, Type, TypeRef};
use crate::name::suggestions;

/// A type, as one [`Build`](crate::Build) laid it out.
#[derive(Clone)]
pub struct Layout {
    pub(crate) ty: TypeRef,
    pub(crate) target: Platform,
    pub(crate) language: Language,
    /// The name of its build, for reports.
    pub(crate) build: String,
    /// The first compilation unit that has it.
    pub(crate) unit: String,
    pub(crate) provenance: Provenance,
    pub(crate) context: Context,
}

/// What a comparison needs to know of a layout's build.
#[derive(Clone, Default)]
pub(crate) struct Context {
    /// The definitions of the records that its pointers name. If `None`, they are all opaque.
    pub definitions: Option<Arc<Definitions>>,
    /// Patterns of the types that the user has left out of comparisons.
    pub except: Arc<[String]>,
    /// Another compilation unit whose type of this name has the same bytes but another meaning, such as other
    /// enumerators.
    pub rival_unit: Option<String>,
}

/// Where a layout came from, as far as that limits what is known about it.
#[derive(Clone)]
pub(crate) enum Provenance {
    Binary,
    /// A source, whose compiler can be asked more.
    Source(Arc<dyn Oracle>),
    /// A snapshot of this version.
    Snapshot(i64),
}

/// Answers questions about a source by compiling it.
pub(crate) trait Oracle: Send + Sync + RefUnwindSafe {
    /// Which constant expressions about the type spelled `ty` are well formed. `None` if it cannot tell.
    fn accepts(&self, ty: &str, expressions: &[String]) -> Option<Vec<bool>>;

    /// Whether the compiler aligns `ty` to `bytes`. `None` if it cannot tell.
    fn has_alignment(&self, ty: &Type, bytes: u64) -> Option<bool>;
}

/// A member of a [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// The member's name. If a derived class hides it, the name is qualified by its base class.
    pub name: String,
    /// The name of its type.
    pub type_name: String,
    /// The offset of its first byte.
    pub offset: u64,
    /// How many bytes it touches.
    pub size: u64,
    /// For a bit-field, its bits from the start of the record, numbered in the order in which the target allocates
    /// them.
    pub bits: Option<Range<u64>>,
}

impl Layout {
    /// Its name, with its namespaces.
    pub fn name(&self) -> &str {
        self.ty.display_name()
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.ty.size
    }

    /// Its alignment in bytes, as a member of another struct.
    pub fn align(&self) -> u64 {
        self.ty.align.bytes
    }

    /// Whether [`align`](Self::align) was inferred from the offsets, not stated by the compiler. It may then be wrong:
    /// a packed struct with no gaps looks like an unpacked one.
    pub fn is_align_inferred(&self) -> bool {
        self.ty.align.inferred
    }

    /// Its members in order of declaration, with those of its bases and of its anonymous structs and unions.
    pub fn fields(&self) -> Vec<Field> {
        self.ty.fields().iter().map(Field::of).collect()
    }

    /// The member at a path such as `body.size`.
    pub fn field(&self, path: &str) -> Result<Field> {
        self.find(path).map(|field| Field::of(&field))
    }

    /// For an enum, the name and the value of each enumerator. It is empty for any other type, and for a snapshot of
    /// version 1.
    pub fn enumerators(&self) -> Vec<(String, i128)> {
        self.ty.enumerators().unwrap_or_default().iter().map(|it| (it.name.clone(), it.value)).collect()
    }

    pub(crate) fn is_from_snapshot(&self) -> bool {
        matches!(self.provenance, Provenance::Snapshot(_))
    }

    /// Whether the build records enumerators, and members' byte order, format and access. A version 1 snapshot does
    /// not.
    pub(crate) fn records_meaning(&self) -> bool {
        !matches!(self.provenance, Provenance::Snapshot(..2))
    }

    /// Whether the build records pointees, virtual functions and how classes are passed. A snapshot before version 3
    /// does not.
    pub(crate) fn records_calls(&self) -> bool {
        !matches!(self.provenance, Provenance::Snapshot(..3))
    }

    /// The same layout, with the types that match these patterns left out of its comparisons.
    pub(crate) fn except(mut self, patterns: &[String]) -> Self {
        if !patterns.is_empty() {
            self.context.except = self.context.except.iter().chain(patterns).cloned().collect();
        }
        self
    }

    pub(crate) fn find(&self, path: &str) -> Result<FlatMember<'_>> {
        let (mut ty, mut origin, mut found) = (&*self.ty, 0, None);
        for step in path.split('.') {
            let fields = ty.fields();
            let Some(field) = fields.iter().find(|field| self.language.is_same_name(&field.name, step))
            else {
                let advice = suggestions(step, fields.iter().map(|field| &*field.name));
                return Err(Error::UnknownName(format!(
                    "`{}` in {} has no member `{path}`; {}",
                    self.name(),
                    self.build,
                    advice.as_deref().unwrap_or("`stridepack layout show` lists them")
                )));
            };
            (ty, origin) = (&field.member.ty, origin + field.start);
            found = Some(FlatMember { name: path.into(), start: origin, ..field.clone() });
        }
        Ok(found.expect("a split has at least one part"))
    }

    /// Whether this is an anonymous enum, which the reader names after its first enumerator, as in `enum {RED, ...}`.
    pub(crate) fn is_anonymous_enum(&self) -> bool {
        self.name().starts_with("enum {")
    }

    /// Its name as a user would declare it.
    pub(crate) fn heading(&self) -> String {
        let keyword = match self.ty.record_kind() {
            _ if self.language == Language::Fortran => "type ",
            Some(RecordKind::Struct) => "struct ",
            Some(RecordKind::Union) => "union ",
            Some(RecordKind::Enum) => "enum ",
            None if self.ty.is_enum() && !self.is_anonymous_enum() => "enum ",
            None => "",
        };
        format!("{keyword}{}", self.name())
    }
}

impl Language {
    /// Whether names, signs and bit-fields may differ only because the languages do. C and C++ count as one.
    pub(crate) fn is_foreign_to(self, other: Self) -> bool {
        self != other && [self, other].iter().any(|language| matches!(language, Self::Rust | Self::Fortran))
    }

    pub(crate) fn is_same_name(self, first: &str, second: &str) -> bool {
        if self == Self::Fortran { first.eq_ignore_ascii_case(second) } else { first == second }
    }
}

impl Field {
    pub(crate) fn of(field: &FlatMember) -> Self {
        let bytes = field.bytes();
        Self {
            name: field.name.clone(),
            type_name: field.member.ty.display_name().into(),
            offset: bytes.start,
            size: bytes.end - bytes.start,
            bits: (field.member.role == Role::BitField).then(|| field.start..field.end()),
        }
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Layout({} in {}, size {}, align {})", self.name(), self.build, self.size(), self.ty.align)
    }
}
