//! The C library. `include/stridepack.h` is generated from these sources, and states the safety contract of every
//! function.

#![allow(
    non_camel_case_types,
    clippy::missing_safety_doc,
    reason = "the header sets the names, and states the safety contracts"
)]

mod allocation;
mod arguments;
mod attribute_list;
mod attributes;
mod cast;
mod checked;
mod constant_checks;
mod constructors;
mod convert;
mod cursor;
mod describe;
/// cbindgen:ignore
#[cfg(all(target_os = "linux", target_endian = "little"))]
mod exchange;
mod export;
/// cbindgen:ignore
mod fortran;
mod gpu;
mod handle;
mod indexed;
mod integer_handles;
mod query;
mod references;
mod status;
mod transfer;
mod views;
