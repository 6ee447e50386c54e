//! Finds every file that holds a binary's DWARF: archive members, debug links, split and supplementary files.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use super::common::ReadResult;
use super::module::{Module, headers, split_id, split_ids};
use super::sections::{MappedBytes, SectionSet, Sections};
use crate::error::{Error, FormatError, Result};

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";

/// All of a binary's DWARF.
#[derive(Default)]
pub struct Binary {
    pub(super) modules: Vec<Module>,
}

impl Binary {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut binary, file, name) =
            (Self::default(), MappedBytes::open(path)?, path.display().to_string());
        if [&object::archive::MAGIC, &object::archive::THIN_MAGIC]
            .iter()
            .any(|&it| file.bytes().starts_with(it))
        {
            binary.add_archive(path, &name, &file)?;
        } else {
            binary.add_object(path, name.clone(), &file)?;
        }
        if binary.modules.is_empty() {
            return Err(Error::NoDebugInfo(format!(
                "{name} has no debug information; build it with -g and do not strip it, or install its debug symbols"
            )));
        }
        Ok(binary)
    }

    fn add_archive(&mut self, path: &Path, name: &str, file: &MappedBytes) -> Result<()> {
        let damaged = |error| FormatError::from(error).in_binary(name);
        for member in ArchiveFile::parse(file.bytes()).map_err(damaged)?.members() {
            let member = member.map_err(damaged)?;
            let member_name = String::from_utf8_lossy(member.name());
            let contents = if member.is_thin() {
                MappedBytes::open(&path.with_file_name(&*member_name))?
            } else {
                file.part(member.data(file.bytes()).map_err(damaged)?)
            };
            if is_elf(&contents) || is_bitcode(&contents) {
                self.add_object(path, format!("{name}({member_name})"), &contents)?;
            }
        }
        Ok(())
    }

    fn add_object(&mut self, path: &Path, name: String, source: &MappedBytes) -> Result<()> {
        let file = parse(&name, source)?;
        let load = |set| Sections::load(source, &file, set).map_err(|fault| fault.in_binary(&name));
        let (mut plain, split) = (load(SectionSet::Plain)?, load(SectionSet::Split)?);
        if split.has("info") {
            // Clang's `-gsplit-dwarf=single` keeps the split DWARF in the object itself.
            self.modules.extend(plain.has("info").then(|| Module::new(&name, plain, false)));
            self.modules.push(Module::new(&name, split, true));
            return Ok(());
        }
        if !plain.has("info") {
            plain = load(SectionSet::LinkTime)?;
        }
        if plain.has("info") {
            return self.add_with_companions(path, &name, &file, plain, path);
        }
        let Some((debug_path, source)) = separate_debug_file(path, &name, &file)? else { return Ok(()) };
        let name = debug_path.display().to_string();
        let file = parse(&name, &source)?;
        let plain =
            Sections::load(&source, &file, SectionSet::Plain).map_err(|fault| fault.in_binary(&name))?;
        if plain.has("info") {
            self.add_with_companions(&debug_path, &name, &file, plain, path)
        } else {
            Ok(())
        }
    }

    fn add_with_companions(
        &mut self,
        path: &Path,
        name: &str,
        file: &object::File,
        sections: Sections,
        program: &Path,
    ) -> Result<()> {
        let split_files = split_units(&sections).map_err(|fault| fault.in_binary(name))?;
        let supplement = supplement(path, name, file)?;
        self.modules.push(Module { supplement, ..Module::new(name, sections, false) });
        let package = program.with_added_extension("dwp");
        let mut loaded = HashSet::default();
        let mut ids = HashSet::default();
        for (id, written_as) in split_files {
            let beside = program.with_file_name(written_as.file_name().unwrap_or_default());
            let missing = |why| {
                Error::NoDebugInfo(format!(
                    "{name} keeps its debug information in {}, which {why}; put that file or {} beside it, or build \
                     with -g and without -gsplit-dwarf",
                    written_as.display(),
                    package.display()
                ))
            };
            for candidate in [&package, &written_as, &beside] {
                if !ids.contains(&id) && candidate.is_file() && !loaded.contains(candidate) {
                    let name = candidate.display().to_string();
                    let module = Module::new(&name, load(candidate, SectionSet::Split)?, true);
                    let held = split_ids(&module).map_err(|fault| fault.in_binary(&name))?;
                    if held.contains(&id) {
                        loaded.insert(candidate.clone());
                        ids.extend(held);
                        self.modules.push(module);
                    }
                }
            }
            if !ids.contains(&id) {
                return Err(missing(if written_as.exists() {
                    "is from another build"
                } else {
                    "is missing"
                }));
            }
        }
        Ok(())
    }
}

fn is_elf(source: &MappedBytes) -> bool {
    source.bytes().starts_with(&object::elf::ELFMAG)
}

fn is_bitcode(source: &MappedBytes) -> bool {
    source.bytes().starts_with(b"BC\xc0\xde")
}

fn parse<'a>(name: &str, source: &'a MappedBytes) -> Result<object::File<'a>> {
    if is_bitcode(source) {
        return Err(Error::NoDebugInfo(format!(
            "{name} is LLVM bitcode, which gets its DWARF when it is linked; give the linked program, or build with \
             -g -fno-lto"
        )));
    }
    if !is_elf(source) {
        return Err(Error::BadFile(format!(
            "{name} is not an ELF object, archive, library or program; a source is known by its extension, such as \
             .h, and a snapshot by .snapshot"
        )));
    }
    object::File::parse(source.bytes()).map_err(|error| FormatError::from(error).in_binary(name))
}

fn load(path: &Path, set: SectionSet) -> Result<Sections> {
    let (name, source) = (path.display().to_string(), MappedBytes::open(path)?);
    Sections::load(&source, &parse(&name, &source)?, set).map_err(|fault| fault.in_binary(&name))
}

fn path_of(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

fn by_build_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{SYSTEM_DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}

/// Finds a stripped binary's debug file, by build ID or debug link, in the places where GDB looks.
fn separate_debug_file(
    path: &Path,
    name: &str,
    file: &object::File,
) -> Result<Option<(PathBuf, MappedBytes)>> {
    let damaged = |error| FormatError::from(error).in_binary(name);
    if let Some(found) =
        file.build_id().map_err(damaged)?.and_then(by_build_id).filter(|found| found.is_file())
    {
        return MappedBytes::open(&found).map(|source| Some((found, source)));
    }
    let Some((link, checksum)) = file.gnu_debuglink().map_err(damaged)? else { return Ok(None) };
    let (link, real) = (path_of(link), path.canonicalize().map_err(Error::io(path))?);
    let folder = real.parent().unwrap_or(&real);
    let in_system = Path::new(SYSTEM_DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
    let mut why = "is missing";
    for found in [folder.into(), folder.join(".debug"), in_system].map(|folder| folder.join(&link)) {
        if found.is_file() && found != real {
            let source = MappedBytes::open(&found)?;
            if crc32fast::hash(source.bytes()) == checksum {
                return Ok(Some((found, source)));
            }
            why = "is from another build";
        }
    }
    Err(Error::NoDebugInfo(format!(
        "{name} keeps its debug information in {}, which {why}; put that file beside it, install its debug symbols, \
         or build it with -g and do not strip it",
        link.display()
    )))
}

fn supplement(path: &Path, name: &str, file: &object::File) -> Result<Option<Sections>> {
    let damaged = |error| FormatError::from(error).in_binary(name);
    let (link, id) = match (file.gnu_debugaltlink().map_err(damaged)?, file.section_by_name(".debug_sup")) {
        (Some((link, id)), _) => (path_of(link), Some(id)),
        // `.debug_sup` holds a two-byte version, a flag that is set in the supplement itself, and the supplement's
        // name.
        (None, Some(section)) if let [_, _, 0, rest @ ..] = section.data().map_err(damaged)? => {
            (path_of(rest.split(|&byte| byte == 0).next().unwrap_or_default()), None)
        }
        _ => return Ok(None),
    };
    let real = path.canonicalize().map_err(Error::io(path))?;
    for found in [Some(real.with_file_name(&link)), id.and_then(by_build_id)].into_iter().flatten() {
        if found.is_file()
            && (id.is_none() || parse(name, &MappedBytes::open(&found)?)?.build_id().ok() == Some(id))
        {
            return load(&found, SectionSet::Plain).map(Some);
        }
    }
    Err(Error::NoDebugInfo(format!(
        "{name} keeps part of its debug information in {}, which is missing or from another build; install that file",
        link.display()
    )))
}

/// The DWO ID and the `.dwo` path of each skeleton unit in these sections.
fn split_units(sections: &Sections) -> ReadResult<Vec<(u64, PathBuf)>> {
    let (dwarf, mut found) = (sections.dwarf(), Vec::new());
    for header in headers(&dwarf, sections)? {
        if let Some(id) = split_id(&dwarf, &header)? {
            let unit = dwarf.unit(header)?;
            let name = unit.dwo_name()?.ok_or_else(|| FormatError::new("a skeleton unit names no file"))?;
            let folder = path_of(unit.comp_dir.map_or(&[], |folder| folder.slice()));
            found.push((id, folder.join(path_of(dwarf.attr_string(&unit, name)?.slice()))));
        }
    }
    Ok(found)
}
