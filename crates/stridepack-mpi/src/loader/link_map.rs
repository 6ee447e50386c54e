//! A snapshot of the dynamic loader's link map: the loaded objects in load order, and the definitions that each would
//! bind to if we were not preloaded.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::fork::with_lock;
use super::imports::Import;
use super::library::{Library, after_us};
use super::objects::{self, Generation, Object, own_addresses};

/// The program, or one shared library.
pub struct LoadedObject {
    pub path: CString,
    pub span: Range<usize>,
    /// The file names of the libraries that it needs.
    needs: Vec<Vec<u8>>,
    pub imports: Vec<Import>,
    /// Set once its weak imports have been checked.
    pub withdrawn: OnceLock<()>,
    /// Set once it has been rebound: the MPI functions for which it has definitions other than the host's, with their
    /// addresses.
    pub diverted: OnceLock<Vec<(CString, usize)>>,
}

#[derive(Default)]
pub struct LinkMap {
    generation: Generation,
    pub objects: Vec<Arc<LoadedObject>>,
}

/// The local scope in which one object's imports are looked up, after the global scope. The object stays loaded while
/// this is held.
pub struct LookupScope<'a> {
    link_map: &'a LinkMap,
    /// The position of the object that was passed to `dlopen`. The others in the scope are its dependencies.
    root: usize,
    library: Library,
}

impl LoadedObject {
    fn of(object: &Object, ours: &Range<usize>) -> Self {
        Self {
            path: object.path().into(),
            span: object.span(),
            needs: object.needs().map(|name| Library::file_name(name).into()).collect(),
            imports: if object.span() == *ours { Vec::new() } else { Import::all_of(object) },
            withdrawn: OnceLock::new(),
            diverted: OnceLock::new(),
        }
    }

    fn is(&self, object: &Object) -> bool {
        self.span == object.span() && *self.path == *object.path()
    }

    pub fn diverted_to(&self, name: &CStr) -> Option<usize> {
        self.diverted.get()?.iter().find(|(diverted, _)| **diverted == *name).map(|&(_, target)| target)
    }
}

impl LinkMap {
    pub fn now() -> Arc<Self> {
        // This lock is never held across a call to the loader: a library's constructor may come here while it holds the
        // loader's lock.
        static LAST: Mutex<Option<Arc<LinkMap>>> = Mutex::new(None);
        let last = with_lock(&LAST, |last| last.clone()).unwrap_or_default();
        if last.generation == objects::generation() {
            return last;
        }
        let ours = own_addresses();
        let (mut generation, mut known) = (Generation::default(), last.objects.iter());
        let objects = objects::collect(|object| {
            generation = object.generation();
            // After an unload, another file of the same name may lie where the old one did.
            let same = known
                .next()
                .filter(|loaded| generation.unloads == last.generation.unloads && loaded.is(&object));
            Some(same.cloned().unwrap_or_else(|| Arc::new(LoadedObject::of(&object, &ours))))
        });
        let link_map = Arc::new(Self { generation, objects });
        with_lock(&LAST, |last| last.replace(link_map.clone()));
        link_map
    }

    pub fn position(&self, address: usize) -> Option<usize> {
        self.objects.iter().position(|loaded| loaded.span.contains(&address))
    }

    /// The objects that import any MPI function, each with its position.
    pub fn importers(&self) -> impl Iterator<Item = (usize, &LoadedObject)> {
        self.objects
            .iter()
            .map(|loaded| &**loaded)
            .enumerate()
            .filter(|(_, loaded)| !loaded.imports.is_empty())
    }

    /// The lookup scope of the object at `position`, or `None` if it has been unloaded.
    pub fn scope_of(&self, position: usize) -> Option<LookupScope<'_>> {
        // Find the root by walking back through the objects that depend on this one. A library is loaded after the one
        // that needs it.
        let (mut root, mut chain) = (position, vec![Library::file_name(&self.objects[position].path)]);
        for (earlier, loaded) in self.objects[..position].iter().enumerate().rev() {
            if loaded.needs.iter().any(|needed| chain.contains(&&needed[..])) {
                root = earlier;
                chain.push(Library::file_name(&loaded.path));
            }
        }
        // This also waits for any other thread that is still relocating the library.
        let library = Library::hold(&self.objects[root].path)?;
        let is_in_place = objects::generation().unloads == self.generation.unloads
            || !objects::collect(|object| self.objects[position].is(&object).then_some(())).is_empty();
        is_in_place.then_some(LookupScope { link_map: self, root, library })
    }
}

impl LookupScope<'_> {
    /// Whether this is the program's own scope, which is the global one.
    pub fn is_global(&self) -> bool {
        self.root == 0
    }

    /// What the object would have been bound to, had we not been preloaded.
    pub fn definition(&self, name: &CStr) -> Option<usize> {
        let global = after_us(name);
        // A global definition wins only if it was loaded before this scope was bound.
        let is_earlier =
            |address| self.link_map.position(address).is_some_and(|position| position < self.root);
        if self.is_global() || global.is_some_and(is_earlier) {
            return global;
        }
        self.library.symbol(name).filter(|address| !own_addresses().contains(address)).or(global)
    }
}
