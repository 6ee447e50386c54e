//! Halo exchanges and distributed transposes in one call.
//!
//! Each MPI rank says which part of a global array it *has*, and which it *wants*. A plan works out who sends what, and
//! moves it by the fastest route. `docs/exchange.md` is the manual. With the feature `mpi`, `Exchange` and `Halo` take
//! the communicators of the `mpi` crate and the arrays of `ndarray`.
//!
//! The modules are layers. Each imports only those listed after it, which `tests/layers.rs` checks.

#![cfg(all(target_os = "linux", target_endian = "little"))]

#[cfg(feature = "mpi")]
mod typed;

mod plan;

mod negotiation;

mod link;

mod routes;

mod transport;

mod pieces;

mod arrays;

mod shared;

mod team;

mod geometry;

mod error;

pub use self::error::{Error, ErrorKind, Result};
#[cfg(feature = "mpi")]
pub use self::typed::{Exchange, Halo, Part, SharedVec};

/// What stridepack's other languages and its benchmark use. It is not part of the public interface.
#[doc(hidden)]
pub mod internal {
    pub use stridepack_host::Handle;

    pub use crate::arrays::{Array, Placed};
    pub use crate::geometry::{Axis, Census, Flow};
    pub use crate::plan::Plan;
    pub use crate::shared::SharedBytes;
    pub use crate::team::Communicator;
}
