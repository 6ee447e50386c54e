//! An object's imports of functions that we may intercept: the relocated slots, in its GOT or data, that hold their addresses.

use std::ffi::CStr;

use object::NativeEndian;
use object::elf::{self, DT_JMPREL, DT_PLTRELSZ, DT_RELA, DT_RELASZ};
use stridepack_host::dynamic::objects::Object;

/// The relocations that store a symbol's whole address.
const ADDRESS_RELOCATIONS: &[elf::RelocationType] = if cfg!(target_arch = "x86_64") {
    &[elf::R_X86_64_64, elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT]
} else if cfg!(target_arch = "aarch64") {
    &[elf::R_AARCH64_ABS64, elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_JUMP_SLOT]
} else {
    &[]
};

/// Whether this CPU's relocations are known.
pub const CAN_BE_LISTED: bool = !ADDRESS_RELOCATIONS.is_empty();

type Relocation = elf::Rela64<NativeEndian>;

pub struct Import<'a> {
    pub name: &'a CStr,
    pub slot: usize,
    /// What the slot holds. Until its first call, a lazily bound import points into its own object.
    pub target: usize,
}

pub fn imports<'a>(object: &'a Object) -> impl Iterator<Item = Import<'a>> {
    let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter().filter_map(|(start, size)| {
        // SAFETY: the dynamic section gives the address and size of a table of `Rela` entries.
        Some(unsafe {
            object.table::<Relocation>(object.dynamic_address(start)?, object.dynamic_value(size)?)
        })
    });
    let holds_address = |relocation: &&Relocation| {
        ADDRESS_RELOCATIONS.contains(&relocation.r_type(NativeEndian, false))
            && relocation.r_addend.get(NativeEndian) == 0
    };
    let symbols = object.symbols();
    tables.flatten().filter(holds_address).filter_map(move |relocation| {
        // SAFETY: the index is a relocation's.
        let (name, _) = unsafe { symbols.get(relocation.r_sym(NativeEndian, false) as usize) }?;
        let slot = object.base().wrapping_add(relocation.r_offset.get(NativeEndian) as usize);
        // SAFETY: the loader has written an address there.
        let read = || unsafe { std::ptr::with_exposed_provenance::<usize>(slot).read_unaligned() };
        // MPI's names start with `MPI` or `PMPI`, and ScaLAPACK's with `p`, `P` or `Cp`.
        matches!(name.to_bytes(), [b'M', b'P', b'I', ..] | [b'P' | b'p', ..] | [b'C', b'p', ..])
            .then(|| Import { name, slot, target: read() })
    })
}
