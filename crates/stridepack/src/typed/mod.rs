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

/// Makes a type invariant in `T` without owning a `T`. Subtyping could otherwise swap in a type with a different `Pack`
/// implementation.
type Invariant<T> = std::marker::PhantomData<fn(T) -> T>;

/// Converts to `i64`, saturating. The constructors then refuse `i64::MAX` as an overflow.
fn signed(number: usize) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// Items that the macros' expansions refer to. They are not part of the public interface.
#[doc(hidden)]
pub mod expansion {
    pub use super::fields::{Field, chosen_fields, field};
    pub use super::traits::record;
}
