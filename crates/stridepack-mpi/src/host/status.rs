//! What a status and an error code say about a receive.

use std::ffi::c_int;

use super::abi::LARGEST_STATUS;
use super::instance::Host;
use crate::arguments::{Address, Code, Numbers, SUCCESS, address_of};

/// Storage for one status of any ABI.
pub type StatusStorage = [u64; LARGEST_STATUS / size_of::<u64>()];

impl Host {
    pub fn is_ignored(&self, status: Address) -> bool {
        status.number() == self.abi.status_ignore
    }

    pub fn status_ignore(&self) -> Address {
        Address(std::ptr::without_provenance_mut(self.abi.status_ignore))
    }

    /// The program's status, or `storage` if the program passed `MPI_STATUS_IGNORE`.
    pub fn status_or(&self, status: Address, storage: &mut StatusStorage) -> Address {
        if self.is_ignored(status) { address_of(storage) } else { status }
    }

    pub fn status_at(&self, statuses: Address, i: usize) -> Address {
        statuses.offset((i * self.abi.status_size) as i64)
    }

    /// A status's `MPI_ERROR`.
    ///
    /// # Safety
    /// The status can be read.
    pub unsafe fn error_in(&self, status: Address) -> Code {
        // SAFETY: guaranteed by the caller.
        unsafe { Numbers::of::<c_int>(status.offset(self.abi.status_error_offset as i64)).get(0) as Code }
    }

    pub fn class_of(&self, code: Code) -> c_int {
        let mut class = code;
        if code != SUCCESS {
            (self.mpi.error_class)(code, &mut class);
        }
        class
    }

    /// Whether an operation that ended with this code has moved data and filled in its status.
    pub fn has_delivered(&self, code: Code) -> bool {
        code == SUCCESS || self.class_of(code) == self.abi.err_truncate
    }

    /// How many bytes arrived for a receive that ended with `code`. The result may exceed the receive's length, so the
    /// caller must clamp it.
    ///
    /// # Safety
    /// The status can be read.
    pub unsafe fn bytes_received(&self, status: Address, code: Code) -> usize {
        let mut cancelled = 0;
        // SAFETY: guaranteed by the caller.
        let bytes = unsafe {
            (self.mpi.test_cancelled)(status, &mut cancelled);
            if cancelled == 0 { self.bytes_counted(status) } else { 0 }
        };
        // After truncation the buffer is either full or empty, whatever count the status gives.
        if code == SUCCESS || bytes == 0 { bytes } else { usize::MAX }
    }

    /// The byte count of a status, or `usize::MAX` if it overflows an `int`.
    ///
    /// Use this for a file's status, in which nothing else is defined: Open MPI leaves its cancelled flag
    /// uninitialised.
    ///
    /// # Safety
    /// The status can be read.
    pub unsafe fn bytes_counted(&self, status: Address) -> usize {
        let mut bytes = 0;
        // SAFETY: guaranteed by the caller.
        unsafe { (self.mpi.get_count)(status, self.packed, &mut bytes) };
        // The count is `MPI_UNDEFINED`, which is negative, if it does not fit an `int`.
        usize::try_from(bytes).unwrap_or(usize::MAX)
    }
}
