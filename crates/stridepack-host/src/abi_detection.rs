//! Detects the host's ABI from its behaviour, before it is given any handle that it did not create itself.

use std::ffi::CStr;

use crate::abi::{Abi, STANDARD};
use crate::arguments::{Code, Handle, SUCCESS};
use crate::dynamic::{self, objects};
use crate::functions::{AbiInquiry, InfoCalls, PublicInfoCalls};
use crate::identity::Identity;

/// A fill pattern. It survives in the upper half of a word if the host writes a 32-bit handle there.
const UNTOUCHED: usize = 0x5a5a_5a5a_5a5a_5a5a;

type InfoCall = extern "C-unwind" fn(&mut Handle) -> Code;

/// The host's ABI, or the reason why it cannot be trusted. MPI must have been initialised.
pub fn abi_of(Identity { name, family, .. }: &Identity) -> Result<&'static Abi, String> {
    let doubt = |why| format!("the ABI of `{name}` is in doubt: {why}");
    // `MPI_Abi_get_version` gives -1 if the library has its native ABI, not the standard one.
    let mut major = -1;
    let has_version = AbiInquiry::find().is_some_and(|abi| (abi.version)(&mut major, &mut 0) == SUCCESS);
    let claimed = match major {
        1 if has_version => Some(&STANDARD),
        2.. if has_version => None,
        _ => family.own_abi(),
    };
    let abi = claimed.ok_or_else(|| format!("`{name}` is not an MPI that the accelerator knows"))?;

    if let Some(variable) = abi.marker_symbol.filter(|name| dynamic::next(name).is_none()) {
        return Err(doubt(format!(
            "it lacks the variable {} of the {} ABI",
            variable.to_string_lossy(),
            abi.name
        )));
    }
    // The probe below is valid only if all these functions come from one library.
    if let Some(function) = [c"PMPI_Comm_rank", c"PMPI_Info_create", c"PMPI_Info_free"]
        .into_iter()
        .find(|name| is_elsewhere(name))
    {
        return Err(doubt(format!("{} is missing, or is another library's", function.to_string_lossy())));
    }
    let by_pmpi_names = InfoCalls::find().map(|calls| (calls.create, calls.free));
    // The program's handles come from the `MPI_` functions. An ABI translator may replace only those, so they are
    // probed too.
    let by_mpi_names = PublicInfoCalls::find()
        .filter(|_| is_elsewhere(c"MPI_Info_free"))
        .map(|calls| (calls.create, calls.free));
    if by_pmpi_names.into_iter().chain(by_mpi_names).all(|(create, free)| gives_null_of(abi, create, free)) {
        Ok(abi)
    } else {
        Err(doubt(format!("its handles are not those of the {} ABI, as under a translator", abi.name)))
    }
}

/// Whether a function is missing, or lies outside the library that defines `PMPI_Comm_size`. That library is the
/// reference because `PMPI_Comm_size` is the first function to which we pass one of the ABI's constants.
fn is_elsewhere(name: &CStr) -> bool {
    let library = dynamic::next(c"PMPI_Comm_size").map(objects::span_around).unwrap_or_default();
    dynamic::next(name).is_none_or(|address| !library.contains(&address))
}

/// Whether another library wraps the host's datatype functions. That is usually a profiler, but may be an ABI
/// translator.
pub fn is_wrapped() -> bool {
    is_elsewhere(c"MPI_Type_commit")
}

/// Whether freeing an `MPI_Info` leaves the `MPI_INFO_NULL` of `abi`. That shows both the ABI's constants and the width
/// of its handles.
fn gives_null_of(abi: &Abi, create: InfoCall, free: InfoCall) -> bool {
    let mut info = Handle(UNTOUCHED);
    let is_freed = create(&mut info) == SUCCESS && free(&mut info) == SUCCESS;
    is_freed && abi.info_null.handle().is_some_and(|null| info.0 == null.0 | (UNTOUCHED & !abi.handle_mask()))
}
