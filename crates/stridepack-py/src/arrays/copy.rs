//! Copies and casts between arrays, for `copyto`, `ascontiguousarray`, and the functions that split or join arrays.

use numpy::npyffi::{NPY_CASTING, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use smallvec::SmallVec;
use stridepack::internal::take_out_of_range;
use stridepack::{ByteOrder, Class, Committed, Error, Predefined};

use super::cache::{Axis, Elements, Shape, TypePair};
use super::plain::{Array, empty, number_of};
use crate::allocation::Sequence;
use crate::region::Region;
use crate::transfer::release_gil_if_large;

/// A smaller copy does not repay building its datatypes, so NumPy does it the first time that its shape is seen.
const MIN_BYTES_FOR_NEW_SHAPE: usize = 256 << 10;

/// Arrays that lie side by side are copied in blocks of rows that cover about this many bytes, which stay in the first
/// cache. A block has enough rows to repay a call, even if it then only fits the second.
const BLOCK_BYTES: usize = 16 << 10;
const MIN_BYTES_PER_CALL: usize = 2 << 10;

/// A copy between two arrays that the engine can make.
struct Plan {
    elements: Elements,
    /// The byte orders of the source and the target, if it is a cast.
    orders: Option<[ByteOrder; 2]>,
    /// The target's, with the source's strides broadcast to them.
    axes: SmallVec<[Axis; 4]>,
    /// One side holds a tensor's `bfloat16`, which NumPy cannot cast.
    is_beyond_numpy: bool,
}

impl Plan {
    #[inline]
    fn of(target: &Array, source: &Array, casting: &str) -> Option<Self> {
        let (casting, dtypes) = (casting_named(casting)?, [&source.dtype, &target.dtype]);
        let (mut orders, mut is_beyond_numpy) = (None, false);
        let elements = match if source.dtype.is(&target.dtype) { [None; 2] } else { dtypes.map(number_of) } {
            [Some(from), Some(to)] => {
                let is_ours = |number, dtype: &Bound<PyArrayDescr>| {
                    number == Predefined::Bfloat16 && dtype.char() == b'V'
                };
                is_beyond_numpy = is_ours(from.0, dtypes[0]) || is_ours(to.0, dtypes[1]);
                let is_allowed = match is_beyond_numpy {
                    true => from == to || can_cast_bfloat16(from.0, to.0, casting),
                    false => can_cast(dtypes, casting),
                };
                // NumPy warns of an imaginary part that is dropped.
                let is_real = !matches!(to.0.class(), Class::Complex | Class::Logical);
                (is_allowed && !(from.0.class() == Class::Complex && is_real)).then_some(())?;
                orders = Some([from.1, to.1]);
                Elements::Numbers([from.0, to.0])
            }
            [None, None] if source.dtype.is_equiv_to(&target.dtype) => Elements::copied(&target.dtype),
            _ => return None,
        };
        let (target, source) = (target.object, source.object);
        let (missing, mut axes) = (target.ndim().checked_sub(source.ndim())?, SmallVec::new());
        for (axis, (&length, &stride)) in target.shape().iter().zip(target.strides()).enumerate() {
            let from =
                match axis.checked_sub(missing).map(|axis| (source.shape()[axis], source.strides()[axis])) {
                    None | Some((1, _)) => 0,
                    Some((same, from)) if same == length => from,
                    Some(_) => return None,
                };
            axes.push((length as i64, [from as i64, stride as i64]));
        }
        Some(Self { elements, orders, axes, is_beyond_numpy })
    }

    /// The shape of an item that has these axes. They are sorted so that the target is written in order.
    #[inline]
    fn item(&self, axes: &[Axis], extents: [i64; 2]) -> Shape {
        let mut axes: SmallVec<[Axis; 4]> = SmallVec::from_slice(axes);
        axes.sort_by_key(|&(_, [_, stride])| std::cmp::Reverse(stride.unsigned_abs()));
        Shape { elements: self.elements, axes, extents }
    }

    /// False where NumPy must do it, or do it again.
    #[inline]
    fn run(
        &self,
        [reader, writer]: &[Committed; 2],
        count: usize,
        from: Region,
        to: Region,
    ) -> stridepack::Result<bool> {
        let outcome = match self.orders {
            None => match reader.copy(count, from.source(), writer, count, to.target()) {
                Err(Error::SourceOverlapsTarget) => writer
                    .unpack(count, &reader.pack_to_vec(count, from.source())?, to.target())
                    .map(|_| true),
                outcome => outcome.map(|_| true),
            },
            // For a value out of range NumPy has a warning, and a result that depends on the CPU.
            Some(orders) => {
                take_out_of_range();
                let outcome = reader.cast_in_orders(orders, count, from.source(), writer, count, to.target());
                outcome.map(|_| !take_out_of_range() || self.is_beyond_numpy)
            }
        };
        match outcome {
            // The result depends on the order of the writes, so let NumPy choose it.
            Err(Error::Overlap { .. } | Error::SourceOverlapsTarget) => Ok(false),
            outcome => outcome,
        }
    }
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
    let Some(plan) = Plan::of(&target, &source, casting).filter(|_| bytes > 0) else { return Ok(false) };
    let builds_at_once = bytes >= MIN_BYTES_FOR_NEW_SHAPE || plan.is_beyond_numpy;
    let Some(types) = plan.item(&plan.axes, [0; 2]).types_if_worthwhile(&target.dtype, builds_at_once)?
    else {
        return Ok(false);
    };
    let (from, to) = (source.unbounded(), target.unbounded());
    release_gil_if_large(target.object.py(), bytes, move || plan.run(&types, 1, from, to))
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
    let (mut parts, mut rows, mut bytes) = (Vec::<(Plan, TypePair, [Region; 2])>::new(), None, 0);
    for (target, source) in &pairs.0 {
        let (Some(target), Some(source)) = (Array::writable(target), Array::of(source)) else {
            return Ok(false);
        };
        let Some(plan) = Plan::of(&target, &source, casting) else { return Ok(false) };
        let Some((&(length, strides), row)) = plan.axes.split_first() else { return Ok(false) };
        if *rows.get_or_insert(length) != length {
            return Ok(false);
        }
        if target.bytes() > 0 {
            bytes += target.bytes();
            let types = plan.item(row, strides).types(&target.dtype)?;
            parts.push((plan, types, [source.unbounded(), target.unbounded()]));
        }
    }
    let Some(rows) = rows.filter(|_| bytes > 0).map(|rows| rows as usize) else { return Ok(true) };
    let block = BLOCK_BYTES.max(parts.len() * MIN_BYTES_PER_CALL).div_ceil(bytes / rows);
    release_gil_if_large(py, bytes, move || {
        for first in (0..rows).step_by(block) {
            for (plan, types, regions) in &parts {
                let [from, to] =
                    [0, 1].map(|side| regions[side].with_origin(first as i64 * plan.axes[0].1[side]));
                if !plan.run(types, block.min(rows - first), from, to)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    })
}
