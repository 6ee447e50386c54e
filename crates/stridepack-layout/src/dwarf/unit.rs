//! One unit, opened: who compiled it, its source files, and where its types are.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use gimli::{AttributeValue, DwTag, Dwarf};

use super::units::Units;
use super::{Read, Slice};
use crate::error::Fault;
use crate::model::{Language, Place, Target};
use crate::name::printable;

pub struct Unit<'a> {
    pub number: usize,
    pub units: &'a Units<'a>,
    pub dwarf: &'a Dwarf<Slice<'a>>,
    pub inner: gimli::Unit<Slice<'a>>,
    pub target: Target,
    pub language: Language,
    /// The compiler, with such flags as it recorded.
    pub producer: String,
    /// The unit whose table of files is used, where that is not this one.
    skeleton: Option<Box<Unit<'a>>>,
    files: RefCell<HashMap<u64, Option<Arc<str>>>>,
    outline: OnceCell<Vec<Item>>,
}

/// An entry that is a named type, holds some, or imports some.
#[derive(Clone, Copy)]
pub struct Item {
    pub offset: usize,
    pub tag: DwTag,
    /// The position in the outline of the one that holds it.
    pub parent: Option<u32>,
}

impl<'a> Unit<'a> {
    pub fn open(units: &'a Units<'a>, number: usize) -> Read<Self> {
        let mut unit = Self::alone(units, number)?;
        if units.space(number).module.is_split
            && let Some(skeleton) = unit.inner.dwo_id.and_then(|id| units.skeleton(id.0))
        {
            unit.skeleton = Some(Box::new(Self::alone(units, skeleton)?));
        }
        Ok(unit)
    }

    fn alone(units: &'a Units<'a>, number: usize) -> Read<Self> {
        let space = units.space(number);
        let inner = space.dwarf.unit(units.header(number))?;
        let root = inner.entry(inner.header.root_offset())?;
        let producer = match root.attr_value(gimli::DW_AT_producer) {
            Some(value) => printable(space.dwarf.attr_string(&inner, value)?.slice()),
            None => String::new(),
        };
        Ok(Self {
            number,
            units,
            dwarf: &space.dwarf,
            target: space.module.sections.target,
            language: language(root.attr_value(gimli::DW_AT_language)),
            inner,
            producer,
            skeleton: None,
            files: RefCell::default(),
            outline: OnceCell::new(),
        })
    }

    pub fn is_gcc(&self) -> bool {
        self.producer.starts_with("GNU")
    }

    /// Its source file, or for a unit of shared types the binary.
    pub fn name(&self) -> String {
        let module = &self.units.space(self.number).module.name;
        match self.inner.name.map(|name| printable(name.slice())) {
            Some(name) if module.ends_with(')') => format!("{name} in {module}"),
            Some(name) => name,
            None => module.clone(),
        }
    }

    pub fn place(&self, file: Option<u64>, line: Option<u64>) -> Place {
        let file = file.and_then(|file| {
            let owner = self.skeleton.as_deref().unwrap_or(self);
            self.files.borrow_mut().entry(file).or_insert_with(|| owner.file_name(file)).clone()
        });
        Place(file.zip(line))
    }

    /// Relative to where the compiler ran, if it lies there.
    fn file_name(&self, index: u64) -> Option<Arc<str>> {
        let header = self.inner.line_program.as_ref()?.header();
        let text = |value| Some(printable(self.dwarf.attr_string(&self.inner, value).ok()?.slice()));
        let file = header.file(index)?;
        let path = Path::new(&file.directory(header).and_then(text).unwrap_or_default())
            .join(text(file.path_name())?);
        let home = self.inner.comp_dir.map(|home| printable(home.slice())).unwrap_or_default();
        let path = path.strip_prefix(home).unwrap_or(&path);
        Some(path.strip_prefix(".").unwrap_or(path).to_string_lossy().into())
    }

    /// Passes over the whole unit once, without reading any attribute.
    pub fn outline(&self) -> Read<&[Item]> {
        if let Some(outline) = self.outline.get() {
            return Ok(outline);
        }
        let (mut outline, mut parents) = (Vec::new(), Vec::new());
        let mut entries = self.inner.entries_raw(None)?;
        while !entries.is_empty() {
            let offset = entries.next_offset().0;
            let Some(abbreviation) = entries.read_abbreviation()? else {
                parents.pop();
                continue;
            };
            entries.skip_attributes(abbreviation.attributes())?;
            let (tag, mut parent) = (abbreviation.tag(), parents.last().copied().flatten());
            let is_scope =
                matches!(tag, gimli::DW_TAG_namespace | gimli::DW_TAG_module | gimli::DW_TAG_subprogram);
            if is_named_type(tag)
                || tag == gimli::DW_TAG_imported_unit
                || is_scope && abbreviation.has_children()
            {
                outline.push(Item { offset, tag, parent });
                parent = Some(outline.len() as u32 - 1);
            }
            if abbreviation.has_children() {
                parents.push(parent);
            }
        }
        if parents.len() > 1 {
            return Err(Fault::new("a unit of its DWARF is cut short"));
        }
        Ok(self.outline.get_or_init(|| outline))
    }
}

pub fn is_record(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type)
}

pub fn is_named_type(tag: DwTag) -> bool {
    is_record(tag) || matches!(tag, gimli::DW_TAG_typedef | gimli::DW_TAG_enumeration_type)
}

fn language(value: Option<AttributeValue<Slice>>) -> Language {
    let Some(AttributeValue::Language(code)) = value else { return Language::C };
    match code.static_string().unwrap_or_default() {
        name if name.contains("plus_plus") || name.ends_with("HIP") => Language::Cxx,
        name if name.contains("Fortran") => Language::Fortran,
        name if name.ends_with("Rust") => Language::Rust,
        _ => Language::C,
    }
}
