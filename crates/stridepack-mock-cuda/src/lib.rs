//! A stand-in for CUDA's driver, stricter than the real one.
//!
//! It has two GPUs. Device memory cannot be touched by the CPU. Work waits in its stream until something synchronises,
//! so a missing wait shows. A kernel is interpreted thread by thread, and faults on any doubtful access.

#![allow(
    non_snake_case,
    missing_docs,
    clippy::missing_safety_doc,
    reason = "the functions are those of `cuda.h`"
)]

mod api;
mod interpreter;
mod memory;
mod program;
mod state;
