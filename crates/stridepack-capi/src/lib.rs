//! The C library. `include/stridepack.h` is generated from these sources, and states the caller's duties.

#![allow(
    non_camel_case_types,
    clippy::missing_safety_doc,
    reason = "the names and the duties are the header's"
)]

mod agreement;
mod arguments;
mod attributes;
mod checked;
mod constructors;
mod convert;
mod cursor;
mod describe;
mod fortran;
mod gpu;
mod handle;
mod query;
mod status;
mod transfer;
