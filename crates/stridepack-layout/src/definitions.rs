//! Finds the definition of a record that a pointer names.

use std::cell::OnceCell;
use std::panic::UnwindSafe;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::model::{Kind, Type, TypeRef};
use crate::name::matches;
use crate::selection::identity;

type Read = Box<dyn FnOnce() -> Result<Table, String> + Send + UnwindSafe>;

/// Every record and enum of a build, and their typedefs. They are read when first needed, since that takes as long as
/// listing the build.
pub struct Definitions(LazyLock<Result<Table, String>, Read>);

struct Table {
    layouts: Vec<Layout>,
    /// The definitions of each name. There are several if compilation units define it differently.
    by_name: HashMap<String, Vec<TypeRef>>,
}

impl Definitions {
    pub fn new(read: impl FnOnce() -> Result<Vec<Layout>> + Send + UnwindSafe + 'static) -> Arc<Self> {
        Arc::new(Self(LazyLock::new(Box::new(|| read().map(Table::of).map_err(|error| error.to_string())))))
    }

    /// Reads them, if that has not been done. `None` if they cannot be read.
    pub fn layouts(&self) -> Option<&[Layout]> {
        self.0.as_ref().ok().map(|table| &*table.layouts)
    }
}

impl Table {
    fn of(layouts: Vec<Layout>) -> Self {
        let (mut by_name, mut seen) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for ty in layouts.iter().map(|layout| &layout.ty) {
            // A pointer names a record by its typedef only if it has no name of its own.
            if !matches!(&ty.kind, Kind::Alias(inner) if !inner.name.is_empty()) && seen.insert(ty) {
                by_name.entry(ty.name.clone()).or_default().push(ty.clone());
            }
        }
        Self { layouts, by_name }
    }
}

/// Resolves the pointers of one layout to the definitions of their pointees.
pub struct Lookup {
    definitions: Option<Arc<Definitions>>,
    except: Arc<[String]>,
    /// The identities of the types that match `except`, by their own names or by a typedef's.
    excepted: OnceCell<HashSet<String>>,
    is_snapshot: bool,
}

impl Lookup {
    pub fn of(layout: &Layout) -> Self {
        let (definitions, except) = (layout.context.definitions.clone(), layout.context.except.clone());
        Self { definitions, except, excepted: OnceCell::new(), is_snapshot: layout.is_from_snapshot() }
    }

    pub fn is_snapshot(&self) -> bool {
        self.is_snapshot
    }

    /// Whether both lookups have the same definitions and `except` patterns, and so give the same answers.
    pub fn is_like(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.definitions.as_ref().map(Arc::as_ptr));
        ours == theirs && self.except == other.except
    }

    pub fn is_excepted(&self, name: &str) -> bool {
        self.except.iter().any(|pattern| matches(pattern, name))
    }

    /// The definitions of a declared type, as seen by a pointer in the file `home`. An opaque type has none.
    pub fn definitions(&self, declared: &Type, home: Option<&str>) -> Result<Vec<TypeRef>> {
        let Some(definitions) = &self.definitions else { return Ok(Vec::new()) };
        let table = definitions.0.as_ref().map_err(|text| Error::BadFile(text.clone()))?;
        let excepted = self.excepted.get_or_init(|| {
            let layouts = table.layouts.iter().filter(|layout| self.is_excepted(layout.name()));
            layouts.map(|layout| identity(&layout.ty)).collect()
        });
        let mut found = table.by_name.get(&declared.name).cloned().unwrap_or_default();
        found.retain(|ty| excepted.is_empty() || !excepted.contains(&identity(ty)));
        let is_at_home = |ty: &TypeRef| home.is_some() && ty.place.file() == home;
        if found.iter().any(is_at_home) {
            found.retain(is_at_home);
        } else {
            // A definition in a `.c` file is hidden from all other files, which is how a library keeps a handle opaque.
            found.retain(|ty| home.is_none() || !ty.place.file().is_some_and(is_implementation));
        }
        Ok(found)
    }

    /// The definitions that can be reached from these types, through any number of pointers.
    pub fn reachable<'a>(&self, roots: impl Iterator<Item = &'a TypeRef>) -> Result<Vec<TypeRef>> {
        let (mut waiting, mut seen) =
            (Vec::from_iter(roots.map(|ty| (ty.clone(), None))), HashSet::default());
        let (mut found, mut defined) = (Vec::new(), HashSet::default());
        while let Some((ty, outer_home)) = waiting.pop() {
            let home = if ty.record_kind().is_some() {
                ty.without_aliases().place.shared_file()
            } else {
                outer_home
            };
            if !seen.insert((ty.clone(), home.clone())) {
                continue;
            }
            let mut next: Vec<_> = ty.parts().chain(ty.referents()).cloned().collect();
            if ty.is_only_declared() {
                next = self.definitions(&ty, home.as_deref())?;
                found.extend(next.iter().filter(|&it| defined.insert(it.clone())).cloned());
            }
            waiting.extend(next.into_iter().map(|it| (it, home.clone())));
        }
        Ok(found)
    }
}

fn is_implementation(file: &str) -> bool {
    let extension = Path::new(file).extension().unwrap_or_default();
    ["c", "cc", "cpp", "cxx", "c++", "cu"].iter().any(|it| extension.eq_ignore_ascii_case(it))
}
