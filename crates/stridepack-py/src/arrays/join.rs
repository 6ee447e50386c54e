//! Copies several arrays that are interleaved in one: for `stack`, `concatenate`, and the fields of structured arrays.

use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use smallvec::SmallVec;
use stridepack::internal::{Lengths, interleave};

use super::copy::{ArrayCopy, run_watched};
use super::plain::{Array, empty};
use crate::allocation::{Sequence, try_collect};
use crate::element::{is_record, number_of};
use crate::gil::release_gil_if_large;

/// Interleaved arrays are copied in blocks of rows of about this many bytes, which stay in L1. A block grows until each
/// copy moves `MIN_BYTES_PER_CALL`, to amortise the call, even if it then only fits in L2.
const BLOCK_BYTES: usize = 16 << 10;
const MIN_BYTES_PER_CALL: usize = 2 << 10;

/// Runs copies whose first axes have the same length, a block of rows at a time. Returns false if any copy declines;
/// the caller then uses NumPy for all.
fn run_side_by_side(py: Python<'_>, copies: &[ArrayCopy], bytes: usize) -> PyResult<bool> {
    let Some(first) = copies.first() else { return Ok(true) };
    let rows = first.views()[1].lengths[0] as usize;
    let block = BLOCK_BYTES.max(copies.len() * MIN_BYTES_PER_CALL).div_ceil(bytes / rows);
    run_watched(py, copies.iter().filter_map(ArrayCopy::narrows_to).min(), bytes, || {
        for first in (0..rows).step_by(block) {
            for copy in copies {
                let [mut from, mut to] = copy.views();
                let mut lengths;
                if block < rows {
                    lengths = Lengths::from_slice(to.lengths);
                    lengths[0] = block.min(rows - first) as i64;
                    for view in [&mut from, &mut to] {
                        view.first = view.first.wrapping_offset(first as isize * view.strides[0] as isize);
                        view.lengths = &lengths;
                    }
                }
                // SAFETY: these are some rows of its views.
                if !unsafe { copy.run(&from, &to) }? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    })
}

/// Copies each source to its target, where the sources or the targets share cache lines, as the fields of a structured
/// array do. All the copies advance together, a block of the first axis at a time, so that each line is fetched once.
///
/// That axis must have the same length in all of them, and no target may overlap any other array.
#[pyfunction]
pub fn copy_side_by_side(
    py: Python<'_>,
    pairs: Sequence<(Bound<'_, PyAny>, Bound<'_, PyAny>)>,
    casting: &str,
) -> PyResult<bool> {
    let (mut copies, mut rows, mut bytes) = (Vec::new(), None, 0);
    for (target, source) in &pairs.0 {
        let (Some(target), Some(source)) = (Array::writable(target), Array::of(source)) else {
            return Ok(false);
        };
        let Some(copy) = ArrayCopy::of(&target, &source, casting)? else { return Ok(false) };
        if target.object.shape().first().is_none_or(|length| rows.get_or_insert(*length) != length) {
            return Ok(false);
        }
        bytes += target.bytes();
        copies.extend((target.bytes() > 0).then_some(copy));
    }
    run_side_by_side(py, &copies, bytes)
}

/// The fast path of `from_columns`, for a dict of plain arrays that have the shape of `records` and do not overlap it.
#[pyfunction]
#[pyo3(signature = (records, columns, /))]
pub fn fill_fields(records: &Bound<'_, PyAny>, columns: &Bound<'_, PyAny>) -> PyResult<bool> {
    let (Some(records), Ok(columns)) = (Array::writable(records), columns.cast_exact::<PyDict>()) else {
        return Ok(false);
    };
    if !is_record(&records.dtype) || records.object.ndim() == 0 || records.bytes() == 0 {
        return Ok(false);
    }
    let (fields, columns): (_, SmallVec<[_; 8]>) =
        (records.dtype.getattr("fields")?, columns.iter().collect());
    let mut copies = Vec::with_capacity(columns.len());
    for (name, column) in &columns {
        let field = fields.get_item(name).ok().and_then(|entry| records.field(&entry));
        let fits = |column: &Array| {
            column.object.shape() == records.object.shape() && !column.may_share_memory(&records)
        };
        let (Some(field), Some(column)) = (field, Array::of(column).filter(fits)) else { return Ok(false) };
        let Some(copy) = ArrayCopy::of(&field, &column, "same_kind")? else { return Ok(false) };
        copies.push(copy);
    }
    run_side_by_side(records.object.py(), &copies, records.bytes())
}

/// `numpy.stack` along the last axis, for contiguous arrays of one shape and one numeric dtype. Returns `None` if the
/// caller must use NumPy.
#[pyfunction]
#[pyo3(signature = (arrays, axis, out, /))]
pub fn stack_last<'py>(
    arrays: &Bound<'py, PyAny>,
    axis: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let is_list = arrays.is_exact_instance_of::<PyList>() || arrays.is_exact_instance_of::<PyTuple>();
    let objects = if is_list { try_collect(arrays.try_iter()?)? } else { Vec::new() };
    let parts: Option<Vec<_>> = objects.iter().map(Array::of).collect();
    let Some(parts @ [first, ..]) = parts.as_deref() else { return Ok(None) };
    let is_alike = |part: &Array| {
        part.object.is_c_contiguous()
            && part.object.shape() == first.object.shape()
            && part.dtype.is_equiv_to(&first.dtype)
    };
    let is_last =
        axis.extract::<isize>().is_ok_and(|axis| axis == -1 || axis == first.object.ndim() as isize);
    // `numpy.stack` returns native byte order, so leave byte-swapped inputs to it.
    if !(is_last
        && number_of(&first.dtype).is_some_and(|number| !number.is_swapped)
        && parts.iter().all(is_alike))
    {
        return Ok(None);
    }
    let shape: SmallVec<[_; 4]> = first.object.shape().iter().copied().chain([parts.len()]).collect();
    let result = out.cloned().map_or_else(|| empty(&shape, &first.dtype), Ok)?;
    let fits = |target: &Array| {
        target.object.is_c_contiguous()
            && target.object.shape() == &shape[..]
            && target.dtype.is_equiv_to(&first.dtype)
            && !parts.iter().any(|part| part.may_share_memory(target))
    };
    let Some(target) = Array::writable(&result).filter(fits) else { return Ok(None) };
    let (views, to): (Vec<_>, _) = (parts.iter().map(Array::raw).collect(), target.raw());
    let (element, count) = (first.dtype.itemsize(), first.object.len());
    let is_done = release_gil_if_large(result.py(), target.bytes(), move || {
        let starts: Vec<_> = views.iter().map(|view| view.first.cast_const()).collect();
        // SAFETY: every array is contiguous and alive, and the target has room for them all, apart from them.
        unsafe { interleave(&starts, element, count, { to }.first) }
    })?;
    Ok(is_done.then_some(result))
}
