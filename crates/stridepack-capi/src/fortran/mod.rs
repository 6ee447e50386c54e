//! The procedures that the Fortran module, `fortran/stridepack.f90`, binds to. They are not part of the C interface.
//!
//! An array comes as the compiler's descriptor and its rank, and an optional argument that is absent as null.

mod compiler;
mod copied;
mod datatypes;
mod errors;
#[cfg(all(target_os = "linux", target_endian = "little"))]
mod exchange;
mod section;
mod transfers;
