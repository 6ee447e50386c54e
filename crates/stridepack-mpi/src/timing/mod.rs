//! Settles a close choice by making some of the program's own calls each way, and timing them.

pub mod clock;
mod trial;

pub use self::trial::{Trial, Verdict};
