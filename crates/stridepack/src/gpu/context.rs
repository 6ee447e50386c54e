//! Makes the right context current for the length of a call.

use std::ffi::{CStr, c_int};

use super::driver::{Driver, Handle};
use crate::error::Result;

const CAPTURE_MODE_RELAXED: c_int = 2;

/// While this lives, a context is current in this thread.
pub struct Current {
    pub driver: &'static Driver,
    pub context: Handle,
    /// Never reused, unlike the handle.
    pub id: u64,
    _pushed: Option<Pushed>,
}

struct Pushed(&'static Driver);

/// Loads and starts CUDA's driver, for a program that uses it in no other way, and gives the GPU's name. If the
/// thread has no context, the first GPU's becomes current.
pub fn start() -> Result<String> {
    let driver = Driver::open(true)?;
    driver.start()?;
    let mut name = [0_u8; 256];
    // SAFETY: the context is the driver's own, and the name has the room that is stated.
    unsafe {
        if current(driver)? == 0 {
            driver.check((driver.set_context)(primary(driver, 0)?), "make a context current")?;
        }
        let status =
            (driver.device_name)(name.as_mut_ptr().cast(), name.len() as c_int - 1, current_device(driver)?);
        driver.check(status, "name the GPU")?;
    }
    Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
}

#[inline]
pub fn current(driver: &Driver) -> Result<Handle> {
    // SAFETY: the driver writes only to `answer`, which `ask` provides.
    driver.ask("find the current context", |answer| unsafe { (driver.current_context)(answer) })
}

#[inline]
pub fn current_device(driver: &Driver) -> Result<c_int> {
    // SAFETY: the driver writes only to `answer`, which `ask` provides.
    driver.ask("find the current GPU", |answer| unsafe { (driver.context_device)(answer) })
}

#[inline]
pub fn device(driver: &Driver, ordinal: u32) -> Result<c_int> {
    // SAFETY: the driver writes only to `answer`, which `ask` provides.
    driver.ask("find the GPU", |answer| unsafe { (driver.device)(answer, ordinal as c_int) })
}

/// The context that CUDA's runtime uses. It is kept for as long as the process.
pub fn primary(driver: &Driver, ordinal: u32) -> Result<Handle> {
    let device = device(driver, ordinal)?;
    // SAFETY: the driver writes only to `answer`, which `ask` provides.
    driver.ask("open the GPU", |answer| unsafe { (driver.primary_context)(answer, device) })
}

impl Current {
    /// # Safety
    /// The context has not been destroyed.
    #[inline]
    pub unsafe fn make(driver: &'static Driver, context: Handle, is_current: bool) -> Result<Self> {
        // SAFETY: the caller guarantees that the context has not been destroyed.
        unsafe {
            if !is_current {
                driver.check((driver.push_context)(context), "make a context current")?;
            }
            let pushed = (!is_current).then(|| Pushed(driver));
            let id = driver.ask("identify the context", |answer| (driver.context_id)(context, answer))?;
            Ok(Self { driver, context, id, _pushed: pushed })
        }
    }

    /// Lets `work` allocate and wait for a stream of its own, which would otherwise ruin a graph that any thread is
    /// capturing.
    pub fn outside_captures<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: it only swaps the thread's mode with this one.
        let mut exchange = || unsafe { (self.driver.exchange_capture_mode)(&raw mut mode) };
        self.driver.check(exchange(), "set the capture mode")?;
        let outcome = work();
        exchange();
        outcome
    }

    /// It fails, in any mode, while a stream of the context is being captured.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it has no arguments.
        self.driver.check(unsafe { (self.driver.synchronize_context)() }, "finish its work")
    }
}

impl Drop for Pushed {
    fn drop(&mut self) {
        // SAFETY: the driver writes only to `answer`, which `ask` provides.
        let _ = self.0.ask("restore the context", |answer| unsafe { (self.0.pop_context)(answer) });
    }
}
