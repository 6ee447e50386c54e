//! `copyto`, for arrays on a GPU.

use pyo3::prelude::*;
use stridepack::Error;
use stridepack::internal::{Move, Side};

use super::copy::ArrayCopy;
use super::plain::Array;
use crate::error::OrRaise;
use crate::foreign::ForeignMemory;
use crate::gpu::Exposed;
use crate::reader::Input;

/// Returns false, having queued nothing, unless both are on a GPU, lie apart, and can be copied by NumPy's rules.
/// `dtype_of` gives the dtype of a [`ForeignMemory`].
#[pyfunction]
pub fn copy_on_gpu(
    target: &Bound<PyAny>,
    source: &Bound<PyAny>,
    casting: &str,
    dtype_of: &Bound<PyAny>,
) -> PyResult<bool> {
    let py = target.py();
    let Exposed { buffers, order } =
        Exposed::of(py, &[(&Input::of(target)?, true), (&Input::of(source)?, false)], None)?;
    let on_gpu =
        |side: usize| buffers[side].cast::<ForeignMemory>().ok().filter(|it| it.get().device.is_some());
    let (Some(target), Some(source), Some(order)) = (on_gpu(0), on_gpu(1), order) else { return Ok(false) };
    let layout_of = |memory| ForeignMemory::as_numpy(memory, dtype_of.call1((memory,))?.cast_into()?);
    let (target, source) = (layout_of(target)?, layout_of(source)?);
    let (Some(target), Some(source)) = (Array::writable(&target), Array::of(&source)) else {
        return Ok(false);
    };
    let Some(copy) = ArrayCopy::of(&target, &source, casting)? else { return Ok(false) };
    let [from, to] = copy.views();
    let job = Move::new(Side::View(&from), copy.action, Side::View(&to));
    // SAFETY: these are the views of two live arrays, and the call is ordered with the other work on them.
    match order.try_run(py, |stream| unsafe { stream.run_move(job, None) }) {
        Err(Error::SourceOverlapsTarget | Error::Overlap { .. }) => Ok(false),
        outcome => outcome.map(|()| true).or_raise(),
    }
}
