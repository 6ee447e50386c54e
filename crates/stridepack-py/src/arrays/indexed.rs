//! The rows of an array that a list of indices names, for `take` and `add_at`.
//!
//! An index out of range is left to NumPy, which has its own message for it, or wraps it.

use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use smallvec::SmallVec;
use stridepack::internal::{Action, Buffer, Element, Move, Operand, Overlap, Packed, Side, View};
use stridepack::{Class, Committed, Error, Indices, Op};

use super::errstate::{self, INVALID, OVERFLOW};
use super::plain::{Array, empty};
use crate::element::number_of;
use crate::error::OrRaise;
use crate::gil::release_gil_if_large;

/// A `take` along a later axis makes one engine call for each position in the axes before it. If such a call has fewer
/// indices and fewer bytes than these, the indices are built into one datatype instead, to save the overhead.
const MIN_INDICES_PER_CALL: usize = 64;
const MIN_BYTES_PER_CALL: usize = 2 << 10;

/// With fewer rows, building that datatype costs more than NumPy's whole `take`.
const MIN_ROWS_FOR_A_TYPE: usize = 512;

/// The rows of a view that `indices` names. `row` is the view's own `row_type`.
fn rows_at<'a>(view: &View, row: &'a Committed, indices: Indices<'a>, offset: i64) -> Side<'a> {
    let buffer = Buffer::unbounded(view.first.wrapping_offset(offset as isize));
    Side::Items(Operand { indices: Some(indices), ..Operand::new(row, view.lengths[0] as usize, buffer) })
}

/// Returns false, having written nothing, on an index out of range or overlapping rows; the caller then uses NumPy.
///
/// # Safety
/// As for [`Move::run`]. The target shares no memory with the source or the indices.
unsafe fn run(from: Side, op: Op, to: Side) -> stridepack::Result<bool> {
    let mut job = Move::new(from, Action::Combine(op), to);
    job.overlap = Overlap::RuledOut;
    // SAFETY: the caller guarantees that both sides are valid, and that the target lies apart, as `RuledOut` needs.
    match unsafe { job.run() } {
        Err(Error::IndexOutOfRange { .. } | Error::Overlap { .. }) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// `numpy.take`, for plain arrays. Returns `None` if the caller must use NumPy.
#[pyfunction]
#[pyo3(signature = (table, indices, axis, out, mode, /))]
pub fn take_rows<'py>(
    table: &Bound<'py, PyAny>,
    indices: &Bound<'py, PyAny>,
    axis: Option<&Bound<'py, PyAny>>,
    out: Option<&Bound<'py, PyAny>>,
    mode: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (Some(table), Some(index_array)) = (Array::of(table), Array::of(indices)) else { return Ok(None) };
    let indices = match (index_array.indices(), mode.extract::<&str>()) {
        (Some(indices), Ok("raise" | "wrap")) => indices.allowing_negative(),
        // NumPy treats a huge unsigned index as negative.
        (Some(indices), Ok("clip")) if index_array.dtype.kind() == b'u' => indices,
        (Some(indices), Ok("clip")) => indices.clipping(),
        _ => return Ok(None),
    };
    let (mut view, item_size) = (table.raw(), table.dtype.itemsize());
    let (rank, index_count) = (view.lengths.len() as isize, index_array.object.len());
    let flat = [[table.object.len() as i64], [item_size as i64]];
    let axis = match axis.map(|axis| axis.extract::<isize>()) {
        _ if table.bytes() == 0 || index_count == 0 || index_array.object.ndim() == 0 => return Ok(None),
        Some(Ok(axis)) if (-rank..rank).contains(&axis) => axis.rem_euclid(rank) as usize,
        None if rank == 1 => 0,
        None if table.object.is_c_contiguous() => {
            (view.lengths, view.strides) = (&flat[0], &flat[1]);
            0
        }
        _ => return Ok(None),
    };
    let inner = View { lengths: &view.lengths[axis..], strides: &view.strides[axis..], ..view };
    let [before, after] =
        [&view.lengths[..axis], &inner.lengths[1..]].map(|lengths| lengths.iter().map(|&it| it as usize));
    let (calls, row_size) = (before.clone().product(), item_size * after.clone().product::<usize>());
    let call_size = index_count.saturating_mul(row_size);
    let has_short_calls = calls > 1 && index_count < MIN_INDICES_PER_CALL && call_size < MIN_BYTES_PER_CALL;
    if has_short_calls && calls * index_count < MIN_ROWS_FOR_A_TYPE {
        return Ok(None);
    }

    let shape: SmallVec<[_; 4]> =
        before.chain(index_array.object.shape().iter().copied()).chain(after).collect();
    let result = out.cloned().map_or_else(|| empty(&shape, &table.dtype), Ok)?;
    let fits = |out: &Array| {
        out.object.shape() == &shape[..]
            && out.dtype.is_equiv_to(&table.dtype)
            && !(out.may_share_memory(&table) || out.may_share_memory(&index_array))
    };
    let Some(packed) = Array::writable(&result).filter(fits).and_then(|out| out.packed()) else {
        return Ok(None);
    };
    if has_short_calls {
        let Some(chosen) = view.type_at(axis, indices).transpose().or_raise()? else { return Ok(None) };
        let from = Side::Items(Operand::new(&chosen, 1, Buffer::unbounded(view.first)));
        // SAFETY: the type names elements of the table, and the result was checked to be apart.
        let work = move || unsafe { run(from, Op::Replace, Side::Packed(Packed::whole(packed))) };
        return Ok(release_gil_if_large(result.py(), calls * call_size, work)?.then_some(result));
    }
    let row = inner.row_type().or_raise()?;
    let is_done = release_gil_if_large(result.py(), calls * call_size, move || {
        // Every call has the same indices, so a bad one fails the first call, before anything is written.
        (0..calls).try_fold(true, |is_done, call| {
            let step = |(rest, offset): (i64, i64), axis: usize| {
                (rest / view.lengths[axis], offset + rest % view.lengths[axis] * view.strides[axis])
            };
            let from = rows_at(&inner, &row, indices, (0..axis).rfold((call as i64, 0), step).1);
            let to = Side::Packed(Packed::whole(packed.with_origin((call * call_size) as i64)));
            // SAFETY: the rows are the table's own, and the result was checked to be apart.
            Ok(is_done && unsafe { run(from, Op::Replace, to) }?)
        })
    })?;
    Ok(is_done.then_some(result))
}

/// `numpy.add.at` along the first axis, for plain arrays of one dtype. `values` has a row for each index, or is one row.
#[pyfunction]
#[pyo3(signature = (table, indices, values, /))]
pub fn add_rows(
    table: &Bound<'_, PyAny>,
    indices: &Bound<'_, PyAny>,
    values: &Bound<'_, PyAny>,
) -> PyResult<bool> {
    let (Some(table), Some(index_array), Some(values)) =
        (Array::writable(table), Array::of(indices), Array::of(values))
    else {
        return Ok(false);
    };
    let (Some(number), Some(indices), Some(packed)) =
        (number_of(&table.dtype), index_array.indices(), values.packed())
    else {
        return Ok(false);
    };
    let py = table.object.py();
    // `float16` is added in single precision, so its overflow raises no floating-point flag.
    let is_half = (number.element.class(), number.size()) == (Class::Float, 2);
    let is_ours = number.is_castable()
        && number.element.class() != Class::Logical
        && !number.is_swapped
        && number_of(&values.dtype) == Some(number)
        && !(is_half && (errstate::is_reported(py, "over")? || errstate::is_reported(py, "invalid")?))
        && table.object.ndim() > 0
        && !(table.may_share_memory(&values) || table.may_share_memory(&index_array));
    let indices =
        match is_ours.then(|| values.object.shape().strip_suffix(&table.object.shape()[1..])).flatten() {
            Some([]) => indices.allowing_negative().sharing_one_item(),
            Some(each) if each == index_array.object.shape() => indices.allowing_negative(),
            _ => return Ok(false),
        };
    let view = table.view(Element::Number(number));
    let row = view.row_type().or_raise()?;
    let bytes = index_array.object.len().saturating_mul(row.datatype().size() as usize);
    let (from, to) = (Side::Packed(Packed::whole(packed)), rows_at(&view, &row, indices, 0));
    errstate::take_flags(py);
    // SAFETY: the rows are the table's own, and it was checked to be apart from the other two arrays.
    let is_done = release_gil_if_large(py, bytes, || unsafe { run(from, Op::Sum, to) })?;
    let flags = errstate::take_flags(py);
    if flags & (OVERFLOW | INVALID) != 0 {
        py.import("stridepack._arrays")?
            .call_method1("report_sum", (flags & OVERFLOW != 0, flags & INVALID != 0))?;
    }
    Ok(is_done)
}
