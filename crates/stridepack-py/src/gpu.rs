//! Chooses the CPU or a GPU's stream for a call, and orders the call with the work that is queued on its arrays.

use pyo3::prelude::*;
use smallvec::SmallVec;
use stridepack::gpu::{self, Stream};

use crate::error::OrRaise;
use crate::reader::{Input, NO_STREAM};

type Object<'py> = Bound<'py, PyAny>;

const LEGACY_STREAM: usize = 1;

/// The arrays of a call, as buffers that [`Memory`](crate::buffer::Memory) can read.
pub struct Exposed<'py> {
    pub buffers: SmallVec<[Object<'py>; 3]>,
    /// `None` if the call runs on the CPU.
    pub order: Option<StreamOrder>,
}

pub struct StreamOrder {
    /// The GPU that holds the first array that is on one.
    pub device: Option<u32>,
    stream: usize,
    /// The arrays' own streams, where they differ from the call's.
    others: SmallVec<[usize; 2]>,
    /// The caller chose the stream, and so is responsible for ordering later work after it.
    is_chosen: bool,
    /// Some array's library cannot be made to wait on a stream, so the call must block.
    blocks: bool,
}

fn stream_handle(stream: &Object) -> PyResult<usize> {
    let handle = match stream.cast_exact::<pyo3::types::PyInt>() {
        Ok(_) => stream.extract(),
        Err(_) => stream.py().import("stridepack._gpu")?.call_method1("stream_handle", (stream,))?.extract(),
    };
    handle.map(|handle: usize| handle.max(LEGACY_STREAM))
}

impl<'py> Exposed<'py> {
    /// Each array is paired with whether it is written. The call runs on a GPU if any array is there, or if `stream` is
    /// given.
    pub fn of(py: Python<'py>, arrays: &[(&Input, bool)], stream: Option<&Object<'py>>) -> PyResult<Self> {
        let mut order = StreamOrder {
            device: None,
            stream: stream.map_or(Ok(0), stream_handle)?,
            others: SmallVec::new(),
            is_chosen: stream.is_some(),
            blocks: false,
        };
        let mut buffers: SmallVec<_> = arrays.iter().map(|(input, _)| input.array.bind(py).clone()).collect();
        let mut last_asked = None;
        // First take the libraries that report their current stream, since the others must be told which stream the
        // call uses.
        for is_known in [true, false] {
            for (&(input, is_written), buffer) in arrays.iter().zip(&mut buffers) {
                let Some(reader) = input.reader() else {
                    order.blocks = true;
                    continue;
                };
                if reader.current_stream.is_some() != is_known {
                    continue;
                }
                let memory =
                    input.memory(py, is_written, if is_known { NO_STREAM } else { order.stream as isize })?;
                let (device, producer) = (memory.get().device, memory.get().stream);
                *buffer = memory.into_any();
                order.device = order.device.or(device);
                match (device.zip(reader.current_stream.as_ref()), producer) {
                    (Some((device, ask)), _) if last_asked != Some((device, ask.as_ptr())) => {
                        last_asked = Some((device, ask.as_ptr()));
                        order.add(stream_handle(&ask.bind(py).call1((device,))?)?);
                    }
                    (Some(_), _) => {}
                    (None, Some(producer)) => order.add(producer.max(LEGACY_STREAM)),
                    (None, None) => order.blocks = true,
                }
            }
            order.stream = order.stream.max(LEGACY_STREAM);
        }
        Ok(Self { buffers, order: (order.device.is_some() || order.is_chosen).then_some(order) })
    }
}

impl StreamOrder {
    /// Notes an array's own stream. The first becomes the call's, if that has none.
    fn add(&mut self, own: usize) {
        if self.stream == 0 {
            self.stream = own;
        } else if own != self.stream && !self.others.contains(&own) {
            self.others.push(own);
        }
    }

    /// Has `queue` put its work on the stream, after that of the arrays' own streams. Unless the caller chose the stream,
    /// those then wait for it. This releases the GIL, since a first call compiles its kernel.
    pub fn try_run(
        &self,
        py: Python<'_>,
        queue: impl FnOnce(Stream) -> stridepack::Result<()> + Send,
    ) -> stridepack::Result<()> {
        let on_device = |&handle: &usize| {
            // SAFETY: the handle cannot be checked. As in CuPy and PyTorch, the program must give a valid one.
            let stream = unsafe { Stream::from_raw(std::ptr::with_exposed_provenance_mut(handle)) };
            self.device.map_or(stream, |device| stream.on_device(device))
        };
        py.detach(|| {
            let (stream, others) = (on_device(&self.stream), || self.others.iter().map(on_device));
            others().try_for_each(|other| stream.wait_for(other))?;
            queue(stream)?;
            if self.is_chosen {
                return Ok(());
            }
            others().try_for_each(|other| other.wait_for(stream))?;
            if self.blocks { stream.synchronize() } else { Ok(()) }
        })
    }

    pub fn run(
        &self,
        py: Python<'_>,
        queue: impl FnOnce(Stream) -> stridepack::Result<()> + Send,
    ) -> PyResult<()> {
        self.try_run(py, queue).or_raise()
    }
}

/// The GPU that holds an address, if one does.
#[pyfunction]
pub fn device_of(address: usize) -> Option<u32> {
    gpu::device_of(std::ptr::without_provenance(address))
}
