//! Builds the type that a DWARF entry describes.

use foldhash::HashMap;

use super::entry::{Entry, Value};
use super::reader::Reader;
use super::unit::{Unit, is_record};
use super::{EntryRef, ReadResult};
use crate::error::FormatError;
use crate::model::{Alignment, AlignmentSource, Class, Kind, Language, SourceLocation, Type, TypeRef};

impl<'a> Reader<'a> {
    pub fn ty(&mut self, at: EntryRef) -> ReadResult<TypeRef> {
        if let Some(ty) = self.types.get(&at) {
            return Ok(ty.clone());
        }
        let ty = self.nested(|reader| reader.read_type(at))?;
        self.types.insert(at, ty.clone());
        Ok(ty)
    }

    /// The type of a member, an element or a typedef.
    pub fn type_of(&mut self, entry: &Entry) -> ReadResult<TypeRef> {
        match entry.ty {
            Some(at) => self.ty(at),
            None => self.unknown("void".into()),
        }
    }

    fn read_type(&mut self, at: EntryRef) -> ReadResult<TypeRef> {
        let (unit, entry) = self.entry(at)?;
        if let Some(definition) = entry.defined_at {
            return self.ty(definition);
        }
        match entry.tag() {
            tag if is_record(tag) && entry.is_declaration => self.unknown_here(at),
            tag if is_record(tag) => self.record(&unit, &entry),
            gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type | gimli::DW_TAG_restrict_type
                if entry.align.is_none() =>
            {
                self.type_of(&entry)
            }
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => self.alias(&unit, &entry),
            gimli::DW_TAG_array_type => self.array(&unit, &entry),
            _ => self.scalar(&unit, &entry),
        }
    }

    pub fn unknown(&mut self, name: String) -> ReadResult<TypeRef> {
        let align = Alignment { bytes: 1, origin: AlignmentSource::Target, inferred: true };
        Ok(self.intern(Type::new(name, 0, align, Kind::Unknown, SourceLocation::default())?))
    }

    fn unknown_here(&mut self, at: EntryRef) -> ReadResult<TypeRef> {
        let name = self.name(at)?;
        self.unknown(name.to_string())
    }

    /// Replaces a type that is only declared with its definition, if another unit has one. C++ compilers describe some
    /// classes in only one unit.
    pub fn with_definition(&mut self, ty: TypeRef) -> ReadResult<TypeRef> {
        if ty.is_known() {
            return Ok(ty);
        }
        let inner = match &ty.kind {
            Kind::Alias(inner) => inner.clone(),
            Kind::Unknown => {
                if self.definitions.is_none() {
                    self.definitions = Some(self.all_definitions()?);
                }
                let found = self.definitions.as_ref().and_then(|definitions| definitions.get(&*ty.name));
                return found.copied().map_or(Ok(ty), |at| self.ty(at));
            }
            _ => return Ok(ty),
        };
        let inner = self.with_definition(inner)?;
        let align =
            Alignment::of_content(&inner).overridden_by((!ty.align.inferred).then_some(ty.align.bytes));
        Ok(self.intern(Type::new(ty.name.clone(), inner.size, align, Kind::Alias(inner), ty.place.clone())?))
    }

    fn all_definitions(&self) -> ReadResult<HashMap<std::rc::Rc<str>, EntryRef>> {
        let (mut reader, mut found) = (Reader::new(self.units), HashMap::default());
        for number in 0..self.units.len() {
            let unit = reader.unit(number)?;
            for item in unit.outline()?.iter().filter(|item| is_record(item.tag)) {
                let (at, entry) = (EntryRef { unit: number, offset: item.offset }, unit.entry(item.offset)?);
                if !entry.is_declaration && entry.size.fixed().is_some() {
                    found.entry(reader.name(at)?).or_insert(at);
                }
            }
            reader.trim_caches();
        }
        found.remove("");
        Ok(found)
    }

    fn alias(&mut self, unit: &Unit<'a>, entry: &Entry) -> ReadResult<TypeRef> {
        let (at, inner) = (EntryRef { unit: unit.number, offset: entry.offset }, self.type_of(entry)?);
        let (mut size, mut align) = (inner.size, Alignment::of_content(&inner));
        let mut name = self.name(at)?.to_string();
        if entry.tag() == gimli::DW_TAG_atomic_type {
            name = format!("_Atomic {}", inner.display_name());
            // Clang pads an atomic to a power of two, and GCC does not.
            let whole = if unit.is_gcc() { size } else { size.next_power_of_two() };
            if whole.is_power_of_two() && whole <= unit.target.machine.widest_atomic(!unit.is_gcc()) {
                size = whole;
                align = if whole > align.bytes { Alignment::of_target(whole) } else { align };
            }
        }
        let align = align.overridden_by(self.probed_alignments.get(&at).copied().or(entry.align));
        Ok(self.intern(Type::new(name, size, align, Kind::Alias(inner), entry.place(unit))?))
    }

    fn array(&mut self, unit: &Unit<'a>, entry: &Entry) -> ReadResult<TypeRef> {
        let mut ty = self.type_of(entry).and_then(|element| self.with_definition(element))?;
        let mut counts = Vec::new();
        unit.each_child(entry, &[gimli::DW_TAG_subrange_type], |range| {
            counts.push(count(unit, range));
            Ok(())
        })?;
        if entry.is_indirect {
            return self.unknown(format!("descriptor of {}[]", ty.display_name()));
        }
        if counts.contains(&Value::AtRunTime) {
            return self.unknown(format!("{}[*]", ty.display_name()));
        }
        if counts.is_empty() {
            counts.push(Value::Absent);
        }
        // The dimension that varies fastest comes first.
        if unit.language != Language::Fortran {
            counts.reverse();
        }
        let last = counts.len() - 1;
        for (dimension, count) in counts.into_iter().enumerate() {
            ty = self.dimension(unit, (dimension == last).then_some(entry), ty, count.fixed())?;
        }
        Ok(ty)
    }

    /// Builds one dimension of an array. `whole` is the array's entry for the outermost dimension, and otherwise
    /// `None`.
    fn dimension(
        &mut self,
        unit: &Unit,
        whole: Option<&Entry>,
        element: TypeRef,
        count: Option<u64>,
    ) -> ReadResult<TypeRef> {
        let (mut size, mut align) =
            (element.size.saturating_mul(count.unwrap_or(0)), Alignment::of_content(&element));
        let vector = whole.is_some_and(|entry| entry.is_vector);
        let length = count.map(|count| count.to_string()).unwrap_or_default();
        let title = element.display_name();
        let name = if vector {
            size = whole
                .and_then(|entry| entry.size.fixed())
                .unwrap_or(size.checked_next_power_of_two().unwrap_or(size));
            align = Alignment::of_target(unit.target.machine.vector_align(size));
            format!("vector of {length} {title}")
        } else {
            let inner =
                matches!(element.kind, Kind::Array { vector: false, .. }).then(|| title.find('[')).flatten();
            let (base, inner) = title.split_at(inner.unwrap_or(title.len()));
            format!("{base}[{length}]{inner}")
        };
        let align = align.overridden_by(whole.and_then(|entry| entry.align));
        Ok(self.intern(Type::new(
            name,
            size,
            align,
            Kind::Array { element, count, vector },
            SourceLocation::default(),
        )?))
    }

    fn scalar(&mut self, unit: &Unit<'a>, entry: &Entry) -> ReadResult<TypeRef> {
        let mut name = self.name(EntryRef { unit: unit.number, offset: entry.offset })?.to_string();
        let (address, stated) = (u64::from(unit.inner.header.address_size()), entry.size.fixed());
        let mut part = None;
        let (kind, size) = match (entry.tag(), stated) {
            (gimli::DW_TAG_base_type, Some(size)) => {
                let class = class(unit, entry.encoding, size, &name);
                let is_complex =
                    matches!(class, Class::Complex(_)) || entry.encoding == Some(gimli::DW_ATE_lo_user);
                part = is_complex.then_some(size / 2);
                (Kind::Number(class), size)
            }
            (gimli::DW_TAG_enumeration_type, _) if stated.is_some() || entry.ty.is_some() => {
                let base = self.type_of(entry)?;
                let is_signed = base.without_aliases().kind == Kind::Number(Class::Signed);
                name = if name.is_empty() { "enum {...}".into() } else { name };
                (
                    Kind::Number(if is_signed { Class::SignedEnum } else { Class::UnsignedEnum }),
                    stated.unwrap_or(base.size),
                )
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
        let align =
            Alignment::of_target(unit.target.machine.number_align(part.unwrap_or(size), &unit.producer));
        Ok(self.intern(Type::new(name, size, align.overridden_by(entry.align), kind, entry.place(unit))?))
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

fn count(unit: &Unit, range: &Entry) -> Value {
    let first = match range.lower_bound {
        Value::Absent => u64::from(unit.language == Language::Fortran),
        Value::Fixed(first) => first,
        Value::AtRunTime => return Value::AtRunTime,
    };
    match (range.count, range.upper_bound) {
        // An empty array's upper bound is -1, stored at the target's address width.
        (Value::Absent, Value::Fixed(0xffff_ffff)) if unit.inner.header.address_size() == 4 => {
            Value::Fixed(0)
        }
        (Value::Absent, Value::Fixed(last)) => {
            Value::Fixed((last.wrapping_sub(first).wrapping_add(1) as i64).max(0) as u64)
        }
        (Value::Absent, other) | (other, _) => other,
    }
}
