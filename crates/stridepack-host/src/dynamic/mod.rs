//! What the dynamic loader has loaded, and where the host's symbols are.

mod exports;
pub mod fork;
mod library;
pub mod objects;
mod symbols;

pub use self::exports::{Export, Symbols};
pub use self::library::{Library, after_us, first};
pub use self::symbols::{MPI_MARKER, function, look_through, mpi_library, next, variable};
