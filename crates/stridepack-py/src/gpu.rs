//! Calls on a GPU. `stridepack._gpu` orders them with the work on the arrays' own streams.

use std::ops::ControlFlow::{self, Break, Continue};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use stridepack::Op;
use stridepack::gpu::{self, Region};

use crate::buffer::Memory;
use crate::datatype::Type;
use crate::error::OrRaise;
use crate::foreign::is_foreign;
use crate::transfer::Items;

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
