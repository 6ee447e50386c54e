//! A kernel that the driver has compiled.

use std::ffi::CStr;
use std::ptr;

use super::driver::{Driver, Handle};
use super::ptx::{KERNEL, THREADS};
use crate::error::Result;

/// Its context must be current when it is loaded, launched or dropped.
pub struct Module {
    driver: &'static Driver,
    handle: Handle,
    function: Handle,
}

impl Module {
    pub fn load(driver: &'static Driver, ptx: &CStr) -> Result<Self> {
        // SAFETY: the text and the name are terminated, and the module is the driver's own.
        unsafe {
            let handle =
                driver.ask("compile a kernel", |answer| (driver.load_module)(answer, ptx.as_ptr()))?;
            let mut module = Self { driver, handle, function: 0 };
            module.function =
                driver.ask("load a kernel", |answer| (driver.function)(answer, handle, KERNEL.as_ptr()))?;
            Ok(module)
        }
    }

    /// # Safety
    /// The stream is valid, there is an array of words for each move that the kernel declares, and the memory that
    /// they name stays valid until it has run.
    #[inline]
    pub unsafe fn launch(&self, stream: Handle, blocks: u32, moves: &[*const u64]) -> Result<()> {
        let (launch, moves) = (self.driver.launch, moves.as_ptr());
        // SAFETY: the caller passes a valid stream and each move's arguments, which the driver copies before it
        // returns.
        let status =
            unsafe { launch(self.function, blocks, 1, 1, THREADS, 1, 1, 0, stream, moves, ptr::null()) };
        self.driver.check(status, "launch a kernel")
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and once the context has finished none of its launches is running.
        unsafe {
            if (self.driver.synchronize_context)() == 0 {
                (self.driver.unload_module)(self.handle);
            }
        }
    }
}
