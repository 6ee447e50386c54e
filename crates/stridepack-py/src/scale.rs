//! `stridepack.scale`.

use pyo3::prelude::*;
use stridepack::Scaling;
use stridepack::internal::{Action, Move, Side};

use crate::buffer::Memory;
use crate::error::Error;
use crate::transfer::release_gil_if_large;

/// `factors` has the parts of alpha, and then those of beta.
#[pyfunction]
pub fn scale_array(
    target: &Bound<'_, PyAny>,
    source: &Bound<'_, PyAny>,
    factors: [f64; 4],
    conjugates: bool,
) -> PyResult<()> {
    let (from, to) = (Memory::of(source, "src")?, Memory::of(target, "dst")?.writable()?);
    if from.is_subclass || to.is_subclass {
        return Err(Error::new_err("an array's mask or unit would be ignored; pass its `numpy.asarray`"));
    }
    let ([a, b, c, d], from, to) = (factors, from.view(), to.view());
    let scaling = Scaling { alpha: [a, b], beta: [c, d], conjugates };
    // SAFETY: both arrays are held, and the target is writable. Like NumPy, we leave it to the program not to change them
    // meanwhile.
    let work = || unsafe { Move::new(Side::View(&from), Action::Scale, Side::View(&to)).run_scaled(scaling) };
    release_gil_if_large(target.py(), (to.elements() as usize).saturating_mul(to.element.size()), work)
        .map(drop)
}
