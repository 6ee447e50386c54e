//! Which of an MPI's optional components are at work, where that changes what is safe.

use std::ffi::{CStr, CString, c_char, c_int};

use super::identity::Family;
use crate::loader::{self, Library};

/// Open MPI's collective components in which no rank's layout steers what another rank must do, by their source in
/// 4.1 and 5.0. UCC is here because it leaves every derived type to the others, and a twin is derived. HCOLL is not:
/// it takes a call only if it can map that rank's own type, so a twin may send one rank its way and the rest another.
const SAFE_FOR_TWINS: [&str; 14] = [
    "accelerator",
    "adapt",
    "basic",
    "cuda",
    "ftagree",
    "han",
    "inter",
    "libnbc",
    "monitoring",
    "self",
    "sm",
    "sync",
    "tuned",
    "ucc",
];

/// Where `mca_component_name` lies in Open MPI's `mca_base_component_t`.
const COMPONENT_NAME_OFFSET: usize = 84;

/// Open MPI's `ob1` fetches all that was sent if the receive is contiguous. Its other message layers truncate. An MPI
/// that we do not know may be Open MPI under the standard ABI.
pub fn overruns_receives(family: Family) -> bool {
    let message_layer = || {
        let component = loader::variable(c"mca_pml_base_selected_component")?;
        // SAFETY: the variable starts with an `mca_base_component_t`, whose name is a C string.
        Some(unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(component + COMPONENT_NAME_OFFSET)) })
    };
    match family {
        Family::Mpich => false,
        Family::OpenMpi => !message_layer().is_some_and(|name| name == c"ucx" || name == c"cm"),
        Family::Other => true,
    }
}

/// The first collective component in use that is not known to be safe.
pub fn unsafe_for_twins() -> Option<String> {
    let symbols = loader::mpi_library().map(|mpi| loader::symbol_names(mpi, "mca_coll_")).unwrap_or_default();
    let paths = loader::paths();
    let files: Vec<_> = paths.iter().map(|path| String::from_utf8_lossy(Library::file_name(path))).collect();
    first_unsafe(&symbols, &files, is_open)
}

/// A component is either built into the MPI library, which then has its symbol, or is a file that is unloaded when it
/// is closed. MPICH has no components, but can be linked with HCOLL.
fn first_unsafe(
    symbols: &[impl AsRef<str>],
    files: &[impl AsRef<str>],
    is_open: impl Fn(&str) -> bool,
) -> Option<String> {
    fn component<'a>(name: &'a impl AsRef<str>, suffix: &str) -> Option<&'a str> {
        name.as_ref().strip_prefix("mca_coll_")?.strip_suffix(suffix)
    }
    let built_in = || symbols.iter().filter_map(|symbol| component(symbol, "_component"));
    let loaded = files.iter().filter_map(|file| component(file, ".so"));
    let links_hcoll = files.iter().any(|file| file.as_ref().starts_with("libhcoll."));
    let linked = (links_hcoll && !built_in().any(|name| name == "hcoll")).then_some("hcoll");
    let mut in_use = built_in().filter(|name| is_open(name)).chain(loaded).chain(linked);
    in_use.find(|name| !SAFE_FOR_TWINS.contains(name)).map(String::from)
}

/// Open MPI withdraws a component's variables when it closes it. In doubt, it is open.
fn is_open(component: &str) -> bool {
    type FindGroup = unsafe extern "C" fn(*const c_char, *const c_char, *const c_char) -> c_int;
    // SAFETY: this is its signature in Open MPI 4 and 5.
    let find = unsafe { loader::function::<FindGroup>(c"mca_base_var_group_find") };
    let (Some(find), Ok(name)) = (find, CString::new(component)) else { return true };
    // SAFETY: the three are C strings.
    unsafe { find(c"ompi".as_ptr(), c"coll".as_ptr(), name.as_ptr()) >= 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unknown_component_that_is_in_use_is_unsafe() {
        let found = |symbols: &[&str], files: &[&str], open| first_unsafe(symbols, files, |_| open);
        let (tuned, hcoll) = ("mca_coll_tuned_component", "mca_coll_hcoll_component");
        assert_eq!(
            found(&[tuned, "mca_coll_base_comm_select"], &["mca_coll_han.so", "libc.so.6"], true),
            None
        );
        assert_eq!(found(&[tuned, hcoll], &["libhcoll.so.1"], false), None);
        assert_eq!(found(&[tuned, hcoll], &["libhcoll.so.1"], true).unwrap(), "hcoll");
        assert_eq!(found(&[], &["libhcoll.so.1"], false).unwrap(), "hcoll");
        assert_eq!(found(&[tuned], &["mca_coll_fca.so"], false).unwrap(), "fca");
        assert_eq!(found(&["mca_coll_xhc_component"], &[], true).unwrap(), "xhc");
    }
}
