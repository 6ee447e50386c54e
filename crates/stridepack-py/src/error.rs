//! Converts the engine's errors to Python exceptions.

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    stridepack,
    Error,
    PyValueError,
    "An invalid type or buffer. The call that raised it has written nothing."
);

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
