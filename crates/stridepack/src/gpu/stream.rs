//! Where a call's work is queued.

use std::ffi::c_void;

use super::context::{self, Current};
use super::driver::{Driver, Handle};
use crate::error::Result;

const EVENT_WITHOUT_TIMING: u32 = 2;

/// A CUDA stream, borrowed. Its methods queue work and return.
///
/// A default stream is that of the thread's current context or, if it has none, of the GPU that holds the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    pub(super) handle: Handle,
    device: Option<u32>,
}

impl Stream {
    /// The legacy default stream.
    pub const DEFAULT: Self = Self { handle: 0, device: None };
    /// The calling thread's default stream.
    pub const PER_THREAD: Self = Self { handle: 2, device: None };

    /// A `CUstream` or `cudaStream_t`.
    ///
    /// # Safety
    /// It is valid for as long as this is used.
    pub unsafe fn from_raw(stream: *mut c_void) -> Self {
        Self { handle: stream.expose_provenance(), device: None }
    }

    /// For a default stream, that of this GPU, whichever is current. Any other stream knows its own.
    #[must_use]
    pub fn on_device(self, ordinal: u32) -> Self {
        Self { device: Some(ordinal), ..self }
    }

    /// Waits until its work is done.
    pub fn synchronize(self) -> Result<()> {
        let Current { driver, .. } = &self.enter(|| None)?;
        // SAFETY: the stream is valid.
        driver.check(unsafe { (driver.synchronize_stream)(self.handle) }, "finish the stream's work")
    }

    /// Has its later work wait for what `other` has queued so far, without stopping this thread.
    pub fn wait_for(self, other: Self) -> Result<()> {
        let Current { driver, .. } = &other.enter(|| None)?;
        // SAFETY: both streams are valid, and an event may be destroyed before it has happened.
        unsafe {
            let event = driver
                .ask("create an event", |answer| (driver.create_event)(answer, EVENT_WITHOUT_TIMING))?;
            let outcome =
                driver.check((driver.record_event)(event, other.handle), "record an event").and_then(|()| {
                    let _own = self.enter(|| None)?;
                    driver.check((driver.wait_for_event)(self.handle, event, 0), "wait for an event")
                });
            (driver.destroy_event)(event);
            outcome
        }
    }

    /// Queues a plain copy between any two kinds of memory.
    ///
    /// # Safety
    /// Both ranges are valid and apart, and nothing else writes either, or reads the target, until it is done.
    pub unsafe fn copy_bytes(self, from: *const u8, to: *mut u8, len: usize) -> Result<()> {
        let Current { driver, .. } = &self.enter(|| None)?;
        let [from, to] = [from, to].map(|pointer| pointer.expose_provenance() as u64);
        // SAFETY: the caller's duty.
        driver.check(unsafe { (driver.copy)(to, from, len, self.handle) }, "copy")
    }

    /// Makes its context current. `home` is the GPU to use if nothing else names one.
    #[inline]
    pub(super) fn enter(self, home: impl FnOnce() -> Option<u32>) -> Result<Current> {
        let driver = Driver::get()?;
        let current = context::current(driver)?;
        let wanted = match (self.handle, self.device) {
            // SAFETY: the stream is valid.
            (3.., _) => driver.ask("find the stream's context", |answer| unsafe {
                (driver.stream_context)(self.handle, answer)
            })?,
            (_, None) if current != 0 => current,
            (_, Some(ordinal))
                if current != 0 && context::current_device(driver)? == context::device(driver, ordinal)? =>
            {
                current
            }
            (_, ordinal) => context::primary(driver, ordinal.or_else(home).unwrap_or(0))?,
        };
        // SAFETY: the driver has just given it.
        unsafe { Current::make(driver, wanted, wanted == current) }
    }
}
