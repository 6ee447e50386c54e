//! Inspects the objects that the dynamic loader has loaded, and adjusts how it has bound them.
//!
//! Preloading puts our MPI functions ahead of all others, for every caller. This layer works out what each caller would
//! have been bound to without us. Wherever that is not the host, it restores that binding.

mod fork;
mod forwarder;
mod imports;
mod library;
mod link_map;
mod lookups;
mod objects;
mod rebind;
mod symbols;
#[cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod unwinder;

pub use self::forwarder::{Forwarder, Target};
pub use self::library::{Library, after_us};
pub use self::lookups::{Answer, answer_lookup, forwarding_target};
pub use self::objects::{paths, span_around, symbol_names};
pub use self::rebind::{refresh, refresh_if_due, start};
pub use self::symbols::{comes_to_us_first, function, mpi_library, next, program_addresses, variable};
