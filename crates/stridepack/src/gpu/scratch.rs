//! Device memory that one call needs. It is allocated and freed in its stream's order, so neither waits.

use super::context::Current;
use super::driver::{Handle, OUT_OF_MEMORY};
use crate::error::{Error, Result};

pub struct Scratch<'a> {
    current: &'a Current,
    stream: Handle,
    pub address: u64,
}

impl<'a> Scratch<'a> {
    /// # Safety
    /// The stream is one of the context's, and outlives the result.
    unsafe fn new(current: &'a Current, stream: Handle, bytes: usize) -> Result<Self> {
        let driver = current.driver;
        // SAFETY: the driver writes only to `answer`, which `ask` provides.
        match driver.ask("allocate", |answer| unsafe { (driver.allocate_in_stream)(answer, bytes, stream) }) {
            Err(Error::Cuda { code: OUT_OF_MEMORY, .. }) => {
                Err(Error::OutOfMemory { bytes, purpose: "hold indices on the GPU" })
            }
            address => Ok(Self { current, stream, address: address? }),
        }
    }

    /// # Safety
    /// As for `new`.
    pub unsafe fn zeroed(current: &'a Current, stream: Handle, bytes: usize) -> Result<Self> {
        // SAFETY: the memory has that many bytes.
        unsafe {
            let (scratch, driver) = (Self::new(current, stream, bytes)?, current.driver);
            driver.check((driver.fill)(scratch.address, 0, bytes, stream), "clear memory").map(|()| scratch)
        }
    }

    /// # Safety
    /// As for `new`. The bytes are pageable, so that the driver has read them when the copy returns.
    pub unsafe fn copy_of(current: &'a Current, stream: Handle, bytes: &[u8]) -> Result<Self> {
        // SAFETY: the memory has room for them.
        unsafe {
            let (scratch, driver) = (Self::new(current, stream, bytes.len())?, current.driver);
            let status = (driver.copy)(
                scratch.address,
                bytes.as_ptr().expose_provenance() as u64,
                bytes.len(),
                stream,
            );
            driver.check(status, "upload indices").map(|()| scratch)
        }
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        // SAFETY: it is ours, and whatever uses it has been queued on this stream.
        unsafe { (self.current.driver.free_in_stream)(self.address, self.stream) };
    }
}
