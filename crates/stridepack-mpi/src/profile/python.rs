//! The line of Python that is running on this thread. Under mpi4py, a native backtrace would always name mpi4py.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use once_cell::race::OnceBox;
use stridepack_host::dynamic::first;

type Pointer = *mut c_void;

/// The part of CPython's C API that is needed, as of 3.9.
struct Interpreter {
    /// The state of the thread that holds the GIL, or null. Since 3.12 it is null unless that is this thread.
    attached_state: extern "C" fn() -> Pointer,
    own_state: extern "C" fn() -> Pointer,
    frame: unsafe extern "C" fn() -> Pointer,
    line: unsafe extern "C" fn(Pointer) -> c_int,
    code: unsafe extern "C" fn(Pointer) -> Pointer,
    attribute: unsafe extern "C" fn(Pointer, *const c_char) -> Pointer,
    text: unsafe extern "C" fn(Pointer) -> *const c_char,
    release: unsafe extern "C" fn(Pointer),
    error: unsafe extern "C" fn() -> Pointer,
    clear_error: unsafe extern "C" fn(),
}

/// # Safety
/// `F` is a function pointer with the symbol's signature.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the address is that function's, and an interpreter in the global scope is never unloaded.
    first(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

impl Interpreter {
    fn find() -> Option<Self> {
        // SAFETY: these are their signatures in CPython's headers.
        unsafe {
            Some(Self {
                attached_state: function(c"PyThreadState_GetUnchecked")
                    .or_else(|| function(c"_PyThreadState_UncheckedGet"))?,
                own_state: function(c"PyGILState_GetThisThreadState")?,
                frame: function(c"PyEval_GetFrame")?,
                line: function(c"PyFrame_GetLineNumber")?,
                code: function(c"PyFrame_GetCode")?,
                attribute: function(c"PyObject_GetAttrString")?,
                text: function(c"PyUnicode_AsUTF8")?,
                release: function(c"Py_DecRef")?,
                error: function(c"PyErr_Occurred")?,
                clear_error: function(c"PyErr_Clear")?,
            })
        }
    }
}

/// Gives `function (file.py:12)`, if this thread holds an interpreter's GIL.
pub fn current_line() -> Option<String> {
    static FOUND: OnceBox<Option<Interpreter>> = OnceBox::new();
    let python = FOUND.get_or_init(|| Box::new(Interpreter::find())).as_ref()?;
    let state = (python.attached_state)();
    if state.is_null() || state != (python.own_state)() {
        return None;
    }
    // SAFETY: this thread holds the GIL. Each new reference is released after its last use, and no exception is left set.
    unsafe {
        let frame = Some((python.frame)()).filter(|frame| !frame.is_null() && (python.error)().is_null())?;
        let code = (python.code)(frame);
        let [function, file] = [c"co_name", c"co_filename"].map(|name| {
            let value = (python.attribute)(code, name.as_ptr());
            let text = if value.is_null() { std::ptr::null() } else { (python.text)(value) };
            let copy = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
            (python.clear_error)();
            (python.release)(value);
            copy
        });
        (python.release)(code);
        Some(format!("{} ({}:{})", function?, Path::new(&file?).file_name()?.display(), (python.line)(frame)))
    }
}
