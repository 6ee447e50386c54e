//! Under `--all-ranks`: moves a blocking collective's data through memory that the ranks of a node all map.
//!
//! All ranks must go the same way, although their types differ. So they *vote*, through that same memory: each adds its
//! estimated gain, and says where it has packed its data. A rank may also *abstain*, which takes one store and no
//! waiting, and then every rank calls the host. Nothing of ours travels on the program's communicators.

mod allocator;
mod ballots;
mod collective;
mod communicators;
mod directory;
mod exchange;
mod node;
mod schedule;
mod startup;

pub use self::collective::{NotShared, Turn};
pub use self::communicators::{after_collective, ballot_box, register_child, unregister};
pub use self::startup::{consensus, finish, start, summary};
