//! Lets NumPy report the floating-point errors of our kernels, as `numpy.errstate` asks.

use std::ffi::c_int;

use numpy::npyffi::PY_UFUNC_API;
use pyo3::prelude::*;

/// NumPy's `NPY_FPE_` bits.
pub const OVERFLOW: c_int = 2;
pub const UNDERFLOW: c_int = 4;
pub const INVALID: c_int = 8;

/// Returns and clears this thread's floating-point exception flags.
#[inline]
pub fn take_flags(py: Python<'_>) -> c_int {
    // SAFETY: it only reads and clears the thread's flags, and `py` shows that NumPy's C API may be called.
    unsafe { PY_UFUNC_API.PyUFunc_getfperr(py) }
}

/// Whether NumPy would warn of this kind of error, raise it or call a handler, and not ignore it.
pub fn is_reported(py: Python<'_>, kind: &str) -> PyResult<bool> {
    py.import("numpy")?.call_method0("geterr")?.get_item(kind)?.ne("ignore")
}
