//! Searches a binary's compilation units for the types that match a filter.

use std::thread::ScopedJoinHandle;

use foldhash::HashSet;

use super::common::{EntryRef, ReadResult};
use super::files::Binary;
use super::reader::Reader;
use super::unit::{OutlineEntry, Unit, is_named_type, is_record};
use super::units::Units;
use crate::error::{Error, Result};
use crate::layout::{Layout, Provenance};
use crate::model::{Kind, Language, Platform, RecordKind, TypeRef};

/// The name prefix of a probe: a struct `{ T *type; char align[alignof(T)]; }` that is added to a source, so that the
/// DWARF reveals the alignment of `T`. A probe with only the first member says that `T` is in reversed byte order.
pub const PROBE: &str = "stridepack_probe_";

/// How much DWARF is read before its pages are released, which bounds resident memory.
const MAX_RESIDENT_BYTES: usize = 8 << 20;
/// Types from common headers are read again by every thread, so more threads would cost memory and gain little.
const MAX_THREADS: usize = 8;
const BYTES_PER_THREAD: usize = 4 << 20;
const THREAD_STACK_BYTES: usize = 8 << 20;

#[derive(Clone, Copy)]
pub enum TypeFilter<'a> {
    /// Every record, under its own name or, if it is anonymous, under its typedef's.
    Records,
    /// Every record and enum, and every typedef of one.
    RecordsAndEnums,
    /// Records, enums and typedefs whose name, without its scope, passes this test.
    Named(&'a (dyn Fn(&[u8]) -> bool + Sync)),
}

/// What is known of a binary besides its DWARF.
#[derive(Clone, Copy, PartialEq)]
pub enum Knowledge {
    Nothing,
    /// This library compiled it, with probes added.
    Probes,
    /// This library compiled it from a source that packs no record, so the target's rules give each alignment.
    Unpacked,
}

impl Binary {
    /// The matching layouts, in the order of their units; a type may appear more than once.
    pub fn layouts(&self, label: &str, wanted: TypeFilter, knowledge: Knowledge) -> Result<Vec<Layout>> {
        let units = Units::of(self)?;
        let own: Vec<_> = (0..units.len()).filter(|&unit| !units.group(unit).is_supplement).collect();
        let bytes: usize = own.iter().map(|&unit| units.header(unit).length_including_self()).sum();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = (bytes / BYTES_PER_THREAD).clamp(1, cores.min(MAX_THREADS));
        let search = |share: &[usize]| {
            let mut reader = Reader::new(&units);
            reader.is_unpacked = knowledge == Knowledge::Unpacked;
            TypeSearch {
                reader,
                wanted,
                label,
                has_probes: knowledge != Knowledge::Nothing,
                waiting: share.iter().rev().copied().collect(),
                imported: HashSet::default(),
                seen: HashSet::default(),
                found: Vec::new(),
                has_types: false,
            }
            .run()
        };
        let shares = std::thread::scope(|scope| {
            let start = |share| {
                let thread = std::thread::Builder::new().stack_size(THREAD_STACK_BYTES);
                (threads > 1)
                    .then(|| thread.spawn_scoped(scope, move || search(share)).ok())
                    .flatten()
                    .ok_or(share)
            };
            let started: Vec<_> = own.chunks(own.len().div_ceil(threads).max(1)).map(start).collect();
            let finish = |started: Result<ScopedJoinHandle<_>, _>| match started {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(share) => search(share),
            };
            started.into_iter().map(finish).collect::<Result<Vec<_>>>()
        })?;
        if shares.iter().all(Option::is_none) {
            return Err(Error::NoDebugInfo(format!(
                "{label} describes no struct, union or class; build it with -g (not -g1 or -gline-tables-only), and \
                 keep unused types with -fno-eliminate-unused-debug-types"
            )));
        }
        Ok(shares.into_iter().flatten().flatten().collect())
    }
}

struct TypeSearch<'a, 'b> {
    reader: Reader<'a>,
    wanted: TypeFilter<'b>,
    label: &'b str,
    has_probes: bool,
    waiting: Vec<usize>,
    imported: HashSet<usize>,
    seen: HashSet<(TypeRef, Platform, Option<usize>)>,
    found: Vec<Layout>,
    has_types: bool,
}

impl<'a> TypeSearch<'a, '_> {
    /// Searches the waiting units. Returns `None` if they describe no record at all.
    fn run(mut self) -> Result<Option<Vec<Layout>>> {
        let mut resident = 0;
        while let Some(unit) = self.waiting.pop() {
            let module = self.reader.units.group(unit).module;
            self.visit(unit).map_err(|fault| fault.in_binary(&module.name))?;
            self.reader.trim_caches();
            resident += self.reader.units.header(unit).length_including_self();
            if resident > MAX_RESIDENT_BYTES {
                module.sections.release();
                resident = 0;
            }
        }
        Ok((self.has_types || !self.found.is_empty()).then_some(self.found))
    }

    fn visit(&mut self, number: usize) -> ReadResult<()> {
        let unit = self.reader.unit(number)?;
        let outline = unit.outline()?;
        if self.has_probes {
            outline
                .iter()
                .filter(|item| is_record(item.tag))
                .try_for_each(|item| self.read_probe(&unit, item))?;
        }
        // `name@file` may select any one unit, so a search by name reports a type once for each unit that has it.
        let own_unit = matches!(self.wanted, TypeFilter::Named(_)).then_some(number);
        for item in outline {
            if item.tag == gimli::DW_TAG_imported_unit {
                let imported = unit.entry(item.offset)?.imports.map(|at| at.unit);
                let is_shared = |&other: &usize| self.reader.units.group(other).is_supplement;
                self.waiting.extend(imported.filter(is_shared).filter(|&other| self.imported.insert(other)));
            } else if is_named_type(item.tag)
                && let Some(ty) = self.wanted_type(&unit, outline, item)?
                && self.seen.insert((ty.clone(), unit.target, own_unit))
            {
                let (target, language) = (unit.target, unit.language);
                self.found.push(Layout {
                    ty,
                    target,
                    language,
                    build: self.label.into(),
                    unit: unit.name(),
                    provenance: Provenance::Binary,
                    context: Default::default(),
                });
            }
        }
        Ok(())
    }

    fn wanted_type(
        &mut self,
        unit: &Unit<'a>,
        outline: &[OutlineEntry],
        item: &OutlineEntry,
    ) -> ReadResult<Option<TypeRef>> {
        let at = |offset| EntryRef { unit: unit.number, offset };
        if matches!(self.wanted, TypeFilter::Records) && item.tag == gimli::DW_TAG_enumeration_type {
            return Ok(None);
        }
        let entry = unit.entry(item.offset)?;
        let name = match entry.declared_at {
            Some(declaration) if entry.name.is_empty() => self.reader.entry(declaration)?.1.name,
            _ => entry.name,
        };
        let is_ours = self.has_probes && name.starts_with(PROBE.as_bytes());
        self.has_types |= !is_ours && item.tag != gimli::DW_TAG_typedef;
        // An anonymous enum is identified by its enumerators, so list it only at file scope, where those are unique.
        let is_listed_anonymous = matches!(self.wanted, TypeFilter::RecordsAndEnums)
            && item.tag == gimli::DW_TAG_enumeration_type
            && item.parent.is_none();
        if name.is_empty() && !is_listed_anonymous
            || entry.is_declaration
            || entry.defined_at.is_some()
            || is_ours
        {
            return Ok(None);
        }
        if matches!(self.wanted, TypeFilter::Named(is_wanted) if !is_wanted(name)) {
            return Ok(None);
        }
        // Rust describes each variant as a struct within its enum.
        if let Some(parent) = item.parent.map(|parent| outline[parent as usize])
            && unit.language == Language::Rust
            && is_record(parent.tag)
            && self.reader.ty(at(parent.offset))?.record_kind() == Some(RecordKind::Enum)
        {
            return Ok(None);
        }
        let ty = self.reader.ty(at(item.offset))?;
        Ok(match (self.wanted, &ty.kind) {
            (TypeFilter::Named(_), _) => Some(self.reader.with_definition(ty)?),
            (TypeFilter::RecordsAndEnums, _) => {
                let is_refused =
                    !ty.without_aliases().meaning.format.is_empty() && item.tag != gimli::DW_TAG_typedef;
                (ty.record_kind().is_some() || ty.is_enum() || is_refused).then_some(ty)
            }
            (_, Kind::Record { .. }) => Some(ty),
            (_, Kind::Alias(inner)) if inner.name.is_empty() && inner.record_kind().is_some() => Some(ty),
            _ => None,
        })
    }

    /// If the entry is a probe, records what it reveals.
    fn read_probe(&mut self, unit: &Unit<'a>, item: &OutlineEntry) -> ReadResult<()> {
        let (probe, mut types) = (unit.entry(item.offset)?, Vec::new());
        if probe.name.starts_with(PROBE.as_bytes()) {
            unit.each_child(&probe, &[gimli::DW_TAG_member], |member| {
                types.extend(member.ty);
                Ok(())
            })?;
        }
        let Some(&pointer) = types.first() else { return Ok(()) };
        let align = types.get(1).map(|&char_array| self.reader.ty(char_array)).transpose()?.map(|ty| ty.size);
        let mut next = self.reader.entry(pointer)?.1.ty;
        // Assign the alignment to the record under any typedefs, unless one of them has an alignment of its own.
        while let Some(at) = next {
            let entry = self.reader.entry(at)?.1;
            let is_plain = matches!(
                entry.tag(),
                gimli::DW_TAG_typedef | gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type
            );
            match align {
                Some(align) if !is_plain || entry.align.is_some() => {
                    _ = self.reader.probed_alignments.insert(at, align)
                }
                None if !is_plain => _ = self.reader.probed_as_reversed.insert(at),
                _ => {
                    next = entry.ty;
                    continue;
                }
            }
            break;
        }
        Ok(())
    }
}
