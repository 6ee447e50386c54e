//! The MPI accelerator: a preloaded library that packs a program's derived datatypes for its MPI, called the host.
//!
//! It exports MPI's C functions, and one switch for a check. A call that gains nothing, or that is not fully
//! understood, goes on unchanged, so that every error is the host's own. No lock is held across a call that can
//! reach an error handler, since a handler may call MPI. A handler may also throw, so state is restored by `Drop`.
//!
//! The modules are layers. Each imports only those listed after it, which `tests/layers.rs` checks.

#![cfg(all(target_os = "linux", target_endian = "little"))]

mod calls;

mod convert;

mod requests;

mod cost;

mod buffers;

mod types;

mod profile;

mod host;

mod loader;

mod settings;

mod arguments;

mod sync;
