//! The engine's errors as Python's.

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(stridepack, Error, PyValueError, "A bad type or buffer. Nothing has been written.");

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for stridepack::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            stridepack::Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
            _ => Error::new_err(error.to_string()),
        })
    }
}
