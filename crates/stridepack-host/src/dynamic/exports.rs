//! Looks a name up in one object's own symbol table. Unlike `dlopen` and `dlsym`, this is harmless while the object is
//! still being loaded.

use std::ffi::CStr;

use object::NativeEndian;
use object::elf::{self, DT_GNU_HASH, DT_HASH, DT_SYMTAB, SHN_UNDEF};

use super::objects::Object;

pub type Symbol = elf::Sym64<NativeEndian>;

/// A symbol that an object defines.
#[derive(Clone, Copy)]
pub struct Export {
    pub address: usize,
    /// The address of the symbol's `st_value` field, which holds `address` as an offset from the object's base.
    pub value_at: usize,
}

/// An object's dynamic symbol table. The dynamic section does not give its length, so indices cannot be checked.
#[derive(Clone, Copy)]
pub struct Symbols<'a> {
    start: Option<usize>,
    names: &'a [u8],
}

impl<'a> Symbols<'a> {
    /// # Safety
    /// The index comes from one of the object's hash tables or relocations.
    pub unsafe fn get(self, index: usize) -> Option<(&'a CStr, &'a Symbol)> {
        // SAFETY: the caller took `index` from this object's hash table or relocations, which index only this table.
        let symbol = unsafe { &*std::ptr::with_exposed_provenance::<Symbol>(self.start?).add(index) };
        let name = self.names.get(symbol.st_name.get(NativeEndian) as usize..)?;
        Some((CStr::from_bytes_until_nul(name).ok()?, symbol))
    }
}

impl Object<'_> {
    pub fn symbols(&self) -> Symbols<'_> {
        Symbols { start: self.dynamic_address(DT_SYMTAB), names: self.strings() }
    }

    pub fn export(&self, name: &CStr) -> Option<Export> {
        let definition = |index: u32| {
            // SAFETY: both searches below take their indices from a hash table.
            let (found, symbol) = unsafe { self.symbols().get(index as usize) }?;
            (found == name && symbol.st_shndx.get(NativeEndian) != SHN_UNDEF).then(|| Export {
                address: self.base().wrapping_add(symbol.st_value.get(NativeEndian) as usize),
                value_at: (&raw const symbol.st_value).expose_provenance(),
            })
        };
        let gnu_table = self.dynamic_address(DT_GNU_HASH);
        let table = gnu_table.or_else(|| self.dynamic_address(DT_HASH))?;
        // SAFETY: each search follows its table's format, as the loader does, and so stays within the table.
        let word = |at: u32| unsafe { self.table::<u32>(table + 4 * at as usize, 4)[0] };
        let buckets = word(0);
        if gnu_table.is_none() {
            // `DT_HASH` holds `nbucket`, `nchain`, the buckets, and for each symbol the index of the next in its chain.
            let first = word(2 + elf::hash(name.to_bytes()).checked_rem(buckets)?);
            let chain = std::iter::successors(Some(first), |&index| Some(word(2 + buckets + index)));
            return chain.take_while(|&index| index != 0).find_map(definition);
        }
        // `DT_GNU_HASH` holds a four-word header, a Bloom filter of 64-bit words, the buckets, and each symbol's hash.
        // The low bit of a hash marks the end of a chain.
        let (hash, unhashed, first_bucket) = (elf::gnu_hash(name.to_bytes()), word(1), 4 + 2 * word(2));
        let hash_of = |index: u32| word(first_bucket + buckets + index - unhashed);
        let first = Some(word(first_bucket + hash.checked_rem(buckets)?)).filter(|&index| index != 0);
        let chain = std::iter::successors(first, |&index| (hash_of(index) & 1 == 0).then_some(index + 1));
        chain.filter(|&index| hash_of(index) | 1 == hash | 1).find_map(definition)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;
    use std::process::Command;

    use crate::dynamic::{Library, objects};

    #[test]
    fn each_kind_of_hash_table_gives_what_the_loader_does() {
        let folder = tempfile::tempdir().unwrap();
        let source: String =
            (0..200).map(|i| format!("int f{i}(void) {{ return puts(\"{i}\"); }}\n")).collect();
        std::fs::write(folder.path().join("a.c"), format!("#include <stdio.h>\n{source}")).unwrap();
        for style in ["gnu", "sysv"] {
            let words = ["-shared", "-fPIC", "a.c", &format!("-Wl,--hash-style={style}"), "-o", style];
            assert!(Command::new("cc").args(words).current_dir(&folder).status().unwrap().success());
            let path = CString::new(folder.path().join(style).to_str().unwrap()).unwrap();
            // SAFETY: the library has no constructor.
            unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
            let library = Library::hold(&path).unwrap();
            let export =
                |name| objects::find(|object| object.export(name).filter(|_| *object.path() == *path));
            let names: Vec<_> = (0..210).map(|i| CString::new(format!("f{i}")).unwrap()).collect();
            for name in &names {
                assert_eq!(export(name).map(|export| export.address), library.symbol(name), "{name:?}");
            }
            assert!(export(c"f0").is_some() && export(c"puts").is_none());
        }
    }
}
