//! A member or a base of a record.

use serde::{Deserialize, Serialize};

use super::{Kind, SourceLocation, TypeRef};

#[derive(PartialEq, Eq, Hash)]
pub struct Member {
    /// Empty for a base, and for an anonymous struct or union.
    pub name: String,
    pub role: Role,
    pub declared: Declared,
    pub ty: TypeRef,
    /// The offset in bits, numbered in the target's bit order.
    pub start: u64,
    /// The bits that it occupies. This is less than its type's size if a later member reuses its tail padding.
    pub bits: u64,
    /// Its alignment here, after attributes and packing.
    pub align: u64,
    pub place: SourceLocation,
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

/// What a member's declaration says about whether code can take its offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Declared {
    #[default]
    Plainly,
    /// Private or protected.
    Private,
    /// A bit-field as wide as its type, which is laid out as a plain member.
    AsBitField,
    /// An integer that may be a full-width bit-field, since its compiler does not mark those in DWARF.
    PerhapsAsBitField,
}

impl Member {
    /// Whether the member is large enough for its data. Only a bit-field, or a record whose tail padding is reused, may
    /// be smaller than its type.
    pub(super) fn holds_its_data(&self) -> bool {
        self.bits >= 8 * self.ty.size
            || if self.ty.record_kind().is_some() {
                self.ty.holds.value_bits <= self.bits
            } else {
                self.role == Role::BitField
            }
    }

    /// Whether it is a flexible array member, or an array of length zero, which older code uses as one.
    pub fn is_flexible_array(&self) -> bool {
        matches!(self.ty.without_aliases().kind, Kind::Array { count: None | Some(0), .. })
    }

    /// Whether a later member may lie in its tail padding.
    pub fn is_cut(&self) -> bool {
        self.role != Role::BitField && self.bits < 8 * self.ty.size
    }

    pub fn end(&self) -> u64 {
        self.start + self.bits
    }

    pub fn display_name(&self) -> &str {
        if self.name.is_empty() { self.ty.display_name() } else { &self.name }
    }
}
