//! Gives a failure to the program, or stops it.

use std::ffi::{CStr, c_char, c_int};

use crate::arguments::text;
use crate::checked::print_error;
use crate::status::{Failure, SPK_ERR_ARGUMENT, SPK_OK, guard, spk_last_error};

/// Stores a status in `ierror`. If that is absent, a failure prints its message and stops the program.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_report(code: c_int, ierror: *mut c_int) {
    // SAFETY: `ierror` is null or an integer, and the last error is a terminated string.
    unsafe {
        if let Some(ierror) = ierror.as_mut() {
            *ierror = code;
        } else if code != SPK_OK {
            print_error(&format!("stridepack: {}\n", CStr::from_ptr(spk_last_error()).to_string_lossy()));
            // This runs the Fortran library's own handlers, which flush its units.
            libc::exit(1);
        }
    }
}

/// Records a fault that the module has found in an argument, and returns its code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_refuse(message: *const c_char) -> c_int {
    // SAFETY: the module passes a terminated string.
    guard(|| Err(Failure::new(SPK_ERR_ARGUMENT, unsafe { text(message, "message") }?)))
}
