//! The ranks of this node, and memory that they all map.

mod descriptor;
mod memory;
mod placement;

pub use self::memory::{HUGE_PAGE, LARGEST_PAGE, SharedMemory};
pub use self::placement::{count_on_node, guess_ranks};
