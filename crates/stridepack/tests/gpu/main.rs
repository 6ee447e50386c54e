//! The GPU back end, on the mock driver or, with `STRIDEPACK_TEST_GPU=1`, on a real one.

mod assembly;
mod differential;
mod driver;
mod indices;
mod interpreter;
mod numbers;
mod runtime;
mod shapes;

mod random_types {
    pub use stridepack_testing::seeds;

    stridepack_testing::define_random_types!(stridepack);
}
