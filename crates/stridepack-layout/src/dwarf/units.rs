//! Every unit of a binary, and how a reference leads from one to another.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use gimli::{AttributeValue, Dwarf, DwarfFileType, UnitHeader, UnitType};

use super::files::{Binary, Module};
use super::sections::Sections;
use super::{At, Read, Slice};
use crate::error::{Fault, Result};

/// Sections within which offsets count.
pub struct Space<'a> {
    pub dwarf: Dwarf<Slice<'a>>,
    pub module: &'a Module,
    /// The units of its `.debug_info`, in order.
    pub units: Range<usize>,
    supplement: Option<usize>,
    /// Its units belong to the binary only where they are imported.
    pub is_supplement: bool,
}

#[derive(Default)]
pub struct Units<'a> {
    spaces: Vec<Space<'a>>,
    /// Each with its space.
    headers: Vec<(usize, UnitHeader<Slice<'a>>)>,
    /// By module too: Clang's signature is of the name alone, so two objects may mean different types by it.
    signatures: HashMap<(usize, u64), At>,
    skeletons: HashMap<u64, usize>,
}

impl<'a> Units<'a> {
    pub fn of(binary: &'a Binary) -> Result<Self> {
        let mut units = Self::default();
        let is_split = binary.modules.iter().any(|module| module.is_split);
        for module in &binary.modules {
            units.add_module(module, is_split).map_err(|fault| fault.in_binary(&module.name))?;
        }
        Ok(units)
    }

    fn add_module(&mut self, module: &'a Module, has_skeletons: bool) -> Read<()> {
        let supplement = module.supplement.as_ref().map(|_| self.spaces.len());
        if let Some(sections) = &module.supplement {
            self.add_space(module, sections.dwarf(), None, false)?;
            self.spaces.last_mut().expect("it was just added").is_supplement = true;
        }
        for mut dwarf in spaces_of(module)? {
            dwarf.sup = module.supplement.as_ref().map(|sections| Arc::new(sections.dwarf()));
            self.add_space(module, dwarf, supplement, has_skeletons && !module.is_split)?;
        }
        Ok(())
    }

    fn add_space(
        &mut self,
        module: &'a Module,
        dwarf: Dwarf<Slice<'a>>,
        supplement: Option<usize>,
        has_skeletons: bool,
    ) -> Read<()> {
        let (space, first) = (self.spaces.len(), self.headers.len());
        let mut types = dwarf.type_units();
        self.headers.extend(headers(&dwarf, &module.sections)?.into_iter().map(|header| (space, header)));
        let units = first..self.headers.len();
        while let Some(header) = types.next()? {
            self.headers.push((space, header));
        }
        for (unit, (_, header)) in self.headers.iter().enumerate().skip(first) {
            match header.type_() {
                UnitType::Type { type_signature, type_offset }
                | UnitType::SplitType { type_signature, type_offset } => {
                    self.signatures
                        .insert((identity(module), type_signature.0), At { unit, offset: type_offset.0 });
                }
                _ if has_skeletons => self.skeletons.extend(split_id(&dwarf, header)?.map(|id| (id, unit))),
                _ => {}
            }
        }
        self.spaces.push(Space { dwarf, module, units, supplement, is_supplement: false });
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.headers.len()
    }

    pub fn header(&self, unit: usize) -> UnitHeader<Slice<'a>> {
        self.headers[unit].1
    }

    pub fn space(&self, unit: usize) -> &Space<'a> {
        &self.spaces[self.headers[unit].0]
    }

    pub fn skeleton(&self, id: u64) -> Option<usize> {
        self.skeletons.get(&id).copied()
    }

    #[inline]
    pub fn follow(&self, unit: usize, reference: AttributeValue<Slice<'a>>) -> Read<At> {
        match reference {
            AttributeValue::UnitRef(offset) => Ok(At { unit, offset: offset.0 }),
            _ => self
                .follow_out(self.space(unit), reference)
                .ok_or_else(|| Fault::new("a reference leads nowhere")),
        }
    }

    fn follow_out(&self, from: &Space<'a>, reference: AttributeValue<Slice<'a>>) -> Option<At> {
        let (space, offset) = match reference {
            AttributeValue::DebugTypesRef(signature) => {
                return self.signatures.get(&(identity(from.module), signature.0)).copied();
            }
            AttributeValue::DebugInfoRef(offset) => (from, offset),
            AttributeValue::DebugInfoRefSup(offset) => (&self.spaces[from.supplement?], offset),
            _ => return None,
        };
        let after =
            self.headers[space.units.clone()].partition_point(|(_, header)| header.offset().0 <= offset.0);
        let unit = space.units.start + after.checked_sub(1)?;
        Some(At { unit, offset: offset.to_unit_offset(&self.headers[unit].1)?.0 })
    }
}

fn identity(module: &Module) -> usize {
    std::ptr::from_ref(module).addr()
}

/// The headers in `.debug_info`.
pub fn headers<'a>(dwarf: &Dwarf<Slice<'a>>, sections: &Sections) -> Read<Vec<UnitHeader<Slice<'a>>>> {
    let (mut found, mut headers) = (Vec::new(), dwarf.units());
    while let Some(header) = headers.next()? {
        found.push(header);
        // The system maps far more than each header that is touched.
        if found.len().is_multiple_of(128) {
            sections.release();
        }
    }
    Ok(found)
}

/// One space, but for a package of split units, which has one for each.
fn spaces_of(module: &Module) -> Read<Vec<Dwarf<Slice<'_>>>> {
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

/// What ties a skeleton to its other half. Before DWARF 5 it is an attribute.
pub fn split_id(dwarf: &Dwarf<Slice>, header: &UnitHeader<Slice>) -> Read<Option<u64>> {
    Ok(match header.type_() {
        UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => Some(id.0),
        UnitType::Compilation if header.version() < 5 => {
            let root = header.entry(&*dwarf.abbreviations(header)?, header.root_offset())?;
            root.attr_value_raw(gimli::DW_AT_GNU_dwo_id).and_then(|id| id.udata_value())
        }
        _ => None,
    })
}

pub fn split_ids(module: &Module) -> Read<Vec<u64>> {
    let mut ids = Vec::new();
    for dwarf in spaces_of(module)? {
        for header in headers(&dwarf, &module.sections)? {
            ids.extend(split_id(&dwarf, &header)?);
        }
    }
    Ok(ids)
}
