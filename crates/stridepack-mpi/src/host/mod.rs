//! The MPI that the process runs on: its ABI, and the calls that we make to it for ourselves.

pub mod abi;
mod components;
mod evidence;
mod file;
mod functions;
pub mod gate;
mod identity;
mod instance;
mod node;
mod peers;
#[cfg(test)]
mod probe;
mod status;

pub use self::file::View;
pub use self::identity::Family;
pub use self::instance::{Host, Scope};
pub use self::node::ranks_on_node;
pub use self::peers::Path;
pub use self::status::StatusRoom;
