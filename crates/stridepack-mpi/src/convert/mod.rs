//! The conversion of each kind of call.
//!
//! These functions are `unsafe` for one reason: their arguments are those of an MPI call, and must be as MPI requires.

pub mod collective;
pub mod counting;
mod eligibility;
pub mod envelope;
pub mod file;
pub mod message;
pub mod packing;
pub mod probe;
mod shared_send;
pub mod watching;
