//! The **host**: the MPI library that a program runs on.
//!
//! This crate finds it at run time, establishes its ABI and its [`Quirks`], and calls it by its `PMPI_` names. A handle
//! fits a machine word in every ABI, so one build serves all hosts. It also gives the ranks of a node memory in common.
//!
//! It is internal to stridepack, and promises nothing to other users. In particular, a [`Handle`] is passed to the host
//! as it is, so it must be one that the host or the program gave.
//!
//! The modules are layers. Each imports only those listed after it, which `tests/layers.rs` checks.

#![cfg(all(target_os = "linux", target_endian = "little"))]
#![allow(missing_docs, reason = "the fields that have none are MPI's own constants and functions")]

pub mod node;

mod group;

mod status;

mod datatypes;

mod instance;

mod quirks;

mod open_mpi;

mod abi_detection;

mod identity;

pub mod functions;

#[cfg(test)]
mod probe;

pub mod abi;

pub mod dynamic;

mod arguments;

pub use self::abi_detection::is_wrapped;
pub use self::arguments::{
    Address, Buffer, Code, Handle, Handles, List, Numbers, Outputs, SUCCESS, address_of, ask, check,
};
pub use self::datatypes::ErrorScope;
pub use self::group::Group;
pub use self::identity::Family;
pub use self::instance::Host;
pub use self::quirks::{PartialElements, Quirks};
pub use self::status::{Status, StatusStorage, Statuses};
