//! Test code that several crates, or several test targets, share.

pub mod imports;
pub mod layers;
mod random_types;
mod seeds;
#[cfg(feature = "layout")]
mod use_fully;

pub use crate::seeds::seeds;
#[cfg(feature = "layout")]
pub use crate::use_fully::use_fully;
