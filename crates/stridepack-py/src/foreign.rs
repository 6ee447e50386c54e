//! Arrays of libraries other than NumPy, which `stridepack._foreign` reads by DLPack or the CUDA array interface.

use numpy::npyffi::PY_ARRAY_API;
use numpy::npyffi::flags::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView};
use stridepack::internal::Lengths;

use crate::array_layout::ArrayLayout;
use crate::dlpack;
use crate::element::Held;
use crate::error::Error;
use crate::ndarray::as_array;

/// Whether the object must be read by DLPack or the CUDA array interface. The common buffer types are ruled out first,
/// as that is faster.
#[pyfunction]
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

/// The memory of an array that has no buffer protocol. Whoever creates this must give its true address and layout.
#[pyclass(frozen, module = "stridepack._core")]
pub struct ForeignMemory {
    pub address: usize,
    pub held: Held,
    pub shape: Lengths,
    pub strides: Lengths,
    pub is_writable: bool,
    /// The GPU that holds it.
    #[pyo3(get)]
    pub device: Option<u32>,
    /// The stream that may still be writing the array, if the CUDA array interface names one.
    pub stream: Option<usize>,
    /// NumPy's dtype, if its elements are records.
    #[pyo3(get)]
    record: Option<Py<PyArrayDescr>>,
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
    #[pyo3(signature = (owner, address, view, is_writable, element, *, record=None, device=None, stream=None))]
    #[allow(clippy::too_many_arguments, reason = "they are the entries of the CUDA array interface")]
    fn new(
        owner: Py<PyAny>,
        address: usize,
        view: ArrayLayout,
        is_writable: bool,
        element: (char, usize, bool),
        record: Option<Bound<PyArrayDescr>>,
        device: Option<u32>,
        stream: Option<usize>,
    ) -> PyResult<Self> {
        let ArrayLayout(item_size, axes) = view;
        let (shape, strides): (Lengths, _) = axes.into_iter().unzip();
        if shape.iter().any(|&length| length < 0)
            || record.as_ref().is_some_and(|it| it.itemsize() != item_size)
        {
            return Err(Error::new_err("the array's CUDA array interface contradicts itself"));
        }
        let held = record
            .as_ref()
            .map_or(Ok(Held::of_kind(element.0 as u8, item_size, element.2)), Held::of_dtype)?;
        let record = record.map(Bound::unbind);
        Ok(Self {
            address,
            held,
            shape,
            strides,
            is_writable,
            device,
            stream,
            record,
            element,
            lanes: 1,
            _owner: owner,
        })
    }

    /// Reads a DLPack capsule. The array is writable only if `is_mutable` and the capsule is not read-only. An
    /// unversioned capsule has no such flag, so `is_read_only()` is asked, if given. `device` overrides the capsule's.
    #[staticmethod]
    #[pyo3(signature = (capsule, is_mutable, is_read_only=None, device=None))]
    fn from_dlpack(
        capsule: Bound<PyAny>,
        is_mutable: bool,
        is_read_only: Option<&Bound<PyAny>>,
        device: Option<u32>,
    ) -> PyResult<Self> {
        let dlpack::Export {
            address,
            device: [device_kind, number],
            kind,
            lane_size,
            lanes,
            shape,
            strides,
            is_writable,
        } = dlpack::read(&capsule)?;
        let is_writable = match (is_writable, is_read_only) {
            (None, Some(ask)) if is_mutable => !ask.call0()?.is_truthy()?,
            _ => is_mutable && is_writable != Some(false),
        };
        Ok(Self {
            address,
            // An element of several lanes is plain bytes.
            held: Held::of_kind(if lanes == 1 { kind } else { b'V' }, lane_size * lanes, true),
            shape,
            strides,
            is_writable,
            device: device.or(dlpack::gpu_number(device_kind, number)?),
            stream: None,
            record: None,
            element: (kind.into(), lane_size, true),
            lanes,
            _owner: capsule.unbind(),
        })
    }

    /// A NumPy array over the same memory. If that is on a GPU, only the array's layout may be looked at.
    pub fn as_numpy<'py>(
        this: &Bound<'py, Self>,
        dtype: Bound<'py, PyArrayDescr>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, memory) = (this.py(), this.get());
        if dtype.itemsize() != memory.held.element().size() || dtype.has_object() {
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
                memory.strides.as_ptr().cast_mut().cast(),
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
