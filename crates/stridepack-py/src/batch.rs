//! Packs or unpacks several buffers in one call.

use pyo3::prelude::*;
use stridepack::Op;

use crate::allocation::{Sequence, try_collect};
use crate::datatype::Type;
use crate::gpu::CudaStream;
use crate::transfer::{Operation, Transfer, release_gil_if_large};

/// Moves one item for each `(datatype, source, target)`, once all have been checked. On a GPU that is one launch.
#[pyfunction]
pub fn run_batch<'py>(
    py: Python<'py>,
    regions: Sequence<(Bound<'py, Type>, Bound<'py, PyAny>, Bound<'py, PyAny>)>,
    unpacks: bool,
    stream: Option<&CudaStream>,
) -> PyResult<()> {
    let operation = if unpacks { Operation::Unpack(Op::Replace) } else { Operation::Pack };
    // The memories keep their buffers exported until the moves have run, or have been queued.
    let transfers = try_collect(regions.0.iter().map(|(datatype, source, target)| {
        let transfer = Transfer::new(datatype.get().items(Some(1), 0), operation);
        Ok((transfer, transfer.source_memory(source)?, transfer.target_memory(target)?))
    }))?;
    let moves = try_collect(
        transfers.iter().map(|(transfer, source, target)| transfer.as_move(source, target, None)),
    )?;
    if let Some(stream) = stream {
        return stream.launch(py, &moves);
    }
    let bytes = transfers
        .iter()
        .fold(0, |bytes: usize, (it, ..)| bytes.saturating_add(it.items.datatype.datatype.size() as usize));
    // SAFETY: as in `Transfer::run_on_buffers`.
    release_gil_if_large(py, bytes, || unsafe {
        moves.iter().try_for_each(|job| job.check().map(drop))?;
        moves.iter().try_for_each(|job| job.run().map(drop))
    })
}
