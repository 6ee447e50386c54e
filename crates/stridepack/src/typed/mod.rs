//! Datatypes from Rust's own types, and safe calls on slices of them.

mod fields;
mod grid;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(feature = "ndarray")]
mod ndarray;
mod records;
mod selection;
mod traits;

pub use self::grid::{Grid, Neighbour, Part};
#[cfg(feature = "mpi")]
pub use self::mpi::{MpiBuffer, MpiBufferMut, MpiSelection};
#[cfg(feature = "ndarray")]
pub use self::ndarray::Strided;
pub use self::records::Records;
pub use self::selection::Selection;
pub use self::traits::{Pack, Unpack};

/// Marks a parameter that cannot be taken for a type with other promises, and that is not owned.
type Invariant<T> = std::marker::PhantomData<fn(T) -> T>;

/// A number too large for an `i64` is refused as an overflow either way.
fn signed(number: usize) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// What the macros expand to. It is no part of the interface.
#[doc(hidden)]
pub mod expansion {
    pub use super::fields::{Field, chosen_fields, field};
    pub use super::traits::record;
}
