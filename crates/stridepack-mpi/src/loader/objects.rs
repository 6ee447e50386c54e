//! The loaded program and libraries.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use libc::{Elf64_Phdr, dl_phdr_info};
use object::NativeEndian;
use object::elf::{DT_NEEDED, DT_NULL, DT_STRSZ, DT_STRTAB, Dyn64, DynamicTag};

use super::fork::ForkGuard;

/// How many objects have ever been loaded, and unloaded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Generation {
    loads: u64,
    pub unloads: u64,
}

impl Generation {
    /// Never zero, and grows with each change.
    pub fn number(self) -> u64 {
        self.loads + self.unloads
    }
}

pub struct Object<'a>(&'a dl_phdr_info);

impl Object<'_> {
    /// Empty for the program.
    pub fn path(&self) -> &CStr {
        // SAFETY: the loader's name for an object, where it has one, is a C string.
        if self.0.dlpi_name.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0.dlpi_name) } }
    }

    pub fn generation(&self) -> Generation {
        Generation { loads: self.0.dlpi_adds, unloads: self.0.dlpi_subs }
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

    /// The entries of the dynamic section that have this tag.
    fn dynamic_values(&self, tag: DynamicTag) -> impl Iterator<Item = usize> {
        let (dynamic, _) = self.segments(libc::PT_DYNAMIC).next().unwrap_or_default();
        // SAFETY: the section is a list of tags and values, mapped while the object is listed.
        let entries: &[Dyn64<NativeEndian>] = unsafe { table(dynamic.start, dynamic.len()) };
        entries
            .iter()
            .take_while(|entry| entry.d_tag.get(NativeEndian) != DT_NULL)
            .filter(move |entry| entry.d_tag.get(NativeEndian) == tag)
            .map(|entry| entry.d_val.get(NativeEndian) as usize)
    }

    pub fn dynamic_value(&self, tag: DynamicTag) -> Option<usize> {
        self.dynamic_values(tag).next()
    }

    /// The dynamic string table: the NUL-terminated names of its symbols and of the libraries that it needs.
    pub fn strings(&self) -> &[u8] {
        let (start, size) =
            self.dynamic_address(DT_STRTAB).zip(self.dynamic_value(DT_STRSZ)).unwrap_or_default();
        // SAFETY: the string table is mapped while the object is listed.
        unsafe { table(start, size) }
    }

    pub fn needs(&self) -> impl Iterator<Item = &CStr> {
        self.dynamic_values(DT_NEEDED)
            .filter_map(|at| CStr::from_bytes_until_nul(self.strings().get(at..)?).ok())
    }

    /// The address that a dynamic entry gives. Some loaders have already added the object's base to it, and some have
    /// not.
    pub fn dynamic_address(&self, tag: DynamicTag) -> Option<usize> {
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
    // SAFETY: guaranteed by the caller.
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
    let _guard = ForkGuard::new();
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}

#[inline]
pub fn generation() -> Generation {
    let mut generation = Generation::default();
    each(|object| {
        generation = object.generation();
        ControlFlow::Break(())
    });
    generation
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
    let mut found = 0..0;
    each(|object| {
        let is_it = object.span().contains(&address);
        found = if is_it { object.span() } else { 0..0 };
        if is_it { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

pub fn own_addresses() -> Range<usize> {
    static START: AtomicUsize = AtomicUsize::new(0);
    static END: AtomicUsize = AtomicUsize::new(0);
    if END.load(Acquire) == 0 {
        let span = span_around(own_addresses as *const () as usize);
        START.store(span.start, Relaxed);
        END.store(span.end, Release);
    }
    START.load(Relaxed)..END.load(Relaxed)
}

/// The names, starting with `prefix`, that the object which holds `address` exports or imports.
pub fn symbol_names(address: usize, prefix: &str) -> Vec<String> {
    let names_in = |object: Object| {
        let names =
            object.strings().split(|&byte| byte == 0).filter(|name| name.starts_with(prefix.as_bytes()));
        object
            .span()
            .contains(&address)
            .then(|| names.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
    };
    collect(names_in).pop().unwrap_or_default()
}
