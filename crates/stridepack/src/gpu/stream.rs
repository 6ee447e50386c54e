//! Where a call's work is queued.

use std::cell::Cell;
use std::ffi::c_void;

use super::context::{self, Current};
use super::driver::{Driver, Handle};
use super::pointers::device_of;
use crate::error::Result;

const EVENT_WITHOUT_TIMING: u32 = 2;

thread_local! {
    /// The GPU whose default stream this thread last used while it had no current context.
    static LAST_DEVICE: Cell<u32> = const { Cell::new(0) };
}

/// A CUDA stream, borrowed. Its methods queue work and return.
///
/// A default stream is that of the thread's current context or, if it has none, of the GPU that holds the data. A call
/// that names no GPU's memory, such as [`synchronize`](Self::synchronize), then goes to the same GPU as the one before.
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

    /// Binds a default stream to this GPU, whichever GPU is current. Any other stream already has its GPU.
    #[must_use]
    pub fn on_device(self, ordinal: u32) -> Self {
        Self { device: Some(ordinal), ..self }
    }

    /// Waits until its work is done.
    pub fn synchronize(self) -> Result<()> {
        let Current { driver, .. } = &self.enter(&[])?;
        // SAFETY: the stream is valid.
        driver.check(unsafe { (driver.synchronize_stream)(self.handle) }, "finish the stream's work")
    }

    /// Makes this stream's later work wait for what `other` has queued so far, without blocking this thread.
    pub fn wait_for(self, other: Self) -> Result<()> {
        // Leave each context before entering the next, since a default stream belongs to the thread's current context.
        let event = Event::record(other)?;
        let Current { driver, .. } = &self.enter(&[])?;
        // SAFETY: the stream and the event are valid.
        let status = unsafe { (driver.wait_for_event)(self.handle, event.handle, 0) };
        // The event must be destroyed while a context is still current.
        drop(event);
        driver.check(status, "wait for an event")
    }

    /// Queues a plain copy between any two kinds of memory.
    ///
    /// # Safety
    /// Both ranges are valid and apart, and nothing else writes either, or reads the target, until it is done.
    pub unsafe fn copy_bytes(self, from: *const u8, to: *mut u8, len: usize) -> Result<()> {
        let [from, to] = [from, to].map(|pointer| pointer.expose_provenance() as u64);
        let Current { driver, .. } = &self.enter(&[from, to])?;
        // SAFETY: the caller keeps both ranges valid and apart until the copy is done.
        driver.check(unsafe { (driver.copy)(to, from, len, self.handle) }, "copy")
    }

    /// Whether its work goes into a graph. Its context is current.
    #[inline]
    pub(super) fn is_captured(self, Current { driver, .. }: &Current) -> Result<bool> {
        // SAFETY: the stream is valid.
        let status =
            driver.ask("look at the stream", |answer| unsafe { (driver.is_capturing)(self.handle, answer) });
        status.map(|status| status != 0)
    }

    /// Makes its context current. The addresses of the call's `data` choose the GPU if nothing else does.
    #[inline]
    pub(super) fn enter(self, data: &[u64]) -> Result<Current> {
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
            (_, ordinal) => context::primary(driver, ordinal.unwrap_or_else(|| device_for(data)))?,
        };
        // SAFETY: the driver has just given it.
        unsafe { Current::make(driver, wanted, wanted == current) }
    }
}

fn device_for(data: &[u64]) -> u32 {
    if let Some(owner) = data.iter().find_map(|&at| device_of(std::ptr::without_provenance(at as usize))) {
        LAST_DEVICE.set(owner);
    }
    LAST_DEVICE.get()
}

/// Marks the work that a stream had queued when the event was recorded.
struct Event {
    driver: &'static Driver,
    handle: Handle,
}

impl Event {
    fn record(stream: Stream) -> Result<Self> {
        let Current { driver, .. } = &stream.enter(&[])?;
        // SAFETY: the stream is valid, and of the context in which the event is made.
        unsafe {
            let handle = driver
                .ask("create an event", |answer| (driver.create_event)(answer, EVENT_WITHOUT_TIMING))?;
            let event = Self { driver, handle };
            driver.check((driver.record_event)(handle, stream.handle), "record an event").map(|()| event)
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it is ours, and may be destroyed before it has happened.
        unsafe { (self.driver.destroy_event)(self.handle) };
    }
}
