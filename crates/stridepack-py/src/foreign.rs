//! Arrays of libraries other than NumPy, which `stridepack._foreign` reads by DLPack or the CUDA array interface.

use numpy::npyffi::PY_ARRAY_API;
use numpy::npyffi::flags::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray};
use once_cell::race::OnceBox;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView};

use crate::buffer::{ArrayLayout, as_array};
use crate::dlpack;
use crate::error::Error;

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

/// The memory of an array on the host, or `None` for one on a GPU. `stridepack._foreign` finds it.
pub fn on_host<'py>(array: &Bound<'py, PyAny>, is_written: bool) -> PyResult<Option<Bound<'py, PyAny>>> {
    static FUNCTION: OnceBox<Py<PyAny>> = OnceBox::new();
    if !is_foreign(array) {
        return Ok(Some(array.clone()));
    }
    let find =
        || array.py().import("stridepack._foreign")?.getattr("on_host").map(|it| Box::new(it.unbind()));
    let memory = FUNCTION.get_or_try_init(find)?.bind(array.py()).call1((array, is_written))?;
    Ok(Some(memory).filter(|memory| !memory.is_none()))
}

/// The memory of an array that has no buffer protocol. Whoever creates this must give its true address and layout.
#[pyclass(frozen, module = "stridepack._core")]
pub struct ForeignMemory {
    pub address: usize,
    pub item_size: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub is_writable: bool,
    /// NumPy's code for the kind of each number, its size, and whether its byte order is this machine's.
    #[pyo3(get)]
    pub element: (char, usize, bool),
    /// How many such numbers make one element.
    #[pyo3(get)]
    lanes: usize,
    /// Keeps the memory alive.
    _owner: Py<PyAny>,
}

#[pymethods]
impl ForeignMemory {
    #[new]
    fn new(
        owner: Py<PyAny>,
        address: usize,
        view: ArrayLayout,
        is_writable: bool,
        element: (char, usize, bool),
    ) -> PyResult<Self> {
        let ArrayLayout(item_size, axes) = view;
        let shape = axes.iter().map(|axis| axis.0.try_into()).collect::<Result<_, _>>()?;
        let strides = axes.iter().map(|axis| axis.1 as isize).collect();
        Ok(Self { address, item_size, shape, strides, is_writable, element, lanes: 1, _owner: owner })
    }

    /// The array may be written only if it `is_mutable`. If the capsule is too old to say whether it is read-only, then
    /// `is_read_only()` is asked, where it is given.
    #[staticmethod]
    #[pyo3(signature = (capsule, is_mutable, is_read_only=None))]
    fn from_dlpack(
        capsule: Bound<PyAny>,
        is_mutable: bool,
        is_read_only: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let dlpack::Export { address, kind, lane_size, lanes, shape, strides, is_writable } =
            dlpack::read(&capsule)?;
        let is_writable = match (is_writable, is_read_only) {
            (None, Some(ask)) if is_mutable => !ask.call0()?.is_truthy()?,
            _ => is_mutable && is_writable != Some(false),
        };
        let (item_size, element) = (lane_size * lanes, (kind.into(), lane_size, true));
        Ok(Self { address, item_size, shape, strides, is_writable, element, lanes, _owner: capsule.unbind() })
    }

    /// A NumPy array over the same memory, which must be on the host.
    fn as_numpy<'py>(
        this: &Bound<'py, Self>,
        dtype: Bound<'py, PyArrayDescr>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, memory) = (this.py(), this.get());
        if dtype.itemsize() != memory.item_size || dtype.has_object() {
            return Err(Error::new_err(format!(
                "the array's elements are not {dtype}; view it as another dtype"
            )));
        }
        // A null address, as an empty array may have, would ask NumPy to allocate.
        let data = std::ptr::with_exposed_provenance_mut(memory.address.max(1));
        // SAFETY: the layout is the memory's own. NumPy takes over the references to the dtype and to the base, which
        // keeps the memory alive.
        unsafe {
            let new = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                py.get_type::<PyUntypedArray>().as_type_ptr(),
                dtype.into_dtype_ptr(),
                memory.shape.len() as _,
                memory.shape.as_ptr().cast_mut().cast(),
                memory.strides.as_ptr().cast_mut(),
                data,
                if memory.is_writable { NPY_ARRAY_WRITEABLE } else { 0 },
                std::ptr::null_mut(),
            );
            let array = Bound::from_owned_ptr_or_err(py, new)?;
            match PY_ARRAY_API.PyArray_SetBaseObject(py, new.cast(), this.clone().into_ptr()) {
                0 => Ok(array),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }
}
