//! The rows of an array that a list of indices names, for `take` and `add_at`.
//!
//! An index out of range is left to NumPy, which has its own message for it, or wraps it.

use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use smallvec::SmallVec;
use stridepack::{Architecture, Class, Error, Op};

use super::cache::{Elements, Shape, TypePair};
use super::plain::{Array, empty, number_of};
use crate::transfer::release_gil_if_large;

/// Along a later axis, each of the earlier axes' entries takes a call. NumPy is quicker unless such a call has this many
/// indices or this many bytes.
const MIN_INDICES_PER_CALL: usize = 64;
const MIN_BYTES_PER_CALL: usize = 2 << 10;

/// The type of one row, as the first of a pair. `axes` are the lengths and strides from the indexed axis on.
fn row_type(array: &Array, elements: Elements, axes: &[(usize, isize)]) -> PyResult<TypePair> {
    let row = axes[1..].iter().map(|&(length, stride)| (length as i64, [stride as i64; 2]));
    Shape { elements, axes: row.collect(), extents: [axes[0].1 as i64; 2] }.types(&array.dtype)
}

fn axes_of(array: &Array) -> SmallVec<[(usize, isize); 4]> {
    array.object.shape().iter().copied().zip(array.object.strides().iter().copied()).collect()
}

fn unless_left_to_numpy(outcome: stridepack::Result<usize>) -> stridepack::Result<bool> {
    match outcome {
        Err(Error::IndexOutOfRange { .. } | Error::Overlap { .. }) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// `numpy.take`, for plain arrays. It gives the result, or `None`.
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
        // NumPy takes a huge unsigned index for a negative one.
        (Some(indices), Ok("clip")) if index_array.dtype.kind() == b'u' => indices,
        (Some(indices), Ok("clip")) => indices.clipping(),
        _ => return Ok(None),
    };
    let (mut axes, item_size) = (axes_of(&table), table.dtype.itemsize());
    let (rank, index_count) = (axes.len() as isize, index_array.object.len());
    let axis = match axis.map(|axis| axis.extract::<isize>()) {
        _ if table.bytes() == 0 || index_count == 0 || index_array.object.ndim() == 0 => return Ok(None),
        Some(Ok(axis)) if (-rank..rank).contains(&axis) => axis.rem_euclid(rank) as usize,
        None if rank == 1 => 0,
        None if table.object.is_c_contiguous() => {
            axes = SmallVec::from_slice(&[(table.object.len(), item_size as isize)]);
            0
        }
        _ => return Ok(None),
    };
    let (outer, inner) = axes.split_at(axis);
    let lengths = |axes: &[(usize, isize)]| axes.iter().map(|axis| axis.0).collect::<SmallVec<[_; 4]>>();
    let (calls, row_size) =
        (lengths(outer).iter().product(), item_size * lengths(&inner[1..]).iter().product::<usize>());
    let call_size = index_count.saturating_mul(row_size);
    if calls > 1 && index_count < MIN_INDICES_PER_CALL && call_size < MIN_BYTES_PER_CALL {
        return Ok(None);
    }

    let mut shape = lengths(outer);
    shape.extend(index_array.object.shape().iter().copied().chain(lengths(&inner[1..])));
    let result = out.cloned().map_or_else(|| empty(&shape, &table.dtype), Ok)?;
    let fits = |out: &Array| {
        out.object.shape() == &shape[..]
            && out.dtype.is_equiv_to(&table.dtype)
            && !(out.may_share_memory(&table) || out.may_share_memory(&index_array))
    };
    let Some(packed) = Array::writable(&result).filter(fits).and_then(|out| out.packed()) else {
        return Ok(None);
    };
    let (types, memory) = (row_type(&table, Elements::Bytes(item_size), inner)?, table.unbounded());
    let is_done = release_gil_if_large(result.py(), calls * call_size, move || {
        // The first call checks the indices for all of them.
        (0..calls).try_fold(true, |is_done, call| {
            let step = |(rest, offset): (usize, isize), &(length, stride): &(usize, isize)| {
                (rest / length, offset + (rest % length) as isize * stride)
            };
            let from = memory.with_origin(outer.iter().rfold((call, 0), step).1 as i64);
            let to = packed.with_origin((call * call_size) as i64);
            Ok(is_done
                && unless_left_to_numpy(types[0].pack_at(inner[0].0, from.source(), indices, to.target()))?)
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
    let (Some((number, order)), Some(indices), Some(packed)) =
        (number_of(&table.dtype), index_array.indices(), values.packed())
    else {
        return Ok(false);
    };
    let is_ours = number.class() != Class::Logical
        && order == Architecture::NATIVE.byte_order
        && number_of(&values.dtype) == Some((number, order))
        && table.object.ndim() > 0
        && !(table.may_share_memory(&values) || table.may_share_memory(&index_array));
    let indices =
        match is_ours.then(|| values.object.shape().strip_suffix(&table.object.shape()[1..])).flatten() {
            Some([]) => indices.allowing_negative().sharing_one_item(),
            Some(each) if each == index_array.object.shape() => indices.allowing_negative(),
            _ => return Ok(false),
        };
    let axes = axes_of(&table);
    let (types, memory) = (row_type(&table, Elements::Numbers([number; 2]), &axes)?, table.unbounded());
    let bytes = index_array.object.len().saturating_mul(types[0].datatype().size() as usize);
    release_gil_if_large(table.object.py(), bytes, move || {
        unless_left_to_numpy(types[0].accumulate_at(
            Op::Sum,
            axes[0].0,
            packed.source(),
            indices,
            memory.target(),
        ))
    })
}
