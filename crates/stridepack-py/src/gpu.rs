//! Arrays of other libraries, and calls on a GPU. `stridepack._gpu` reads the arrays and orders their streams.

use std::ops::ControlFlow::{self, Break, Continue};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyMemoryView, PyTuple};
use stridepack::Op;
use stridepack::gpu::{self, Region};

use crate::buffer::{Memory, View, as_array};
use crate::datatype::Type;
use crate::error::OrRaise;
use crate::transfer::Items;

/// The memory of an array that has no buffer protocol. Whoever makes it keeps the array alive, and vouches for it.
#[pyclass(frozen, module = "stridepack._core")]
pub struct Borrowed {
    pub address: usize,
    pub item_size: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub is_writable: bool,
}

#[pymethods]
impl Borrowed {
    #[new]
    fn new(address: usize, view: View, is_writable: bool) -> PyResult<Self> {
        let View(item_size, axes) = view;
        let shape = axes.iter().map(|axis| axis.0.try_into()).collect::<Result<_, _>>()?;
        Ok(Self {
            address,
            item_size,
            shape,
            strides: axes.iter().map(|axis| axis.1 as isize).collect(),
            is_writable,
        })
    }
}

impl Borrowed {
    /// In C order or in Fortran's.
    pub fn is_contiguous(&self) -> bool {
        let axes = || self.shape.iter().zip(&self.strides);
        let next = |dense: usize, (&length, &stride): (&usize, &isize)| {
            (length == 1 || stride as usize == dense).then(|| dense.checked_mul(length))?
        };
        self.shape.contains(&0)
            || axes()
                .try_fold(self.item_size, next)
                .or_else(|| axes().rev().try_fold(self.item_size, next))
                .is_some()
    }
}

/// A CUDA stream, by its handle and GPU.
#[pyclass(frozen, module = "stridepack._core")]
pub struct Queue(gpu::Stream);

#[pymethods]
impl Queue {
    #[new]
    fn new(handle: usize, device: Option<u32>) -> Self {
        // SAFETY: like CuPy and PyTorch, we take a stream's handle on trust.
        let stream = unsafe { gpu::Stream::from_raw(std::ptr::with_exposed_provenance_mut(handle)) };
        Self(device.map_or(stream, |device| stream.on_device(device)))
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).or_raise()
    }

    fn wait_for(&self, other: &Self) -> PyResult<()> {
        self.0.wait_for(other.0).or_raise()
    }

    /// Each region is a type, one item of it, and its packed bytes.
    fn run_batch(
        &self,
        py: Python<'_>,
        regions: Vec<(Bound<Type>, Bound<PyAny>, Bound<PyAny>)>,
        unpacks: bool,
    ) -> PyResult<()> {
        let mut held = Vec::new();
        for (_, buffer, packed) in &regions {
            let (buffer, packed) = (Memory::of(buffer, "buffer")?, Memory::of(packed, "packed")?);
            held.push(if unpacks { (buffer.writable()?, packed) } else { (buffer, packed.writable()?) });
        }

        let mut batch: Vec<Region> = Vec::new();
        for ((of, ..), (buffer, packed)) in regions.iter().zip(&held) {
            let items = Items::new(of.get(), buffer, 1, 0, false)?;
            batch.push(items.gpu_region(unpacks.then_some(Op::Replace), packed.bytes()?, None)?);
        }
        run(py, self.0, &batch)
    }
}

/// Other threads run meanwhile, since a first call compiles its kernel.
pub fn run(py: Python<'_>, stream: gpu::Stream, regions: &[Region]) -> PyResult<()> {
    // SAFETY: `stridepack._gpu` keeps the arrays from being used or freed too early, unless the caller has taken that
    // on by naming a stream.
    py.detach(|| unsafe { stream.run_batch(regions) }).or_raise()
}

/// The GPU that holds an address, if one does.
#[pyfunction]
pub fn device_of(address: usize) -> Option<u32> {
    gpu::device_of(std::ptr::without_provenance(address))
}

#[inline]
fn is_foreign(object: &Bound<PyAny>) -> bool {
    let py = object.py();
    let is_plain = as_array(object).is_some()
        || object.is_instance_of::<PyByteArray>()
        || object.is_instance_of::<PyBytes>()
        || object.is_instance_of::<PyMemoryView>();
    let has = |name| object.hasattr(name).unwrap_or(true);
    !is_plain && (has(intern!(py, "__dlpack__")) || has(intern!(py, "__cuda_array_interface__")))
}

/// The GPU stream for a method's call, if any; or its result, where `stridepack._gpu` has made the call again with
/// arrays that we can read. `others` gives its other arguments, should they be needed.
#[inline]
pub fn place<'py>(
    of: &Bound<'py, Type>,
    method: &str,
    arrays: [(&str, Option<&Bound<'py, PyAny>>); 2],
    stream: Option<&Bound<'py, PyAny>>,
    others: impl FnOnce() -> PyResult<Bound<'py, PyTuple>>,
) -> PyResult<ControlFlow<Bound<'py, PyAny>, Option<gpu::Stream>>> {
    match stream {
        None if !arrays.iter().any(|(_, array)| array.is_some_and(is_foreign)) => Ok(Continue(None)),
        Some(stream) if let Ok(queue) = stream.cast::<Queue>() => Ok(Continue(Some(queue.get().0))),
        _ => {
            let py = of.py();
            let (arrays, others) = (
                PyDict::from_sequence(&arrays.into_pyobject(py)?)?,
                PyDict::from_sequence(others()?.as_any())?,
            );
            py.import("stridepack._gpu")?
                .call_method1("call", (of, method, arrays, others, stream))
                .map(Break)
        }
    }
}
