//! Calls on a GPU. `stridepack._gpu` orders them with the work on the arrays' own streams.

use pyo3::prelude::*;
use stridepack::gpu;
use stridepack::internal::Move;

use crate::error::OrRaise;

/// A CUDA stream, given by its handle and the number of its GPU.
#[pyclass(frozen, module = "stridepack._core")]
pub struct CudaStream(gpu::Stream);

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
}

impl CudaStream {
    /// Queues one kernel for all the moves. It releases the GIL, since a first call compiles the kernel.
    pub fn launch(&self, py: Python<'_>, moves: &[Move]) -> PyResult<()> {
        // SAFETY: `stridepack._gpu` orders the launch with other work on the arrays, so they are not used or freed too
        // early. A caller who passes `stream` takes over that duty.
        py.detach(|| unsafe { gpu::launch_moves(self.0, moves) }).or_raise()
    }
}

/// The GPU that holds an address, if one does.
#[pyfunction]
pub fn device_of(address: usize) -> Option<u32> {
    gpu::device_of(std::ptr::without_provenance(address))
}
