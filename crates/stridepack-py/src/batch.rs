//! Packs or unpacks several buffers in one call.

use pyo3::prelude::*;
use stridepack::Op;
use stridepack::gpu::Region;

use crate::allocation::try_collect;
use crate::datatype::Type;
use crate::gil::release_gil_if_large;
use crate::gpu::Exposed;
use crate::reader::Input;
use crate::transfer::{Operation, Transfer};

type Object<'py> = Bound<'py, PyAny>;

/// Several regions, each `(datatype, buffer, packed)`, to pack or unpack together any number of times. On a GPU each call
/// is one kernel launch. No region may write a byte that another reads or writes.
///
/// The batch keeps the arrays alive, and reads the layout of a CuPy or PyTorch array only once.
#[pyclass(frozen, module = "stridepack")]
pub struct Batch(Vec<(Py<Type>, [Input; 2])>);

#[pymethods]
impl Batch {
    #[new]
    fn new(regions: &Object) -> PyResult<Self> {
        let region = |region: PyResult<Object>| {
            let [datatype, buffer, packed]: [Object; 3] = region?.extract()?;
            Ok((datatype.cast_into()?.unbind(), [Input::kept(&buffer)?, Input::kept(&packed)?]))
        };
        try_collect(regions.try_iter()?.map(region)).map(Self)
    }

    /// Packs one item from each `buffer` into its `packed`.
    #[pyo3(signature = (*, stream=None))]
    fn pack<'py>(&self, py: Python<'py>, stream: Option<&Object<'py>>) -> PyResult<()> {
        self.run(py, Operation::Pack, stream)
    }

    /// Unpacks one item from each `packed` into its `buffer`.
    #[pyo3(signature = (*, stream=None))]
    fn unpack<'py>(&self, py: Python<'py>, stream: Option<&Object<'py>>) -> PyResult<()> {
        self.run(py, Operation::Unpack(Op::Replace), stream)
    }
}

impl Batch {
    /// Moves nothing until every region has been checked.
    fn run<'py>(&self, py: Python<'py>, operation: Operation, stream: Option<&Object<'py>>) -> PyResult<()> {
        let read = usize::from(matches!(operation, Operation::Unpack(_)));
        let sides = self.0.iter().flat_map(|(_, inputs)| [(&inputs[read], false), (&inputs[1 - read], true)]);
        let Exposed { buffers, order } = Exposed::of(py, &try_collect(sides.map(Ok))?, stream)?;
        // The memories keep their buffers exported until the moves have run, or have been queued.
        let transfers = try_collect(self.0.iter().zip(buffers.chunks(2)).map(|((datatype, _), sides)| {
            let transfer = Transfer::new(datatype.get().items(Some(1), 0), operation);
            Ok((transfer, transfer.source_memory(&sides[0])?, transfer.target_memory(&sides[1])?))
        }))?;
        let moves = transfers.iter().map(|(transfer, source, target)| transfer.as_move(source, target, None));
        if let Some(order) = order {
            let regions = try_collect(moves.map(|job| job.map(Region::from)))?;
            // SAFETY: `transfers` keeps every buffer alive, and `target_memory` checked that the targets are writable.
            // The rest is as in `Transfer::run_on_buffers`.
            return order.run(py, |stream| unsafe { stream.run_batch(&regions) });
        }
        let moves = try_collect(moves)?;
        let bytes = self
            .0
            .iter()
            .fold(0, |bytes: usize, (it, _)| bytes.saturating_add(it.get().datatype.size() as usize));
        // SAFETY: `transfers` keeps every buffer alive, and `target_memory` checked that the targets are writable. The
        // rest is as in `Transfer::run_on_buffers`.
        release_gil_if_large(py, bytes, || unsafe {
            moves.iter().try_for_each(|job| job.check().map(drop))?;
            moves.iter().try_for_each(|job| job.run().map(drop))
        })
    }
}
