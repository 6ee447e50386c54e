//! An index of a binary's units, which resolves references between them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use gimli::{AttributeValue, Dwarf, UnitHeader, UnitType};

use super::common::{EntryRef, ReadResult, Slice};
use super::files::Binary;
use super::module::{Module, groups_of, headers, split_id};
use crate::error::{FormatError, Result};

/// A set of debug sections whose offsets refer to one another.
pub struct SectionGroup<'a> {
    pub dwarf: Dwarf<Slice<'a>>,
    pub module: &'a Module,
    /// The units of its `.debug_info`, in order.
    pub units: Range<usize>,
    supplement: Option<usize>,
    /// Whether it is a `dwz` supplement, whose units belong to the binary only if they are imported.
    pub is_supplement: bool,
}

#[derive(Default)]
pub struct Units<'a> {
    groups: Vec<SectionGroup<'a>>,
    /// Each unit's header, with the index of its section group.
    headers: Vec<(usize, UnitHeader<Slice<'a>>)>,
    /// Type units, by module and signature. Clang hashes only a type's name, so one signature may mean different types
    /// in two objects.
    signatures: HashMap<(usize, u64), EntryRef>,
    skeletons: HashMap<u64, usize>,
    /// The cache of `origins::origin_of`.
    pub origins: OnceLock<Vec<Option<usize>>>,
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

    fn add_module(&mut self, module: &'a Module, has_skeletons: bool) -> ReadResult<()> {
        let supplement = module.supplement.as_ref().map(|_| self.groups.len());
        if let Some(sections) = &module.supplement {
            self.add_group(module, sections.dwarf(), None, false)?;
            self.groups.last_mut().expect("it was just added").is_supplement = true;
        }
        for mut dwarf in groups_of(module)? {
            dwarf.sup = module.supplement.as_ref().map(|sections| Arc::new(sections.dwarf()));
            self.add_group(module, dwarf, supplement, has_skeletons && !module.is_split)?;
        }
        Ok(())
    }

    fn add_group(
        &mut self,
        module: &'a Module,
        dwarf: Dwarf<Slice<'a>>,
        supplement: Option<usize>,
        has_skeletons: bool,
    ) -> ReadResult<()> {
        let (group, first) = (self.groups.len(), self.headers.len());
        let mut types = dwarf.type_units();
        self.headers.extend(headers(&dwarf, &module.sections)?.into_iter().map(|header| (group, header)));
        let units = first..self.headers.len();
        while let Some(header) = types.next()? {
            self.headers.push((group, header));
        }
        for (unit, (_, header)) in self.headers.iter().enumerate().skip(first) {
            match header.type_() {
                UnitType::Type { type_signature, type_offset }
                | UnitType::SplitType { type_signature, type_offset } => {
                    self.signatures.insert(
                        (identity(module), type_signature.0),
                        EntryRef { unit, offset: type_offset.0 },
                    );
                }
                _ if has_skeletons => self.skeletons.extend(split_id(&dwarf, header)?.map(|id| (id, unit))),
                _ => {}
            }
        }
        self.groups.push(SectionGroup { dwarf, module, units, supplement, is_supplement: false });
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.headers.len()
    }

    pub fn header(&self, unit: usize) -> UnitHeader<Slice<'a>> {
        self.headers[unit].1
    }

    pub fn group(&self, unit: usize) -> &SectionGroup<'a> {
        &self.groups[self.headers[unit].0]
    }

    pub fn skeleton(&self, id: u64) -> Option<usize> {
        self.skeletons.get(&id).copied()
    }

    #[inline]
    pub fn follow(&self, unit: usize, reference: AttributeValue<Slice<'a>>) -> ReadResult<EntryRef> {
        match reference {
            AttributeValue::UnitRef(offset) => Ok(EntryRef { unit, offset: offset.0 }),
            _ => self
                .follow_out(self.group(unit), reference)
                .ok_or_else(|| FormatError::new("a DWARF reference points to no entry")),
        }
    }

    fn follow_out(&self, from: &SectionGroup<'a>, reference: AttributeValue<Slice<'a>>) -> Option<EntryRef> {
        let (group, offset) = match reference {
            AttributeValue::DebugTypesRef(signature) => {
                return self.signatures.get(&(identity(from.module), signature.0)).copied();
            }
            AttributeValue::DebugInfoRef(offset) => (from, offset),
            AttributeValue::DebugInfoRefSup(offset) => (&self.groups[from.supplement?], offset),
            _ => return None,
        };
        let after =
            self.headers[group.units.clone()].partition_point(|(_, header)| header.offset().0 <= offset.0);
        let unit = group.units.start + after.checked_sub(1)?;
        Some(EntryRef { unit, offset: offset.to_unit_offset(&self.headers[unit].1)?.0 })
    }
}

fn identity(module: &Module) -> usize {
    std::ptr::from_ref(module).addr()
}
