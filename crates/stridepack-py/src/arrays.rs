//! Copies between NumPy arrays. Each function says whether it did the work, and leaves all else to NumPy.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::HashMap;
use numpy::npyffi::PY_ARRAY_API;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use smallvec::SmallVec;
use stridepack::{Committed, Datatype, Error, Predefined};

use crate::buffer::{Memory, as_array};
use crate::datatype::Type;
use crate::error::OrRaise;
use crate::region::Region;
use crate::transfer::run;

type Array<'py> = Bound<'py, PyUntypedArray>;

const MOST_COPIERS: usize = 256;
/// A smaller copy does not repay building its types, unless its shape comes again.
const LEAST_AT_FIRST_SIGHT: usize = 256 << 10;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Layouts {
    item_size: usize,
    /// The address of a structured dtype, which the entry keeps alive; otherwise zero.
    structure: usize,
    /// Each a length, the target's stride and the source's, the target's widest first.
    axes: SmallVec<[(i64, i64, i64); 4]>,
}

/// The source's type and the target's.
type Copier = Arc<[Committed; 2]>;
type Entry = (Option<Copier>, Py<PyArrayDescr>);

static COPIERS: LazyLock<Mutex<HashMap<Layouts, Entry>>> = LazyLock::new(Mutex::default);

impl Layouts {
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
        // A number may have fields too, which are only views of it.
        let is_record = dtype.has_fields() && dtype.kind() == b'V';
        Some(Self {
            item_size: dtype.itemsize(),
            structure: if is_record { dtype.as_ptr().addr() } else { 0 },
            axes,
        })
    }

    fn copier(self, dtype: &Bound<PyArrayDescr>, bytes: usize) -> PyResult<Option<Copier>> {
        let copiers = || COPIERS.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = copiers().get(&self).map(|(copier, _)| copier.clone());
        let copier = match seen {
            Some(Some(copier)) => return Ok(Some(copier)),
            None if bytes < LEAST_AT_FIRST_SIGHT => None,
            _ => Some(self.build(dtype)?),
        };
        // Dropping a dtype may run Python, so nothing is dropped under the lock.
        let mut table = copiers();
        let _evicted = (table.len() >= MOST_COPIERS).then(|| std::mem::take(&mut *table));
        let _replaced = table.insert(self, (copier.clone(), dtype.clone().unbind()));
        drop(table);
        Ok(copier)
    }

    fn build(&self, dtype: &Bound<PyArrayDescr>) -> PyResult<Copier> {
        // The gaps of a structured dtype may be other fields of the array that this one is a view of.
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
        let side = |stride: fn(&(i64, i64, i64)) -> i64| {
            let axes: Vec<_> = self.axes.iter().map(|axis| (axis.0, stride(axis))).collect();
            Datatype::strided(&axes, &item)?.commit()
        };
        Ok(Arc::new([side(|axis| axis.2).or_raise()?, side(|axis| axis.1).or_raise()?]))
    }
}

/// Not a subclass, which may mean something else by a copy.
fn plain<'a, 'py>(object: &'a Bound<'py, PyAny>) -> Option<&'a Array<'py>> {
    as_array(object)?.cast_exact().ok()
}

/// `numpy.copyto`, for plain arrays of equal dtypes.
#[pyfunction]
pub fn copy_array(target: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>) -> PyResult<bool> {
    let (Some(target), Some(source)) = (plain(target), plain(source)) else { return Ok(false) };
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
    let Some(layouts) = Layouts::of(target, source, &dtype) else { return Ok(false) };
    let Some(copier) = layouts.copier(&dtype, bytes)? else { return Ok(false) };
    let (from, to) = (from.unbounded(), to.unbounded());
    run(target.py(), bytes, move || copy(&copier, from, to))
}

fn copy([reader, writer]: &[Committed; 2], from: Region, to: Region) -> stridepack::Result<bool> {
    let outcome = match reader.copy(1, from.source(), writer, 1, to.target()) {
        Err(Error::SourceOverlapsTarget) => {
            writer.unpack(1, &reader.pack_to_vec(1, from.source())?, to.target())
        }
        outcome => outcome,
    };
    match outcome {
        // The target names some byte twice, so the result depends on NumPy's own order.
        Err(Error::Overlap { .. }) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// `numpy.ascontiguousarray`, for a plain array that is not contiguous already.
#[pyfunction]
pub fn to_contiguous<'py>(array: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Some(source) = plain(array).filter(|array| !array.is_c_contiguous() && !array.dtype().has_object())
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
