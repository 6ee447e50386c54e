//! The debug sections of one ELF file: decompressed, joined and relocated.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use gimli::{RunTimeEndian, SectionId};
use memmap2::Mmap;
use object::{Architecture, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};

use super::common::{ReadResult, Slice};
use crate::error::{Error, FormatError, Result};
use crate::model::{Machine, Platform};

/// The debug sections that describe types, or lead to the files that do.
const NEEDED_SECTIONS: [&str; 10] =
    ["abbrev", "addr", "cu_index", "info", "line", "line_str", "str", "str_offsets", "tu_index", "types"];

/// A section that claims to grow more than this when decompressed is taken to be damaged.
const MAX_EXPANSION: u64 = 4096;

/// Part of a mapped file.
#[derive(Clone)]
pub struct MappedBytes {
    map: Arc<Mmap>,
    range: Range<usize>,
}

impl MappedBytes {
    pub fn open(path: &Path) -> Result<Self> {
        // Check the kind of file first, because opening a named pipe blocks until it has a writer.
        if !path.metadata().map_err(Error::io(path))?.is_file() {
            return Err(Error::BadFile(format!("{} is not a regular file; name one", path.display())));
        }
        // SAFETY: the mapping is only read. `Build::open` tells its caller to leave the file as it is meanwhile.
        let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) }).map_err(Error::io(path))?;
        Ok(Self { range: 0..map.len(), map: Arc::new(map) })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map[self.range.clone()]
    }

    /// The sub-range that `inner` covers. It must lie within these bytes.
    pub fn part(&self, inner: &[u8]) -> Self {
        let start = if inner.is_empty() { 0 } else { inner.as_ptr().addr() - self.map.as_ptr().addr() };
        Self { map: self.map.clone(), range: start..start + inner.len() }
    }

    /// Releases the pages that have been read. They are faulted in again if needed.
    fn release(&self) {
        #[cfg(unix)]
        // SAFETY: nothing is written through the mapping, so its pages are read again with the same contents.
        let _ = unsafe {
            self.map.unchecked_advise_range(
                memmap2::UncheckedAdvice::DontNeed,
                self.range.start,
                self.range.len(),
            )
        };
    }
}

enum Contents {
    Mapped(MappedBytes),
    Owned(Vec<u8>),
}

pub struct Sections {
    pub target: Platform,
    by_name: HashMap<&'static str, Contents>,
}

/// One of the sets of debug sections that a file may hold.
#[derive(Clone, Copy, PartialEq)]
pub enum SectionSet {
    Plain,
    /// The `.dwo` sections of split DWARF.
    Split,
    /// The `.gnu.debuglto_` sections that GCC writes in an LTO object.
    LinkTime,
}

impl SectionSet {
    fn short_name(self, section: &str) -> Option<&'static str> {
        let section = match self {
            Self::LinkTime => section.strip_prefix(".gnu.debuglto_")?,
            _ => section,
        };
        let name = section.strip_prefix(".debug_").or_else(|| section.strip_prefix(".zdebug_"))?;
        let name =
            if self == Self::Split && !name.ends_with("_index") { name.strip_suffix(".dwo")? } else { name };
        NEEDED_SECTIONS.into_iter().find(|&needed| needed == name)
    }
}

impl Sections {
    pub fn load(source: &MappedBytes, file: &object::File, set: SectionSet) -> ReadResult<Self> {
        let (mut by_name, mut pieces) = (HashMap::<_, Contents>::default(), Vec::new());
        // An object keeps each type unit in a section of its own, all under one name.
        for section in file.sections() {
            let Some(name) = section.name().ok().and_then(|name| set.short_name(name)) else { continue };
            let stored = section.compressed_data()?;
            if stored.uncompressed_size > MAX_EXPANSION.saturating_mul(stored.data.len() as u64) {
                return Err(FormatError::new(format_args!("its .debug_{name} claims an impossible size")));
            }
            let bytes = stored.decompress()?;
            let start = by_name.get(name).map_or(0, |contents| contents.bytes().len());
            match (by_name.get_mut(name), bytes) {
                (Some(earlier), bytes) => earlier.owned().extend_from_slice(&bytes),
                (None, Cow::Owned(bytes)) => drop(by_name.insert(name, Contents::Owned(bytes))),
                (None, Cow::Borrowed(bytes)) => {
                    drop(by_name.insert(name, Contents::Mapped(source.part(bytes))))
                }
            }
            pieces.push((section, name, start));
        }
        source.release();
        let target = Platform { machine: machine(file.architecture()), big_endian: !file.is_little_endian() };
        // Relocate only object files. A program linked with `--emit-relocs` lists relocations that are already applied.
        if file.kind() == object::ObjectKind::Relocatable {
            let starts = pieces.iter().map(|(section, _, start)| (section.index(), *start as u64)).collect();
            for (section, name, start) in &pieces {
                let bytes = &mut by_name.get_mut(name).expect("it was added above").owned()[*start..];
                relocate(file, section, &starts, bytes)?;
            }
        }
        Ok(Self { target, by_name })
    }

    pub fn has(&self, short_name: &str) -> bool {
        self.by_name.get(short_name).is_some_and(|contents| !contents.bytes().is_empty())
    }

    pub fn slice(&self, id: SectionId) -> Slice<'_> {
        let contents = self.by_name.get(id.name().trim_start_matches(".debug_"));
        let endian = if self.target.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        Slice::new(contents.map_or(&[], Contents::bytes), endian)
    }

    pub fn dwarf(&self) -> gimli::Dwarf<Slice<'_>> {
        let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(self.slice(id)));
        dwarf
    }

    pub fn release(&self) {
        for contents in self.by_name.values() {
            if let Contents::Mapped(mapped) = contents {
                mapped.release();
            }
        }
    }
}

impl Contents {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(mapped) => mapped.bytes(),
            Self::Owned(bytes) => bytes,
        }
    }

    fn owned(&mut self) -> &mut Vec<u8> {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped(mapped) => {
                *self = Self::Owned(mapped.bytes().to_vec());
                self.owned()
            }
        }
    }
}

/// Applies the relocations that point into debug sections. `starts` gives each section's offset after those of one name
/// are joined. Relocations of code and data addresses do not affect layouts, and are skipped.
fn relocate(
    file: &object::File,
    section: &object::Section,
    starts: &HashMap<object::SectionIndex, u64>,
    bytes: &mut [u8],
) -> ReadResult<()> {
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(index) = relocation.target() else { continue };
        let symbol = file.symbol_by_index(index)?;
        let Some(start) = symbol.section_index().and_then(|index| starts.get(&index)) else { continue };
        if relocation.kind() != RelocationKind::Absolute || !matches!(relocation.size(), 32 | 64) {
            // RISC-V leaves the lengths in a line table to the linker. Only source lines depend on them.
            if section.name()?.ends_with("line") {
                continue;
            }
            return Err(FormatError::new("it has a kind of relocation that is not supported; link it first"));
        }
        let place = bytes
            .get_mut(offset as usize..)
            .and_then(|rest| rest.get_mut(..usize::from(relocation.size() / 8)))
            .ok_or_else(|| FormatError::new("a relocation lies outside its section"))?;
        let in_order = |place: &mut [u8]| (!file.is_little_endian()).then(|| place.reverse());
        in_order(place);
        let stored = place.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        let value = (if relocation.has_implicit_addend() { stored } else { 0 })
            .wrapping_add_signed(relocation.addend())
            .wrapping_add(symbol.address())
            .wrapping_add(*start);
        place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
        in_order(place);
    }
    Ok(())
}

fn machine(architecture: Architecture) -> Machine {
    match architecture {
        Architecture::X86_64 | Architecture::X86_64_X32 => Machine::X86_64,
        Architecture::I386 => Machine::I386,
        Architecture::Aarch64 | Architecture::Aarch64_Ilp32 => Machine::Aarch64,
        Architecture::Arm => Machine::Arm,
        Architecture::PowerPc | Architecture::PowerPc64 => Machine::Power,
        Architecture::S390x => Machine::S390,
        _ => Machine::Other,
    }
}
