//! An object's imports of MPI functions: the relocated slots, in its GOT or data, that hold their addresses.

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

/// One slot that holds the address of an MPI function. The object may define that function itself, and still let the
/// loader choose which definition it calls.
pub struct Import {
    pub name: CString,
    /// The symbol is weak and undefined, so the slot may be null.
    pub is_weak: bool,
    slot: usize,
    /// The slot is in the RELRO segment, which the loader has made read-only.
    is_relro: bool,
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
        let relro = object.segments(libc::PT_GNU_RELRO).next().unwrap_or_default().0;
        let is_data = |slot: usize| {
            let mut segments = object.segments(libc::PT_LOAD);
            segments.any(|(range, flags)| flags & libc::PF_W != 0 && range.contains(&slot))
        };
        let Some(symbols) = object.dynamic_address(DT_SYMTAB) else { return Vec::new() };
        let strings = object.strings();
        let import = |relocation: &Relocation| {
            let index = relocation.r_sym(NativeEndian, false) as usize;
            // SAFETY: the loader has resolved this relocation, so its index lies in the symbol table.
            let symbol = unsafe { &*std::ptr::with_exposed_provenance::<Symbol>(symbols).add(index) };
            let name =
                CStr::from_bytes_until_nul(strings.get(symbol.st_name.get(NativeEndian) as usize..)?).ok()?;
            let slot = object.base().wrapping_add(relocation.r_offset.get(NativeEndian) as usize);
            (is_mpi_name(name) && is_data(slot) && slot.is_multiple_of(align_of::<usize>())).then(|| Self {
                name: name.into(),
                is_weak: symbol.st_shndx.get(NativeEndian) == SHN_UNDEF && symbol.st_bind() == STB_WEAK,
                slot,
                is_relro: (page_of(relro.start)..page_of(relro.end)).contains(&slot),
            })
        };
        let tables =
            [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter().filter_map(|(start, size)| {
                // SAFETY: the dynamic section gives the address and size of a mapped table of `Rela` entries.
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
        // SAFETY: guaranteed by the caller.
        unsafe { self.slot() }.load(Relaxed)
    }

    /// # Safety
    /// The object is loaded, and stays so. `target` is a function of this name, or zero for a weak import.
    pub unsafe fn point_at(&self, target: usize) {
        // One thread must not make a page read-only again while another is writing to it.
        static WRITING: Mutex<()> = Mutex::new(());
        let protect = |access| {
            let page = std::ptr::with_exposed_provenance_mut(page_of(self.slot));
            // SAFETY: the page stays readable, and ends as the loader left it.
            !self.is_relro || unsafe { libc::mprotect(page, page_size(), access) } == 0
        };
        with_lock(&WRITING, |()| {
            if protect(libc::PROT_READ | libc::PROT_WRITE) {
                // SAFETY: guaranteed by the caller.
                unsafe { self.slot() }.store(target, Relaxed);
                protect(libc::PROT_READ);
            }
        });
    }

    /// # Safety
    /// The object is loaded, and stays so.
    unsafe fn slot(&self) -> &AtomicUsize {
        // SAFETY: guaranteed by the caller, and it is an aligned word of the object's data.
        unsafe { AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(self.slot)) }
    }
}
