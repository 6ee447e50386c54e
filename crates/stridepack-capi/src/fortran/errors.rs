//! Failures that the module finds, or that the program has not asked to be told of.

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
        // This runs the Fortran library's own handlers, which flush its units.
        libc::exit(1);
    }
}

/// Records a fault that the module has found in an argument, and returns its code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_refuse(message: *const c_char) -> c_int {
    // SAFETY: the module passes a terminated string.
    guard(|| Err(Failure::new(SPK_ERR_ARGUMENT, unsafe { text(message, "message") }?)))
}
