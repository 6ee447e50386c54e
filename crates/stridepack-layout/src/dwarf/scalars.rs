//! Builds the types of numbers, enums and pointers, and gives numbers their byte order.

use super::common::{EntryRef, ReadResult};
use super::entry::Entry;
use super::reader::Reader;
use super::unit::Unit;
use crate::error::FormatError;
use crate::model::{Alignment, Class, Enumerator, Kind, Meaning, SourceLocation, Type, TypeRef};

impl<'a> Reader<'a> {
    pub fn scalar(&mut self, unit: &Unit<'a>, entry: &Entry) -> ReadResult<TypeRef> {
        let mut name = self.name(EntryRef { unit: unit.number, offset: entry.offset })?.to_string();
        let (address, stated) = (u64::from(unit.inner.header.address_size()), entry.size.fixed());
        let (mut part, mut meaning) = (None, Meaning::default());
        let (kind, size) = match (entry.tag(), stated) {
            (gimli::DW_TAG_base_type, Some(size)) => {
                let class = class(unit, entry.encoding, size, &name);
                let is_complex =
                    matches!(class, Class::Complex(_)) || entry.encoding == Some(gimli::DW_ATE_lo_user);
                part = is_complex.then_some(size / 2);
                meaning = number_meaning(entry, class, size);
                (Kind::Number(class), size)
            }
            (gimli::DW_TAG_enumeration_type, _) if stated.is_some() || entry.ty.is_some() => {
                let base = self.type_of(entry)?;
                let (size, base) = (stated.unwrap_or(base.size), base.without_aliases());
                let is_signed = base.kind == Kind::Number(Class::Signed);
                // Strict DWARF 2 gives an enum no underlying type, so its values are then read as signed.
                let has_negatives =
                    is_signed || base.meaning.is_char_signed == Some(true) || !base.is_known();
                meaning.enumerators = enumerators(unit, entry, size, has_negatives)?;
                meaning.is_reversed = base.meaning.is_reversed;
                if name.is_empty() {
                    let first = meaning.enumerators.iter().flatten().next();
                    name =
                        format!("enum {{{}...}}", first.map_or(String::new(), |it| format!("{}, ", it.name)));
                }
                (Kind::Number(if is_signed { Class::SignedEnum } else { Class::UnsignedEnum }), size)
            }
            (gimli::DW_TAG_string_type, Some(length)) => {
                let align = Alignment::of_target(1);
                let letter = Type::new(
                    "character".into(),
                    1,
                    align,
                    Kind::Number(Class::Char),
                    SourceLocation::default(),
                )?;
                let letter = self.intern(letter);
                return self.dimension(unit, None, letter, Some(length));
            }
            (gimli::DW_TAG_ptr_to_member_type, _) => {
                let target = entry.ty.ok_or_else(|| FormatError::new("a pointer to a member has no type"))?;
                let is_method = self.entry(target)?.1.tag() == gimli::DW_TAG_subroutine_type;
                part = Some(address);
                (Kind::Pointer, stated.unwrap_or(if is_method { 2 * address } else { address }))
            }
            (
                gimli::DW_TAG_pointer_type
                | gimli::DW_TAG_reference_type
                | gimli::DW_TAG_rvalue_reference_type,
                _,
            ) => (Kind::Pointer, stated.unwrap_or(address)),
            (gimli::DW_TAG_unspecified_type, _) if name.contains("nullptr") => (Kind::Pointer, address),
            _ => return self.unknown(name),
        };
        if kind == Kind::Pointer {
            meaning.pointee = self.pointee(unit, entry)?;
        }
        let align =
            Alignment::of_target(unit.target.machine.number_align(part.unwrap_or(size), &unit.producer));
        let ty = Type::new(name, size, align.overridden_by(entry.align), kind, entry.place(unit))?;
        Ok(self.intern(ty.with_meaning(meaning)?))
    }

    /// The same type, with its numbers in the opposite byte order to the target's. A nested record keeps its own order.
    pub fn reversed(&mut self, ty: &TypeRef) -> ReadResult<TypeRef> {
        self.in_order(ty, true)
    }

    pub fn in_order(&mut self, ty: &TypeRef, is_reversed: bool) -> ReadResult<TypeRef> {
        let mut meaning = ty.meaning.clone();
        let kind = match &ty.kind {
            Kind::Number(class) => {
                meaning.is_reversed = is_reversed;
                Kind::Number(*class)
            }
            // GCC's manual says that a vector keeps its order, but GCC 12 reverses its initialiser.
            Kind::Array { element, count, vector: true } => {
                meaning.format = "a vector in a record of reversed byte order".into();
                Kind::Array { element: element.clone(), count: *count, vector: true }
            }
            Kind::Array { element, count, .. } => {
                Kind::Array { element: self.in_order(element, is_reversed)?, count: *count, vector: false }
            }
            Kind::Alias(inner) => Kind::Alias(self.in_order(inner, is_reversed)?),
            Kind::Pointer | Kind::Record { .. } | Kind::Unknown => return Ok(ty.clone()),
        };
        Ok(self.intern(
            Type::new(ty.name.clone(), ty.size, ty.align, kind, ty.place.clone())?.with_meaning(meaning)?,
        ))
    }
}

fn number_meaning(entry: &Entry, class: Class, size: u64) -> Meaning {
    let encoding = entry.encoding.filter(|_| class == Class::Other).map(|encoding| encoding.to_string());
    // A number may have fewer bits than its storage, as C23's `_BitInt(17)` does.
    let bits =
        entry.bit_size.filter(|&bits| bits != size.wrapping_mul(8)).map(|bits| format!("{bits} bits wide"));
    let is_signed = matches!(entry.encoding, Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char));
    Meaning {
        is_char_signed: (class == Class::Char).then_some(is_signed),
        format: encoding.into_iter().chain(bits).collect::<Vec<_>>().join(", "),
        ..Meaning::default()
    }
}

fn class(unit: &Unit, encoding: Option<gimli::DwAte>, size: u64, name: &str) -> Class {
    let float = |size| unit.target.machine.float(size, name, &unit.producer);
    match encoding.unwrap_or(gimli::DwAte(0)) {
        // The signedness of character types varies between targets, but their meaning does not.
        _ if matches!(name, "char" | "wchar_t") || name.starts_with("character") => Class::Char,
        gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Class::Signed,
        gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF => Class::Unsigned,
        gimli::DW_ATE_boolean => Class::Bool,
        gimli::DW_ATE_float => Class::Float(float(size)),
        gimli::DW_ATE_complex_float => Class::Complex(float(size / 2)),
        _ => Class::Other,
    }
}

/// The values of an enum of `size` bytes. `None` if it is only declared, or if a value cannot be read.
fn enumerators(
    unit: &Unit,
    entry: &Entry,
    size: u64,
    is_signed: bool,
) -> ReadResult<Option<Vec<Enumerator>>> {
    let mut found = Vec::new();
    unit.each_child(entry, &[gimli::DW_TAG_enumerator], |child| {
        let value = child.constant.map(|raw| as_stored(raw, size, is_signed));
        found.push(value.map(|value| Enumerator { name: child.name(), value }));
        Ok(())
    })?;
    Ok(found.into_iter().collect::<Option<_>>().filter(|_| !entry.is_declaration))
}

/// Truncates a constant to `size` bytes, and extends it by `is_signed`. Compilers differ in whether a constant's DWARF
/// form shows its sign.
pub fn as_stored(raw: i128, size: u64, is_signed: bool) -> i128 {
    let spare = 128 - 8 * size.clamp(1, 16);
    if is_signed { raw << spare >> spare } else { ((raw as u128) << spare >> spare) as i128 }
}
