//! Fast paths for `copyto` and `ascontiguousarray`. Each reports whether it did the copy; if not, the caller falls back
//! to NumPy.

use std::sync::Arc;

use foldhash::HashMap;
use numpy::npyffi::PY_ARRAY_API;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use smallvec::SmallVec;
use stridepack::internal::ForkSafeMutex;
use stridepack::{Committed, Datatype, Error, Predefined};

use crate::buffer::{Memory, as_array};
use crate::datatype::Type;
use crate::error::OrRaise;
use crate::region::Region;
use crate::transfer::release_gil_if_large;

type Array<'py> = Bound<'py, PyUntypedArray>;

const MAX_CACHED_SHAPES: usize = 256;
/// A smaller copy does not repay building its datatypes, so NumPy does it the first time that its shape is seen.
const MIN_BYTES_FOR_NEW_SHAPE: usize = 256 << 10;

/// The cache key: everything about two arrays that their datatypes depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CopyShape {
    item_size: usize,
    /// The address of a structured dtype, which the cache entry keeps alive; zero for any other dtype.
    structure: usize,
    /// For each axis: its length, the target's stride and the source's stride. Sorted by falling target stride.
    axes: SmallVec<[(i64, i64, i64); 4]>,
}

/// The source's type and the target's.
type TypePair = Arc<[Committed; 2]>;
/// The types are `None` for a shape that has been seen only once.
type Entry = (Option<TypePair>, Py<PyArrayDescr>);

static CACHE: ForkSafeMutex<Option<HashMap<CopyShape, Entry>>> = ForkSafeMutex::new(None);

impl CopyShape {
    /// `None` where the source does not broadcast to the target.
    fn of(target: &Array, source: &Array, dtype: &Bound<PyArrayDescr>) -> Option<Self> {
        let missing = target.ndim().checked_sub(source.ndim())?;
        let mut axes = SmallVec::<[_; 4]>::new();
        for (axis, (&length, &stride)) in target.shape().iter().zip(target.strides()).enumerate() {
            let from =
                match axis.checked_sub(missing).map(|axis| (source.shape()[axis], source.strides()[axis])) {
                    None | Some((1, _)) => 0,
                    Some((same, from)) if same == length => from,
                    Some(_) => return None,
                };
            axes.push((length as i64, stride as i64, from as i64));
        }
        axes.sort_by_key(|&(_, stride, _)| std::cmp::Reverse(stride.unsigned_abs()));
        // A numeric dtype may have fields too, but they are only views of its bytes.
        let is_record = dtype.has_fields() && dtype.kind() == b'V';
        Some(Self {
            item_size: dtype.itemsize(),
            structure: if is_record { dtype.as_ptr().addr() } else { 0 },
            axes,
        })
    }

    fn cached_types(self, dtype: &Bound<PyArrayDescr>, bytes: usize) -> PyResult<Option<TypePair>> {
        let seen = CACHE.lock().get_or_insert_default().get(&self).map(|(types, _)| types.clone());
        let types = match seen {
            Some(Some(types)) => return Ok(Some(types)),
            None if bytes < MIN_BYTES_FOR_NEW_SHAPE => None,
            _ => Some(self.build(dtype)?),
        };
        // Dropping a dtype may run Python, so nothing is dropped under the lock.
        let mut guard = CACHE.lock();
        let table = guard.get_or_insert_default();
        let _evicted = (table.len() >= MAX_CACHED_SHAPES).then(|| std::mem::take(table));
        let _replaced = table.insert(self, (types.clone(), dtype.clone().unbind()));
        drop(guard);
        Ok(types)
    }

    fn build(&self, dtype: &Bound<PyArrayDescr>) -> PyResult<TypePair> {
        // Copy only the fields of a structured dtype. If the array is a view, the gaps may hold other fields of its
        // base.
        let item = match self.structure {
            0 => Datatype::contiguous(self.item_size as i64, Predefined::Byte).or_raise()?,
            _ => dtype
                .py()
                .import("stridepack._numpy")?
                .call_method1("from_dtype", (dtype,))?
                .cast::<Type>()?
                .get()
                .datatype
                .clone(),
        };
        let commit = |stride: fn(&(i64, i64, i64)) -> i64| {
            let axes: Vec<_> = self.axes.iter().map(|axis| (axis.0, stride(axis))).collect();
            Datatype::strided(&axes, &item)?.commit()
        };
        Ok(Arc::new([commit(|axis| axis.2).or_raise()?, commit(|axis| axis.1).or_raise()?]))
    }
}

/// The object, if it is exactly an `ndarray`. A subclass, such as a masked array, may define copying differently.
fn as_exact_ndarray<'a, 'py>(object: &'a Bound<'py, PyAny>) -> Option<&'a Array<'py>> {
    as_array(object)?.cast_exact().ok()
}

/// `numpy.copyto`, for plain arrays of equal dtypes.
#[pyfunction]
pub fn copy_array(target: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>) -> PyResult<bool> {
    let (Some(target), Some(source)) = (as_exact_ndarray(target), as_exact_ndarray(source)) else {
        return Ok(false);
    };
    let dtype = target.dtype();
    let bytes = target.len() * dtype.itemsize();
    if bytes == 0 || !dtype.is_equiv_to(&source.dtype()) {
        return Ok(false);
    }
    let (Ok(to), Ok(from)) =
        (Memory::of_array(target, "dst").and_then(Memory::writable), Memory::of_array(source, "src"))
    else {
        return Ok(false);
    };
    let Some(shape) = CopyShape::of(target, source, &dtype) else { return Ok(false) };
    let Some(types) = shape.cached_types(&dtype, bytes)? else { return Ok(false) };
    let (from, to) = (from.unbounded(), to.unbounded());
    release_gil_if_large(target.py(), bytes, move || copy(&types, from, to))
}

fn copy([reader, writer]: &[Committed; 2], from: Region, to: Region) -> stridepack::Result<bool> {
    let outcome = match reader.copy(1, from.source(), writer, 1, to.target()) {
        Err(Error::SourceOverlapsTarget) => {
            writer.unpack(1, &reader.pack_to_vec(1, from.source())?, to.target())
        }
        outcome => outcome,
    };
    match outcome {
        // The target overlaps itself, so the result depends on the order of the writes. Let NumPy choose it.
        Err(Error::Overlap { .. }) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// `numpy.ascontiguousarray`, for a plain array that is not contiguous already.
#[pyfunction]
pub fn to_contiguous<'py>(array: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Some(source) =
        as_exact_ndarray(array).filter(|array| !array.is_c_contiguous() && !array.dtype().has_object())
    else {
        return Ok(None);
    };
    let (py, shape) = (array.py(), source.shape());
    // SAFETY: the shape is an array's, and the call takes over this reference to the dtype.
    let copy = unsafe {
        let new = PY_ARRAY_API.PyArray_Empty(
            py,
            shape.len() as _,
            shape.as_ptr().cast_mut().cast(),
            source.dtype().into_dtype_ptr(),
            0,
        );
        Bound::from_owned_ptr_or_err(py, new)?
    };
    Ok(copy_array(&copy, array)?.then_some(copy))
}
