//! A NumPy array that means no more than its dtype says.

use std::ffi::c_int;
use std::ops::Range;

use numpy::npyffi::PY_ARRAY_API;
use numpy::npyffi::flags::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use once_cell::race::OnceBox;
use pyo3::prelude::*;
use stridepack::{Architecture, ByteOrder, Class, Indices, Predefined};

use crate::buffer::as_array;
use crate::region::Region;

/// Whether it is an `ndarray` or a `memmap`. Any other subclass, such as a masked array, may define copying differently.
#[inline]
pub fn is_plain(array: &Bound<PyUntypedArray>) -> bool {
    static MEMMAP: OnceBox<Py<PyAny>> = OnceBox::new();
    let find = || array.py().import("numpy")?.getattr("memmap").map(|class| Box::new(class.unbind()));
    array.is_exact_instance_of::<PyUntypedArray>()
        || MEMMAP.get_or_try_init(find).is_ok_and(|memmap| array.get_type().is(memmap))
}

/// NumPy has no such dtype. That of `ml_dtypes`, and ours in `stridepack._tensors`, are both known by their name.
#[cold]
pub fn is_bfloat16(dtype: &Bound<PyArrayDescr>) -> bool {
    dtype.itemsize() == 2 && dtype.typeobj().name().is_ok_and(|name| name == "bfloat16")
}

/// A dtype's number and its byte order, if the engine can cast it.
#[inline]
pub fn number_of(dtype: &Bound<PyArrayDescr>) -> Option<(Predefined, ByteOrder)> {
    use Predefined::*;
    /// Later numbers are those of other libraries' dtypes, whose kind may be any.
    const LAST_OF_NUMPYS: c_int = numpy::npyffi::NPY_TYPES::NPY_HALF as c_int;
    let kind = if dtype.num() <= LAST_OF_NUMPYS { dtype.kind() } else { b'V' };
    let number = match (kind, dtype.itemsize()) {
        (b'b', 1) => Bool,
        (b'i', size @ ..=8) => [Int8, Int16, Int32, Int64][size.ilog2() as usize],
        (b'u', size @ ..=8) => [Uint8, Uint16, Uint32, Uint64][size.ilog2() as usize],
        (b'f', size @ 2..=8) => [Float16, Float32, Float64][size.ilog2() as usize - 1],
        (b'c', 8) => Complex64,
        (b'c', 16) => Complex128,
        (b'V', 2) if is_bfloat16(dtype) => Bfloat16,
        _ => return None,
    };
    let order = match dtype.byteorder() {
        b'<' => ByteOrder::Little,
        b'>' => ByteOrder::Big,
        _ => Architecture::NATIVE.byte_order,
    };
    Some((number, order))
}

/// A plain array that holds no Python objects.
pub struct Array<'a, 'py> {
    pub object: &'a Bound<'py, PyUntypedArray>,
    pub dtype: Bound<'py, PyArrayDescr>,
}

impl<'a, 'py> Array<'a, 'py> {
    #[inline]
    pub fn of(object: &'a Bound<'py, PyAny>) -> Option<Self> {
        let object = as_array(object).filter(|array| is_plain(array))?;
        Some(Self { object, dtype: object.dtype() }).filter(|array| !array.dtype.has_object())
    }

    #[inline]
    pub fn writable(object: &'a Bound<'py, PyAny>) -> Option<Self> {
        // SAFETY: the array is alive.
        Self::of(object)
            .filter(|array| unsafe { (*array.object.as_array_ptr()).fields.flags } & NPY_ARRAY_WRITEABLE != 0)
    }

    #[inline]
    fn start(&self) -> *mut u8 {
        // SAFETY: the array is alive.
        unsafe { (*self.object.as_array_ptr()).fields.data.cast() }
    }

    /// The bytes in all its elements.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.object.len() * self.dtype.itemsize()
    }

    /// Its memory, for a type that was built from its own shape and strides.
    #[inline]
    pub fn unbounded(&self) -> Region {
        Region::unbounded(self.start())
    }

    /// Its memory as packed bytes, if it is contiguous in C order.
    pub fn packed(&self) -> Option<Region> {
        self.object.is_c_contiguous().then(|| Region::new(self.start(), self.bytes()))
    }

    /// The addresses from its lowest byte to just past its highest.
    pub fn span(&self) -> Range<usize> {
        let axes = self.object.shape().iter().zip(self.object.strides());
        let first = self.start().addr()..self.start().addr() + self.dtype.itemsize();
        axes.fold(first, |span, (&length, &stride)| {
            let last = (length as isize - 1).max(0).wrapping_mul(stride);
            span.start.wrapping_add_signed(last.min(0))..span.end.wrapping_add_signed(last.max(0))
        })
    }

    /// Whether the two spans overlap.
    pub fn may_share_memory(&self, other: &Array) -> bool {
        let (ours, theirs) = (self.span(), other.span());
        ours.start < theirs.end && theirs.start < ours.end
    }

    /// Its elements, if they are contiguous and aligned integers of 32 or 64 bits.
    ///
    /// As in [`Region::source`], it is left to the program not to change them meanwhile.
    pub fn indices(&self) -> Option<Indices<'a>> {
        fn list<'a, T>(start: *const u8, len: usize) -> Option<&'a [T]> {
            // SAFETY: the caller found `len` integers of this type there, in an array that outlives the slice.
            start.cast::<T>().is_aligned().then(|| unsafe { std::slice::from_raw_parts(start.cast(), len) })
        }
        let (number, order) = number_of(&self.dtype)?;
        (order == Architecture::NATIVE.byte_order && self.object.is_c_contiguous()).then_some(())?;
        let (start, len) = (self.start(), self.object.len());
        let indices: Indices = match (number.class(), number.size()) {
            (Class::Signed, 4) => list::<i32>(start, len)?.into(),
            (Class::Signed, 8) => list::<i64>(start, len)?.into(),
            (Class::Unsigned, 4) => list::<u32>(start, len)?.into(),
            (Class::Unsigned, 8) => list::<u64>(start, len)?.into(),
            _ => return None,
        };
        Some(indices)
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
