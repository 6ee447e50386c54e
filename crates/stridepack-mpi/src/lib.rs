//! The MPI accelerator: a preloaded library that packs a program's derived datatypes on behalf of its MPI library.
//!
//! These terms are used throughout:
//!
//! - The **host** is the MPI library that the program runs on, and the **engine** is the `stridepack` crate.
//! - To **convert** a call is to have the engine pack or unpack its data. To **pass it through** is to hand it to the
//!   host unchanged.
//! - To **stage** a buffer is to have the host move a contiguous **staging buffer** in place of the scattered data.
//! - To **share** a collective is to move its data through memory that the node's ranks all map, without the host.
//! - To **serve** a call of ScaLAPACK's is to run a planned exchange in its place.
//! - A **layout** is a datatype that has been read from the host. Handles with the same description share one.
//! - A layout's **dense type** is a host datatype with the same type signature and no gaps. It describes a staging
//!   buffer to a collective or a file call.
//! - A **run** is a contiguous range of bytes in a type map.
//!
//! A call that would gain nothing, or that is not fully understood, is passed through, so that its errors come from the
//! host itself. No lock is held across a call that can reach an error handler, since a handler may call MPI. A handler
//! may also throw a C++ exception, so state is restored by `Drop`.
//!
//! The modules are layers. Each imports only those listed after it, which `tests/layers.rs` checks.

#![cfg(all(target_os = "linux", target_endian = "little"))]

mod calls;

mod scalapack;

mod staged;

mod shared;

mod described;

mod cost;

mod buffers;

mod types;

mod profile;

mod timing;

mod state;

mod loader;

mod settings;

mod sync;
