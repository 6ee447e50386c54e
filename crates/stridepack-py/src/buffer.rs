//! Finds the memory of a Python object. A NumPy array's fields are read directly, which is faster; other objects go
//! through the buffer protocol.

use std::borrow::Cow;
use std::ffi::CStr;

use numpy::npyffi::flags::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use stridepack::internal::{Buffer, Element, View};

use crate::array_layout::ArrayLayout;
use crate::element::Held;
use crate::error::Error;
use crate::foreign::ForeignMemory;
use crate::ndarray::{as_array, is_plain, signed};

/// A buffer-protocol export, released on drop. It is boxed because a `Py_buffer` may point into itself.
struct Export(Box<ffi::Py_buffer>);

impl Drop for Export {
    fn drop(&mut self) {
        // SAFETY: the export succeeded, and a `Memory` lives only while its thread is attached to Python.
        unsafe { ffi::PyBuffer_Release(&mut *self.0) }
    }
}

/// The address and layout of a buffer, valid while this value lives.
pub struct Memory<'a, 'py> {
    pub object: &'a Bound<'py, PyAny>,
    /// The argument's name, for errors.
    pub name: &'static str,
    first: *mut u8,
    pub held: Held,
    lengths: &'a [i64],
    strides: Cow<'a, [i64]>,
    is_writable: bool,
    /// Whether the object is of a subclass of `ndarray` other than `memmap`, and so may have a mask or a unit.
    pub is_subclass: bool,
    _export: Option<Export>,
}

#[cold]
fn holds_objects(name: &str) -> PyErr {
    PyTypeError::new_err(format!(
        "`{name}` holds Python objects, which are pointers; use a buffer of plain numbers"
    ))
}

impl<'a, 'py> Memory<'a, 'py> {
    /// Always inlined: returning the struct would copy fields that were just written, which stalls store forwarding.
    #[inline(always)]
    pub fn of(object: &'a Bound<'py, PyAny>, name: &'static str) -> PyResult<Self> {
        match as_array(object) {
            Some(array) => Self::of_array(array, name),
            None if let Ok(foreign) = object.cast_exact::<ForeignMemory>() => {
                Ok(Self::foreign(foreign, name))
            }
            None => Self::exported(object, name),
        }
    }

    /// A single writable byte at `first`. The other constructors use it for their default fields.
    #[inline(always)]
    fn at(object: &'a Bound<'py, PyAny>, name: &'static str, first: *mut u8) -> Self {
        let (held, strides) = (Held::Plain(Element::BYTE), Cow::Borrowed(&[][..]));
        Self {
            object,
            name,
            first,
            held,
            lengths: &[],
            strides,
            is_writable: true,
            is_subclass: false,
            _export: None,
        }
    }

    #[inline(always)]
    fn of_array(array: &'a Bound<'py, PyUntypedArray>, name: &'static str) -> PyResult<Self> {
        let dtype = array.dtype();
        if dtype.has_object() {
            return Err(holds_objects(name));
        }
        // SAFETY: the array is alive.
        let fields = unsafe { &(*array.as_array_ptr()).fields };
        Ok(Self {
            held: Held::of_dtype(&dtype)?,
            lengths: signed(array.shape()),
            strides: signed(array.strides()).into(),
            is_writable: fields.flags & NPY_ARRAY_WRITEABLE != 0,
            is_subclass: !is_plain(array),
            ..Self::at(array, name, fields.data.cast())
        })
    }

    /// A `bytearray` that no Python code refers to yet. Nothing can resize it, so it needs no export.
    pub fn of_unshared_bytearray(array: &'a Bound<'py, PyByteArray>) -> Self {
        Self { held: Held::Plain(Element::Bytes(array.len())), ..Self::at(array, "out", array.data()) }
    }

    fn foreign(object: &'a Bound<'py, ForeignMemory>, name: &'static str) -> Self {
        let array = object.get();
        Self {
            held: array.held.clone(),
            lengths: &array.shape,
            strides: array.strides[..].into(),
            is_writable: array.is_writable,
            ..Self::at(object, name, std::ptr::with_exposed_provenance_mut(array.address))
        }
    }

    fn exported(object: &'a Bound<'py, PyAny>, name: &'static str) -> PyResult<Self> {
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: the thread is attached to Python, and `view` is a `Py_buffer` for the call to fill.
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
        let (format, lengths, strides) = unsafe {
            let list = |start: *mut isize| {
                if start.is_null() { &[] } else { std::slice::from_raw_parts(start, view.ndim as usize) }
            };
            let format = if view.format.is_null() { c"" } else { CStr::from_ptr(view.format) };
            (format, signed(list(view.shape)), signed(list(view.strides)))
        };
        // Look for the object code `O`, skipping field names, which the format puts between colons.
        if format.to_bytes().split(|&byte| byte == b':').step_by(2).any(|codes| codes.contains(&b'O')) {
            return Err(holds_objects(name));
        }
        // An exporter that gives no strides is in C order.
        let dense = |axis: usize| view.itemsize as i64 * lengths[axis + 1..].iter().product::<i64>();
        let strides = if strides.len() == lengths.len() {
            strides.into()
        } else {
            (0..lengths.len()).map(dense).collect()
        };
        let (first, is_writable) = (view.buf.cast(), view.readonly == 0);
        let held = Held::of_format(format.to_bytes(), view.itemsize as usize);
        Ok(Self {
            held,
            lengths,
            strides,
            is_writable,
            _export: Some(export),
            ..Self::at(object, name, first)
        })
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View::new(self.first, self.held.element(), self.lengths, &self.strides)
    }

    pub fn layout(&self) -> ArrayLayout {
        ArrayLayout(
            self.held.element().size(),
            self.lengths.iter().copied().zip(self.strides.iter().copied()).collect(),
        )
    }

    #[inline(always)]
    pub fn writable(self) -> PyResult<Self> {
        match self.is_writable {
            true => Ok(self),
            false => Err(Error::new_err(format!("`{}` is read-only; pass a writable buffer", self.name))),
        }
    }

    /// Its memory, for packed data.
    #[inline(always)]
    pub fn contiguous(&self) -> PyResult<Buffer<'_>> {
        let refusal = || {
            Error::new_err(format!(
                "`{}` is not contiguous; packed bytes need a contiguous buffer",
                self.name
            ))
        };
        self.view().contiguous().ok_or_else(refusal)
    }

    /// Its memory, for a type's items. `layout` is the one that the type was made for by `from_array`, if any. Such a type
    /// needs a buffer with that layout, or it would silently pick the wrong elements. Any other type needs a contiguous
    /// buffer, because the gaps of a strided one belong to other data.
    #[inline(always)]
    pub fn for_items(
        &self,
        layout: Option<&ArrayLayout>,
        count: Option<usize>,
        origin: i64,
    ) -> PyResult<Buffer<'_>> {
        let buffer = match layout {
            None => self.view().contiguous().map(|buffer| buffer.with_origin(origin)),
            Some(layout) => {
                (count <= Some(1) && origin == 0 && self.matches(layout)).then(|| self.view().strided())
            }
        };
        buffer.ok_or_else(|| self.mismatch(layout))
    }

    #[inline]
    fn matches(&self, ArrayLayout(item_size, axes): &ArrayLayout) -> bool {
        let is_same = |(axis, &(length, stride)): (usize, &(i64, i64))| {
            self.lengths[axis] == length && (length <= 1 || self.strides[axis] == stride)
        };
        (*item_size, axes.len()) == (self.held.element().size(), self.lengths.len())
            && axes.iter().enumerate().all(is_same)
    }

    #[cold]
    fn mismatch(&self, view: Option<&ArrayLayout>) -> PyErr {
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
                self.layout()
            ),
        })
    }
}
