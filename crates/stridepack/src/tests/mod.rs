//! Tests that reach inside the crate, to force paths that this CPU would not choose.

mod accumulate;
mod casts;
mod conversion;
mod copies;
mod differential;
mod extremes;
mod guarded;
mod indexed;
mod permutations;
mod records;
mod scaling;
mod signatures;
mod type_map;
mod views;

mod random_types {
    pub use stridepack_testing::seeds;

    stridepack_testing::define_random_types!(crate);
}
