//! Interleaves equal arrays, as stacking them along their last axis does.
//!
//! The engine interleaves the rows of a matrix with shuffles, and writes whole cache lines. These arrays lie anywhere,
//! so a block of each is first copied into a small matrix, for which one type serves every call.

use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use stridepack::Target;
use stridepack::internal::{Element, View};

use super::plain::Array;
use crate::allocation::Sequence;
use crate::error::OrRaise;
use crate::transfer::release_gil_if_large;

const LINE: usize = 64;

/// The matrix stays in the first cache, unless its rows would then be too short to repay a copy.
const MATRIX_BYTES: usize = 16 << 10;
const MIN_ROW_BYTES: usize = 16 * LINE;

/// Fills `target` with `piece` bytes of each source in turn, again and again. False unless all are contiguous arrays of
/// one dtype and the sources have one size. They share no memory with the target.
#[pyfunction]
pub fn interleave_arrays(
    target: &Bound<'_, PyAny>,
    sources: Sequence<Bound<'_, PyAny>>,
    piece: usize,
) -> PyResult<bool> {
    let (Some(target), count @ 1..) = (Array::writable(target), sources.0.len()) else { return Ok(false) };
    let (bytes, to) = (target.bytes(), target.packed().map(|_| target.raw()));
    let region = |source| {
        let fits = |it: &Array| {
            it.dtype.is_equiv_to(&target.dtype) && it.object.len() * count == target.object.len()
        };
        Array::of(source).filter(|it| fits(it) && it.packed().is_some()).map(|it| it.raw())
    };
    let (Some(from), Some(to)) = (sources.0.iter().map(region).collect::<Option<Vec<_>>>(), to) else {
        return Ok(false);
    };
    if bytes == 0 || !(bytes / count).is_multiple_of(piece) {
        return Ok(false);
    }
    let pieces = bytes / count / piece;
    let block = ((MATRIX_BYTES / count).max(MIN_ROW_BYTES) / piece).next_multiple_of(LINE).clamp(1, pieces);
    // An odd number of lines keeps the rows in different sets of the cache.
    let pitch = ((block * piece).div_ceil(LINE) | 1) * LINE;
    let (lengths, strides) = ([block as i64, count as i64], [piece as i64, pitch as i64]);
    let columns =
        View::new(std::ptr::null_mut(), Element::Bytes(piece), &lengths, &strides).committed().or_raise()?;

    let mut buffer = Vec::<u8>::new();
    buffer.try_reserve_exact(count * pitch + LINE).map_err(|_| PyMemoryError::new_err(()))?;
    buffer.resize(count * pitch + LINE, 0);
    release_gil_if_large(target.object.py(), bytes, move || {
        let aligned = buffer.as_ptr().addr().wrapping_neg() % LINE;
        let matrix = &mut buffer[aligned..];
        // The last block moves back to fit.
        for first in (0..pieces).step_by(block).map(|first| first.min(pieces - block)) {
            // SAFETY: every array is contiguous and alive. Each source has `pieces` pieces, and the target has them all.
            unsafe {
                for (row, source) in matrix.chunks_mut(pitch).zip(&from) {
                    std::ptr::copy_nonoverlapping(
                        source.first.add(first * piece),
                        row.as_mut_ptr(),
                        block * piece,
                    );
                }
                let rest =
                    Target::from_raw_parts({ to }.first, bytes).with_origin((first * piece * count) as i64);
                columns.pack(1, &*matrix, rest)?;
            }
        }
        Ok(true)
    })
}
