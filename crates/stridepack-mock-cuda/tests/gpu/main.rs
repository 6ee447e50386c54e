//! The GPU back end, on the mock driver or, with `STRIDEPACK_TEST_GPU=1`, on a real one.

mod assembly;
mod differential;
mod driver;
mod indices;
mod interpreter;
mod numbers;
#[path = "../../../stridepack/src/tests/random_types.rs"]
mod random_types;
mod runtime;
mod shapes;

use stridepack::{Datatype, Distribution, Order, Predefined};
