//! Changes where other objects' imports of MPI functions lead, in two cases.
//!
//! - MPI's Fortran bindings call `PMPI_*`, which a preloaded library does not see. Pointed at our entries, they
//!   hand us calls whose handles and special addresses they have already converted, whatever the compiler. Only
//!   speed depends on this: completions are seen in any case.
//! - A weak import, as mpi4py makes of `MPI_Send_c`, asks whether MPI has a function. Where only we have it, the
//!   answer is put back to no.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use libc::Elf64_Sym;

use super::objects::{self, DT_STRTAB, Library, Object, table};
use super::symbols::{next, own_addresses};
use crate::settings::{Mode, SETTINGS};
use crate::sync::lock;

const FORTRAN_BINDINGS: [&str; 3] = ["libmpi_mpifh", "libmpifort", "libmpichfort"];

// Tags of the dynamic section, and a symbol's binding, from the ELF specification.
const DT_PLTRELSZ: usize = 2;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const STB_WEAK: u8 = 2;

/// The relocations that store a symbol's whole address: absolute, global data and jump slot.
const ADDRESS_RELOCATIONS: &[u32] = if cfg!(target_arch = "x86_64") {
    &[1, 6, 7]
} else if cfg!(target_arch = "aarch64") {
    &[257, 1025, 1026]
} else {
    &[]
};

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: i64,
}

struct Import {
    name: CString,
    /// Where the function's address is kept.
    slot: usize,
}

#[derive(Default)]
struct Importer {
    path: CString,
    base: usize,
    /// The pages that the loader has made read-only.
    sealed: Range<usize>,
    fortran_calls: Vec<Import>,
    weak: Vec<Import>,
}

/// Gives our entry for callers of a `PMPI_` function, if we have one.
type FindEntry = fn(&CStr) -> Option<usize>;

static FIND_ENTRY: OnceLock<FindEntry> = OnceLock::new();

/// Says where the Fortran bindings' calls are to lead, from the next [`rebind`] on.
pub fn redirect_bindings_to(find_entry: FindEntry) {
    FIND_ENTRY.get_or_init(|| find_entry);
}

#[cold]
pub fn rebind() {
    let importers = objects::collect(|object| {
        Some(Importer::of(&object)).filter(|found| !(found.fortran_calls.is_empty() && found.weak.is_empty()))
    });
    for importer in importers {
        // Holding it also lets another thread finish relocating it.
        let Some(_held) = Library::hold(&importer.path) else { continue };
        let in_place = |object: Object| {
            (object.base() == importer.base && *object.path() == *importer.path).then_some(())
        };
        if objects::collect(in_place).is_empty() {
            continue;
        }
        let ours = own_addresses();
        for import in &importer.weak {
            if ours.contains(&import.slot().load(Relaxed)) && next(&import.name).is_none() {
                importer.point(import, 0);
            }
        }
        for import in importer.fortran_calls.iter().filter(|_| SETTINGS.mode != Mode::Off) {
            if let Some(entry) = FIND_ENTRY.get().and_then(|find| find(&import.name))
                && import.slot().load(Relaxed) != entry
                && next(&import.name).is_some()
            {
                importer.point(import, entry);
            }
        }
    }
}

fn page_size() -> usize {
    // SAFETY: this only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Import {
    fn slot(&self) -> &AtomicUsize {
        // SAFETY: it is an aligned word of an object that `rebind` holds.
        unsafe { AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(self.slot)) }
    }
}

impl Importer {
    fn of(object: &Object) -> Self {
        let page = |address: usize| address - address % page_size();
        let sealed = object.segments(libc::PT_GNU_RELRO).next().unwrap_or_default().0;
        let mut importer = Self {
            path: object.path().into(),
            base: object.base(),
            sealed: page(sealed.start)..page(sealed.end),
            ..Self::default()
        };
        let is_binding = Library::is_named(object.path(), &FORTRAN_BINDINGS);
        let is_data = |slot: usize| {
            object
                .segments(libc::PT_LOAD)
                .any(|(range, flags)| flags & libc::PF_W != 0 && range.contains(&slot))
        };
        each_import(object, |name, weak, slot| {
            let list = match name.to_bytes() {
                [b'P', b'M', b'P', b'I', b'_', ..] if is_binding && !weak => &mut importer.fortran_calls,
                [b'P', b'M', b'P', b'I', b'_', ..] | [b'M', b'P', b'I', b'_', ..] if weak => {
                    &mut importer.weak
                }
                _ => return,
            };
            if is_data(slot) && slot.is_multiple_of(align_of::<usize>()) {
                list.push(Import { name: name.into(), slot });
            }
        });
        importer
    }

    fn point(&self, import: &Import, target: usize) {
        // Two threads must not seal a page under each other.
        static WRITING: Mutex<()> = Mutex::new(());
        let _writing = lock(&WRITING);
        let protect = |access| {
            let page = std::ptr::with_exposed_provenance_mut(import.slot - import.slot % page_size());
            // SAFETY: the page stays readable, and ends as the loader left it.
            !self.sealed.contains(&import.slot) || unsafe { libc::mprotect(page, page_size(), access) } == 0
        };
        if protect(libc::PROT_READ | libc::PROT_WRITE) {
            import.slot().store(target, Relaxed);
            protect(libc::PROT_READ);
        }
    }
}

/// Gives the name of each symbol that the object imports, whether it is weak, and where its address goes.
fn each_import(object: &Object, mut visit: impl FnMut(&CStr, bool, usize)) {
    let (value, address) = (|tag| object.dynamic_value(tag), |tag| object.dynamic_address(tag));
    let (Some(symbols), Some(strings)) = (address(DT_SYMTAB), address(DT_STRTAB)) else { return };
    for (start, size) in [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)] {
        let (Some(start), Some(size)) = (address(start), value(size)) else { continue };
        // SAFETY: the loader has used this table, in this form.
        let relocations: &[Relocation] = unsafe { table(start, size) };
        for relocation in
            relocations.iter().filter(|each| ADDRESS_RELOCATIONS.contains(&each.kind) && each.addend == 0)
        {
            // SAFETY: the loader has looked up this symbol, by this name.
            let (symbol, name) = unsafe {
                let symbol =
                    &*std::ptr::with_exposed_provenance::<Elf64_Sym>(symbols).add(relocation.symbol as usize);
                (symbol, std::ptr::with_exposed_provenance(strings + symbol.st_name as usize))
            };
            if symbol.st_shndx == 0 {
                // SAFETY: as above.
                visit(
                    unsafe { CStr::from_ptr(name) },
                    symbol.st_info >> 4 == STB_WEAK,
                    object.base().wrapping_add(relocation.offset),
                );
            }
        }
    }
}
