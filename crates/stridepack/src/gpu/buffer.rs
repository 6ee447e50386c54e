//! Memory allocated from the driver.

use std::any::TypeId;
use std::marker::PhantomData;

use super::context::Current;
use super::driver::{Driver, Handle, OUT_OF_MEMORY};
use super::memory::{Source, Target};
use super::stream::Stream;
use crate::aligned::{Device, DeviceAccessible, Managed, Pinned};
use crate::error::{Error, Result};

const ATTACHED_TO_ALL_STREAMS: u32 = 1;
const PORTABLE_AND_MAPPED: u32 = 1 | 2;

/// Uninitialised bytes in [`Device`], [`Managed`] or [`Pinned`] memory. Its context must outlive it, and dropping it
/// waits for that context's work. If that wait fails, as it does while a graph is being captured, the memory is leaked.
#[derive(Debug)]
pub struct Buffer<S: DeviceAccessible = Device> {
    address: u64,
    len: usize,
    context: Handle,
    context_id: u64,
    space: PhantomData<fn() -> S>,
}

impl<S: DeviceAccessible> Buffer<S> {
    /// `len` bytes, in the stream's context.
    pub fn new(stream: Stream, len: usize) -> Result<Self> {
        Self::within(&stream.enter(&[])?, len, "hold data for the GPU")
    }

    pub(super) fn within(current: &Current, len: usize, purpose: &'static str) -> Result<Self> {
        let (driver, bytes) = (current.driver, len.max(1));
        // SAFETY: the driver writes only to `answer`, which `ask` provides.
        let address = driver.ask("allocate", |answer| unsafe {
            match TypeId::of::<S>() {
                space if space == TypeId::of::<Pinned>() => {
                    (driver.allocate_pinned)(answer, bytes, PORTABLE_AND_MAPPED)
                }
                space if space == TypeId::of::<Managed>() => {
                    (driver.allocate_managed)(answer, bytes, ATTACHED_TO_ALL_STREAMS)
                }
                _ => (driver.allocate)(answer, bytes),
            }
        });
        match address {
            Err(Error::Cuda { code: OUT_OF_MEMORY, .. }) => Err(Error::OutOfMemory { bytes, purpose }),
            address => Ok(Self {
                address: address?,
                len,
                context: current.context,
                context_id: current.id,
                space: PhantomData,
            }),
        }
    }

    /// Its first byte.
    pub fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// How many bytes it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<S: DeviceAccessible> Drop for Buffer<S> {
    fn drop(&mut self) {
        let Ok(driver) = Driver::get() else { return };
        // SAFETY: only unsafe code can have destroyed the context. After a reset, the handle has another identity, and
        // the memory is gone already. Otherwise it is ours, and no kernel is using it.
        unsafe {
            if let Ok(current) = Current::make(driver, self.context, false)
                && current.id == self.context_id
                && current.synchronize().is_ok()
            {
                let is_pinned = TypeId::of::<S>() == TypeId::of::<Pinned>();
                let free = if is_pinned { driver.free_pinned } else { driver.free };
                free(self.address);
            }
        }
    }
}

impl<S: DeviceAccessible> From<&Buffer<S>> for Source {
    fn from(buffer: &Buffer<S>) -> Self {
        Self::from_raw_parts(buffer.as_ptr(), buffer.len)
    }
}

impl<S: DeviceAccessible> From<&mut Buffer<S>> for Target {
    fn from(buffer: &mut Buffer<S>) -> Self {
        Self::from_raw_parts(buffer.as_ptr(), buffer.len)
    }
}
