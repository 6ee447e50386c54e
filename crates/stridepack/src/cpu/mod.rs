//! Runs a nest on the CPU.
//!
//! A [`Task`] is a nest with the conditions that it runs under. Each of the `solvers` looks at a task, and declines it
//! or returns a kernel: a typed value that moves the data and can print itself. An [`Executor`] holds that kernel, and
//! its `tuner` later replaces it with generated code, or with a rival that a `trial` found to be faster.

mod executor;
#[cfg(all(target_arch = "x86_64", unix))]
mod jit;
#[cfg(not(all(target_arch = "x86_64", unix)))]
#[path = "no_jit.rs"]
mod jit;
mod kernel;
mod kernels;
mod search;
mod solvers;
mod task;
mod tile_streams;
mod tiles;
mod trial;
mod tuner;

pub(crate) use self::executor::Executor;
pub(crate) use self::kernel::Trips;
pub(crate) use self::kernels::{
    Caster, Elementwise, Lookup, MaskedRow, Rows, current_scaling, first_out_of_range, list_offsets,
    masked_row_function, mirror_function, note_out_of_range, row_function, set_scaling, take_out_of_range,
};
pub(crate) use self::solvers::{reordering, run_interleaving, solve};
pub(crate) use self::task::{Conditions, Task};
