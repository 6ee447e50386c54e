//! Establishes the host's ABI from what it does, before it is handed any handle but its own.

use std::ffi::CStr;

use super::abi::{Abi, STANDARD};
use super::functions::{AbiInquiry, InfoCalls, PublicInfoCalls};
use super::identity::Identity;
use crate::arguments::{Code, Handle, SUCCESS};
use crate::loader;

/// Stays in the half of a word that a narrow handle does not fill.
const UNTOUCHED: usize = 0x5a5a_5a5a_5a5a_5a5a;

type InfoCall = extern "C-unwind" fn(&mut Handle) -> Code;

/// The ABI, or why it is in doubt. MPI has started.
pub fn abi_of(Identity { name, family }: &Identity) -> Result<&'static Abi, String> {
    let doubt = |why| format!("the ABI of `{name}` is in doubt: {why}");
    // Under an implementation's own ABI the version is -1.
    let mut major = -1;
    let has_version = AbiInquiry::find().is_some_and(|abi| (abi.version)(&mut major, &mut 0) == SUCCESS);
    let claimed = match major {
        1 if has_version => Some(&STANDARD),
        2.. if has_version => None,
        _ => family.own_abi(),
    };
    let abi = claimed.ok_or_else(|| format!("`{name}` is not an MPI that the accelerator knows"))?;

    if let Some(variable) = abi.telltale.filter(|name| loader::next(name).is_none()) {
        return Err(doubt(format!(
            "it lacks the variable {} of the {} ABI",
            variable.to_string_lossy(),
            abi.name
        )));
    }
    // What the probe shows of one library says nothing of another.
    if let Some(function) = [c"PMPI_Comm_rank", c"PMPI_Info_create", c"PMPI_Info_free"]
        .into_iter()
        .find(|name| is_elsewhere(name))
    {
        return Err(doubt(format!("{} is missing, or is another library's", function.to_string_lossy())));
    }
    let beneath = InfoCalls::find().map(|calls| (calls.create, calls.free));
    // The program's handles are those of the `MPI_` names, which a translator may take alone.
    let above = PublicInfoCalls::find()
        .filter(|_| is_elsewhere(c"MPI_Info_free"))
        .map(|calls| (calls.create, calls.free));
    if beneath.into_iter().chain(above).all(|(create, free)| gives_null_of(abi, create, free)) {
        Ok(abi)
    } else {
        Err(doubt(format!("its handles are not those of the {} ABI, as under a translator", abi.name)))
    }
}

/// Whether a function is missing from the library that would be handed our first handle.
fn is_elsewhere(name: &CStr) -> bool {
    let library = loader::next(c"PMPI_Comm_size").map(loader::span_around).unwrap_or_default();
    loader::next(name).is_none_or(|address| !library.contains(&address))
}

/// Whether another library stands between the program and the host's datatypes. Most such are profilers.
pub fn has_layer() -> bool {
    is_elsewhere(c"MPI_Type_commit")
}

/// Freeing an object leaves the null handle in its place, and that shows both the ABI and a handle's width.
fn gives_null_of(abi: &Abi, create: InfoCall, free: InfoCall) -> bool {
    let mut info = Handle(UNTOUCHED);
    let is_freed = create(&mut info) == SUCCESS && free(&mut info) == SUCCESS;
    is_freed && abi.info_null.handle().is_some_and(|null| info.0 == null.0 | (UNTOUCHED & !abi.handle_mask()))
}
