//! Builds the type that a DWARF entry describes.

use foldhash::HashMap;

use super::common::{EntryRef, ReadResult};
use super::entry::Entry;
use super::reader::Reader;
use super::unit::{Unit, is_record};
use crate::model::{Alignment, AlignmentSource, Kind, Meaning, Pointee, SourceLocation, Type, TypeRef};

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
        let ty = match entry.tag() {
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
        }?;
        match entry.unread_attributes() {
            unread if !unread.is_empty() && ty.is_known() => self.refused(&ty, &unread),
            _ if entry.is_reversed_on(unit.target) => self.reversed(&ty),
            _ => Ok(ty),
        }
    }

    pub fn unknown(&mut self, name: String) -> ReadResult<TypeRef> {
        self.uninterpreted(name, String::new(), None)
    }

    /// Makes a type whose layout is unknown. `format` is what the build does say about it. `data` is a related type
    /// that can still be compared, such as a descriptor's element type.
    pub fn uninterpreted(
        &mut self,
        name: String,
        format: String,
        data: Option<TypeRef>,
    ) -> ReadResult<TypeRef> {
        let align = Alignment { bytes: 1, origin: AlignmentSource::Target, inferred: true };
        let ty = Type::new(name, 0, align, Kind::Unknown, SourceLocation::default())?;
        Ok(self.intern(ty.with_meaning(Meaning {
            format,
            pointee: data.map(Pointee::Data),
            ..Meaning::default()
        })?))
    }

    /// Replaces a type whose attributes we do not interpret with one of unknown layout, so that it is not misread.
    pub fn refused(&mut self, ty: &Type, attributes: &[String]) -> ReadResult<TypeRef> {
        let format = format!("`{}` with {}", ty.display_name(), attributes.join(", "));
        self.uninterpreted(ty.name.clone(), format, None)
    }

    fn unknown_here(&mut self, at: EntryRef) -> ReadResult<TypeRef> {
        let name = self.name(at)?;
        self.unknown(name.to_string())
    }

    /// Replaces a type that is only declared with its definition, if another unit has one. C++ compilers describe some
    /// classes in only one unit.
    pub fn with_definition(&mut self, ty: TypeRef) -> ReadResult<TypeRef> {
        if ty.is_known() || !ty.innermost().meaning.format.is_empty() {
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
}
