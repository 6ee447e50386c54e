//! Tests that reach inside the crate, to force paths that this CPU would not choose.

mod differential;
mod guarded;
mod random_types;
mod type_map;
