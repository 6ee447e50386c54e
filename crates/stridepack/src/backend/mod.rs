//! How a plan runs.
//!
//! A [`Mover`] gives the plan a direction, which makes it a `nest` of loops with two sides, free to be
//! reordered. `kernels` runs a nest with precompiled code, and `jit` replaces that once it is hot.

#[cfg(all(target_arch = "x86_64", unix))]
mod jit;
mod kernels;
mod mover;
mod nest;
pub(crate) mod reference;
mod repeater;
pub(crate) mod tuning;

pub(crate) use self::mover::{Context, Ends, Mover};
pub(crate) use self::nest::Route;
