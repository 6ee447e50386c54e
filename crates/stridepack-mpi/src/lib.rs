//! The MPI accelerator: a preloaded library that packs a program's derived datatypes for its MPI.
//!
//! It exports MPI's C functions and no interface of its own. A call that gains nothing, or that is not fully
//! understood, goes on unchanged, so that every error is the host's own. No lock is held across a call that can
//! reach an error handler, since a handler may call MPI.

#![cfg(all(target_os = "linux", target_endian = "little"))]

mod arguments;
mod calls;
mod choice;
mod collective;
mod device;
mod gpu;
mod host;
mod items;
mod loader;
mod message;
mod packing;
mod report;
mod requests;
mod settings;
mod stage;
mod types;
mod verify;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends the process, so no lock is ever left poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
