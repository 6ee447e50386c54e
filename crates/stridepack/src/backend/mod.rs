//! How a plan runs.
//!
//! A [`Program`] gives the plan a direction, which makes it a `nest` of loops with two sides, free to be
//! reordered. `kernels` runs a nest with precompiled code, and `jit` replaces that once it is hot. `ptx` writes
//! a GPU's kernels, straight from the plan.

mod context;
mod descent;
mod direct;
#[cfg(all(target_arch = "x86_64", unix))]
mod jit;
mod kernels;
mod mover;
mod nest;
mod program;
pub(crate) mod ptx;
pub(crate) mod reference;
mod repeater;
mod threads;
mod trial;
pub(crate) mod tuning;

pub(crate) use self::context::Ends;
pub(crate) use self::direct::Direct;
pub(crate) use self::nest::Route;
pub(crate) use self::program::{Job, Program};
