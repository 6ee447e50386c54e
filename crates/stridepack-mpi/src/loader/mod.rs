//! What the dynamic loader has put in the process, and how it has bound it.
//!
//! Being preloaded puts our MPI functions ahead of every other, for every caller. This layer works out what each
//! caller would have found without us, and gives it that wherever it is not the host.

mod census;
mod fork;
mod imports;
mod library;
mod link;
mod lookups;
mod objects;
mod rebind;
mod symbols;
#[cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod unwinder;

pub use self::library::{Library, after_us};
pub use self::link::{Link, Target};
pub use self::lookups::{Answer, answer_lookup, stands_for};
pub use self::objects::{paths, span_around, symbol_names};
pub use self::rebind::{refresh, refresh_if_due, start};
pub use self::symbols::{function, mpi_library, next, program_addresses, variable};
