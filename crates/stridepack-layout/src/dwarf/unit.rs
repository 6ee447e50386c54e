//! One open compilation unit: its compiler, its source files, and an outline of its types.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use gimli::{AttributeValue, DwLang, DwTag, Dwarf};

use super::common::{ReadResult, Slice};
use super::origins::origin_of;
use super::units::Units;
use crate::error::FormatError;
use crate::model::{Language, Platform, SourceLocation};
use crate::name::printable;

pub struct Unit<'a> {
    pub number: usize,
    pub units: &'a Units<'a>,
    pub dwarf: &'a Dwarf<Slice<'a>>,
    pub inner: gimli::Unit<Slice<'a>>,
    pub target: Platform,
    pub language: Language,
    /// The first index of an array that states none.
    pub default_lower_bound: u64,
    /// `DW_AT_producer`: the compiler's name, and any flags that it recorded.
    pub producer: String,
    /// For a split unit, its skeleton unit, which has the table of file names.
    skeleton: Option<Box<Unit<'a>>>,
    files: RefCell<HashMap<u64, Option<Arc<str>>>>,
    outline: OnceCell<Vec<OutlineEntry>>,
}

/// An entry that is a named type, a scope that may contain types, or an import of another unit.
#[derive(Clone, Copy)]
pub struct OutlineEntry {
    pub offset: usize,
    pub tag: DwTag,
    /// The index in the outline of the enclosing entry.
    pub parent: Option<u32>,
}

impl<'a> Unit<'a> {
    pub fn open(units: &'a Units<'a>, number: usize) -> ReadResult<Self> {
        let mut unit = Self::open_without_skeleton(units, number)?;
        if units.group(number).module.is_split
            && let Some(skeleton) = unit.inner.dwo_id.and_then(|id| units.skeleton(id.0))
        {
            unit.skeleton = Some(Box::new(Self::open_without_skeleton(units, skeleton)?));
        }
        Ok(unit)
    }

    fn open_without_skeleton(units: &'a Units<'a>, number: usize) -> ReadResult<Self> {
        let group = units.group(number);
        let inner = group.dwarf.unit(units.header(number))?;
        let (mut code, mut producer) = language_and_producer(&group.dwarf, &inner)?;
        let tag = inner.entry(inner.header.root_offset())?.tag();
        if producer.is_empty()
            && matches!(tag, gimli::DW_TAG_partial_unit | gimli::DW_TAG_type_unit)
            && let Some(origin) = origin_of(units, number)
        {
            let dwarf = &units.group(origin).dwarf;
            let inherited = language_and_producer(dwarf, &dwarf.unit(units.header(origin))?)?;
            (code, producer) = (code.or(inherited.0), inherited.1);
        }
        let language = code.map_or(Language::C, language);
        let lower_bound = code.and_then(DwLang::default_lower_bound);
        Ok(Self {
            number,
            units,
            dwarf: &group.dwarf,
            target: group.module.sections.target,
            language,
            default_lower_bound: lower_bound
                .map_or(u64::from(language == Language::Fortran), |first| first as u64),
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

    /// Whether a bit-field as wide as its type is marked as one. Clang 14 leaves the mark out, and Clang 19 does not;
    /// those between are not trusted.
    pub fn marks_every_bit_field(&self) -> bool {
        let version = self.producer.split_once("clang version ").map(|(_, rest)| rest);
        version.and_then(|rest| rest.split('.').next()?.parse::<u32>().ok()).is_none_or(|major| major >= 19)
    }

    /// The unit's source file. A unit of shared types has none, and gets the binary's name.
    pub fn name(&self) -> String {
        let module = &self.units.group(self.number).module.name;
        match self.inner.name.map(|name| printable(name.slice())) {
            Some(name) if module.ends_with(')') => format!("{name} in {module}"),
            Some(name) => name,
            None => module.clone(),
        }
    }

    pub fn place(&self, file: Option<u64>, line: Option<u64>) -> SourceLocation {
        let file = file.and_then(|file| {
            let owner = self.skeleton.as_deref().unwrap_or(self);
            self.files.borrow_mut().entry(file).or_insert_with(|| owner.file_name(file)).clone()
        });
        SourceLocation(file.zip(line))
    }

    /// A source file's path, relative to the compilation directory if it lies under that.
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

    /// The unit's types and scopes, in order of offset. Built once, by a pass that skips every attribute.
    pub fn outline(&self) -> ReadResult<&[OutlineEntry]> {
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
                outline.push(OutlineEntry { offset, tag, parent });
                parent = Some(outline.len() as u32 - 1);
            }
            if abbreviation.has_children() {
                parents.push(parent);
            }
        }
        if parents.len() > 1 {
            return Err(FormatError::new("a unit of its DWARF is cut short"));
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

fn language_and_producer<'a>(
    dwarf: &Dwarf<Slice<'a>>,
    unit: &gimli::Unit<Slice<'a>>,
) -> ReadResult<(Option<DwLang>, String)> {
    let root = unit.entry(unit.header.root_offset())?;
    let code = match root.attr_value(gimli::DW_AT_language) {
        Some(AttributeValue::Language(code)) => Some(code),
        _ => None,
    };
    let producer =
        root.attr_value(gimli::DW_AT_producer).map(|value| dwarf.attr_string(unit, value)).transpose()?;
    Ok((code, producer.map(|text| printable(text.slice())).unwrap_or_default()))
}

fn language(code: DwLang) -> Language {
    match code.static_string().unwrap_or_default() {
        name if name.contains("plus_plus") || name.ends_with("HIP") => Language::Cxx,
        name if name.contains("Fortran") => Language::Fortran,
        name if name.ends_with("Rust") => Language::Rust,
        _ => Language::C,
    }
}
