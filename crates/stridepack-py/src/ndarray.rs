//! Recognises NumPy's arrays, without importing NumPy.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use numpy::PyUntypedArray;
use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::{ffi, intern};

/// Reinterprets NumPy's `usize` lengths or `isize` strides as the engine's `i64`.
#[inline(always)]
pub fn signed<T: bytemuck::NoUninit>(list: &[T]) -> &[i64] {
    bytemuck::cast_slice(list)
}

/// The object as a NumPy array. A plain type check would import NumPy, which is optional, so this first looks in
/// `sys.modules`.
#[inline(always)]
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

/// Whether it is an `ndarray` or a `memmap`. Any other subclass, such as a masked array, may define copying differently.
#[inline]
pub fn is_plain(array: &Bound<PyUntypedArray>) -> bool {
    static MEMMAP: OnceBox<Py<PyAny>> = OnceBox::new();
    let find = || array.py().import("numpy")?.getattr("memmap").map(|class| Box::new(class.unbind()));
    array.is_exact_instance_of::<PyUntypedArray>()
        || MEMMAP.get_or_try_init(find).is_ok_and(|memmap| array.get_type().is(memmap))
}
