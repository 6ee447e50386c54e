//! From a record's entry to its members.

use super::entry::{Entry, Value};
use super::reader::Reader;
use super::unit::Unit;
use super::{At, Read};
use crate::model::{Evidence, Form, Language, Member, Role, Shared, record};

#[derive(Default)]
struct Parts {
    members: Vec<Member>,
    virtual_bases: Vec<Shared>,
    has_variants: bool,
    is_dynamic: bool,
}

impl<'a> Reader<'a> {
    pub fn record(&mut self, unit: &Unit<'a>, entry: &Entry) -> Read<Shared> {
        let at = At { unit: unit.number, offset: entry.offset };
        let (name, mut parts) = (self.name(at)?.to_string(), Parts::default());
        self.gather(unit, entry, &mut parts)?;
        let Some(size) = entry.size.fixed().filter(|_| !parts.is_dynamic) else { return self.unknown(name) };
        let form = match entry.tag() {
            gimli::DW_TAG_union_type => Form::Union,
            _ if parts.has_variants => Form::Enum,
            _ => Form::Struct,
        };
        let evidence = match (self.answers.get(&at), entry.align) {
            (Some(&answer), _) => Evidence::Exactly(answer),
            (_, Some(stated)) if unit.is_gcc() || unit.language == Language::Rust => {
                Evidence::Exactly(stated)
            }
            (_, Some(stated)) => Evidence::AtLeast(stated),
            _ => Evidence::None,
        };
        Ok(self.share(record(
            (name, entry.place(unit)),
            (form, size),
            parts.members,
            parts.virtual_bases,
            evidence,
        )?))
    }

    fn gather(&mut self, unit: &Unit<'a>, parent: &Entry, parts: &mut Parts) -> Read<()> {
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
                let ty = self.type_of(child).and_then(|ty| self.completed(ty))?;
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

fn member(unit: &Unit, entry: &Entry, ty: Shared, offset: u64) -> Member {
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
        // Clang describes a bit-field that fills its type as a plain member, so all of those are taken for one.
        _ if bits != whole || !start.is_multiple_of(8) => Role::BitField,
        _ if entry.is_artificial && name.starts_with("_vptr") => Role::VirtualTable,
        _ => Role::Plain,
    };
    if unit.language == Language::Rust && entry.is_artificial && name.is_empty() {
        name = "(tag)".into();
    }
    Member { name, role, ty, start, bits, align: entry.align.unwrap_or(1), place: entry.place(unit) }
}
