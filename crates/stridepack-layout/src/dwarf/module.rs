//! The DWARF of one file, and the headers of its units.

use gimli::{Dwarf, DwarfFileType, UnitHeader, UnitType};

use super::common::{ReadResult, Slice};
use super::sections::Sections;

/// The DWARF of one file, or of one member of an archive.
pub struct Module {
    pub name: String,
    pub sections: Sections,
    pub is_split: bool,
    /// What `dwz` moved into a file that several binaries share.
    pub supplement: Option<Sections>,
}

impl Module {
    pub fn new(name: &str, sections: Sections, is_split: bool) -> Self {
        Self { name: name.into(), sections, is_split, supplement: None }
    }
}

/// The headers in `.debug_info`.
pub fn headers<'a>(dwarf: &Dwarf<Slice<'a>>, sections: &Sections) -> ReadResult<Vec<UnitHeader<Slice<'a>>>> {
    let (mut found, mut headers) = (Vec::new(), dwarf.units());
    while let Some(header) = headers.next()? {
        found.push(header);
        // Touching one header faults in many pages round it, so release them now and then.
        if found.len().is_multiple_of(128) {
            sections.release();
        }
    }
    Ok(found)
}

/// A module's section groups: one, except that a `.dwp` package has one for each unit.
pub fn groups_of(module: &Module) -> ReadResult<Vec<Dwarf<Slice<'_>>>> {
    let (sections, mut dwarf) = (&module.sections, module.sections.dwarf());
    if module.is_split {
        dwarf.file_type = DwarfFileType::Dwo;
    }
    if !sections.has("cu_index") {
        return Ok(vec![dwarf]);
    }
    let empty = sections.slice(gimli::SectionId::DebugFrame);
    let package = gimli::DwarfPackage::load(|id| Ok::<_, gimli::Error>(sections.slice(id)), empty)?;
    let compilations = (1..=package.cu_index.unit_count()).map(|row| package.cu_sections(row, &dwarf));
    let types = (1..=package.tu_index.unit_count()).map(|row| package.tu_sections(row, &dwarf));
    Ok(compilations.chain(types).collect::<Result<_, _>>()?)
}

/// The DWO ID that pairs a skeleton unit with its split unit. Before DWARF 5 it is an attribute, not a header field.
pub fn split_id(dwarf: &Dwarf<Slice>, header: &UnitHeader<Slice>) -> ReadResult<Option<u64>> {
    Ok(match header.type_() {
        UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => Some(id.0),
        UnitType::Compilation if header.version() < 5 => {
            let root = header.entry(&*dwarf.abbreviations(header)?, header.root_offset())?;
            root.attr_value_raw(gimli::DW_AT_GNU_dwo_id).and_then(|id| id.udata_value())
        }
        _ => None,
    })
}

pub fn split_ids(module: &Module) -> ReadResult<Vec<u64>> {
    let mut ids = Vec::new();
    for dwarf in groups_of(module)? {
        for header in headers(&dwarf, &module.sections)? {
            ids.extend(split_id(&dwarf, &header)?);
        }
    }
    Ok(ids)
}
