//! A mock of CUDA's driver for tests, stricter than the real one.
//!
//! It has two GPUs, whose memory the CPU cannot access. Work stays queued in its stream until something synchronises,
//! so a missing synchronisation fails the test. A kernel is interpreted thread by thread, and faults on any access that
//! is out of bounds or could race.

#![allow(
    non_snake_case,
    missing_docs,
    clippy::missing_safety_doc,
    reason = "the functions are those of `cuda.h`"
)]

mod api;
mod interpreter;
mod memory;
mod numbers;
mod program;
mod state;
mod traffic;
