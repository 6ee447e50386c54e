//! The MPI that the process runs on: its ABI, and the calls that we make to it for ourselves.

pub mod abi;
mod abi_detection;
mod components;
pub mod fast_path;
mod file;
mod functions;
mod identity;
mod instance;
mod node;
mod peers;
#[cfg(test)]
mod probe;
mod status;

pub use self::abi_detection::is_intercepted_by_another;
pub use self::file::View;
pub use self::functions::{LargeNeighbourCounts, SharingFunctions, do_not_copy};
pub use self::identity::Family;
pub use self::instance::{ErrorScope, Host};
pub use self::node::{ranks_on_node, uses_shared_memory};
pub use self::peers::Path;
pub use self::status::StatusStorage;
