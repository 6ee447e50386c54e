//! Tests that reach inside the crate, to force paths that this CPU would not choose.

mod accumulate;
mod conversion;
mod copies;
mod differential;
mod extremes;
mod guarded;
mod permutations;
mod random_types;
mod signatures;
mod type_map;
