//! Reads the members of a struct, class or union.

use super::common::{EntryRef, ReadResult};
use super::entry::{Entry, Value};
use super::methods::Methods;
use super::reader::Reader;
use super::scalars::as_stored;
use super::unit::Unit;
use crate::model::{
    Class, Declared, Enumerator, Kind, Language, Meaning, Member, RecordKind, Role, StatedAlignment, TypeRef,
    record,
};

#[derive(Default)]
struct RecordParts {
    members: Vec<Member>,
    virtual_bases: Vec<TypeRef>,
    has_variants: bool,
    is_dynamic: bool,
    /// The discriminant of each variant of a Rust enum.
    tags: Vec<Enumerator>,
    unread: Vec<String>,
    methods: Methods,
}

impl RecordParts {
    fn is_passed_by_reference(&self) -> bool {
        self.methods.force_passing_by_reference()
            || !self.virtual_bases.is_empty()
            || self.members.iter().any(|member| member.ty.innermost().meaning.is_passed_by_reference)
    }
}

impl<'a> Reader<'a> {
    pub fn record(&mut self, unit: &Unit<'a>, entry: &Entry) -> ReadResult<TypeRef> {
        let at = EntryRef { unit: unit.number, offset: entry.offset };
        let (name, mut parts) = (self.name(at)?.to_string(), RecordParts::default());
        self.gather(unit, entry, &mut parts)?;
        let Some(size) = entry.size.fixed().filter(|_| !parts.is_dynamic) else { return self.unknown(name) };
        if !parts.unread.is_empty() {
            return self.uninterpreted(name, format!("a record with {}", parts.unread.join(", ")), None);
        }
        if parts.members.is_empty() && size > 0 && is_variant_of_another(unit, entry)? {
            let format = format!("`{name}` with an attribute on its typedef, which GCC does not describe");
            let original = self.unknown(name.clone())?;
            return self.uninterpreted(name, format, Some(original));
        }
        // GCC 12 marks the numbers of a record that is in reversed byte order, but not its enums or its vectors.
        let is_marked = |member: &Member| member.ty.innermost().meaning.is_reversed;
        if entry.is_reversed_on(unit.target)
            || self.probed_as_reversed.contains(&at)
            || unit.is_gcc() && parts.members.iter().any(is_marked)
        {
            for member in &mut parts.members {
                member.ty = self.reversed(&member.ty)?;
            }
        }
        // rustc describes the `[T]` that ends an unsized struct as one `T`.
        for member in parts.members.iter_mut().filter(|_| unit.language == Language::Rust) {
            if member.start <= size.saturating_mul(8)
                && member.start.saturating_add(member.bits) > size.saturating_mul(8)
            {
                (member.ty, member.bits) = (self.dimension(unit, None, member.ty.clone(), None)?, 0);
            }
        }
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
            _ if self.is_unpacked && !unit.producer.contains("-fpack") => StatedAlignment::Natural,
            _ => StatedAlignment::None,
        };
        let meaning = Meaning {
            is_passed_by_reference: entry
                .convention
                .map_or_else(|| parts.is_passed_by_reference(), |it| it == gimli::DW_CC_pass_by_reference),
            enumerators: parts.has_variants.then_some(parts.tags),
            virtual_functions: parts.methods.virtual_functions,
            ..Meaning::default()
        };
        let place = entry.place(unit);
        let ty =
            record((name, place), (record_kind, size), parts.members, parts.virtual_bases, stated_alignment)?;
        Ok(self.intern(ty.with_meaning(meaning)?))
    }

    fn gather(&mut self, unit: &Unit<'a>, parent: &Entry, parts: &mut RecordParts) -> ReadResult<()> {
        let tags = [
            gimli::DW_TAG_member,
            gimli::DW_TAG_inheritance,
            gimli::DW_TAG_variant_part,
            gimli::DW_TAG_variant,
            gimli::DW_TAG_subprogram,
        ];
        let tags = &tags[..tags.len() - usize::from(unit.language != Language::Cxx)];
        parts.unread.extend(parent.unread_attributes());
        unit.each_child(parent, tags, |child| match child.tag() {
            gimli::DW_TAG_variant_part | gimli::DW_TAG_variant => {
                parts.has_variants = true;
                self.nested(|reader| reader.gather(unit, child, parts))
            }
            gimli::DW_TAG_subprogram => self.method(unit, parent, child, &mut parts.methods),
            // A static member.
            _ if child.is_declaration => Ok(()),
            _ => {
                let mut ty = self.type_of(child).and_then(|ty| self.with_definition(ty))?;
                if child.is_reversed_on(unit.target) {
                    ty = self.reversed(&ty)?;
                }
                parts.unread.extend(child.unread_attributes());
                // The parent is a variant of a Rust enum. The enum's first member is the discriminant, and gives the
                // value's size and sign.
                if let Some((raw, tag)) = parent.constant.zip(parts.members.first()) {
                    let value = as_stored(raw, tag.ty.size, tag.ty.kind == Kind::Number(Class::Signed));
                    parts.tags.push(Enumerator { name: child.name(), value });
                }
                match child.location {
                    _ if child.is_virtual => parts.virtual_bases.push(ty),
                    Value::AtRunTime => parts.is_dynamic = true,
                    location => {
                        parts.members.push(member(unit, [parent, child], ty, location.fixed().unwrap_or(0)))
                    }
                }
                Ok(())
            }
        })
    }
}

/// Whether a struct with no members is a copy of one that has some. GCC makes such a copy for a typedef with an
/// attribute such as `scalar_storage_order`, and says neither what its members are nor which attribute it has.
fn is_variant_of_another(unit: &Unit, entry: &Entry) -> ReadResult<bool> {
    if !unit.is_gcc() || unit.language != Language::C || entry.tag() != gimli::DW_TAG_structure_type {
        return Ok(false);
    }
    let (place, mut has_members) = (entry.place(unit), false);
    for item in unit.outline()?.iter().filter(|item| item.tag == entry.tag()) {
        let other = unit.entry(item.offset)?;
        if other.name == entry.name && other.size == entry.size && other.place(unit).0 == place.0 {
            unit.each_child(&other, &[gimli::DW_TAG_member], |_| {
                has_members = true;
                Ok(())
            })?;
        }
    }
    Ok(has_members)
}

fn declared(unit: &Unit, parent: &Entry, entry: &Entry, ty: &TypeRef) -> Declared {
    // In DWARF 2, GCC's default is public for a member and private for a base, whatever the keyword.
    let is_public_by_default = match unit.is_gcc() && unit.inner.header.version() == 2 {
        true => entry.tag() != gimli::DW_TAG_inheritance,
        false => parent.tag() != gimli::DW_TAG_class_type,
    };
    let is_integer = matches!(
        ty.without_aliases().kind,
        Kind::Number(class) if !matches!(class, Class::Float(_) | Class::Complex(_))
    );
    if unit.language == Language::Cxx && !entry.is_public.unwrap_or(is_public_by_default) {
        Declared::Private
    } else if entry.bit_size == Some(8 * ty.size) {
        Declared::AsBitField
    } else if is_integer && entry.bit_size.is_none() && !unit.marks_every_bit_field() {
        Declared::PerhapsAsBitField
    } else {
        Declared::Plainly
    }
}

fn member(unit: &Unit, [parent, entry]: [&Entry; 2], ty: TypeRef, offset: u64) -> Member {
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
        // A bit-field as wide as its type is laid out as a plain member, and some compilers describe it as one.
        _ if bits != whole || !start.is_multiple_of(8) => Role::BitField,
        _ if entry.is_artificial && name.starts_with("_vptr") => Role::VirtualTable,
        _ => Role::Plain,
    };
    if unit.language == Language::Rust && entry.is_artificial && name.is_empty() {
        name = "(tag)".into();
    }
    let declared = declared(unit, parent, entry, &ty);
    Member {
        name,
        role,
        declared,
        ty,
        start,
        bits,
        align: entry.align.unwrap_or(1),
        place: entry.place(unit),
    }
}
