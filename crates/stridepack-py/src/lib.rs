//! `stridepack._core`: the engine for Python. The package in `python/` adds what is better said in Python.

mod arrays;
mod buffer;
mod constructors;
mod datatype;
mod error;
mod foreign;
mod gpu;
mod region;
mod transfer;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// Runs the `stridepack` command, and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>, home: PathBuf) -> u8 {
    py.detach(|| stridepack_cli::main(words, Some(&home)))
}

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::arrays::{copy_array, to_contiguous};
    #[pymodule_export]
    use super::constructors::{
        contiguous, darray, dup, hindexed, hindexed_block, hvector, indexed, indexed_block, resized, restore,
        strided, structure, subarray, vector, view_of,
    };
    #[pymodule_export]
    use super::datatype::Type;
    #[pymodule_export]
    use super::error::Error;
    #[pymodule_export]
    use super::foreign::ForeignMemory;
    #[pymodule_export]
    use super::gpu::{Queue, device_of};
    #[pymodule_export]
    use super::main;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
