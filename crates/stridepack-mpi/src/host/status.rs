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

    /// # Safety
    /// The status can be written.
    pub unsafe fn set_error(&self, status: Address, code: Code) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            Numbers::of::<c_int>(status.offset(self.abi.status_error_offset as i64)).set(0, code.into())
        }
    }

    /// A status's `MPI_SOURCE` and `MPI_TAG`.
    ///
    /// # Safety
    /// The status can be read.
    #[inline(always)]
    pub unsafe fn source_and_tag(&self, status: Address) -> [c_int; 2] {
        let offset = self.abi.status_error_offset - size_of::<[c_int; 2]>();
        // SAFETY: guaranteed by the caller.
        unsafe { status.0.add(offset).cast::<[c_int; 2]>().read_unaligned() }
    }

    /// Makes a status count `bytes`.
    ///
    /// # Safety
    /// The status can be written.
    pub unsafe fn set_bytes(&self, status: Address, bytes: usize) {
        // SAFETY: guaranteed by the caller.
        unsafe { (self.mpi.set_elements)(status, self.packed, bytes as i64) };
    }

    /// Finds which `int` of a status holds the low bits of its byte count. Reading that is quicker than a call.
    pub fn count_index_in_status(&self) -> Option<usize> {
        const BYTES: i64 = 0x0123_4567;
        let mut storage = StatusStorage::default();
        let status = address_of(&mut storage);
        // SAFETY: the status is ours, and each index lies within it.
        unsafe {
            self.set_bytes(status, BYTES as usize);
            (0..self.abi.status_size / size_of::<c_int>())
                .find(|&i| Numbers::of::<c_int>(status).get(i) == BYTES)
        }
    }

    /// # Safety
    /// The status can be read.
    pub unsafe fn was_cancelled(&self, status: Address) -> bool {
        let mut cancelled = 0;
        // SAFETY: guaranteed by the caller.
        unsafe { (self.mpi.test_cancelled)(status, &mut cancelled) };
        cancelled != 0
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
        // SAFETY: guaranteed by the caller.
        let bytes = unsafe { if self.was_cancelled(status) { 0 } else { self.bytes_counted(status) } };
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
