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

pub use self::file::View;
pub use self::identity::Family;
pub use self::instance::{ErrorScope, Host};
pub use self::node::ranks_on_node;
pub use self::peers::Path;
pub use self::status::StatusStorage;
