//! A build, which is a binary, a snapshot or a compiled source, and the lookup of its types by name.

use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::definitions::Definitions;
use crate::diff::Differ;
use crate::dwarf::{Binary, Knowledge, TypeFilter};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::model::{Kind, Language};
use crate::name::{canonical, printable, stem, suggestions, twin_key, unqualified};
use crate::selection::{Candidate, identity};
use crate::show::counted;
use crate::source::{Compiled, Compiler, Home, language_of};
use crate::stack::with_large_stack;

/// How many candidates an error lists.
const MAX_CANDIDATES: usize = 12;

/// The types of a binary, of a snapshot, or of a source as one compiler sees it.
pub struct Build {
    pub(crate) label: String,
    store: Store,
    has_system_headers: bool,
    /// Patterns of the types that comparisons leave out.
    pub(crate) except: Vec<String>,
}

struct Store {
    contents: Arc<Contents>,
    definitions: Arc<Definitions>,
}

enum Contents {
    Binary(Binary),
    Compiled(Compiled),
    Snapshot(Vec<Layout>),
}

/// A layout may outlive its build, and the binary may then change on disk. So if a layout still refers to the
/// definitions of its pointees, they are read now.
impl Drop for Store {
    fn drop(&mut self) {
        if matches!(*self.contents, Contents::Binary(_)) && Arc::strong_count(&self.definitions) > 1 {
            self.definitions.layouts();
        }
    }
}

impl Contents {
    fn layouts(&self, label: &str, wanted: TypeFilter) -> Result<Vec<Layout>> {
        match self {
            Self::Binary(binary) => with_large_stack(|| binary.layouts(label, wanted, Knowledge::Nothing)),
            Self::Compiled(compiled) => with_large_stack(|| compiled.layouts(label, wanted)),
            Self::Snapshot(layouts) => {
                let is_wanted = |layout: &&Layout| match wanted {
                    TypeFilter::Records | TypeFilter::RecordsAndEnums => true,
                    TypeFilter::Named(test) => test(unqualified(layout.name()).as_bytes()),
                };
                Ok(layouts.iter().filter(is_wanted).cloned().collect())
            }
        }
    }
}

impl Build {
    fn new(label: String, contents: Contents) -> Self {
        let contents = Arc::new(contents);
        let (shared, name) = (contents.clone(), label.clone());
        let definitions = Definitions::new(move || shared.layouts(&name, TypeFilter::RecordsAndEnums));
        Self { label, store: Store { contents, definitions }, has_system_headers: false, except: Vec::new() }
    }

    /// Opens a build. A `.snapshot` file is read as a snapshot, and a file with a source's extension is compiled by the
    /// usual compiler for its language. Any other file must be an ELF object, archive, library or program, and must not
    /// change while the build is in use.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, label) = (path.as_ref(), path.as_ref().display().to_string());
        if let Some(compiler) = Compiler::usual_for(path) {
            return Ok(Self::compile(path, &compiler)?.named(label));
        }
        let contents = if path.extension().is_some_and(|extension| extension == crate::snapshot::EXTENSION) {
            Contents::Snapshot(crate::snapshot::load(path)?)
        } else {
            Contents::Binary(with_large_stack(|| Binary::open(path))?)
        };
        Ok(Self::new(label, contents))
    }

    /// Compiles a header or source, keeping its unused types, and asks the compiler for their alignments.
    pub fn compile(source: impl AsRef<Path>, compiler: &Compiler) -> Result<Self> {
        let source = source.as_ref();
        let language = language_of(source).ok_or_else(|| {
            Error::Argument(format!(
                "{} has no extension of a C, C++, Fortran or Rust source, so it cannot be compiled; rename it or, if it \
                 is a binary, give no compiler",
                source.display()
            ))
        })?;
        let compiled = with_large_stack(|| compiler.compile(source, language))?;
        Ok(Self::new(compiler.to_string(), Contents::Compiled(compiled)))
    }

    /// Sets the name that reports use for this build.
    #[must_use]
    pub fn named(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// For a source, counts the types of every system header among the build's own.
    #[must_use]
    pub fn with_system_headers(self) -> Self {
        Self { has_system_headers: true, ..self }
    }

    /// Leaves the types that match a pattern, in which `*` stands for any text, out of comparisons. Such a type may be
    /// missing from the other build or from the debug information, and a pointer to it is not followed. It is still
    /// compared where it is a member of another type.
    #[must_use]
    pub fn except(mut self, pattern: impl Into<String>) -> Self {
        self.except.push(pattern.into());
        self
    }

    /// Every struct, class and union. A type that compilation units lay out differently appears once for each layout.
    /// For a source, types from system headers are left out, unless the source defines none of its own.
    pub fn layouts(&self) -> Result<Vec<Layout>> {
        // Remove duplicates before `adopted` attaches the definitions. Comparing pointees would read the build again.
        let layouts = distinct(self.store.contents.layouts(&self.label, TypeFilter::Records)?);
        let all = self.with_ownership(self.adopted(layouts));
        Ok(all.into_iter().filter(|it| it.is_wanted).map(|it| it.layout).collect())
    }

    /// Every record and enum, and their typedefs. Those that are not from system headers are marked as wanted.
    pub(crate) fn candidates(&self) -> Result<Vec<Candidate>> {
        let mut all = self.with_ownership(distinct(self.select(TypeFilter::RecordsAndEnums)?));
        if let Contents::Compiled(compiled) = &*self.store.contents {
            let groups = with_large_stack(|| compiled.groups_of_constants(&self.label))?;
            all.extend(groups.into_iter().map(Candidate::stand_in));
        }
        Ok(all)
    }

    pub(crate) fn is_snapshot(&self) -> bool {
        matches!(*self.store.contents, Contents::Snapshot(_))
    }

    fn with_ownership(&self, layouts: Vec<Layout>) -> Vec<Candidate> {
        let home_of = |layout: &Layout| match &*self.store.contents {
            Contents::Compiled(compiled) => compiled.home_of(layout),
            _ => Some(Home::Own),
        };
        let nearest = layouts.iter().filter_map(home_of).min();
        let candidate = |layout: Layout| {
            let is_own = home_of(&layout).map(|home| self.has_system_headers || Some(home) == nearest)?;
            // Drop the C++ library's types, so that a user's `array` is never paired with `std::array`.
            (is_own || !layout.name().starts_with("std::")).then(|| Candidate::new(layout, is_own))
        };
        layouts.into_iter().filter_map(candidate).collect()
    }

    /// Finds a type by name. Namespaces may be left out, and the name may start with `struct`. Where compilation units
    /// or headers define it differently, `name@file.c` chooses one.
    pub fn find(&self, name: &str) -> Result<Layout> {
        self.one_of(name, self.find_all(name)?)
    }

    /// Finds this build's counterpart, or twin, of a type from another build. That is the type with the same name or,
    /// across languages, with an equivalent one, such as `GridCell` for `grid_cell`.
    pub fn twin_of(&self, other: &Layout) -> Result<Layout> {
        let found = self.find(other.name());
        if !matches!(found, Err(Error::UnknownName(_))) {
            return found;
        }
        let key = twin_key(other.name());
        let mut twins = self.select(TypeFilter::Named(&|name| twin_key(&printable(name)) == key))?;
        twins.retain(|twin| twin.ty.is_known() && may_be_twins(twin.language, other.language));
        if twins.is_empty() { found } else { self.one_of(other.name(), twins) }
    }

    /// As [`twin_of`](Self::twin_of), but also tries the names of the typedefs that `other` has in its own build,
    /// `home`.
    pub fn twin_through_typedefs(&self, other: &Layout, home: &Self) -> Result<Layout> {
        self.twin_of(other).or_else(|error| {
            let (wanted, all) = (identity(&other.ty), home.candidates()?);
            all.iter()
                .filter(|it| it.identity == wanted)
                .find_map(|it| self.twin_of(&it.layout).ok())
                .ok_or(error)
        })
    }

    /// Every distinct layout with this name. Finding none is an error.
    pub(crate) fn find_all(&self, asked: &str) -> Result<Vec<Layout>> {
        let (name, place) = asked.split_once('@').unwrap_or((asked, ""));
        let tag =
            ["struct ", "class ", "union ", "enum "].iter().find_map(|word| name.trim().strip_prefix(word));
        let name = tag.unwrap_or(name).trim().trim_start_matches("::");
        let letters: Vec<u8> = stem(unqualified(name).as_bytes()).collect();
        let mut near = self.select(TypeFilter::Named(&|own| stem(own).eq(letters.iter().copied())))?;
        near.retain(|layout| {
            tag.is_none()
                || !matches!(layout.ty.kind, Kind::Alias(_))
                || layout.ty.without_aliases().name.is_empty()
        });
        let wanted = canonical(name);
        let rank = |layout: &Layout| Some((scope_rank(layout, &wanted)?, place_rank(layout, place)?));
        let (known, declared): (Vec<_>, Vec<_>) =
            near.into_iter().filter(|layout| rank(layout).is_some()).partition(|layout| layout.ty.is_known());
        match known.iter().map(rank).min() {
            Some(best) => Ok(distinct(known.into_iter().filter(|layout| rank(layout) == best).collect())),
            None if !place.is_empty() && self.find_all(name).is_ok() => Err(Error::UnknownName(format!(
                "{} has `{name}`, but from no file `{place}`; leave out the `@{place}`, or name the \
                 source or header that defines it",
                self.label
            ))),
            None if declared.is_empty() => Err(self.unknown(asked, name)?),
            None if let Some(refused) =
                declared.iter().find(|it| !it.ty.innermost().meaning.format.is_empty()) =>
            {
                Err(Error::Refused(format!(
                    "cannot lay out `{name}` in {}: it is {}, which is not interpreted",
                    self.label,
                    refused.ty.innermost().meaning.format
                )))
            }
            None => Err(Error::UnknownName(format!(
                "{} declares `{name}` but gives no fixed layout for it; use a build or header that defines it",
                self.label
            ))),
        }
    }

    /// The error for a name that the build lacks, with the nearest names that it has.
    fn unknown(&self, asked: &str, name: &str) -> Result<Error> {
        let names = Mutex::new(foldhash::HashSet::default());
        self.select(TypeFilter::Named(&|own| {
            if let Ok(mut names) = names.lock()
                && !names.contains(own)
            {
                names.insert(own.to_vec());
            }
            false
        }))?;
        let names: Vec<_> =
            names.into_inner().unwrap_or_default().iter().map(|name| printable(name)).collect();
        let advice = suggestions(name, names.iter().map(String::as_str)).unwrap_or_else(|| {
            "`stridepack layout list` shows the types that it has. A compiler leaves out a type that is never \
             used, and a template that is never instantiated"
                .into()
        });
        Ok(Error::UnknownName(format!("{} has no type `{asked}`; {advice}", self.label)))
    }

    /// The only layout in `all`, or an error that lists the candidates. Layouts that differ only in what their bytes
    /// mean count as one. That one can be shown and converted, but a comparison reports it as unproved.
    fn one_of(&self, name: &str, all: Vec<Layout>) -> Result<Layout> {
        let (mut found, mut differ) = (Vec::<Layout>::new(), Differ::default());
        for layout in distinct(all) {
            let is_alike = |kept: &&mut Layout| {
                canonical(kept.name()) == canonical(layout.name())
                    && differ.difference([kept, &layout]).is_none_or(|it| it.leaves_bytes_alone())
            };
            match found.iter_mut().find(is_alike) {
                Some(kept) => kept.context.rival_unit = Some(layout.unit),
                None => found.push(layout),
            }
        }
        if found.len() == 1 {
            return Ok(found.remove(0));
        }
        let mut text =
            format!("`{name}` may be any of {} types in {}; name one of:", found.len(), self.label);
        for layout in found.iter().take(MAX_CANDIDATES) {
            let is_unique = found.iter().filter(|other| other.name() == layout.name()).count() == 1;
            let unit = if is_unique { String::new() } else { format!("@{}", layout.unit) };
            let size = counted(layout.size(), "byte");
            text += format!("\n  {}{unit}  ({size}) {}", layout.name(), layout.ty.place).trim_end();
        }
        Err(Error::AmbiguousName(text))
    }

    pub(crate) fn select(&self, wanted: TypeFilter) -> Result<Vec<Layout>> {
        let Store { contents, definitions } = &self.store;
        let cached = matches!(wanted, TypeFilter::RecordsAndEnums).then(|| definitions.layouts()).flatten();
        let layouts = cached.map_or_else(|| contents.layouts(&self.label, wanted), |all| Ok(all.to_vec()))?;
        Ok(self.adopted(layouts))
    }

    /// Attaches this build's name, its `except` patterns and the definitions of its pointees to each layout.
    fn adopted(&self, layouts: Vec<Layout>) -> Vec<Layout> {
        let adopt = |mut layout: Layout| {
            layout.build.clone_from(&self.label);
            // A snapshot's layouts come with their own definitions.
            if layout.ty.holds.referents {
                layout.context.definitions.get_or_insert_with(|| self.store.definitions.clone());
            }
            layout.except(&self.except)
        };
        layouts.into_iter().map(adopt).collect()
    }
}

/// Whether one type may be named differently in the two languages. Two Rust builds count too, since a Rust type's name
/// includes its crate's.
fn may_be_twins(first: Language, second: Language) -> bool {
    [first, second].iter().any(|language| matches!(language, Language::Rust | Language::Fortran))
}

/// How well the canonical name `wanted` matches: 0 for the type's full name, 1 if it leaves out namespaces, `None` if
/// it does not match.
fn scope_rank(layout: &Layout, wanted: &str) -> Option<usize> {
    let full = canonical(layout.name());
    let (scope, rest) = full.split_at_checked(full.len().checked_sub(wanted.len())?)?;
    let rank = [scope.is_empty(), scope.ends_with("::")].iter().position(|&fits| fits);
    rank.filter(|_| layout.language.is_same_name(rest, wanted))
}

/// How well `place` matches the type's unit or header; lower is better. A whole file name beats a substring, so that
/// `a.c` does not pick `data.c`.
fn place_rank(layout: &Layout, place: &str) -> Option<usize> {
    let files = [&*layout.unit, layout.ty.place.file().unwrap_or_default()];
    let is_whole = place.is_empty() || files.contains(&place);
    let is_end = files.iter().any(|file| Path::new(file).ends_with(place));
    let is_part = layout.unit.contains(place) || layout.ty.place.to_string().contains(place);
    [is_whole, is_end, is_part].iter().position(|&fits| fits)
}

/// Sorts layouts by name, and removes those with the same name and layout as an earlier one.
fn distinct(mut layouts: Vec<Layout>) -> Vec<Layout> {
    // Most duplicates share one interned type, so remove those by address before the full comparison.
    let mut seen = foldhash::HashSet::default();
    layouts.retain(|layout| seen.insert((layout.ty.clone(), layout.target)));
    layouts.sort_by_cached_key(|layout| canonical(layout.name()));
    let (mut kept, mut differ) = (Vec::<Layout>::new(), Differ::default());
    for same_name in layouts.chunk_by(|a, b| canonical(a.name()) == canonical(b.name())) {
        let first = kept.len();
        for layout in same_name {
            let differs =
                |earlier: &Layout| earlier.size() != layout.size() || !differ.are_alike([earlier, layout]);
            if kept[first..].iter().all(differs) {
                kept.push(layout.clone());
            }
        }
    }
    kept
}

impl std::fmt::Debug for Build {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Build").field(&self.label).finish()
    }
}
