//! Finds which of Open MPI's optional components are in use.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use crate::dynamic::{self, Library, objects};

/// Open MPI's collective components that behave the same whatever each rank's layout is, judging by their source in 4.1
/// and 5.0.
///
/// UCC is listed because it leaves every derived type to other components, and a dense type is derived. HCOLL is not
/// listed: it takes a call only if it can map that rank's own type, so a rank that converts might enter HCOLL while the
/// others do not.
const SAFE_COLLECTIVE_COMPONENTS: [&str; 14] = [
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

/// Whether the PML in use truncates every message that is too long for its receive. `ucx` and `cm` do; `ob1` does not.
pub fn always_truncates() -> bool {
    message_layer().is_some_and(|name| name == c"ucx" || name == c"cm")
}

fn message_layer() -> Option<&'static CStr> {
    let component = dynamic::variable(c"mca_pml_base_selected_component")?;
    // SAFETY: the variable starts with an `mca_base_component_t`, whose name is a C string.
    Some(unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(component + COMPONENT_NAME_OFFSET)) })
}

/// Whether Open MPI uses shared memory within a node. It is assumed to, unless `ob1` carries the messages and has no
/// shared-memory transport.
pub fn shares_memory() -> bool {
    message_layer() != Some(c"ob1") || [c"sm", c"vader", c"smcuda"].iter().any(|name| is_open(c"btl", name))
}

/// The first collective component in use that is not known to be safe.
pub fn unsafe_collective_component() -> Option<String> {
    // Find the library by the framework's symbol: in Open MPI 6 the components are not in the library that has the MPI
    // functions.
    let holder = dynamic::next(c"ompi_coll_base_framework");
    let symbols = holder.map(|library| objects::symbol_names(library, "mca_coll_")).unwrap_or_default();
    let paths = objects::paths();
    let files: Vec<_> = paths.iter().map(|path| String::from_utf8_lossy(Library::file_name(path))).collect();
    let is_in_use =
        |name: &str| CString::new(name).is_ok_and(|name| is_open(c"coll", &name) && !is_outranked(&name));
    first_unsafe(&symbols, &files, is_in_use)
}

/// Finds an unsafe component by its symbol, if it is built into the MPI library, or else by its loaded file. A loaded
/// file is in use, since Open MPI unloads the components that it closes. MPICH has no components, but can be linked
/// with HCOLL.
fn first_unsafe(
    symbols: &[impl AsRef<str>],
    files: &[impl AsRef<str>],
    is_in_use: impl Fn(&str) -> bool,
) -> Option<String> {
    fn component<'a>(name: &'a impl AsRef<str>, suffix: &str) -> Option<&'a str> {
        name.as_ref().strip_prefix("mca_coll_")?.strip_suffix(suffix)
    }
    let built_in = || symbols.iter().filter_map(|symbol| component(symbol, "_component"));
    let loaded = files.iter().filter_map(|file| component(file, ".so"));
    let links_hcoll = files.iter().any(|file| file.as_ref().starts_with("libhcoll."));
    let linked = (links_hcoll && !built_in().any(|name| name == "hcoll")).then_some("hcoll");
    let mut in_use = built_in().filter(|name| is_in_use(name)).chain(loaded).chain(linked);
    in_use.find(|name| !SAFE_COLLECTIVE_COMPONENTS.contains(name)).map(String::from)
}

/// Whether a component is open. Open MPI deregisters a component's variables when it closes it. If we cannot ask, it
/// counts as open.
fn is_open(framework: &CStr, component: &CStr) -> bool {
    type FindGroup = unsafe extern "C" fn(*const c_char, *const c_char, *const c_char) -> c_int;
    let project = if framework == c"btl" { c"opal" } else { c"ompi" };
    // SAFETY: `FindGroup` is the function's signature in Open MPI 4 to 6, and all three arguments are C strings.
    unsafe {
        let find = dynamic::function::<FindGroup>(c"mca_base_var_group_find");
        find.is_none_or(|find| find(project.as_ptr(), framework.as_ptr(), component.as_ptr()) >= 0)
    }
}

/// Whether a component is never chosen, because its priority is below that of `basic`, which has every blocking
/// collective. Open MPI 6 opens `acoll` and `xhc` with such priorities.
fn is_outranked(component: &CStr) -> bool {
    priority(component).zip(priority(c"basic")).is_some_and(|(own, basic)| own < basic)
}

fn priority(component: &CStr) -> Option<c_int> {
    type Find = unsafe extern "C" fn(*const c_char, *const c_char, *const c_char, *const c_char) -> c_int;
    type Read = unsafe extern "C" fn(c_int, &mut *const c_int, *mut c_void, *mut c_void) -> c_int;
    let (mut value, unwanted) = (std::ptr::null(), std::ptr::null_mut());
    // SAFETY: `Find` and `Read` are the functions' signatures in Open MPI 4 to 6. `read` stores the address of the
    // priority, which is an `int`.
    unsafe {
        let (find, read) = (
            dynamic::function::<Find>(c"mca_base_var_find")?,
            dynamic::function::<Read>(c"mca_base_var_get_value")?,
        );
        let index = find(c"ompi".as_ptr(), c"coll".as_ptr(), component.as_ptr(), c"priority".as_ptr());
        (index >= 0 && read(index, &mut value, unwanted, unwanted) == 0).then(|| value.as_ref().copied())?
    }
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
