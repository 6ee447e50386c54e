//! Finds the memory of a Python object. A NumPy array's fields are read directly, which is faster; other objects go
//! through the buffer protocol.

use std::ffi::CStr;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use numpy::npyffi::flags::{NPY_ARRAY_C_CONTIGUOUS, NPY_ARRAY_F_CONTIGUOUS, NPY_ARRAY_WRITEABLE};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use pyo3::{ffi, intern};

use crate::arrays::{is_bfloat16, is_plain};
use crate::error::Error;
use crate::foreign::ForeignMemory;
use crate::number::{BFLOAT, Number};
use crate::region::Region;

/// The layout of a strided buffer: its item size, and the length and byte stride of each axis.
#[derive(Clone, Debug, PartialEq, Eq, FromPyObject, IntoPyObject)]
pub struct View(pub usize, pub Vec<(i64, i64)>);

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(item_size, axes) = self;
        let tuple = |part: fn(&(i64, i64)) -> i64| {
            let entries: Vec<_> = axes.iter().map(|axis| part(axis).to_string()).collect();
            format!("({}{})", entries.join(", "), if axes.len() == 1 { "," } else { "" })
        };
        write!(
            f,
            "shape {}, strides {} and {item_size}-byte elements",
            tuple(|axis| axis.0),
            tuple(|axis| axis.1)
        )
    }
}

/// A buffer-protocol export, released on drop. It is boxed because a `Py_buffer` may point into itself.
struct Export(Box<ffi::Py_buffer>);

impl Drop for Export {
    fn drop(&mut self) {
        // SAFETY: the export succeeded, and a `Memory` lives only while its thread is attached to Python.
        unsafe { ffi::PyBuffer_Release(&mut *self.0) }
    }
}

/// The address and layout of a buffer, valid while this value lives.
pub struct Memory<'a> {
    /// The argument's name, for errors.
    pub name: &'static str,
    start: *mut u8,
    item_size: usize,
    shape: &'a [usize],
    strides: &'a [isize],
    is_contiguous: bool,
    is_writable: bool,
    /// It is contiguous in that order only.
    pub is_fortran_ordered: bool,
    pub number: Option<Number>,
    /// These two are only ever true of NumPy's arrays.
    pub has_fields: bool,
    pub is_subclass: bool,
    _export: Option<Export>,
}

/// The object as a NumPy array. A plain type check would import NumPy, which is optional, so this first looks in
/// `sys.modules`.
#[inline]
pub fn as_array<'a, 'py>(object: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, PyUntypedArray>> {
    static HAS_NUMPY: AtomicBool = AtomicBool::new(false);
    if !HAS_NUMPY.load(Relaxed) {
        // SAFETY: the thread is attached, and both objects are alive.
        let module = unsafe {
            ffi::PyDict_GetItem(ffi::PyImport_GetModuleDict(), intern!(object.py(), "numpy").as_ptr())
        };
        if module.is_null() || module == object.py().None().as_ptr() {
            return None;
        }
        HAS_NUMPY.store(true, Relaxed);
    }
    object.cast().ok()
}

#[cold]
fn holds_objects(name: &str) -> PyErr {
    PyTypeError::new_err(format!(
        "`{name}` holds Python objects, which are pointers; use a buffer of plain numbers"
    ))
}

impl<'a> Memory<'a> {
    /// It is always inlined, as copying its narrow, fresh fields stalls the CPU.
    #[inline(always)]
    pub fn of(object: &'a Bound<'_, PyAny>, name: &'static str) -> PyResult<Self> {
        match as_array(object) {
            Some(array) => Self::of_array(array, name),
            None if let Ok(foreign) = object.cast_exact::<ForeignMemory>() => {
                Ok(Self::foreign(foreign.get(), name))
            }
            None => Self::exported(object, name),
        }
    }

    #[inline(always)]
    fn of_array(array: &'a Bound<'_, PyUntypedArray>, name: &'static str) -> PyResult<Self> {
        let dtype = array.dtype();
        if dtype.has_object() {
            return Err(holds_objects(name));
        }
        // SAFETY: the array is alive.
        let (start, flags) = unsafe {
            let fields = &(*array.as_array_ptr()).fields;
            (fields.data.cast(), fields.flags)
        };
        let (kind, item_size) = match (dtype.kind(), dtype.itemsize()) {
            (b'V' | b'f', 2) if dtype.char() != b'e' && is_bfloat16(&dtype) => (BFLOAT, 2),
            other => other,
        };
        let order = flags & (NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS);
        Ok(Self {
            name,
            start,
            item_size,
            shape: array.shape(),
            strides: array.strides(),
            is_contiguous: order != 0,
            is_writable: flags & NPY_ARRAY_WRITEABLE != 0,
            is_fortran_ordered: order == NPY_ARRAY_F_CONTIGUOUS,
            number: Number::of_array(kind, item_size, dtype.is_native_byteorder() != Some(false)),
            has_fields: kind == b'V' && dtype.has_fields(),
            is_subclass: !is_plain(array),
            _export: None,
        })
    }

    /// A `bytearray` that no Python code refers to yet. Nothing can resize it, so it needs no export.
    pub fn of_unshared_bytearray(array: &'a Bound<'_, PyByteArray>) -> Self {
        Self::of_bytes("out", array.data(), array.len())
    }

    /// Writable bytes, with no other meaning.
    fn of_bytes(name: &'static str, start: *mut u8, len: usize) -> Self {
        Self {
            name,
            start,
            item_size: len,
            shape: &[],
            strides: &[],
            is_contiguous: true,
            is_writable: true,
            is_fortran_ordered: false,
            number: None,
            has_fields: false,
            is_subclass: false,
            _export: None,
        }
    }

    fn foreign(array: &'a ForeignMemory, name: &'static str) -> Self {
        let ([is_c, is_fortran], (kind, size, is_native)) = (array.contiguity(), array.element);
        Self {
            shape: &array.shape,
            strides: &array.strides,
            is_contiguous: is_c || is_fortran,
            is_writable: array.is_writable,
            is_fortran_ordered: is_fortran && !is_c,
            number: Number::of_array(kind as u8, size, is_native),
            ..Self::of_bytes(name, std::ptr::with_exposed_provenance_mut(array.address), array.item_size)
        }
    }

    fn exported(object: &'a Bound<'_, PyAny>, name: &'static str) -> PyResult<Self> {
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: the thread is attached, and the view has room.
        if unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, ffi::PyBUF_RECORDS_RO) } != 0 {
            let error = PyTypeError::new_err(format!(
                "`{name}` is a {}, which is not a buffer; use an array, bytes or the like",
                object.get_type().name()?
            ));
            error.set_cause(object.py(), PyErr::take(object.py()));
            return Err(error);
        }
        let export = Export(view);
        let view = &*export.0;
        // SAFETY: these fields are null, or valid until the export is released, and the `Memory` keeps the export.
        let (format, shape, strides, [is_c, is_fortran]) = unsafe {
            let list = |start: *mut isize| {
                if start.is_null() { &[] } else { std::slice::from_raw_parts(start, view.ndim as usize) }
            };
            let format = if view.format.is_null() { c"" } else { CStr::from_ptr(view.format) };
            (
                format,
                list(view.shape),
                list(view.strides),
                (*b"CF").map(|order| ffi::PyBuffer_IsContiguous(view, order as _) != 0),
            )
        };
        // Look for the object code `O`, skipping field names, which the format puts between colons.
        if format.to_bytes().split(|&byte| byte == b':').step_by(2).any(|codes| codes.contains(&b'O')) {
            return Err(holds_objects(name));
        }
        // SAFETY: no length is negative, and `isize` and `usize` have the same layout.
        let shape = unsafe { std::slice::from_raw_parts(shape.as_ptr().cast(), shape.len()) };
        let (start, item_size, is_writable) = (view.buf.cast(), view.itemsize as usize, view.readonly == 0);
        Ok(Self {
            shape,
            strides,
            is_contiguous: is_c || is_fortran,
            is_writable,
            is_fortran_ordered: is_fortran && !is_c,
            number: Number::of_format(format.to_bytes(), item_size),
            _export: Some(export),
            ..Self::of_bytes(name, start, item_size)
        })
    }

    /// An exporter that gives no strides is in C order.
    #[inline]
    fn stride(&self, axis: usize) -> i64 {
        let packed = || (self.item_size * self.shape[axis + 1..].iter().product::<usize>()) as isize;
        self.strides.get(axis).copied().unwrap_or_else(packed) as i64
    }

    pub fn view(&self) -> View {
        View(
            self.item_size,
            self.shape.iter().enumerate().map(|(axis, &length)| (length as i64, self.stride(axis))).collect(),
        )
    }

    #[inline(always)]
    pub fn writable(self) -> PyResult<Self> {
        match self.is_writable {
            true => Ok(self),
            false => Err(Error::new_err(format!("`{}` is read-only; pass a writable buffer", self.name))),
        }
    }

    /// A contiguous buffer, as bytes.
    #[inline]
    pub fn bytes(&self) -> PyResult<Region> {
        if !self.is_contiguous {
            return Err(Error::new_err(format!(
                "`{}` is not contiguous; packed bytes need a contiguous buffer",
                self.name
            )));
        }
        Ok(Region::new(self.start, self.data_len()))
    }

    /// The bytes in all its elements.
    #[inline]
    pub fn data_len(&self) -> usize {
        self.item_size * self.shape.iter().product::<usize>()
    }

    /// The region to which a type may be applied. `view` is the layout that the type was made for by `from_array`, if
    /// any. Such a type needs a buffer with that layout, or it would silently pick the wrong elements. Any other type
    /// needs a contiguous buffer, because the gaps of a strided one belong to other data.
    #[inline]
    pub fn typed_region(&self, view: Option<&View>, count: usize, origin: i64) -> PyResult<Region> {
        match view {
            None if self.is_contiguous => Ok(self.bytes()?.with_origin(origin)),
            Some(view) if count <= 1 && origin == 0 && self.matches(view) => Ok(self.unbounded()),
            _ => Err(self.mismatch(view)),
        }
    }

    #[inline]
    fn matches(&self, View(item_size, axes): &View) -> bool {
        let is_same = |(axis, &(length, stride)): (usize, &(i64, i64))| {
            self.shape[axis] as i64 == length && (length <= 1 || self.stride(axis) == stride)
        };
        (*item_size, axes.len()) == (self.item_size, self.shape.len()) && axes.iter().enumerate().all(is_same)
    }

    #[cold]
    fn mismatch(&self, view: Option<&View>) -> PyErr {
        let name = self.name;
        let remake = format!("`stridepack.from_array({name})`");
        Error::new_err(match view {
            None => format!(
                "`{name}` is a strided view, but this type needs contiguous memory; pass the whole array, or \
                 make the type with {remake}"
            ),
            Some(view) if self.matches(view) => {
                "a type from `from_array` describes one whole array, so it takes no count or origin; \
                 to apply it to raw memory, use `stridepack.dup` of it"
                    .into()
            }
            Some(view) => format!(
                "`{name}` has {}, but the type was made for {view}; the lengths and strides must match, so make another \
                 type with {remake}, or use `stridepack.dup` of this one on raw memory",
                self.view()
            ),
        })
    }

    /// A region with no bounds, for a type that was built from this buffer's own shape and strides.
    #[inline]
    fn unbounded(&self) -> Region {
        Region::unbounded(self.start)
    }
}
