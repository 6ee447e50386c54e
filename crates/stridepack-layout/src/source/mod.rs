//! Compilers, and the types of the sources that they compile.

mod compilation;
mod constants;
mod packing;
mod probes;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::probes::{TYPE, c_spelling};
use crate::dwarf::{Binary, Knowledge, TypeFilter};
use crate::error::{Error, Result};
use crate::layout::{Layout, Oracle, Provenance};
use crate::model::{Language, Type};

/// A compiler with its flags. It must take GCC's options, as Clang and the MPI wrappers do, or be `rustc`.
#[derive(Clone, Debug)]
pub struct Compiler {
    program: OsString,
    flags: Vec<OsString>,
    folder: Option<PathBuf>,
}

/// The object file that this library compiled from a source.
pub(crate) struct Compiled {
    binary: Binary,
    knowledge: Knowledge,
    source: String,
    /// The headers that the source's own `#include` lines name.
    includes: Vec<String>,
    recipe: Arc<Recipe>,
}

/// How to compile a source again.
struct Recipe {
    compiler: Compiler,
    source: PathBuf,
    language: Language,
}

impl Oracle for Recipe {
    fn accepts(&self, ty: &str, expressions: &[String]) -> Option<Vec<bool>> {
        compilation::accepts(self, ty, expressions).ok()
    }

    fn has_alignment(&self, ty: &Type, bytes: u64) -> Option<bool> {
        let spelling = c_spelling(ty).filter(|_| matches!(self.language, Language::C | Language::Cxx))?;
        compilation::has_alignment(self, &spelling, bytes).ok()?
    }
}

impl Compiler {
    /// A program, by its name or path.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: program.into(), flags: Vec::new(), folder: None }
    }

    /// A program and its flags, such as `gcc -m32`. Quotes keep words together; no shell sees them.
    pub fn parse(words: &str) -> Result<Self> {
        match split(words)?.split_first() {
            Some((program, flags)) => Ok(Self::new(program).flags(flags)),
            None => Err(Error::Argument("a compiler's name is empty; give one, such as gcc".into())),
        }
    }

    /// The compiler that is usual for a source's language, or `None` if the extension is not a source's.
    pub fn usual_for(source: impl AsRef<Path>) -> Option<Self> {
        Some(Self::new(match language_of(source.as_ref())? {
            Language::C => "cc",
            Language::Cxx => "c++",
            Language::Fortran => "gfortran",
            Language::Rust => "rustc",
        }))
    }

    /// Adds flags. Each is passed to the compiler as one argument.
    #[must_use]
    pub fn flags(mut self, flags: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Sets the compiler's working directory, to which the source's path is then relative.
    pub(crate) fn within(self, folder: &Path) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    pub(crate) fn compile(&self, source: &Path, language: Language) -> Result<Compiled> {
        let recipe = Arc::new(Recipe { compiler: self.clone(), source: source.into(), language });
        let ((binary, knowledge), path) = (compilation::compile(&recipe)?, self.locate(source));
        let includes = includes(&String::from_utf8_lossy(&std::fs::read(&path).map_err(Error::io(&path))?));
        Ok(Compiled { binary, knowledge, source: source.display().to_string(), includes, recipe })
    }
}

fn includes(text: &str) -> Vec<String> {
    let header = |line: &str| {
        let rest = line.split_once('#')?.1.trim_start().strip_prefix("include")?;
        rest.split(['<', '>', '"']).nth(1).map(String::from)
    };
    text.lines().filter_map(header).collect()
}

pub(crate) fn split(words: &str) -> Result<Vec<String>> {
    shlex::split(words).ok_or_else(|| Error::Argument(format!("a quote is not closed in `{words}`")))
}

pub(crate) fn language_of(source: &Path) -> Option<Language> {
    let extension = source.extension()?.to_str()?;
    match &*extension.to_ascii_lowercase() {
        "c" | "h" | "i" if extension.bytes().all(|letter| letter.is_ascii_lowercase()) => Some(Language::C),
        "c" | "h" | "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "h++" | "ii" => Some(Language::Cxx),
        "f" | "for" | "f90" | "f95" | "f03" | "f08" => Some(Language::Fortran),
        "rs" => Some(Language::Rust),
        _ => None,
    }
}

fn no_records(source: impl fmt::Display, build: impl fmt::Display) -> Error {
    Error::NoDebugInfo(format!(
        "{source} defines no struct, union or class under {build}; give the file that does, or the flags that its #if needs"
    ))
}

impl Compiled {
    pub fn layouts(&self, label: &str, wanted: TypeFilter) -> Result<Vec<Layout>> {
        let mut layouts =
            self.binary.layouts(label, wanted, self.knowledge).map_err(|error| match error {
                Error::NoDebugInfo(_) => no_records(&self.source, label),
                other => other,
            })?;
        layouts.iter_mut().for_each(|layout| self.adopt(layout));
        Ok(layouts)
    }

    /// For a Rust source, an enum for each type alias that has constants.
    pub fn groups_of_constants(&self, label: &str) -> Result<Vec<Layout>> {
        if self.recipe.language != Language::Rust {
            return Ok(Vec::new());
        }
        let mut layouts = constants::read(&self.binary, label)?;
        layouts.iter_mut().for_each(|layout| self.adopt(layout));
        Ok(layouts)
    }

    fn adopt(&self, layout: &mut Layout) {
        (layout.unit, layout.provenance) = (self.source.clone(), Provenance::Source(self.recipe.clone()));
    }

    /// Where a type comes from. `None` for one that the compiler made, or that is Rust's own.
    pub fn home_of(&self, layout: &Layout) -> Option<Home> {
        let is_systems = |file: &str| file.starts_with("/usr/") && !file.starts_with("/usr/local/");
        let (name, file) = (layout.name(), layout.ty.place.file());
        match layout.language {
            Language::Rust => {
                let is_rusts =
                    ["core::", "alloc::", "std::", "&", "(", "*", "<"].iter().any(|it| name.starts_with(it));
                (!is_rusts).then_some(Home::Own)
            }
            Language::Fortran => (!name.contains("__")).then_some(Home::Own),
            // A type with an unknown layout has no source location, so count it as the user's.
            _ if !layout.ty.is_known() => Some(Home::Own),
            _ => file.filter(|file| !file.starts_with('<')).map(|file| match is_systems(file) {
                true if is_systems(&self.source) => Home::Own,
                true if self.includes.iter().any(|header| Path::new(file).ends_with(header)) => {
                    Home::NamedHeader
                }
                true => Home::OtherHeader,
                false => Home::Own,
            }),
        }
    }
}

/// Where a source's type is defined, from the nearest place to the furthest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Home {
    /// The user's own files.
    Own,
    /// A system header that the source itself includes.
    NamedHeader,
    OtherHeader,
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.program.display())?;
        self.flags.iter().try_for_each(|flag| write!(f, " {}", flag.display()))
    }
}
