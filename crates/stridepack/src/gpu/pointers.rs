//! Asks the driver whose memory an address is, and whether a kernel can reach it.

use std::ffi::{c_int, c_uint, c_void};
use std::ops::Range;

use super::context::{self, Current};
use super::driver::Driver;
use crate::error::{Error, Result};

// From `CUpointer_attribute`.
const MEMORY_TYPE: c_int = 2;
const DEVICE_POINTER: c_int = 3;
const IS_MANAGED: c_int = 8;
const DEVICE_ORDINAL: c_int = 9;
const RANGE_START_ADDR: c_int = 11;
const RANGE_SIZE: c_int = 12;

const DEVICE_MEMORY: c_uint = 2;
/// An address below this comes from a null pointer.
const NULL_PAGE: u64 = 4096;
/// From `CUdevice_attribute`: kernels can use memory from `malloc`, as on Grace Hopper.
const PAGEABLE_MEMORY_ACCESS: c_int = 88;

/// What the driver knows of an address. All is zero for one that it does not know.
#[derive(Default)]
struct Attributes {
    kind: c_uint,
    for_kernels: u64,
    /// Wide enough whether the driver writes a `bool` or an `int`.
    is_managed: c_uint,
    ordinal: c_int,
    allocation_start: u64,
    allocation_len: usize,
}

impl Attributes {
    /// Without a current context, only the kind, the GPU and whether it is managed are filled in.
    #[inline]
    fn of(driver: &Driver, address: u64, has_context: bool) -> Result<Self> {
        let mut it = Self::default();
        let wanted: [(c_int, *mut c_void); 6] = [
            (MEMORY_TYPE, (&raw mut it.kind).cast()),
            (DEVICE_ORDINAL, (&raw mut it.ordinal).cast()),
            (IS_MANAGED, (&raw mut it.is_managed).cast()),
            (DEVICE_POINTER, (&raw mut it.for_kernels).cast()),
            (RANGE_START_ADDR, (&raw mut it.allocation_start).cast()),
            (RANGE_SIZE, (&raw mut it.allocation_len).cast()),
        ];
        let (numbers, places) = (wanted.map(|(number, _)| number), wanted.map(|(_, place)| place));
        let count = if has_context { 6 } else { 3 };
        // SAFETY: each place has its attribute's type, and any address may be asked about.
        let status =
            unsafe { (driver.pointer_attributes)(count, numbers.as_ptr(), places.as_ptr(), address) };
        driver.check(status, "identify a pointer").map(|()| it)
    }
}

/// The GPU whose device or managed memory holds an address. It is `None` for host memory, pinned or not, and if the
/// process has not started CUDA.
pub fn device_of(address: *const u8) -> Option<u32> {
    let found = Attributes::of(Driver::if_loaded()?, address.addr() as u64, false).ok()?;
    (found.kind == DEVICE_MEMORY || found.is_managed != 0).then_some(found.ordinal as u32)
}

/// Checks addresses for one call. A side's regions often lie in one allocation, which is asked about once.
pub struct Checker<'a> {
    current: &'a Current,
    device: c_int,
    /// The number of the current GPU, once some memory has shown it.
    ordinal: Option<c_int>,
    /// Each side's latest allocation, with what to add to its addresses to get those that a kernel uses.
    known: [(Range<u64>, u64); 2],
}

impl<'a> Checker<'a> {
    #[inline]
    pub fn new(current: &'a Current) -> Result<Self> {
        let device = context::current_device(current.driver)?;
        Ok(Self { current, device, ordinal: None, known: Default::default() })
    }

    /// Checks both ends of some bytes of one side, and returns what to add to their addresses for a kernel.
    #[inline]
    pub fn shift(&mut self, side: usize, bytes: Range<u64>) -> Result<u64> {
        let last = bytes.end.wrapping_sub(1);
        match (self.shift_at(side, bytes.start)?, self.shift_at(side, last)?) {
            (Some(shift), Some(other)) if shift == other => Ok(shift),
            (None, None) if bytes.start >= NULL_PAGE && self.reaches_host_memory()? => Ok(0),
            (None, _) => Err(Error::NotGpuMemory { address: bytes.start as usize }),
            _ => Err(Error::NotGpuMemory { address: last as usize }),
        }
    }

    fn reaches_host_memory(&self) -> Result<bool> {
        let driver = self.current.driver;
        // SAFETY: the driver writes only to `answer`, which `ask` provides.
        let ask = |answer| unsafe { (driver.device_attribute)(answer, PAGEABLE_MEMORY_ACCESS, self.device) };
        driver.ask("describe the GPU", ask).map(|answer| answer != 0)
    }

    /// `None` for memory that the driver does not know.
    #[inline]
    fn shift_at(&mut self, side: usize, address: u64) -> Result<Option<u64>> {
        if let Some((_, shift)) = self.known.iter().find(|(allocation, _)| allocation.contains(&address)) {
            return Ok(Some(*shift));
        }
        let driver = self.current.driver;
        let found = Attributes::of(driver, address, true)?;
        if found.kind == DEVICE_MEMORY && found.is_managed == 0 && self.ordinal != Some(found.ordinal) {
            if context::device(driver, found.ordinal as u32)? != self.device {
                return Err(Error::WrongDevice {
                    address: address as usize,
                    owner: found.ordinal,
                    used: self.device,
                });
            }
            self.ordinal = Some(found.ordinal);
        }
        match (found.kind, found.for_kernels) {
            (0, _) => Ok(None),
            (_, 0) => Err(Error::NotGpuMemory { address: address as usize }),
            (_, for_kernels) => {
                let end = found.allocation_start.saturating_add(found.allocation_len as u64);
                self.known[side] = (found.allocation_start..end, for_kernels.wrapping_sub(address));
                Ok(Some(self.known[side].1))
            }
        }
    }
}
