//! The words in which an object keeps the addresses of MPI functions.

use std::ffi::{CStr, CString};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use object::NativeEndian;
use object::elf::{self, DT_JMPREL, DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_SYMTAB, SHN_UNDEF, STB_WEAK};

use super::fork::with_lock;
use super::objects::{Object, table};

/// The relocations that store a symbol's whole address.
const ADDRESS_RELOCATIONS: &[elf::RelocationType] = if cfg!(target_arch = "x86_64") {
    &[elf::R_X86_64_64, elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT]
} else if cfg!(target_arch = "aarch64") {
    &[elf::R_AARCH64_ABS64, elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_JUMP_SLOT]
} else {
    &[]
};

type Relocation = elf::Rela64<NativeEndian>;
type Symbol = elf::Sym64<NativeEndian>;

/// An object may define the function itself, and still leave it to the loader whose definition it calls.
pub struct Import {
    pub name: CString,
    /// The object does not define it, and can do without it.
    pub is_weak: bool,
    slot: usize,
    /// The loader has made its page read-only.
    is_sealed: bool,
}

pub fn is_mpi_name(name: &CStr) -> bool {
    let name = name.to_bytes();
    name.starts_with(b"MPI_") || name.starts_with(b"PMPI_")
}

fn page_size() -> usize {
    // SAFETY: this only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn page_of(address: usize) -> usize {
    address - address % page_size()
}

impl Import {
    pub fn all_of(object: &Object) -> Vec<Self> {
        let sealed = object.segments(libc::PT_GNU_RELRO).next().unwrap_or_default().0;
        let is_data = |slot: usize| {
            let mut segments = object.segments(libc::PT_LOAD);
            segments.any(|(range, flags)| flags & libc::PF_W != 0 && range.contains(&slot))
        };
        let Some(symbols) = object.dynamic_address(DT_SYMTAB) else { return Vec::new() };
        let strings = object.strings();
        let import = |relocation: &Relocation| {
            let index = relocation.r_sym(NativeEndian, false) as usize;
            // SAFETY: the loader has looked up this symbol.
            let symbol = unsafe { &*std::ptr::with_exposed_provenance::<Symbol>(symbols).add(index) };
            let name =
                CStr::from_bytes_until_nul(strings.get(symbol.st_name.get(NativeEndian) as usize..)?).ok()?;
            let slot = object.base().wrapping_add(relocation.r_offset.get(NativeEndian) as usize);
            (is_mpi_name(name) && is_data(slot) && slot.is_multiple_of(align_of::<usize>())).then(|| Self {
                name: name.into(),
                is_weak: symbol.st_shndx.get(NativeEndian) == SHN_UNDEF && symbol.st_bind() == STB_WEAK,
                slot,
                is_sealed: (page_of(sealed.start)..page_of(sealed.end)).contains(&slot),
            })
        };
        let tables =
            [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter().filter_map(|(start, size)| {
                // SAFETY: the loader has used this table, in this form.
                Some(unsafe {
                    table::<Relocation>(object.dynamic_address(start)?, object.dynamic_value(size)?)
                })
            });
        let addresses = tables.flatten().filter(|each| {
            ADDRESS_RELOCATIONS.contains(&each.r_type(NativeEndian, false))
                && each.r_addend.get(NativeEndian) == 0
        });
        addresses.filter_map(import).collect()
    }

    /// # Safety
    /// The object is loaded, and stays so.
    pub unsafe fn target(&self) -> usize {
        // SAFETY: the caller's duty.
        unsafe { self.slot() }.load(Relaxed)
    }

    /// # Safety
    /// The object is loaded, and stays so. `target` is a function of this name, or zero for a weak import.
    pub unsafe fn point_at(&self, target: usize) {
        // Two threads must not seal a page under each other.
        static WRITING: Mutex<()> = Mutex::new(());
        let protect = |access| {
            let page = std::ptr::with_exposed_provenance_mut(page_of(self.slot));
            // SAFETY: the page stays readable, and ends as the loader left it.
            !self.is_sealed || unsafe { libc::mprotect(page, page_size(), access) } == 0
        };
        with_lock(&WRITING, |()| {
            if protect(libc::PROT_READ | libc::PROT_WRITE) {
                // SAFETY: the caller's duty.
                unsafe { self.slot() }.store(target, Relaxed);
                protect(libc::PROT_READ);
            }
        });
    }

    /// # Safety
    /// The object is loaded, and stays so.
    unsafe fn slot(&self) -> &AtomicUsize {
        // SAFETY: the caller's duty, and it is an aligned word of the object's data.
        unsafe { AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(self.slot)) }
    }
}
