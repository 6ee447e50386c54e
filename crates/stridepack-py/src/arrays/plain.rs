//! *Plain* NumPy arrays: `ndarray` and `memmap`, but no other subclass, which might add a mask or a unit.

use numpy::npyffi::PY_ARRAY_API;
use numpy::npyffi::flags::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use stridepack::internal::{Buffer, Element, Number, View};
use stridepack::{Class, Indices};

use crate::element::number_of;
use crate::ndarray::{as_array, is_plain, signed};

/// A plain array that holds no Python objects.
pub struct Array<'a, 'py> {
    pub object: &'a Bound<'py, PyUntypedArray>,
    /// The array's dtype, or the field's if this came from [`field`](Self::field).
    pub dtype: Bound<'py, PyArrayDescr>,
    /// That field's byte offset in each record, or 0.
    offset: usize,
}

impl<'a, 'py> Array<'a, 'py> {
    #[inline]
    pub fn of(object: &'a Bound<'py, PyAny>) -> Option<Self> {
        let object = as_array(object).filter(|array| is_plain(array))?;
        Some(Self { object, dtype: object.dtype(), offset: 0 }).filter(|array| !array.dtype.has_object())
    }

    #[inline]
    pub fn writable(object: &'a Bound<'py, PyAny>) -> Option<Self> {
        // SAFETY: the array is alive.
        Self::of(object)
            .filter(|array| unsafe { (*array.object.as_array_ptr()).fields.flags } & NPY_ARRAY_WRITEABLE != 0)
    }

    /// One field of each record, or `None` if the field is an array or is empty. `entry` is the field's value in
    /// `dtype.fields`.
    pub fn field(&self, entry: &Bound<'py, PyAny>) -> Option<Self> {
        let (dtype, offset): (Bound<PyArrayDescr>, _) = entry.extract().ok()?;
        (!dtype.has_subarray() && dtype.itemsize() > 0).then_some(Self { dtype, offset, ..*self })
    }

    #[inline]
    fn start(&self) -> *mut u8 {
        // SAFETY: the array is alive.
        unsafe { (*self.object.as_array_ptr()).fields.data.cast::<u8>().wrapping_add(self.offset) }
    }

    /// The bytes in all its elements.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.object.len() * self.dtype.itemsize()
    }

    /// A view that treats each element as `element`, which must have the dtype's size.
    #[inline]
    pub fn view(&self, element: Element<'a>) -> View<'a> {
        View::new(self.start(), element, signed(self.object.shape()), signed(self.object.strides()))
    }

    /// The array, with its elements as plain bytes.
    #[inline]
    pub fn raw(&self) -> View<'a> {
        self.view(Element::Bytes(self.dtype.itemsize()))
    }

    /// Its memory as packed bytes, if it is contiguous in C order.
    pub fn packed(&self) -> Option<Buffer<'static>> {
        self.object.is_c_contiguous().then(|| Buffer::bytes(self.start(), self.bytes()))
    }

    /// Whether the two address ranges overlap, as `numpy.may_share_memory` tests.
    pub fn may_share_memory(&self, other: &Array) -> bool {
        self.raw().may_overlap(&other.raw())
    }

    /// Borrows the array as an index list, if it holds contiguous, aligned integers.
    ///
    /// The program must not change them while the list is in use.
    pub fn indices(&self) -> Option<Indices<'a>> {
        let number = number_of(&self.dtype).filter(|_| self.object.is_c_contiguous())?;
        // SAFETY: the array is contiguous, so it has `len` numbers at `start`, and it is borrowed for `'a`.
        unsafe { indices_at(number, self.start(), self.object.len()) }
    }
}

/// `None` unless the numbers are aligned integers in this machine's byte order.
///
/// # Safety
/// `len` of them lie at `start`, for as long as the result is used.
pub unsafe fn indices_at<'a>(number: Number, start: *const u8, len: usize) -> Option<Indices<'a>> {
    fn list<'a, T>(start: *const u8, len: usize) -> Option<&'a [T]> {
        // SAFETY: the caller of `indices_at` guarantees `len` integers, the `match` below picks the `T` that they are,
        // and the alignment has just been checked.
        start.cast::<T>().is_aligned().then(|| unsafe { std::slice::from_raw_parts(start.cast(), len) })
    }
    match (number.element.class(), number.size()) {
        _ if number.is_swapped => None,
        (Class::Signed, 1) => list::<i8>(start, len).map(Indices::from),
        (Class::Unsigned, 1) => list::<u8>(start, len).map(Indices::from),
        (Class::Signed, 2) => list::<i16>(start, len).map(Indices::from),
        (Class::Unsigned, 2) => list::<u16>(start, len).map(Indices::from),
        (Class::Signed, 4) => list::<i32>(start, len).map(Indices::from),
        (Class::Unsigned, 4) => list::<u32>(start, len).map(Indices::from),
        (Class::Signed, 8) => list::<i64>(start, len).map(Indices::from),
        (Class::Unsigned, 8) => list::<u64>(start, len).map(Indices::from),
        _ => None,
    }
}

/// A new array in C order, which is not initialised.
pub fn empty<'py>(shape: &[usize], dtype: &Bound<'py, PyArrayDescr>) -> PyResult<Bound<'py, PyAny>> {
    let (py, lengths) = (dtype.py(), shape.as_ptr().cast_mut());
    // SAFETY: NumPy checks the lengths, and takes over this reference to the dtype.
    unsafe {
        let new = PY_ARRAY_API.PyArray_Empty(
            py,
            shape.len() as _,
            lengths.cast(),
            dtype.clone().into_dtype_ptr(),
            0,
        );
        Bound::from_owned_ptr_or_err(py, new)
    }
}
