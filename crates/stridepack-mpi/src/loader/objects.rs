//! The loaded program and libraries.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::ptr::NonNull;

use libc::{Elf64_Phdr, dl_phdr_info};

use super::symbols::next;

pub struct Object<'a>(&'a dl_phdr_info);

impl Object<'_> {
    /// Empty for the program.
    pub fn path(&self) -> &CStr {
        // SAFETY: the loader's name for an object, where it has one, is a C string.
        if self.0.dlpi_name.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0.dlpi_name) } }
    }

    pub fn base(&self) -> usize {
        self.0.dlpi_addr as usize
    }

    /// The addresses of each segment of a kind, with its flags.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        // SAFETY: the loader keeps an object's headers for as long as it is listed.
        let headers: &[Elf64_Phdr] =
            unsafe { std::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.base().wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }

    pub fn span(&self) -> Range<usize> {
        let loaded = self.segments(libc::PT_LOAD).map(|(range, _)| range);
        loaded.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }
}

/// Visits each object, the program first. The loader's lock is held, so `visit` must not load or look up anything.
#[inline]
pub fn each<F: FnMut(Object) -> ControlFlow<()>>(mut visit: F) {
    extern "C" fn step<F: FnMut(Object) -> ControlFlow<()>>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the closure that `each` gave it.
        unsafe { (*visit.cast::<F>())(Object(&*info)).is_break().into() }
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}

/// How many objects have ever been loaded.
#[inline]
pub fn loads() -> u64 {
    let mut loads = 0;
    each(|object| {
        loads = object.0.dlpi_adds;
        ControlFlow::Break(())
    });
    loads
}

pub fn collect<T>(mut describe: impl FnMut(Object) -> Option<T>) -> Vec<T> {
    let mut all = Vec::new();
    each(|object| {
        all.extend(describe(object));
        ControlFlow::Continue(())
    });
    all
}

pub fn paths() -> Vec<CString> {
    collect(|object| Some(object.path().into()))
}

/// The addresses of the object that holds `address`.
pub fn span_around(address: usize) -> Range<usize> {
    collect(|object| Some(object.span()).filter(|span| span.contains(&address))).pop().unwrap_or_default()
}

/// The addresses of the program and of the MPI library. No derived type lies in either.
pub fn static_data() -> [Range<usize>; 2] {
    let program = collect(|object| Some(object.span())).into_iter().next().unwrap_or_default();
    [program, next(c"PMPI_Type_size_x").map(span_around).unwrap_or_default()]
}

/// An object that was already loaded, held so that it stays.
pub struct Library(NonNull<c_void>);

// SAFETY: any thread may use the loader's handles.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads nothing, but waits for a load that is under way.
    pub fn hold(path: &CStr) -> Option<Self> {
        let path = if path.is_empty() { std::ptr::null() } else { path.as_ptr() };
        // SAFETY: the path is a C string or null, and no new code is loaded.
        NonNull::new(unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) }).map(Self)
    }

    /// A symbol of the object or of one that it needs.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        super::symbols::look_up(self.0.as_ptr(), name)
    }

    pub fn is_named(path: &CStr, prefixes: &[&str]) -> bool {
        let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        prefixes.iter().any(|prefix| file.starts_with(prefix.as_bytes()))
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle came from `dlopen`.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}
