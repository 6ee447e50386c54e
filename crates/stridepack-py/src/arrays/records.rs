//! Copies between structured arrays of two dtypes. As in NumPy, fields are matched by their position.

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use stridepack::internal::{FieldPair, Number, RecordCast};
use stridepack::{Error, Predefined};

use super::copy::{are_castable, narrowed_size, run_watched};
use super::plain::Array;
use crate::element::{is_record, number_of};
use crate::error::OrRaise;

/// Below this size, matching the fields costs more than NumPy's copy.
const MIN_BYTES: usize = 8 << 10;

/// A subarray of nested records is expanded into one field for each entry. Past this many fields, NumPy does the copy.
const MAX_FIELDS: usize = 1 << 10;

/// Copies records whose cast NumPy allows. Returns false if it declines, perhaps after writing; the caller then uses
/// NumPy.
pub fn copy_records(target: &Array, source: &Array) -> PyResult<bool> {
    let stride = |array: &Array| match array.object.strides() {
        &[stride] => Some(stride as i64),
        _ => array.object.is_c_contiguous().then_some(array.dtype.itemsize() as i64),
    };
    let is_ours = target.bytes() >= MIN_BYTES
        && source.object.shape() == target.object.shape()
        && !target.may_share_memory(source);
    let (true, Some(from), Some(to)) = (is_ours, stride(source), stride(target)) else { return Ok(false) };
    let Some(fields) = field_pairs([source.dtype.clone(), target.dtype.clone()])? else { return Ok(false) };
    let cast = match RecordCast::new(&fields, [from, to]) {
        Err(Error::Overlap { .. }) => return Ok(false),
        outcome => outcome.or_raise()?,
    };
    let (views, count) = ([source.raw(), target.raw()], target.object.len());
    let narrowest = fields.iter().filter_map(|field| narrowed_size(field.numbers)).min();
    run_watched(target.object.py(), narrowest, target.bytes(), move || {
        let [from, to] = views;
        // SAFETY: these are the records of two live arrays, which lie apart.
        unsafe { cast.run(from.first, to.first, count) }.map(|was_out_of_range| !was_out_of_range)
    })
}

/// Pairs up the innermost fields of two dtypes. Returns `None` if some pair has different dtypes that the engine cannot
/// cast. It does not recurse, since records may be nested deeply.
fn field_pairs(records: [Bound<PyArrayDescr>; 2]) -> PyResult<Option<Vec<FieldPair>>> {
    let (mut fields, mut pending) = (Vec::new(), vec![(records, [0; 2])]);
    while let Some((wholes, offsets)) = pending.pop() {
        let (items, count) = ([wholes[0].base(), wholes[1].base()], wholes[0].shape().iter().product());
        if wholes[0].shape() != wholes[1].shape() || items.iter().any(|item| item.has_subarray()) {
            return Ok(None);
        }
        match [0, 1].map(|side| items[side].names().filter(|_| is_record(&items[side]))) {
            [Some(ours), Some(theirs)] if ours.len() == theirs.len() => {
                if fields.len() + pending.len() + ours.len().max(1).saturating_mul(count) > MAX_FIELDS {
                    return Ok(None);
                }
                for (ours, theirs) in ours.iter().zip(&theirs) {
                    let ((from, from_at), (to, to_at)) =
                        (items[0].get_field(ours)?, items[1].get_field(theirs)?);
                    for index in 0..count {
                        let start = |side: usize, at: usize| {
                            offsets[side] + (index * items[side].itemsize() + at) as i64
                        };
                        pending.push(([from.clone(), to.clone()], [start(0, from_at), start(1, to_at)]));
                    }
                }
            }
            [None, None] if items[0].is_equiv_to(&items[1]) => {
                let numbers = [Number::native(Predefined::Byte); 2];
                fields.push(FieldPair { offsets, numbers, count: wholes[0].itemsize() });
            }
            [None, None] => match [number_of(&items[0]), number_of(&items[1])] {
                [Some(from), Some(to)] if are_castable([from, to]) => {
                    fields.push(FieldPair { offsets, numbers: [from, to], count })
                }
                _ => return Ok(None),
            },
            _ => return Ok(None),
        }
    }
    Ok(Some(fields))
}
