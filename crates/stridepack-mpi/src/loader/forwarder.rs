//! Finds the function to which each of our entry points forwards its calls.

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::fork::with_lock;
use super::library::after_us;
use super::link_map::LinkMap;
use super::objects::own_addresses;
use super::rebind::refresh_if_due;
use super::symbols::{host_is_global, mpi_library, next};

#[derive(Clone, Copy)]
pub enum Target {
    /// The host's function, or a profiler's on the way to it.
    Host(usize),
    /// An unrelated function of the same name, such as a serial library's MPI stub. We must not interpret its
    /// arguments.
    Other(usize),
    Missing,
}

/// Resolves and caches the target of one entry point.
pub struct Forwarder {
    pub name: &'static CStr,
    /// The target, if it can never change, or else zero. It cannot change if the host is in the global scope, since
    /// every later library binds to that.
    fixed_target: AtomicUsize,
    cached: Mutex<Option<CachedTarget>>,
}

/// A target that is valid until a library is loaded or unloaded.
#[derive(Clone, Copy)]
struct CachedTarget {
    generation: u64,
    target: Target,
    /// Some object has its own definition of the function, so the target depends on the caller.
    depends_on_caller: bool,
}

impl Forwarder {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, fixed_target: AtomicUsize::new(0), cached: Mutex::new(None) }
    }

    /// The host's function, if every call goes there.
    #[inline(always)]
    pub fn fixed_target(&self) -> Option<usize> {
        Some(self.fixed_target.load(Relaxed)).filter(|&address| address != 0)
    }

    /// The target of the current call.
    #[inline(always)]
    pub fn target(&self) -> Target {
        self.fixed_target().map_or_else(|| self.variable_target(), Target::Host)
    }

    #[inline(never)]
    fn variable_target(&self) -> Target {
        let generation = refresh_if_due();
        let last = with_lock(&self.cached, |cached| *cached);
        let cached =
            last.filter(|last| last.generation == generation).unwrap_or_else(|| self.resolve(generation));
        let is_first = last.is_none_or(|last| last.generation != generation);
        let callers_definition =
            cached.depends_on_caller.then(|| self.callers_definition(is_first, cached.target)).flatten();
        callers_definition.map_or(cached.target, Target::Other)
    }

    #[cold]
    fn resolve(&self, generation: u64) -> CachedTarget {
        let is_global = host_is_global();
        let target = match after_us(self.name) {
            Some(address) if !is_global && mpi_library().is_some() => Target::Other(address),
            _ => next(self.name).map_or(Target::Missing, Target::Host),
        };
        let depends_on_caller =
            LinkMap::now().objects.iter().any(|object| object.diverted_to(self.name).is_some());
        if let Target::Host(address) = target
            && is_global
            && !depends_on_caller
        {
            self.fixed_target.store(address, Relaxed);
        }
        with_lock(&self.cached, |cached| {
            *cached.insert(CachedTarget { generation, target, depends_on_caller })
        })
    }

    /// The calling object's own definition, if it has one. Such a call reaches us only if it began before the object
    /// was rebound, and it may be the very call that prompted the rebinding.
    #[cold]
    fn callers_definition(&self, is_first_since_a_load: bool, usual: Target) -> Option<usize> {
        let link_map = LinkMap::now();
        let caller = caller()
            .and_then(|address| link_map.position(address))
            .map(|position| &link_map.objects[position]);
        match caller.filter(|caller| caller.imports.iter().any(|import| *import.name == *self.name)) {
            Some(caller) => caller.diverted_to(self.name),
            // A tail call leaves no return address in its caller. Assume that the caller is the most recently loaded
            // object that imports the function.
            None if is_first_since_a_load || matches!(usual, Target::Missing) => {
                let latest = link_map.importers().map(|(_, object)| object);
                let latest =
                    latest.filter(|object| object.imports.iter().any(|import| *import.name == *self.name));
                latest.last()?.diverted_to(self.name)
            }
            None => None,
        }
    }
}

/// The nearest return address that is not ours.
#[cfg(target_env = "gnu")]
fn caller() -> Option<usize> {
    let mut frames = [std::ptr::null_mut(); 8];
    // SAFETY: the length given is that of the array.
    let found = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let addresses = frames[..found as usize].iter().map(|frame| frame.addr());
    // A sanitizer's own `backtrace` comes before our frames.
    let is_ours = |address: &usize| own_addresses().contains(address);
    addresses.skip_while(|address| !is_ours(address)).find(|address| !is_ours(address))
}

#[cfg(not(target_env = "gnu"))]
fn caller() -> Option<usize> {
    None
}
