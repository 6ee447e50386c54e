//! Allocations whose size a caller chooses. They raise `MemoryError`, where Rust's would abort and PyO3's would panic.

use std::fmt::Display;

use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use stridepack::internal::try_to_string;
use stridepack::limits::MAX_LIST_LEN;

use crate::error::Error;

/// Collects `entries`, stopping at the first error.
pub fn try_collect<T>(entries: impl Iterator<Item = PyResult<T>>) -> PyResult<Vec<T>> {
    let mut list = Vec::new();
    for entry in entries {
        // The error has no message, since making one could fail too.
        list.try_reserve(1).map_err(|_| PyMemoryError::new_err(()))?;
        list.push(entry?);
    }
    Ok(list)
}

/// An argument that may be any iterable. It may be lazy, and so endless or larger than memory.
pub struct Iterable<T>(pub Vec<T>);

/// As [`Iterable`], for an argument that must be a sequence other than a string.
pub struct Sequence<T>(pub Vec<T>);

impl<'py, T: FromPyObjectOwned<'py>> FromPyObject<'_, 'py> for Iterable<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut entries = object.try_iter()?;
        let list = try_collect(
            entries.by_ref().take(MAX_LIST_LEN).map(|entry| entry?.extract().map_err(Into::into)),
        )?;
        if list.len() == MAX_LIST_LEN && entries.next().is_some() {
            return Err(Error::new_err(format!(
                "the description has more than {MAX_LIST_LEN} entries in one list, which is the limit; \
                 simplify or split it"
            )));
        }
        Ok(Self(list))
    }
}

impl<'py, T: FromPyObjectOwned<'py>> FromPyObject<'_, 'py> for Sequence<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        // SAFETY: the thread is attached, and the object is alive.
        if object.is_instance_of::<PyString>() || unsafe { ffi::PySequence_Check(object.as_ptr()) } == 0 {
            let name = object.get_type().name()?;
            return Err(PyTypeError::new_err(format!("expected a list or a tuple, not a {name}")));
        }
        Iterable::extract(object).map(|Iterable(list)| Self(list))
    }
}

pub fn new_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |new| {
        new.copy_from_slice(bytes);
        Ok(())
    })
}

pub fn new_string<'py>(py: Python<'py>, value: impl Display) -> PyResult<Bound<'py, PyString>> {
    let text = try_to_string(value).map_err(|_| PyMemoryError::new_err(()))?;
    PyString::from_bytes(py, text.as_bytes())
}
