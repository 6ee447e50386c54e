//! Records errors that the Fortran module detects, and stops the program on a failure when `ierror` is absent.

use std::ffi::{CStr, c_char, c_int};

use crate::arguments::text;
use crate::checked::print_error;
use crate::status::{Failure, SPK_ERR_ARGUMENT, guard, spk_last_error};

/// Prints the message of the last failure, and stops the program.
#[unsafe(no_mangle)]
pub extern "C" fn spk_fortran_stop() {
    // SAFETY: the last error is a terminated string.
    unsafe {
        print_error(&format!("stridepack: {}\n", CStr::from_ptr(spk_last_error()).to_string_lossy()));
        // `exit` runs the Fortran runtime's exit handlers, which flush its open units.
        libc::exit(1);
    }
}

/// Records a fault that the module has found in an argument, and returns its code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_refuse(message: *const c_char) -> c_int {
    // SAFETY: the module passes a terminated string.
    guard(|| Err(Failure::new(SPK_ERR_ARGUMENT, unsafe { text(message, "message") }?)))
}
