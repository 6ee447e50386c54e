//! `stridepack.scale`.

use pyo3::prelude::*;
use stridepack::Scaling;
use stridepack::internal::{Action, Move, Side};

use crate::buffer::Memory;
use crate::error::Error;
use crate::gil::release_gil_if_large;
use crate::gpu::Exposed;
use crate::reader::Input;

/// `factors` has the real and imaginary parts of alpha, and then those of beta.
#[pyfunction]
pub fn scale_array(
    target: &Bound<'_, PyAny>,
    source: &Bound<'_, PyAny>,
    factors: [f64; 4],
    conjugates: bool,
) -> PyResult<()> {
    let py = target.py();
    let Exposed { buffers, order } =
        Exposed::of(py, &[(&Input::of(source)?, false), (&Input::of(target)?, true)], None)?;
    let (from, to) = (Memory::of(&buffers[0], "src")?, Memory::of(&buffers[1], "dst")?.writable()?);
    if from.is_subclass || to.is_subclass {
        return Err(Error::new_err("an array's mask or unit would be ignored; pass its `numpy.asarray`"));
    }
    let ([a, b, c, d], from, to) = (factors, from.view(), to.view());
    let scaling = Scaling { alpha: [a, b], beta: [c, d], conjugates };
    let job = Move::new(Side::View(&from), Action::Scale, Side::View(&to));
    let bytes = (to.elements() as usize).saturating_mul(to.element.size());
    // SAFETY: both arrays are held, and the target is writable. Like NumPy, we leave it to the program not to change them
    // meanwhile.
    unsafe {
        match order {
            Some(order) => order.run(py, |stream| stream.run_move(job, Some(scaling))),
            None => release_gil_if_large(py, bytes, || job.run_scaled(scaling).map(drop)),
        }
    }
}
