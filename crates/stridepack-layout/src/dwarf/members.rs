//! Reads the members of a struct, class or union.

use super::entry::{Entry, Value};
use super::reader::Reader;
use super::unit::Unit;
use super::{EntryRef, ReadResult};
use crate::model::{Language, Member, RecordKind, Role, StatedAlignment, TypeRef, record};

#[derive(Default)]
struct RecordParts {
    members: Vec<Member>,
    virtual_bases: Vec<TypeRef>,
    has_variants: bool,
    is_dynamic: bool,
}

impl<'a> Reader<'a> {
    pub fn record(&mut self, unit: &Unit<'a>, entry: &Entry) -> ReadResult<TypeRef> {
        let at = EntryRef { unit: unit.number, offset: entry.offset };
        let (name, mut parts) = (self.name(at)?.to_string(), RecordParts::default());
        self.gather(unit, entry, &mut parts)?;
        let Some(size) = entry.size.fixed().filter(|_| !parts.is_dynamic) else { return self.unknown(name) };
        let record_kind = match entry.tag() {
            gimli::DW_TAG_union_type => RecordKind::Union,
            _ if parts.has_variants => RecordKind::Enum,
            _ => RecordKind::Struct,
        };
        let stated_alignment = match (self.probed_alignments.get(&at), entry.align) {
            (Some(&answer), _) => StatedAlignment::Exactly(answer),
            (_, Some(stated)) if unit.is_gcc() || unit.language == Language::Rust => {
                StatedAlignment::Exactly(stated)
            }
            (_, Some(stated)) => StatedAlignment::AtLeast(stated),
            _ => StatedAlignment::None,
        };
        Ok(self.intern(record(
            (name, entry.place(unit)),
            (record_kind, size),
            parts.members,
            parts.virtual_bases,
            stated_alignment,
        )?))
    }

    fn gather(&mut self, unit: &Unit<'a>, parent: &Entry, parts: &mut RecordParts) -> ReadResult<()> {
        let tags = [
            gimli::DW_TAG_member,
            gimli::DW_TAG_inheritance,
            gimli::DW_TAG_variant_part,
            gimli::DW_TAG_variant,
        ];
        unit.each_child(parent, &tags, |child| match child.tag() {
            gimli::DW_TAG_variant_part | gimli::DW_TAG_variant => {
                parts.has_variants = true;
                self.nested(|reader| reader.gather(unit, child, parts))
            }
            // A static member.
            _ if child.is_declaration => Ok(()),
            _ => {
                let ty = self.type_of(child).and_then(|ty| self.with_definition(ty))?;
                match child.location {
                    _ if child.is_virtual => parts.virtual_bases.push(ty),
                    Value::AtRunTime => parts.is_dynamic = true,
                    location => parts.members.push(member(unit, child, ty, location.fixed().unwrap_or(0))),
                }
                Ok(())
            }
        })
    }
}

fn member(unit: &Unit, entry: &Entry, ty: TypeRef, offset: u64) -> Member {
    let (origin, whole) = (offset.saturating_mul(8), 8 * ty.size);
    let bits = entry.bit_size.unwrap_or(whole);
    let start = match (entry.data_bit_offset, entry.bit_offset) {
        (Some(start), _) => start,
        (_, Some(from_top)) if unit.target.big_endian => origin.wrapping_add(from_top),
        (_, Some(from_top)) => {
            let storage = entry.size.fixed().unwrap_or(ty.size).wrapping_mul(8);
            origin.wrapping_add(storage).wrapping_sub(from_top).wrapping_sub(bits)
        }
        _ => origin,
    };
    let mut name = entry.name();
    let role = match entry.tag() {
        gimli::DW_TAG_inheritance => Role::Base,
        // Clang describes a bit-field as wide as its type as a plain member, so treat it as plain for every compiler.
        _ if bits != whole || !start.is_multiple_of(8) => Role::BitField,
        _ if entry.is_artificial && name.starts_with("_vptr") => Role::VirtualTable,
        _ => Role::Plain,
    };
    if unit.language == Language::Rust && entry.is_artificial && name.is_empty() {
        name = "(tag)".into();
    }
    Member { name, role, ty, start, bits, align: entry.align.unwrap_or(1), place: entry.place(unit) }
}
