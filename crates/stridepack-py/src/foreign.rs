//! Arrays of libraries other than NumPy, which `stridepack._foreign` reads by DLPack or the CUDA array interface.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView};

use crate::buffer::{View, as_array};
use crate::number::Number;

/// Whether the object must be read by DLPack or the CUDA array interface. The common buffer types are ruled out first,
/// as that is faster.
#[inline]
pub fn is_foreign(object: &Bound<PyAny>) -> bool {
    let is_plain = as_array(object).is_some()
        || object.is_instance_of::<PyByteArray>()
        || object.is_instance_of::<PyBytes>()
        || object.is_instance_of::<PyMemoryView>();
    !is_plain && has_array_protocol(object)
}

pub fn has_array_protocol(object: &Bound<PyAny>) -> bool {
    let py = object.py();
    let has = |name| object.hasattr(name).unwrap_or(true);
    has(intern!(py, "__dlpack__")) || has(intern!(py, "__cuda_array_interface__"))
}

/// The memory of an array that has no buffer protocol. Whoever creates this must keep the array alive, and give its
/// true address and layout.
#[pyclass(frozen, module = "stridepack._core")]
pub struct ForeignMemory {
    pub address: usize,
    pub item_size: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub is_writable: bool,
    pub number: Option<Number>,
}

#[pymethods]
impl ForeignMemory {
    /// `element` is NumPy's code for the kind of each, its size, and whether its byte order is this machine's.
    #[new]
    fn new(address: usize, view: View, is_writable: bool, element: (char, usize, bool)) -> PyResult<Self> {
        let View(item_size, axes) = view;
        let shape = axes.iter().map(|axis| axis.0.try_into()).collect::<Result<_, _>>()?;
        Ok(Self {
            address,
            item_size,
            shape,
            strides: axes.iter().map(|axis| axis.1 as isize).collect(),
            is_writable,
            number: Number::of_array(element.0 as u8, element.1, element.2),
        })
    }
}

impl ForeignMemory {
    /// Whether the array is contiguous in C order, and whether it is in Fortran order.
    pub fn contiguity(&self) -> [bool; 2] {
        let axes = || self.shape.iter().zip(&self.strides);
        let next = |dense: usize, (&length, &stride): (&usize, &isize)| {
            (length == 1 || stride as usize == dense).then(|| dense.checked_mul(length))?
        };
        [axes().rev().try_fold(self.item_size, next), axes().try_fold(self.item_size, next)]
            .map(|len| len.is_some() || self.shape.contains(&0))
    }
}
