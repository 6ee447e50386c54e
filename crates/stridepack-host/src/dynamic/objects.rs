//! The loaded program and libraries.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};

use libc::{Elf64_Phdr, dl_phdr_info};
use object::NativeEndian;
use object::elf::{DT_NULL, DT_STRSZ, DT_STRTAB, Dyn64, DynamicTag};

use super::fork::ForkGuard;

/// A loaded ELF object. It exists only inside a `dl_iterate_phdr` callback, during which it cannot be unloaded.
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

    /// The address range and `p_flags` of each segment whose `p_type` is `kind`.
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

    /// The entry of the dynamic section that has this tag.
    pub fn dynamic_value(&self, tag: DynamicTag) -> Option<usize> {
        let (dynamic, _) = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the `PT_DYNAMIC` segment lies in this object, and is an array of `Elf64_Dyn`.
        let entries: &[Dyn64<NativeEndian>] = unsafe { self.table(dynamic.start, dynamic.len()) };
        let mut entries = entries.iter().take_while(|entry| entry.d_tag.get(NativeEndian) != DT_NULL);
        let entry = entries.find(|entry| entry.d_tag.get(NativeEndian) == tag)?;
        Some(entry.d_val.get(NativeEndian) as usize)
    }

    /// The dynamic string table: the NUL-terminated names of its symbols and of the libraries that it needs.
    pub fn strings(&self) -> &[u8] {
        let (start, size) =
            self.dynamic_address(DT_STRTAB).zip(self.dynamic_value(DT_STRSZ)).unwrap_or_default();
        // SAFETY: the dynamic section gives the table's place and size.
        unsafe { self.table(start, size) }
    }

    /// The address that a dynamic entry gives. Some loaders have already added the object's base to it, and some have
    /// not.
    pub fn dynamic_address(&self, tag: DynamicTag) -> Option<usize> {
        let at = self.dynamic_value(tag)?;
        Some(if self.span().contains(&at) { at } else { at.wrapping_add(self.base()) })
    }

    /// # Safety
    /// The bytes lie in this object, and hold values of `T`.
    pub unsafe fn table<T>(&self, start: usize, bytes: usize) -> &[T] {
        if bytes == 0 {
            return &[];
        }
        // SAFETY: the caller guarantees that the range lies in this object and holds values of `T`. The object stays
        // mapped while `self` exists.
        unsafe {
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), bytes / size_of::<T>())
        }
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
    let _guard = ForkGuard::new();
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}

/// The first answer that `ask` gives for any object.
pub fn find<T>(mut ask: impl FnMut(Object) -> Option<T>) -> Option<T> {
    let mut answer = None;
    each(|object| {
        answer = ask(object);
        if answer.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    answer
}

/// A number above zero that grows whenever an object is loaded or unloaded.
pub fn generation() -> u64 {
    find(|object| Some(object.0.dlpi_adds + object.0.dlpi_subs)).unwrap_or_default()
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

/// The address range of the object that contains `address`, or an empty range if none does.
pub fn span_around(address: usize) -> Range<usize> {
    find(|object| Some(object.span()).filter(|span| span.contains(&address))).unwrap_or_default()
}

pub fn program_addresses() -> Range<usize> {
    find(|object| Some(object.span())).unwrap_or_default()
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
    find(names_in).unwrap_or_default()
}
