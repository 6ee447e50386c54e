//! Where a call to one of our entries goes on to.

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::census::Census;
use super::fork::with_lock;
use super::library::after_us;
use super::objects::own_addresses;
use super::rebind::refresh_if_due;
use super::symbols::{host_is_global, mpi_library, next};

#[derive(Clone, Copy)]
pub enum Target {
    /// The host's function, or a profiler's on the way to it.
    Host(usize),
    /// A function of the same name that has nothing to do with the host. Its arguments mean nothing to us.
    Other(usize),
    Missing,
}

pub struct Link {
    pub name: &'static CStr,
    /// Set where no library that is loaded later can have another target: the host is in the global scope.
    settled: AtomicUsize,
    recent: Mutex<Option<Recent>>,
}

/// What holds until a library is loaded or unloaded.
#[derive(Clone, Copy)]
struct Recent {
    generation: u64,
    target: Target,
    /// Some object has another target.
    is_contested: bool,
}

impl Link {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, settled: AtomicUsize::new(0), recent: Mutex::new(None) }
    }

    /// The host's function, if every call goes there.
    #[inline(always)]
    pub fn settled(&self) -> Option<usize> {
        Some(self.settled.load(Relaxed)).filter(|&address| address != 0)
    }

    /// For the call under way.
    #[inline(always)]
    pub fn target(&self) -> Target {
        self.settled().map_or_else(|| self.unsettled_target(), Target::Host)
    }

    #[inline(never)]
    fn unsettled_target(&self) -> Target {
        let generation = refresh_if_due();
        let last = with_lock(&self.recent, |recent| *recent);
        let recent =
            last.filter(|last| last.generation == generation).unwrap_or_else(|| self.resolve(generation));
        let is_first = last.is_none_or(|last| last.generation != generation);
        let callers_own = recent.is_contested.then(|| self.callers_own(is_first, recent.target)).flatten();
        callers_own.map_or(recent.target, Target::Other)
    }

    #[cold]
    fn resolve(&self, generation: u64) -> Recent {
        let is_global = host_is_global();
        let target = match after_us(self.name) {
            Some(address) if !is_global && mpi_library().is_some() => Target::Other(address),
            _ => next(self.name).map_or(Target::Missing, Target::Host),
        };
        let is_contested = Census::now().members.iter().any(|member| member.diverted_to(self.name).is_some());
        if let Target::Host(address) = target
            && is_global
            && !is_contested
        {
            self.settled.store(address, Relaxed);
        }
        with_lock(&self.recent, |recent| *recent.insert(Recent { generation, target, is_contested }))
    }

    /// The caller's target, if it is an object that has been diverted. This very call may be the one that showed it.
    #[cold]
    fn callers_own(&self, is_first_since_a_load: bool, usual: Target) -> Option<usize> {
        let census = Census::now();
        let caller =
            caller().and_then(|address| census.position(address)).map(|position| &census.members[position]);
        match caller.filter(|caller| caller.imports.iter().any(|import| *import.name == *self.name)) {
            Some(caller) => caller.diverted_to(self.name),
            // A function that ends in its call leaves no trace on the stack. Most likely it is the latest to come.
            None if is_first_since_a_load || matches!(usual, Target::Missing) => {
                let latest = census.importers().map(|(_, member)| member);
                let latest =
                    latest.filter(|member| member.imports.iter().any(|import| *import.name == *self.name));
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
    // SAFETY: there is room for so many.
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
