//! Requests, and what a status and an error code say about one.

use std::ffi::c_int;
use std::marker::PhantomData;

use crate::abi::LARGEST_STATUS;
use crate::arguments::{Address, Code, Handle, Handles, Outputs, SUCCESS, address_of, check};
use crate::instance::Host;

/// Storage for one status of any ABI.
pub type StatusStorage = [u64; LARGEST_STATUS / size_of::<u64>()];

/// A call's status argument. It may be `MPI_STATUS_IGNORE`, or null by mistake.
#[derive(Clone, Copy)]
pub struct Statuses<'a> {
    start: Address,
    count: usize,
    memory: PhantomData<&'a ()>,
}

/// One status, which can be read and written.
#[derive(Clone, Copy)]
pub struct Status<'a> {
    host: &'a Host,
    address: Address,
}

impl<'a> Statuses<'a> {
    /// # Safety
    /// `start` is null, is `MPI_STATUS_IGNORE`, or holds `count` statuses for the result's lifetime.
    #[inline(always)]
    pub unsafe fn new(start: Address, count: c_int) -> Self {
        Self { start, count: count.max(0) as usize, memory: PhantomData }
    }

    #[inline(always)]
    pub fn of(storage: &'a mut [StatusStorage]) -> Self {
        Self { count: storage.len(), start: address_of(storage), memory: PhantomData }
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        self.start
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn is_ignored(self, host: &Host) -> bool {
        self.start.number() == host.abi.status_ignore
    }

    /// These statuses, or `storage` if they are ignored.
    #[inline(always)]
    pub fn or(self, host: &Host, storage: &'a mut [StatusStorage]) -> Self {
        if self.is_ignored(host) { Self::of(storage) } else { self }
    }

    #[inline(always)]
    pub fn get(self, host: &'a Host, i: usize) -> Option<Status<'a>> {
        let exists = i < self.count && self.start != Address::NULL && !self.is_ignored(host);
        exists.then(|| Status { host, address: self.start.offset((i * host.abi.status_size) as i64) })
    }
}

impl<'a> Status<'a> {
    pub fn of(host: &'a Host, storage: &'a mut StatusStorage) -> Self {
        Self { host, address: address_of(storage) }
    }

    fn error_field(self) -> Outputs<'a> {
        // SAFETY: the field lies within the status.
        unsafe { Outputs::one::<c_int>(self.address.offset(self.host.abi.status_error_offset as i64)) }
    }

    pub fn error(self) -> Code {
        self.error_field().get(0).unwrap_or_default() as Code
    }

    pub fn set_error(self, code: Code) {
        self.error_field().set(0, code.into());
    }

    /// The byte count, or `usize::MAX` if it overflows an `int`. It is the only field that MPI-IO defines in a status.
    #[inline]
    pub fn bytes(self) -> usize {
        let mut bytes = 0;
        // SAFETY: `address` points to a whole status, as `Statuses::get` or `Status::of` ensured.
        unsafe { (self.host.mpi.get_count)(self.address, self.host.packed, &mut bytes) };
        usize::try_from(bytes).unwrap_or(usize::MAX)
    }

    pub fn set_bytes(self, bytes: usize) {
        // SAFETY: `address` points to a whole, writable status, as `Statuses::get` or `Status::of` ensured.
        unsafe { (self.host.mpi.set_elements)(self.address, self.host.packed, bytes as i64) };
    }

    #[inline]
    pub fn was_cancelled(self) -> bool {
        let mut cancelled = 0;
        // SAFETY: `address` points to a whole status, as `Statuses::get` or `Status::of` ensured.
        unsafe { (self.host.mpi.test_cancelled)(self.address, &mut cancelled) };
        cancelled != 0
    }

    /// How many bytes arrived for a receive that ended with `code`. The result may exceed the receive's length.
    #[inline]
    pub fn bytes_received(self, code: Code) -> usize {
        let bytes = if self.was_cancelled() { 0 } else { self.bytes() };
        // After truncation the buffer is either full or empty, whatever count the status gives.
        if code == SUCCESS || bytes == 0 { bytes } else { usize::MAX }
    }
}

impl Host {
    pub fn class_of(&self, code: Code) -> c_int {
        let mut class = code;
        if code != SUCCESS {
            (self.mpi.error_class)(code, &mut class);
        }
        class
    }

    /// Whether an operation that ended with this code has moved data and filled in its status.
    #[inline]
    pub fn has_delivered(&self, code: Code) -> bool {
        code == SUCCESS || self.class_of(code) == self.abi.err_truncate
    }

    /// Makes a call that creates a request. Returns its code, and the request if one was created. The code alone does
    /// not tell, since a host may return success after an error handler has run.
    #[inline]
    pub fn create_request(&self, request: Handles, call: impl FnOnce() -> Code) -> (Code, Option<Handle>) {
        if request.address() != Address::NULL {
            self.handles(request).set(0, self.request_null.0 as i64);
        }
        let code = call();
        (code, self.handle_in(request).filter(|&made| code == SUCCESS && !self.same(made, self.request_null)))
    }

    /// The status of a request that has finished or failed. The request is not freed.
    pub fn final_status(&self, request: Handle) -> Option<StatusStorage> {
        let (mut done, mut status) = (0, StatusStorage::default());
        // SAFETY: `status` is a local with room for a status of any ABI.
        let code = unsafe { (self.mpi.request_status)(request, &mut done, address_of(&mut status)) };
        (done != 0 || code != SUCCESS).then_some(status)
    }

    /// Calls `MPI_Test`. Returns whether the request has completed, in which case it has been freed.
    #[inline]
    pub fn test(&self, request: &mut Handle) -> Result<bool, Code> {
        let mut has_ended = 0;
        // SAFETY: the status argument is `MPI_STATUS_IGNORE`, so nothing is written through it.
        let code =
            unsafe { (self.mpi.test)(request, &mut has_ended, Address::from_number(self.abi.status_ignore)) };
        check(code).map(|()| has_ended != 0)
    }

    /// Waits for a request, and returns its code and its status.
    pub fn wait(&self, request: &mut Handle) -> (Code, StatusStorage) {
        let mut status = StatusStorage::default();
        // SAFETY: `status` is a local with room for a status of any ABI.
        (unsafe { (self.mpi.wait)(request, address_of(&mut status)) }, status)
    }
}
