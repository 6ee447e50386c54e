//! Copies and casts between arrays, for `copyto`, `ascontiguousarray`, and the functions that split or join arrays.

use numpy::npyffi::{NPY_CASTING, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use stridepack::internal::{Action, Buffer, Element, Lengths, Move, Number, Operand, Side, View};
use stridepack::{Class, Error, Predefined};

use super::errstate::{self, UNDERFLOW};
use super::plain::{Array, empty};
use crate::allocation::Sequence;
use crate::element::{Held, number_of};
use crate::error::OrRaise;
use crate::transfer::release_gil_if_large;

/// A smaller copy does not repay building its datatypes, so NumPy does it the first time that its shape is seen.
const MIN_BYTES_FOR_NEW_SHAPE: usize = 256 << 10;

/// Arrays that lie side by side are copied in blocks of rows that cover about this many bytes, which stay in the first
/// cache. A block has enough rows to repay a call, even if it then only fits the second.
const BLOCK_BYTES: usize = 16 << 10;
const MIN_BYTES_PER_CALL: usize = 2 << 10;

/// A larger cast may be shared among threads, whose floating-point flags we do not see.
const MAX_BYTES_ON_ONE_THREAD: usize = 1 << 20;

/// A copy between two arrays that the engine can make.
struct ArrayCopy<'a> {
    /// The addresses of the source and the target. Views are built from these only where they are used, since copying
    /// one that is fresh stalls the CPU.
    addresses: [usize; 2],
    lengths: &'a [i64],
    target_strides: &'a [i64],
    held: [Held; 2],
    /// The source's strides, broadcast to the target's shape.
    strides: Lengths,
    action: Action,
    /// One side holds a tensor's `bfloat16`, which NumPy cannot cast.
    is_beyond_numpy: bool,
}

impl<'a> ArrayCopy<'a> {
    #[inline(always)]
    fn of(target: &Array<'a, '_>, source: &Array<'a, '_>, casting: &str) -> PyResult<Option<Self>> {
        let (Some(casting), dtypes) = (casting_named(casting), [&source.dtype, &target.dtype]) else {
            return Ok(None);
        };
        let castable = |dtype| number_of(dtype).filter(|number| number.is_castable());
        let (mut action, mut is_beyond_numpy) = (Action::COPY, false);
        let held = match if source.dtype.is(&target.dtype) {
            [None; 2]
        } else {
            [castable(dtypes[0]), castable(dtypes[1])]
        } {
            [Some(from), Some(to)] => {
                let is_ours = |number: Number, dtype: &Bound<PyArrayDescr>| {
                    number.element == Predefined::Bfloat16 && dtype.char() == b'V'
                };
                is_beyond_numpy = is_ours(from, dtypes[0]) || is_ours(to, dtypes[1]);
                let is_allowed = match is_beyond_numpy {
                    true => from == to || can_cast_bfloat16(from.element, to.element, casting),
                    false => can_cast(dtypes, casting),
                };
                // NumPy warns of an imaginary part that is dropped.
                let is_real = !matches!(to.element.class(), Class::Complex | Class::Logical);
                if !is_allowed || (from.is_complex() && is_real) {
                    return Ok(None);
                }
                action = if from == to { Action::COPY } else { Action::Cast };
                [Held::Plain(Element::Number(from)), Held::Plain(Element::Number(to))]
            }
            [None, None] if source.dtype.is_equiv_to(&target.dtype) => {
                [Held::copied(&target.dtype)?, Held::copied(&target.dtype)?]
            }
            _ => return Ok(None),
        };
        let (from, to) = (source.raw(), target.raw());
        let Some(missing) = to.lengths.len().checked_sub(from.lengths.len()) else { return Ok(None) };
        let mut strides = Lengths::from_elem(0, missing);
        for ((&length, &stride), &wanted) in from.lengths.iter().zip(from.strides).zip(&to.lengths[missing..])
        {
            if length != 1 && length != wanted {
                return Ok(None);
            }
            strides.push(if length == 1 { 0 } else { stride });
        }
        let addresses = [from.first.expose_provenance(), to.first.expose_provenance()];
        let (lengths, target_strides) = (to.lengths, to.strides);
        Ok(Some(Self { addresses, lengths, target_strides, held, strides, action, is_beyond_numpy }))
    }

    #[inline(always)]
    fn views(&self) -> [View<'_>; 2] {
        let first = |side: usize| std::ptr::with_exposed_provenance_mut(self.addresses[side]);
        [
            View::new(first(0), self.held[0].element(), self.lengths, &self.strides),
            View::new(first(1), self.held[1].element(), self.lengths, self.target_strides),
        ]
    }

    /// Returns false if NumPy must do the copy, or do it again.
    ///
    /// # Safety
    /// The two sides are parts of this copy's views, whose arrays are alive.
    #[inline(always)]
    unsafe fn run(&self, from: Side, to: Side) -> stridepack::Result<bool> {
        // SAFETY: so they can be read and written. Like NumPy, we leave it to the program not to change them meanwhile.
        match unsafe { Move::new(from, self.action, to).run() } {
            // The result depends on the order of the writes, so let NumPy choose it.
            Err(Error::Overlap { .. }) => Ok(false),
            // For a value out of range NumPy has a warning, and a result that depends on the CPU.
            outcome => outcome.map(|moved| !moved.was_out_of_range || self.is_beyond_numpy),
        }
    }

    /// The floating-point number that it casts to, if a wider one may underflow on the way.
    #[inline(always)]
    fn narrows_to(&self) -> Option<Number> {
        let [Held::Plain(Element::Number(from)), Held::Plain(Element::Number(to))] = self.held else {
            return None;
        };
        let part = |number: Number| match number.element.class() {
            Class::Float => Some(number.size()),
            Class::Complex => Some(number.size() / 2),
            _ => None,
        };
        (part(to)? < part(from)?).then_some(to)
    }
}

/// Runs some copies, which move `bytes` in all. Returns false if NumPy must do them again, as it must where `errstate` asks
/// to be told of an underflow.
#[inline(always)]
fn run_watched(
    py: Python<'_>,
    copies: &[ArrayCopy],
    bytes: usize,
    work: impl FnOnce() -> stridepack::Result<bool> + Send,
) -> PyResult<bool> {
    let Some(narrowest) = copies.iter().filter_map(ArrayCopy::narrows_to).map(Number::size).min() else {
        return release_gil_if_large(py, bytes, work);
    };
    errstate::take_flags(py);
    let is_done = release_gil_if_large(py, bytes, work)?;
    // Half precision may be rounded in software, which raises no flag.
    let may_have_underflowed =
        errstate::take_flags(py) & UNDERFLOW != 0 || narrowest == 2 || bytes > MAX_BYTES_ON_ONE_THREAD;
    Ok(is_done && !(may_have_underflowed && errstate::is_reported(py, "under")?))
}

#[inline]
fn casting_named(name: &str) -> Option<NPY_CASTING> {
    Some(match name {
        "same_kind" => NPY_CASTING::NPY_SAME_KIND_CASTING,
        "unsafe" => NPY_CASTING::NPY_UNSAFE_CASTING,
        "safe" => NPY_CASTING::NPY_SAFE_CASTING,
        "equiv" => NPY_CASTING::NPY_EQUIV_CASTING,
        "no" => NPY_CASTING::NPY_NO_CASTING,
        _ => return None,
    })
}

fn can_cast([from, to]: [&Bound<PyArrayDescr>; 2], casting: NPY_CASTING) -> bool {
    // SAFETY: both dtypes are alive.
    unsafe {
        PY_ARRAY_API.PyArray_CanCastTypeTo(from.py(), from.as_dtype_ptr(), to.as_dtype_ptr(), casting) != 0
    }
}

/// NumPy's rules for a floating-point type, applied to `bfloat16`.
fn can_cast_bfloat16(from: Predefined, to: Predefined, casting: NPY_CASTING) -> bool {
    match casting {
        NPY_CASTING::NPY_UNSAFE_CASTING => true,
        NPY_CASTING::NPY_SAME_KIND_CASTING => {
            matches!(to.class(), Class::BFloat | Class::Float | Class::Complex)
        }
        NPY_CASTING::NPY_SAFE_CASTING => {
            from.size() == 1 || (matches!(to.class(), Class::Float | Class::Complex) && to.size() > 2)
        }
        _ => false,
    }
}

/// `numpy.copyto`, for plain arrays of equal dtypes or of numbers.
#[pyfunction]
#[pyo3(signature = (target, source, casting="same_kind", /))]
pub fn copy_array(target: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>, casting: &str) -> PyResult<bool> {
    let (Some(target), Some(source)) = (Array::writable(target), Array::of(source)) else { return Ok(false) };
    let bytes = target.bytes();
    let Some(copy) = ArrayCopy::of(&target, &source, casting)?.filter(|_| bytes > 0) else {
        return Ok(false);
    };
    let [from, to] = copy.views();
    let is_new = bytes < MIN_BYTES_FOR_NEW_SHAPE && !from.was_seen_with(&to);
    // NumPy could not redo a cast that had overwritten its source.
    if !copy.is_beyond_numpy && (is_new || (copy.action == Action::Cast && from.may_overlap(&to))) {
        return Ok(false);
    }
    // SAFETY: these are its views.
    let work = || unsafe { copy.run(Side::View(&from), Side::View(&to)) };
    run_watched(target.object.py(), std::slice::from_ref(&copy), bytes, work)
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

/// Copies each source to its target, where the sources or the targets share cache lines, as the fields of a structured
/// array do. They take turns, a block of their first axis at a time, so that each line is fetched once.
///
/// That axis has one length in all of them, and no target shares a byte with any other array.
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
    let Some(rows) = rows.filter(|_| bytes > 0) else { return Ok(true) };
    let with_types = |[from, to]: [View; 2]| Ok([from.row_type()?, to.row_type()?]);
    let types =
        copies.iter().map(|copy| with_types(copy.views())).collect::<Result<Vec<_>, Error>>().or_raise()?;
    let block = BLOCK_BYTES.max(copies.len() * MIN_BYTES_PER_CALL).div_ceil(bytes / rows);
    run_watched(py, &copies, bytes, || {
        for first in (0..rows).step_by(block) {
            for (copy, types) in copies.iter().zip(&types) {
                let views = copy.views();
                let [from, to] = [0, 1].map(|side| {
                    let View { first: origin, element, strides, .. } = views[side];
                    let buffer =
                        Buffer::unbounded(origin.wrapping_offset(first as isize * strides[0] as isize));
                    let is_swapped = matches!(element, Element::Number(number) if number.is_swapped);
                    Side::Items(Operand {
                        is_swapped,
                        ..Operand::new(&types[side], block.min(rows - first), buffer)
                    })
                });
                // SAFETY: these are some rows of its views.
                if !unsafe { copy.run(from, to) }? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    })
}
