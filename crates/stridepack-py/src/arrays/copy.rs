//! One copy or cast between two arrays, by NumPy's rules for casting, broadcasting and reporting errors.

use numpy::npyffi::{NPY_CASTING, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;
use stridepack::internal::{Action, Element, Lengths, Move, Number, Side, View};
use stridepack::{Class, Error, Predefined};

use super::errstate::{self, UNDERFLOW};
use super::plain::Array;
use crate::element::{Held, number_of};
use crate::gil::release_gil_if_large;

/// A larger cast may be shared among threads, whose floating-point flags we do not see.
const MAX_BYTES_ON_ONE_THREAD: usize = 1 << 20;

/// A copy or cast between two NumPy arrays that the engine supports.
pub struct ArrayCopy<'a> {
    /// The addresses of the source and the target. Views are built only where they are used, since copying a struct
    /// that was just written stalls store forwarding.
    addresses: [usize; 2],
    lengths: &'a [i64],
    target_strides: &'a [i64],
    held: [Held; 2],
    /// The source's strides, broadcast to the target's shape.
    strides: Lengths,
    pub action: Action,
    /// One side holds a tensor's `bfloat16`, which NumPy cannot cast.
    pub is_beyond_numpy: bool,
}

impl<'a> ArrayCopy<'a> {
    #[inline(always)]
    pub fn of(target: &Array<'a, '_>, source: &Array<'a, '_>, casting: &str) -> PyResult<Option<Self>> {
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
                if !(is_allowed && are_castable([from, to])) {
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
        let Some(strides) = broadcast_strides(&from, to.lengths) else { return Ok(None) };
        let addresses = [from.first.expose_provenance(), to.first.expose_provenance()];
        let (lengths, target_strides) = (to.lengths, to.strides);
        Ok(Some(Self { addresses, lengths, target_strides, held, strides, action, is_beyond_numpy }))
    }

    #[inline(always)]
    pub fn views(&self) -> [View<'_>; 2] {
        let first = |side: usize| std::ptr::with_exposed_provenance_mut(self.addresses[side]);
        [
            View::new(first(0), self.held[0].element(), self.lengths, &self.strides),
            View::new(first(1), self.held[1].element(), self.lengths, self.target_strides),
        ]
    }

    /// Returns false on overlapping writes or an out-of-range cast; the caller then uses NumPy.
    ///
    /// # Safety
    /// `from` and `to` are this copy's `views`, or parts of them, and both arrays are still alive.
    #[inline(always)]
    pub unsafe fn run(&self, from: &View, to: &View) -> stridepack::Result<bool> {
        // SAFETY: the caller keeps both arrays alive, and `of` is only given writable targets. Like NumPy, we leave it
        // to the program not to change them from another thread.
        match unsafe { Move::new(Side::View(from), self.action, Side::View(to)).run() } {
            // The result depends on the order of the writes, so let NumPy choose it.
            Err(Error::Overlap { .. }) => Ok(false),
            // Leave an out-of-range value to NumPy, which warns about it and gives a result that depends on the CPU.
            outcome => outcome.map(|moved| !moved.was_out_of_range || self.is_beyond_numpy),
        }
    }

    /// The [`narrowed_size`] of this copy's source and target numbers.
    #[inline(always)]
    pub fn narrows_to(&self) -> Option<usize> {
        let [Held::Plain(Element::Number(from)), Held::Plain(Element::Number(to))] = self.held else {
            return None;
        };
        narrowed_size([from, to])
    }
}

/// The strides that broadcast a view to `lengths`, or `None` if NumPy's rules do not allow that.
#[inline(always)]
pub fn broadcast_strides(view: &View, lengths: &[i64]) -> Option<Lengths> {
    let missing = lengths.len().checked_sub(view.lengths.len())?;
    let mut strides = Lengths::from_elem(0, missing);
    for ((&length, &stride), &wanted) in view.lengths.iter().zip(view.strides).zip(&lengths[missing..]) {
        if length != 1 && length != wanted {
            return None;
        }
        strides.push(if length == 1 { 0 } else { stride });
    }
    Some(strides)
}

/// Whether the engine's cast matches NumPy's. Complex to real does not, since NumPy warns that it drops the imaginary
/// part.
#[inline(always)]
pub fn are_castable([from, to]: [Number; 2]) -> bool {
    let is_real = !matches!(to.element.class(), Class::Complex | Class::Logical);
    from.is_castable() && to.is_castable() && !(from.is_complex() && is_real)
}

/// The target's item size if the cast is to a narrower floating-point type, and so may underflow.
#[inline(always)]
pub fn narrowed_size([from, to]: [Number; 2]) -> Option<usize> {
    let part = |number: Number| match number.element.class() {
        Class::Float => Some(number.size()),
        Class::Complex => Some(number.size() / 2),
        _ => None,
    };
    (part(to)? < part(from)?).then_some(to.size())
}

/// Runs copies that move `bytes` in all, and watches for underflow. `narrowest` is their smallest [`narrowed_size`].
/// Returns false if a copy declines, or if `numpy.errstate` wants a possible underflow reported; the caller then uses
/// NumPy.
#[inline(always)]
pub fn run_watched(
    py: Python<'_>,
    narrowest: Option<usize>,
    bytes: usize,
    work: impl FnOnce() -> stridepack::Result<bool> + Send,
) -> PyResult<bool> {
    let Some(narrowest) = narrowest else { return release_gil_if_large(py, bytes, work) };
    errstate::take_flags(py);
    let is_done = release_gil_if_large(py, bytes, work)?;
    // Half precision may be rounded in software, which raises no flag.
    let may_have_underflowed =
        errstate::take_flags(py) & UNDERFLOW != 0 || narrowest == 2 || bytes > MAX_BYTES_ON_ONE_THREAD;
    Ok(is_done && !(may_have_underflowed && errstate::is_reported(py, "under")?))
}

#[inline]
pub fn casting_named(name: &str) -> Option<NPY_CASTING> {
    Some(match name {
        "same_kind" => NPY_CASTING::NPY_SAME_KIND_CASTING,
        "unsafe" => NPY_CASTING::NPY_UNSAFE_CASTING,
        "safe" => NPY_CASTING::NPY_SAFE_CASTING,
        "equiv" => NPY_CASTING::NPY_EQUIV_CASTING,
        "no" => NPY_CASTING::NPY_NO_CASTING,
        _ => return None,
    })
}

pub fn can_cast([from, to]: [&Bound<PyArrayDescr>; 2], casting: NPY_CASTING) -> bool {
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
