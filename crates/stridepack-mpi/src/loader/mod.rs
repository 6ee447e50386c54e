//! What the dynamic loader has put in the process, and how it has bound it.

mod imports;
mod objects;
mod refresh;
mod symbols;

pub use self::imports::redirect_bindings_to;
pub use self::objects::{Library, paths, symbol_names};
pub use self::refresh::refresh;
pub use self::symbols::{function, mpi_library, next, static_data, variable};
