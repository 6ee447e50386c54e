//! `copyto` and `ascontiguousarray`.

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use stridepack::internal::{Action, View, copy_where};

use super::copy::{ArrayCopy, broadcast_strides, can_cast, casting_named, run_watched};
use super::plain::{Array, empty};
use super::records::copy_records;
use crate::element::{is_record, number_of};
use crate::gil::release_gil_if_large;

/// With fewer elements, making a kernel for a new shape costs more than NumPy's copy, so the first call with each shape
/// goes to NumPy. A cast has a higher limit, since it also builds datatypes.
const MIN_ELEMENTS_FOR_NEW_COPY: usize = 2 << 10;
const MIN_ELEMENTS_FOR_NEW_CAST: usize = 16 << 10;

/// `numpy.copyto`, for plain arrays of equal dtypes, of numbers, or of records of those.
#[pyfunction]
#[pyo3(signature = (target, source, casting="same_kind", /))]
pub fn copy_array(target: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>, casting: &str) -> PyResult<bool> {
    let (Some(target), Some(source)) = (Array::writable(target), Array::of(source)) else { return Ok(false) };
    let bytes = target.bytes();
    let Some(copy) = ArrayCopy::of(&target, &source, casting)?.filter(|_| bytes > 0) else {
        let dtypes = [&source.dtype, &target.dtype];
        let is_allowed = dtypes.into_iter().all(is_record)
            && casting_named(casting).is_some_and(|it| can_cast(dtypes, it));
        return Ok(is_allowed && copy_records(&target, &source)?);
    };
    let ([from, to], casts) = (copy.views(), copy.action == Action::Cast);
    let least = if casts { MIN_ELEMENTS_FOR_NEW_CAST } else { MIN_ELEMENTS_FOR_NEW_COPY };
    let is_new = target.object.len() < least && !from.was_seen_with(&to);
    // Decline a cast between overlapping arrays: if it overwrote its source and then failed, NumPy could not redo it.
    if !copy.is_beyond_numpy && (is_new || (casts && from.may_overlap(&to))) {
        return Ok(false);
    }
    // SAFETY: `from` and `to` are the views that `copy` was made for, and both arrays are borrowed.
    run_watched(target.object.py(), copy.narrows_to(), bytes, || unsafe { copy.run(&from, &to) })
}

/// `numpy.copyto` with `where`, for plain arrays of equal dtypes and a plain array of `bool`.
#[pyfunction]
#[pyo3(signature = (target, source, casting, mask, /))]
pub fn copy_masked(
    target: &Bound<'_, PyAny>,
    source: &Bound<'_, PyAny>,
    casting: &str,
    mask: &Bound<'_, PyAny>,
) -> PyResult<bool> {
    let (Some(target), Some(source), Some(mask)) =
        (Array::writable(target), Array::of(source), Array::of(mask))
    else {
        return Ok(false);
    };
    let copy = ArrayCopy::of(&target, &source, casting)?.filter(|_| mask.dtype.kind() == b'b');
    let (Some(copy), Some(strides)) = (copy, broadcast_strides(&mask.raw(), target.raw().lengths)) else {
        return Ok(false);
    };
    let [from, to] = copy.views();
    let mask = View { lengths: to.lengths, strides: &strides, ..mask.raw() };
    // SAFETY: the three arrays are borrowed, the target is writable, and the broadcast strides stay within each array.
    release_gil_if_large(target.object.py(), target.bytes(), || unsafe { copy_where(&from, &mask, &to) })
}

/// `numpy.ascontiguousarray`, for a plain array that is not contiguous already, or is to be cast.
#[pyfunction]
#[pyo3(signature = (array, dtype, /))]
pub fn to_contiguous<'py>(
    array: &Bound<'py, PyAny>,
    dtype: Option<&Bound<'py, PyAny>>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Some(source) = Array::of(array).filter(|source| source.object.ndim() > 0) else { return Ok(None) };
    let dtype =
        dtype.map_or_else(|| Ok(source.dtype.clone()), |dtype| PyArrayDescr::new(array.py(), dtype))?;
    let is_ours = match dtype.is_equiv_to(&source.dtype) {
        true => !source.object.is_c_contiguous(),
        false => number_of(&dtype).and(number_of(&source.dtype)).is_some(),
    };
    let Some(copy) = is_ours.then(|| empty(source.object.shape(), &dtype)).transpose()? else {
        return Ok(None);
    };
    Ok(copy_array(&copy, array, "unsafe")?.then_some(copy))
}
