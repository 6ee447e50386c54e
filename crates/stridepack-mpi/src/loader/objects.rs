//! The loaded program and libraries.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::ptr::NonNull;

use libc::{Elf64_Phdr, dl_phdr_info};

// Tags of the dynamic section, from the ELF specification.
pub const DT_STRTAB: usize = 5;
const DT_STRSZ: usize = 10;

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

    /// An entry of the dynamic section.
    pub fn dynamic_value(&self, tag: usize) -> Option<usize> {
        let (dynamic, _) = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the section is a list of tags and values, mapped while the object is listed.
        let entries: &[[usize; 2]] = unsafe { table(dynamic.start, dynamic.len()) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// Some loaders have added the base to the dynamic section's addresses, and some have not.
    pub fn dynamic_address(&self, tag: usize) -> Option<usize> {
        let at = self.dynamic_value(tag)?;
        Some(if self.span().contains(&at) { at } else { at.wrapping_add(self.base()) })
    }
}

/// # Safety
/// The bytes are mapped, and hold values of `T`.
pub unsafe fn table<'a, T>(start: usize, bytes: usize) -> &'a [T] {
    if bytes == 0 {
        return &[];
    }
    // SAFETY: the caller's duty.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), bytes / size_of::<T>()) }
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

/// The names, starting with `prefix`, that the object which holds `address` exports or imports.
pub fn symbol_names(address: usize, prefix: &str) -> Vec<String> {
    let names_in = |object: Object| {
        let start = object.dynamic_address(DT_STRTAB).filter(|_| object.span().contains(&address))?;
        // SAFETY: the string table is mapped while the object is listed.
        let strings: &[u8] = unsafe { table(start, object.dynamic_value(DT_STRSZ)?) };
        let names = strings.split(|&byte| byte == 0).filter(|name| name.starts_with(prefix.as_bytes()));
        Some(names.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
    };
    collect(names_in).pop().unwrap_or_default()
}

pub(super) fn look_up(scope: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the scope is a handle or one of the loader's pseudo-handles, and the name is a C string.
    let address = unsafe { libc::dlsym(scope, name.as_ptr()) }.expose_provenance();
    if address == 0 {
        // SAFETY: this only clears the failure, which is not the program's to find.
        unsafe { libc::dlerror() };
    }
    (address != 0).then_some(address)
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
        look_up(self.0.as_ptr(), name)
    }

    pub fn file_name(path: &CStr) -> &[u8] {
        path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    pub fn is_named(path: &CStr, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| Self::file_name(path).starts_with(prefix.as_bytes()))
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle came from `dlopen`.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}
