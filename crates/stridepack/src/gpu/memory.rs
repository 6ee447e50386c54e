//! Memory that a kernel reads and writes, and the driver's word that it can.

use std::ffi::{c_int, c_uint};
use std::ops::Range;

use bytemuck::{NoUninit, Pod};

use super::context::{self, Current};
use super::driver::Driver;
use crate::aligned::{AnnotatedSlice, AnnotatedSliceMut, DeviceAccessible};
use crate::error::{Error, Result};
use crate::memory::Region;

macro_rules! memory {
    ($(#[$doc:meta])* $name:ident, $pointer:ty, $slice:ident, $data:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name(pub(super) Region);

        impl $name {
            /// `len` bytes from `start`, against which each call is checked.
            pub fn from_raw_parts(start: $pointer, len: usize) -> Self {
                Self(Region::new(start as *mut u8, len))
            }

            /// An origin with no bounds. It is null where the displacements are absolute addresses.
            pub fn from_raw(origin: $pointer) -> Self {
                Self(Region::unbounded(origin as *mut u8))
            }

            /// Moves the origin by `bytes`. It may leave the memory.
            #[must_use]
            pub fn with_origin(self, bytes: i64) -> Self {
                Self(self.0.moved(bytes))
            }
        }

        impl<T: $data, const ALIGN: usize, S: DeviceAccessible> From<$slice<'_, T, ALIGN, S>> for $name {
            fn from(slice: $slice<'_, T, ALIGN, S>) -> Self {
                Self::from_raw_parts(slice.start().get_unannotated().cast(), slice.len() * size_of::<T>())
            }
        }

        // SAFETY: it is only an address, which calls that are themselves unsafe pass to the GPU.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}
    };
}

memory! {
    /// Device, managed or pinned memory to read: a [`Buffer`](super::Buffer) or an [`AnnotatedSlice`], by [`Into`].
    Source, *const u8, AnnotatedSlice, NoUninit
}

memory! {
    /// As [`Source`], to write.
    Target, *mut u8, AnnotatedSliceMut, Pod
}

const DEVICE_MEMORY: c_uint = 2;

/// What the driver knows of an address. All is zero for one that it does not know.
#[derive(Default)]
struct Attributes {
    kind: c_uint,
    for_kernels: u64,
    is_managed: c_uint,
    ordinal: c_int,
    allocation_start: u64,
    allocation_len: usize,
}

impl Attributes {
    /// The first `count` of kind, GPU and the rest. The later ones need a current context.
    #[inline]
    fn of(driver: &Driver, address: u64, count: c_uint) -> Result<Self> {
        let mut it = Self::default();
        let (numbers, places): ([c_int; 6], _) = (
            [2, 9, 8, 3, 11, 12],
            [
                (&raw mut it.kind).cast(),
                (&raw mut it.ordinal).cast(),
                (&raw mut it.is_managed).cast(),
                (&raw mut it.for_kernels).cast(),
                (&raw mut it.allocation_start).cast(),
                (&raw mut it.allocation_len).cast(),
            ],
        );
        // SAFETY: each place has its attribute's type, and any address may be asked about.
        let status =
            unsafe { (driver.pointer_attributes)(count, numbers.as_ptr(), places.as_ptr(), address) };
        driver.check(status, "identify a pointer").map(|()| it)
    }
}

/// The GPU whose device or managed memory holds an address. It is `None` for host memory, pinned or not, and if the
/// process has not started CUDA.
pub fn device_of(address: *const u8) -> Option<u32> {
    let found = Attributes::of(Driver::get().ok()?, address.addr() as u64, 3).ok()?;
    (found.kind == DEVICE_MEMORY || found.is_managed != 0).then_some(found.ordinal as u32)
}

/// Checks addresses for one call. Its regions mostly lie in one or two allocations, which are asked about once.
pub struct Checker<'a> {
    current: &'a Current,
    device: c_int,
    /// Each with what to add for a kernel's address.
    known: [(Range<u64>, u64); 2],
}

impl<'a> Checker<'a> {
    #[inline]
    pub fn new(current: &'a Current) -> Result<Self> {
        Ok(Self { current, device: context::current_device(current.driver)?, known: Default::default() })
    }

    /// Checks both ends of some bytes, and gives what to add to their addresses for a kernel.
    #[inline]
    pub fn shift(&mut self, bytes: Range<u64>) -> Result<u64> {
        let (shift, last) = (self.shift_at(bytes.start)?, bytes.end.wrapping_sub(1));
        if self.shift_at(last)? != shift {
            return Err(Error::NotGpuMemory { address: last as usize });
        }
        Ok(shift)
    }

    fn shift_at(&mut self, address: u64) -> Result<u64> {
        if let Some((_, shift)) = self.known.iter().find(|(allocation, _)| allocation.contains(&address)) {
            return Ok(*shift);
        }
        let driver = self.current.driver;
        let found = Attributes::of(driver, address, 6)?;
        let is_private = found.kind == DEVICE_MEMORY && found.is_managed == 0;
        if is_private && context::device(driver, found.ordinal as u32)? != self.device {
            return Err(Error::WrongDevice {
                address: address as usize,
                owner: found.ordinal,
                used: self.device,
            });
        }
        if found.kind == 0 || found.for_kernels == 0 {
            return Err(Error::NotGpuMemory { address: address as usize });
        }
        let allocation =
            found.allocation_start..found.allocation_start.saturating_add(found.allocation_len as u64);
        self.known.swap(0, 1);
        self.known[0] = (allocation, found.for_kernels.wrapping_sub(address));
        Ok(self.known[0].1)
    }
}
