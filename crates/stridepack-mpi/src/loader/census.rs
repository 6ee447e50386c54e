//! The objects that are loaded, in the order of their loading, and which definitions each would find without us.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::fork::with_lock;
use super::imports::Import;
use super::library::{Library, after_us};
use super::objects::{self, Generation, Object, own_addresses};

pub struct Member {
    pub path: CString,
    pub span: Range<usize>,
    /// The file names of the libraries that it needs.
    needs: Vec<Vec<u8>>,
    pub imports: Vec<Import>,
    /// Set once its weak imports have been checked.
    pub withdrawn: OnceLock<()>,
    /// Once it has been rebound: the functions that it calls without coming to us.
    pub diverted: OnceLock<Vec<(CString, usize)>>,
}

#[derive(Default)]
pub struct Census {
    generation: Generation,
    pub members: Vec<Arc<Member>>,
}

/// Where one object's imports are looked for, after the global scope. The object stays loaded while this is held.
pub struct Scope<'a> {
    census: &'a Census,
    /// The object that `dlopen` was asked for, which has all the others of the scope among its needs.
    root: usize,
    library: Library,
}

impl Member {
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

impl Census {
    pub fn now() -> Arc<Self> {
        // Never held across a call to the loader, under whose lock a constructor may come here.
        static LAST: Mutex<Option<Arc<Census>>> = Mutex::new(None);
        let last = with_lock(&LAST, |last| last.clone()).unwrap_or_default();
        if last.generation == objects::generation() {
            return last;
        }
        let ours = own_addresses();
        let (mut generation, mut known) = (Generation::default(), last.members.iter());
        let members = objects::collect(|object| {
            generation = object.generation();
            // After an unload, another file of the same name may lie where the old one did.
            let same = known
                .next()
                .filter(|member| generation.unloads == last.generation.unloads && member.is(&object));
            Some(same.cloned().unwrap_or_else(|| Arc::new(Member::of(&object, &ours))))
        });
        let census = Arc::new(Self { generation, members });
        with_lock(&LAST, |last| last.replace(census.clone()));
        census
    }

    pub fn position(&self, address: usize) -> Option<usize> {
        self.members.iter().position(|member| member.span.contains(&address))
    }

    /// The members that import any MPI function, each with its position.
    pub fn importers(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.members
            .iter()
            .map(|member| &**member)
            .enumerate()
            .filter(|(_, member)| !member.imports.is_empty())
    }

    /// `None` if the member has been unloaded.
    pub fn scope_of(&self, position: usize) -> Option<Scope<'_>> {
        // A library is loaded after the one that needs it.
        let (mut root, mut chain) = (position, vec![Library::file_name(&self.members[position].path)]);
        for (earlier, member) in self.members[..position].iter().enumerate().rev() {
            if member.needs.iter().any(|needed| chain.contains(&&needed[..])) {
                root = earlier;
                chain.push(Library::file_name(&member.path));
            }
        }
        // Holding it also lets another thread finish relocating it.
        let library = Library::hold(&self.members[root].path)?;
        let is_in_place = objects::generation().unloads == self.generation.unloads
            || !objects::collect(|object| self.members[position].is(&object).then_some(())).is_empty();
        is_in_place.then_some(Scope { census: self, root, library })
    }
}

impl Scope<'_> {
    /// Whether it is the program's, which is the global scope itself.
    pub fn is_global(&self) -> bool {
        self.root == 0
    }

    /// What the object would have been bound to, had we not been preloaded.
    pub fn definition(&self, name: &CStr) -> Option<usize> {
        let global = after_us(name);
        // One that was loaded later came too late.
        let is_earlier = |address| self.census.position(address).is_some_and(|position| position < self.root);
        if self.is_global() || global.is_some_and(is_earlier) {
            return global;
        }
        self.library.symbol(name).filter(|address| !own_addresses().contains(address)).or(global)
    }
}
