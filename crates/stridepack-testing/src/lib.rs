//! Code that the tests or the benchmarks of several crates share.

pub mod imports;
pub mod layers;
mod random_types;
mod seeds;
pub mod timing;
#[cfg(feature = "layout")]
mod use_fully;

pub use crate::seeds::seeds;
#[cfg(feature = "layout")]
pub use crate::use_fully::use_fully;
