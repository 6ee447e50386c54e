//! The indices that a method of `Datatype` is given.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use stridepack::Indices;

use crate::arrays::Array;

pub struct IndexList<'a> {
    pub indices: Indices<'a>,
    pub len: usize,
}

impl IndexList<'_> {
    /// Calls `work` with the list. An array of 32- or 64-bit integers is read in place, and anything else converted.
    pub fn with<T>(indices: &Bound<PyAny>, work: impl FnOnce(&IndexList) -> PyResult<T>) -> PyResult<T> {
        let converted = match Array::of(indices).and_then(|array| array.indices()) {
            Some(_) => indices.clone(),
            None => {
                indices.py().import("stridepack._arrays")?.call_method1("required_indices", (indices,))?
            }
        };
        let array = Array::of(&converted);
        let list = array.as_ref().and_then(|array| {
            let indices = array.indices()?.allowing_negative();
            Some(IndexList { indices, len: array.object.len() })
        });
        work(&list.expect("`required_indices` gives such an array"))
    }
}
