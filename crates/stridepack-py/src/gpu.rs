//! Calls on a GPU. `stridepack._gpu` orders them with the work on the arrays' own streams.

use pyo3::prelude::*;
use stridepack::Op;
use stridepack::gpu::{self, Region};

use crate::allocation::{Sequence, try_collect};
use crate::datatype::Type;
use crate::error::OrRaise;
use crate::transfer::{Operation, Transfer};

/// A CUDA stream, given by its handle and the number of its GPU.
#[pyclass(frozen, module = "stridepack._core")]
pub struct CudaStream(pub gpu::Stream);

#[pymethods]
impl CudaStream {
    #[new]
    fn new(handle: usize, device: Option<u32>) -> Self {
        // SAFETY: the handle cannot be checked. As in CuPy and PyTorch, the caller must pass a valid one.
        let stream = unsafe { gpu::Stream::from_raw(std::ptr::with_exposed_provenance_mut(handle)) };
        Self(device.map_or(stream, |device| stream.on_device(device)))
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).or_raise()
    }

    fn wait_for(&self, other: &Self) -> PyResult<()> {
        self.0.wait_for(other.0).or_raise()
    }

    /// Packs or unpacks one item for each `(datatype, source, target)`, all in one launch.
    fn run_batch<'py>(
        &self,
        py: Python<'py>,
        regions: Sequence<(Bound<'py, Type>, Bound<'py, PyAny>, Bound<'py, PyAny>)>,
        unpacks: bool,
    ) -> PyResult<()> {
        let operation = if unpacks { Operation::Unpack(Op::Replace) } else { Operation::Pack };
        // The memories keep their buffers exported until the launch is queued.
        let transfers = try_collect(regions.0.iter().map(|(datatype, source, target)| {
            let transfer = Transfer::new(datatype.get().layout(1, 0), operation);
            Ok((transfer, transfer.source_memory(source)?, transfer.target_memory(target)?))
        }))?;
        let batch = transfers.iter().map(|(transfer, source, target)| {
            let region = transfer.check(source, target)?.gpu_region()?;
            transfer.warn_of_dtypes(py, source, target).map(|()| region)
        });
        launch(py, self.0, &try_collect(batch)?)
    }
}

/// Queues one kernel for all the regions. It releases the GIL, since a first call compiles the kernel.
pub fn launch(py: Python<'_>, stream: gpu::Stream, regions: &[Region]) -> PyResult<()> {
    // SAFETY: `stridepack._gpu` orders the launch with other work on the arrays, so they are not used or freed too
    // early. A caller who passes `stream` takes over that duty.
    py.detach(|| unsafe { stream.run_batch(regions) }).or_raise()
}

/// The GPU that holds an address, if one does.
#[pyfunction]
pub fn device_of(address: usize) -> Option<u32> {
    gpu::device_of(std::ptr::without_provenance(address))
}
